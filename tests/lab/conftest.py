"""A real JupyterLab on loopback, driven through Chromium."""

import json
import os
import subprocess
import sys
import time
import uuid

import nbformat
import pytest
from playwright.sync_api import expect

expect.set_options(timeout=60_000)


class Lab:
    """`page = lab.run("cell", "cell")` opens and runs a new notebook. Its kernel works in `lab.folder`."""

    def __init__(self, browser, folder, url, token):
        self.browser, self.folder, self.url, self.token = browser, folder, url, token
        self.page = self.name = None

    def run(self, *cells, dark=False):
        """Run the cells in a new kernel, and return the Playwright page once they have all finished."""
        self.close()
        self.name = name = f"{'dark' if dark else 'light'}-{uuid.uuid4().hex[:8]}"
        notebook = nbformat.v4.new_notebook(
            cells=[nbformat.v4.new_code_cell(c) for c in [*cells, "print('all' + 'done')"]]
        )
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
        nbformat.write(notebook, self.folder / f"{name}.ipynb")
        self.page = page = self.browser.new_page(viewport={"width": 1280, "height": 1500})
        page.set_default_timeout(90_000)
        page.goto(f"{self.url}lab/workspaces/{name}/tree/{name}.ipynb?token={self.token}")
        page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
        )
        self.command("apputils:change-theme", theme="JupyterLab Dark" if dark else "JupyterLab Light")
        page.evaluate("jupyterapp.shell.collapseLeft()")
        self.command("notebook:run-all-cells")
        errors = page.locator('[data-mime-type="application/vnd.jupyter.stderr"]', has_text="Traceback")
        expect(page.get_by_text("alldone").or_(errors).first).to_be_attached()
        assert not errors.count(), errors.first.inner_text()
        expect(page.locator("#jupyterlab-splash")).to_have_count(0)
        return page

    def command(self, name, **arguments):
        """Run one of JupyterLab's own commands."""
        self.page.evaluate("([name, args]) => { jupyterapp.commands.execute(name, args) }", [name, arguments])

    def close(self):
        """Stop the kernel and close its page."""
        if self.page:
            if folder := os.environ.get("EVALKIT_SCREENSHOTS"):
                self.page.screenshot(path=f"{folder}/{self.name}.png")
            self.page.evaluate("jupyterapp.serviceManager.sessions.shutdownAll()")
            self.page.close()
            self.page = None


@pytest.fixture(scope="session")
def _server(tmp_path_factory):
    folder, home = tmp_path_factory.mktemp("lab"), tmp_path_factory.mktemp("jupyter")
    places = {f"JUPYTER{name}_DIR": str(home / name) for name in ("_RUNTIME", "_CONFIG", "_DATA")}
    options = [
        *["--no-browser", "--allow-root", "--expose-app-in-browser", "--ip=127.0.0.1", "--port=0"],
        *["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"],
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    settings = home / "_CONFIG/lab/user-settings/@jupyterlab/apputils-extension"
    settings.mkdir(parents=True)
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
    with (home / "log").open("w") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", "jupyterlab", *options],
            cwd=folder,
            env=os.environ | places,
            stdout=log,
            stderr=log,
        )
    try:
        for _ in range(600):
            if "is running at" in (home / "log").read_text() or process.poll() is not None:
                break
            time.sleep(0.2)
        started = list((home / "_RUNTIME").glob("jpserver-*.json"))
        assert started, (home / "log").read_text()
        server = json.loads(started[0].read_text())
        yield folder, server["url"], server["token"]
    finally:
        process.terminate()
        process.wait(30)


@pytest.fixture
def lab(chromium, _server):
    session = Lab(chromium, *_server)
    yield session
    session.close()

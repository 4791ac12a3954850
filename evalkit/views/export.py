"""Running a notebook, and turning it into one HTML page that needs no network and no kernel."""

import os
import sys
import tempfile
import uuid
from pathlib import Path
from typing import Any

import nbformat
from jinja2 import DictLoader
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbconvert import HTMLExporter
from nbformat import NotebookNode

# The stock template loads four scripts from the network.
_TEMPLATE = """
{%- extends 'lab/index.html.j2' -%}
{%- block html_head_js -%}{%- endblock -%}
{%- block jupyter_widgets -%}{%- endblock -%}
{%- block html_head_js_mathjax -%}{%- endblock -%}
{%- block html_head_js_mermaidjs -%}{%- endblock -%}
{%- block extra_css -%}
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
{{ resources.head | safe }}
<style>
body.jp-Notebook { max-width: 1120px; margin: 0 auto; }
.jp-RenderedHTMLCommon p, .jp-RenderedHTMLCommon li { max-width: 52em; }
.jp-RenderedHTMLCommon table { margin-left: 0; }
.jp-Collapser, .anchor-link { display: none; }
.jp-InputArea-editor pre { white-space: pre-wrap; }
nav { font: 14px sans-serif; padding: 12px 8px; } nav a { color: #1565c0; margin-right: 2em; }
</style>
{%- endblock -%}
{%- block body_header -%}{{ super() }}{{ resources.navigation | safe }}{%- endblock -%}
{%- block body_footer -%}{{ resources.navigation | safe }}{{ super() }}{%- endblock -%}
"""


class _Client(NotebookClient):
    """Passes progress on to the terminal, and keeps only the outputs that read well without a kernel."""

    def output(self, outs: list[NotebookNode], msg: dict[str, Any], *where: Any) -> NotebookNode | None:
        content = msg["content"]
        if msg["msg_type"] == "stream" and content["name"] == "stderr":
            print(content["text"], end="", file=sys.stderr, flush=True)
            return None
        content.get("data", {}).pop("application/vnd.jupyter.widget-view+json", None)
        return super().output(outs, msg, *where)


def read_notebook(path: Path) -> NotebookNode:
    """A notebook file."""
    return nbformat.read(path, as_version=4)


def run_notebook(notebook: NotebookNode, folder: Path) -> NotebookNode:
    """Run `notebook` in this Python, with `folder` as its working folder. A failed cell raises RuntimeError."""
    # With no kernel folders to search, "python3" is this interpreter and not one that the user registered.
    manager = AsyncKernelManager(kernel_name="python3", kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    if os.name == "posix":  # a private socket file, so that no text crosses even a local port
        manager.transport, manager.ip = (
            "ipc",
            str(Path(tempfile.gettempdir()) / f"evalkit-{uuid.uuid4().hex[:12]}"),
        )
    client = _Client(notebook, manager, store_widget_state=False, record_timing=False, coalesce_streams=True)
    try:
        return client.execute(cwd=str(folder), cleanup_kc=True)
    except CellExecutionError as error:
        raise RuntimeError(error.evalue or error.ename) from error


def to_html(
    notebook: NotebookNode, title: str, code: bool = True, head: str = "", navigation: str = ""
) -> str:
    """The notebook as a page without scripts. `head` and `navigation` are trusted HTML."""
    exporter = HTMLExporter(
        extra_loaders=[DictLoader({"page.html.j2": _TEMPLATE})],
        template_file="page.html.j2",
        exclude_input=not code,
        exclude_input_prompt=True,
        exclude_output_prompt=True,
    )
    exporter.log.setLevel("ERROR")
    notebook.metadata["title"] = title
    return exporter.from_notebook_node(notebook, {"head": head, "navigation": navigation})[0]

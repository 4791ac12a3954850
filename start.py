"""Set up the workbook in .venv, then use it. Needs only Python 3.11 or later.

python start.py             open JupyterLab on the first notebook
python start.py test        run the tests and the notebooks (more arguments go to pytest)
python start.py report ...  run `evalkit report`; likewise `init` and `site`
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
PYTHON = str(PROGRAMS / "python")


def install() -> None:
    """Build the environment, unless it was built in this place from these same pins."""
    pins = ROOT / "constraints.txt"
    wanted = hashlib.sha256(
        bytes(ROOT) + pins.read_bytes() + (ROOT / "pyproject.toml").read_bytes()
    ).hexdigest()
    stamp = ENVIRONMENT / "evalkit-installed"
    if stamp.exists() and stamp.read_text(encoding="ascii") == wanted:
        return
    print("Installing the workbook into .venv. The first time, this takes a few minutes.", flush=True)
    venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    command = [PYTHON, "-m", "pip", "install", "--constraint", pins.name, "--editable", ".[test]"]
    if subprocess.call(command, cwd=ROOT):
        sys.exit(
            "The installation failed; pip's reason is above. Run the same command again to go on from there."
        )
    stamp.write_text(wanted, encoding="ascii")


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036 (this file is what an older Python would run)
        sys.exit(f"evalkit needs Python 3.11 or later, and this is {sys.version.split()[0]}.")
    folder = ROOT
    if arguments[:1] == ["test"]:
        command = ["pytest", *arguments[1:]]
    elif arguments[:1] in (["report"], ["init"], ["site"]):
        command, folder = ["evalkit", *arguments], Path.cwd()
    elif not arguments or (arguments[0].startswith("--") and arguments[0] != "--help"):
        command = [
            "jupyterlab",
            f"--ServerApp.root_dir={ROOT}",
            str(ROOT / "notebooks" / "00_start.ipynb"),
            *arguments,
        ]
        command += ["--allow-root"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    else:
        print(__doc__)
        return 0 if arguments[0] in ("-h", "--help") else 2
    install()
    variables = {**os.environ, "PATH": f"{PROGRAMS}{os.pathsep}{os.environ.get('PATH', '')}"}
    process = subprocess.Popen([PYTHON, "-m", *command], cwd=folder, env=variables)
    while True:
        try:
            return process.wait()
        except KeyboardInterrupt:  # the program got the same Ctrl-C, and decides what it means
            continue


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

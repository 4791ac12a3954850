"""The `evalkit` command: report, init and site."""

import argparse
import logging
import sys
from collections.abc import Sequence
from pathlib import Path

from evalkit import workbook
from evalkit.tables.findings import EDITS
from evalkit.tables.load import load


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="evalkit", description="Judge AI summaries and research reports.")
    commands = parser.add_subparsers(dest="command", required=True)
    report = commands.add_parser("report", help="score a file or folder, and write one page to share")
    report.add_argument(
        "path", type=Path, metavar="FILE", help="a table of summaries or reports, or a folder"
    )
    report.add_argument(
        "-o", "--output", type=Path, default=Path("report.html"), metavar="PAGE", help="default: report.html"
    )
    report.add_argument(
        "--kind",
        choices=["summaries", "reports"],
        help="default: summaries if there are sources or references",
    )
    report.add_argument(
        "--column", action="append", default=[], metavar="ROLE=NAME", help="for example candidate=my_output"
    )
    report.add_argument("--sheet", help="the sheet of a workbook")
    report.add_argument("--sources", type=Path, help="sources in a separate table or folder")
    report.add_argument("--references", type=Path, help="references in a separate table or folder")
    report.add_argument("--facts", type=Path, help="a fact table")
    report.add_argument(
        "--edits", type=Path, help=f"corrections made in the browser (default: {EDITS}, if it is here)"
    )
    init = commands.add_parser(
        "init", help="copy the notebooks and teaching data to a folder; overwrites nothing"
    )
    init.add_argument("folder", type=Path)
    site = commands.add_parser(
        "site", help="run the workbook on its teaching data and write it as linked pages"
    )
    site.add_argument(
        "-o", "--output", type=Path, default=Path("site"), metavar="FOLDER", help="default: site"
    )
    return parser


def _report(options: argparse.Namespace) -> list[str]:
    if options.output.suffix.lower() not in (".html", ".htm") or options.output.is_dir():
        raise ValueError(f"The page must be a file that ends in .html, not {options.output}.")
    if not all("=" in choice for choice in options.column):
        raise ValueError("--column takes ROLE=NAME, for example --column candidate=my_output.")
    columns = dict(choice.split("=", 1) for choice in options.column) or None
    paths = {name: getattr(options, name) for name in ("path", "sources", "references", "facts", "edits")}
    for path in paths.values():
        if path and not path.exists():
            raise FileNotFoundError(f"There is no file or folder {path}.")
    paths["edits"] = paths["edits"] or Path(EDITS)
    logging.getLogger("evalkit").setLevel(
        logging.ERROR
    )  # the notebook loads the file again, and says it then
    samples = load(
        options.path,
        sources=options.sources,
        references=options.references,
        columns=columns,
        sheet=options.sheet,
    )
    if samples.empty:
        raise ValueError(f"{options.path.name} has a header but no rows.")
    kind = options.kind or (
        "summaries" if options.facts or {"source", "reference"} & set(samples) else "reports"
    )
    parameters = {name.upper(): path and str(path.resolve()) for name, path in paths.items()}
    parameters |= {"COLUMNS": columns, "SHEET": options.sheet}
    number = "12" if kind == "summaries" else "13"
    return workbook.write_report(number, options.output, f"{options.path.resolve().name}: {kind}", parameters)


def _init(options: argparse.Namespace) -> list[str]:
    written, kept = workbook.copy_workbook(options.folder)
    start = options.folder / "notebooks" / "00_start.ipynb"
    return [
        f"Wrote {len(written)} files and left {len(kept)} existing ones as they were.",
        f'Start with: jupyter lab "{start}"',
    ]


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. Bad input gives one message and exit status 1."""
    options = _parser().parse_args(arguments)
    commands = {
        "report": _report,
        "init": _init,
        "site": lambda given: [f"Open {workbook.write_site(given.output)}"],
    }
    try:
        print("\n".join(commands[options.command](options)))
    except (ValueError, OSError, RuntimeError) as error:
        print(f"evalkit: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(
            "evalkit: stopped. What the model has read is cached, so the next run goes on from there.",
            file=sys.stderr,
        )
        return 130
    return 0

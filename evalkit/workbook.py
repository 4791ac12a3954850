"""The notebooks and teaching data that ship with the package: copying them, and publishing them as pages."""

import hashlib
import html
import re
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from evalkit.tables.write import write_bytes

_PACKAGE = Path(__file__).parent
# A wheel holds the workbook inside the package; a checkout has it alongside.
WORKBOOK = _PACKAGE / "_workbook" if (_PACKAGE / "_workbook").is_dir() else _PACKAGE.parent
_TABLE_HASH = re.compile(r'content="table-sha256:(\w+)"')
_PRIVATE = "private/\ntrials/\nsite/\n.ipynb_checkpoints/\nevalkit-edits.jsonl*\n"


def _shipped() -> list[Path]:
    """A wheel holds only public files. A checkout may hold a user's too, and its .gitignore names the public ones."""
    rules = WORKBOOK / ".gitignore"
    patterns = (
        re.findall(r"(?m)^!/(.*[^/\n])$", rules.read_text(encoding="utf-8")) if rules.exists() else ["**/*"]
    )
    return sorted(path for pattern in patterns for path in WORKBOOK.glob(pattern) if path.is_file())


def notebooks() -> list[Path]:
    """The workbook's numbered notebooks, in order."""
    return [path for path in _shipped() if path.suffix == ".ipynb"]


def copy_workbook(folder: Path) -> tuple[list[Path], list[Path]]:
    """Copy the notebooks and teaching data into `folder`. Returns the files written, and those left as they were."""
    files = {path.relative_to(WORKBOOK): path.read_bytes() for path in _shipped()} | {
        Path(".gitignore"): _PRIVATE.encode()
    }
    kept = [name for name in files if (folder / name).exists()]
    return [write_bytes(folder / name, content) for name, content in files.items() if name not in kept], kept


def write_report(number: str, page: Path, title: str, parameters: Mapping[str, object]) -> list[str]:
    """Run notebook `number` with `parameters`, and write its page and, beside it, its table. Returns what to say."""
    import nbformat

    from evalkit.views.export import read_notebook, run_notebook, to_html

    notebook = read_notebook(next(path for path in notebooks() if path.name.startswith(number)))
    notebook.cells = [cell for cell in notebook.cells if "lesson" not in cell.metadata.get("tags", [])]
    settings = next(cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))
    settings.source += "".join(f"\n{name} = {value!r}" for name, value in parameters.items())
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        notebook.cells.append(nbformat.v4.new_code_cell("ek.save(table, 'table.csv')"))
        run_notebook(notebook, Path(scratch))
        content = (Path(scratch) / "table.csv").read_bytes()
    notebook.cells.pop()
    table, said = page.with_name(f"{page.stem}.scores.csv"), []
    # The page remembers its table's hash, which tells an untouched table from one that someone has edited.
    known = _TABLE_HASH.search(page.read_text(encoding="utf-8", errors="replace")) if page.exists() else None
    if table.exists() and (old := hashlib.sha256(table.read_bytes()).hexdigest()) != (known and known[1]):
        aside = shutil.copy(table, table.with_name(f"{table.stem}.edited-{old[:6]}.csv"))
        said.append(f"{table.name} had been changed; that version is kept as {Path(aside).name}.")
    head = f'<meta name="evalkit" content="table-sha256:{hashlib.sha256(content).hexdigest()}">'
    markup = to_html(notebook, title, code=False, head=head)
    write_bytes(table, content, overwrite=True)
    write_bytes(page, markup.encode(errors="replace"), overwrite=True)
    return [*said, f"Wrote {page} and {table}."]


def write_site(folder: Path) -> Path:
    """Run the workbook and write it as linked pages. Returns the index.

    The notebooks run on a copy of the teaching data, with notebooks 12 and 13 as shipped, so that neither a
    user's files nor outputs saved from them can reach the site.
    """
    import nbformat

    from evalkit.progress import progress
    from evalkit.views.export import read_notebook, run_notebook, to_html

    pages = {path.with_suffix(".html").name: read_notebook(path) for path in notebooks()}
    titles = {name: notebook.cells[0].source.splitlines()[0].lstrip("# ") for name, notebook in pages.items()}
    names = list(pages)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        copy_workbook(Path(scratch))
        for at, name in progress(enumerate(names), "Running notebooks", len(names)):
            notebook = pages[name]
            for cell in notebook.cells:
                if "parameters" in cell.metadata.get("tags", []):
                    cell.source = cell.metadata["shipped_source"]
                if cell.cell_type == "markdown":
                    cell.source = re.sub(r"\]\((\d\d_\w+)\.ipynb", r"](\1.html", cell.source)
                    cell.source = re.sub(
                        r"\[([^\]]+)\]\(\.\./[^)]*\)", r"\1", cell.source
                    )  # files outside the site
            links = [("index.html", "Contents")]
            links += [(other, f"← {titles[other]}") for other in names[max(at - 1, 0) : at]]
            links += [(other, f"{titles[other]} →") for other in names[at + 1 : at + 2]]
            navigation = "".join(f'<a href="{target}">{html.escape(label)}</a>' for target, label in links)
            markup = to_html(
                run_notebook(notebook, Path(scratch) / "notebooks"),
                titles[name],
                navigation=f"<nav>{navigation}</nav>",
            )
            write_bytes(folder / name, markup.encode(), overwrite=True)
    contents = "\n".join(f"- [{title}]({name})" for name, title in titles.items())
    opening = "# evalkit\n\nA workbook for judging AI summaries and research reports. Word overlap is not truth.\n\n"
    index = nbformat.v4.new_notebook(cells=[nbformat.v4.new_markdown_cell(opening + contents)])
    return write_bytes(folder / "index.html", to_html(index, "evalkit").encode(), overwrite=True)

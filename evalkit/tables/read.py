"""The one place where a file becomes a table. Every reader of users' tables goes through `read_table`."""

import csv
import datetime
import io
import json
import os
import re
import zipfile
from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

import charset_normalizer
import pandas as pd

from evalkit.tables.columns import Roles, assign_roles, plain_name

PathLike = str | os.PathLike[str]
Table: TypeAlias = PathLike | pd.DataFrame

MAX_BYTES = 1 << 30
MAX_CELLS = 50_000_000
MAX_COLUMNS = 2_000
MAX_NESTING = 100
_HEADER_WITHIN = 30  # rows
_GUARDED_FORMULA = re.compile(r"'+[=+\-@\t\r]")  # see write.py


def read_text(path: PathLike) -> str:
    """A text file saved as UTF-8, UTF-16, GBK or Windows-1252."""
    _check_size(Path(path).stat().st_size, path)
    encodings = ["utf_8", "utf_16", "gb18030", "cp1252"]
    raw = Path(path).read_bytes()
    found = charset_normalizer.from_bytes(
        raw, cp_isolation=encodings, threshold=1, preemptive_behaviour=False
    )
    # Valid UTF-8 is UTF-8, though a few accents in it can look likelier as GBK.
    text = next((m for m in found if m.encoding == "utf_8" and b"\n\0" not in raw), found.best())
    if text is None:
        raise ValueError(f"{Path(path).name} is not text in UTF-8, UTF-16 or GBK. Save it as UTF-8.")
    return str(text)


def read_table(
    table: Table, roles: Roles, columns: Mapping[str, str] | None = None, sheet: str | None = None
) -> pd.DataFrame:
    """A CSV, TSV, XLSX, JSON or JSON Lines file, or a DataFrame, with its columns renamed to `roles`.

    Spreadsheet cells arrive as text, an empty one as "". JSON values keep their types.
    """
    if isinstance(table, pd.DataFrame):
        return assign_roles(table, roles, columns)
    if not isinstance(table, str | os.PathLike):
        raise TypeError(f"Expected a path or a DataFrame, not {type(table).__name__}.")
    path = Path(table).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {str(table)!r} (looked from {Path.cwd()}).")
    names = [*roles, *(name for usual in roles.values() for name in usual), *(columns or {}).values()]
    known = set(map(plain_name, names))
    try:
        match path.suffix.lower():
            case ".csv" | ".tsv" | ".txt" | ".tab":
                frame = _delimited(read_text(path), known)
            case ".xlsx" | ".xlsm":
                frame = _workbook(path, known, sheet)
            case ".json" | ".jsonl" | ".ndjson":
                frame = _records(read_json(path))
            case _:
                raise ValueError(
                    "this kind of file is not read. Save it as .csv, .tsv, .xlsx, .json or .jsonl."
                )
        return assign_roles(frame, roles, columns)
    except ValueError as error:
        raise ValueError(
            str(error) if str(error).startswith(path.name) else f"{path.name}: {error}"
        ) from None


def read_json(path: PathLike) -> list[Any]:
    """The values in a JSON or JSON Lines file, in order."""
    text, values, decoder, space = read_text(path), [], json.JSONDecoder(strict=False), re.compile(r"\s*")
    at = space.match(text).end()  # type: ignore[union-attr]
    try:
        while at < len(text):
            value, at = decoder.raw_decode(text, at)
            values.append(value)
            at = space.match(text, at).end()  # type: ignore[union-attr]
        return _checked(values, 0)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"line {error.lineno}, column {error.colno} is not valid JSON ({error.msg})."
        ) from None
    except RecursionError:
        raise ValueError(f"JSON is nested more than {MAX_NESTING} levels deep.") from None


def _checked(value: Any, depth: int) -> Any:
    """Enforce the nesting limit, and replace half an emoji (left by a cut output), which no file can hold."""
    if isinstance(value, str):
        return (
            value if value.isascii() else value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        )
    if depth > MAX_NESTING:
        raise RecursionError
    if isinstance(value, dict):
        return {key: _checked(item, depth + 1) for key, item in value.items()}
    return [_checked(item, depth + 1) for item in value] if isinstance(value, list) else value


def _check_size(size: int, path: PathLike) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"{Path(path).name} holds more than {MAX_BYTES >> 30} GiB. Split it by doc_id.")


def _records(values: list[Any]) -> pd.DataFrame:
    if len(values) == 1 and isinstance(values[0], dict):
        lists = [item for item in values[0].values() if isinstance(item, list)]
        if len(lists) == 1 and lists[0] and all(isinstance(row, dict) for row in lists[0]):
            values = lists  # {"data": [records]}
        elif lists and len(lists) == len(values[0]):
            return pd.DataFrame(values[0], dtype=object)  # {"column": [values]}
    if len(values) == 1 and isinstance(values[0], list):
        values = values[0]
    if not values:
        raise ValueError("the file holds no records.")
    for number, value in enumerate(values, 1):
        if not isinstance(value, dict):
            raise ValueError(f"record {number} is not an object with named fields.")
    _check_width(len(set().union(*values)))
    return pd.DataFrame(values, dtype=object)


def _check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise ValueError(f"the table has more than {MAX_COLUMNS:,} columns. It needs one row per record.")


def _find_header(rows: Iterable[list[str]], known: set[str]) -> tuple[tuple[int, int], int]:
    """How much the likeliest header looks like one (known names, then width), and its position."""
    best, position = (0, 0), 0
    for at, row in enumerate(islice(rows, _HEADER_WITHIN)):
        cells = [cell for cell in row if cell.strip()]
        likeness = (len({plain_name(cell) for cell in cells if len(cell) < 99} & known), len(cells))
        if likeness[0] > best[0] or (not best[0] and likeness > best):
            best, position = likeness, at
    return best, position


def _delimited(text: str, known: set[str]) -> pd.DataFrame:
    csv.field_size_limit(MAX_BYTES)

    def likeness(delimiter: str) -> tuple[int, int]:
        found = _find_header(csv.reader(io.StringIO(text[:100_000], newline=""), delimiter=delimiter), known)[
            0
        ]
        return found[0], found[1] * (found != (1, 1))

    delimiter = max(",\t;|", key=likeness)
    spaced = f"{delimiter} " in text[: text.find("\n")]  # typed by hand, with a space after each separator
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=spaced, strict=True
    )
    rows: list[list[str]] = []
    try:
        for row in reader:
            rows.append([c[1:] if c[:1] == "'" and _GUARDED_FORMULA.match(c) else c for c in row])
    except csv.Error:
        raise ValueError(
            f"row {len(rows) + 1} has a quotation mark that opens a cell but does not close it. "
            'Put the whole cell in quotes and double the quotes inside it ("").'
        ) from None
    return _from_rows(rows, known)


def _workbook(path: Path, known: set[str], sheet: str | None) -> pd.DataFrame:
    import python_calamine

    try:
        _check_extent(path)
        with python_calamine.CalamineWorkbook.from_path(path) as book:
            if sheet is not None and sheet not in book.sheet_names:
                raise ValueError(f"there is no sheet {sheet!r}; found {book.sheet_names}.")
            sheets = {
                name: [
                    list(map(_cell_text, row))
                    for row in book.get_sheet_by_name(name, load_merged_cells=False).to_python(False)
                ]
                for name in ([sheet] if sheet else book.sheet_names)
            }
    except (zipfile.BadZipFile, python_calamine.CalamineError) as error:
        raise ValueError(
            f"not a readable workbook ({error}). Save it again as .xlsx, with no password."
        ) from None
    matches = {name: _find_header(rows, known)[0][0] for name, rows in sheets.items() if rows}
    best = [name for name, count in matches.items() if count == max(matches.values())]
    if len(best) > 1:
        raise ValueError(f"the sheets {best} could each hold the table. Choose one with sheet={best[0]!r}.")
    return _from_rows(sheets[best[0]] if best else [], known)


def _check_extent(path: Path) -> None:
    """A sheet is read as a full grid, so one stray cell far from the table could exhaust memory."""
    with zipfile.ZipFile(path) as archive:
        _check_size(sum(entry.file_size for entry in archive.infolist()), path)
        for name in filter(re.compile(r"xl/worksheets/[^/]+$").match, archive.namelist()):
            content = archive.read(name)
            letters = set(re.findall(rb' r="([A-Z]+)\d+"', content))
            width = max((sum((c - 64) * 26**i for i, c in enumerate(s[::-1])) for s in letters), default=0)
            if width * max(map(int, re.findall(rb' r="(\d+)"', content)), default=0) > MAX_CELLS:
                raise ValueError(
                    f"a sheet spans more than {MAX_CELLS:,} cells. Delete cells far from the table."
                )


def _cell_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value.isoformat() if isinstance(value, datetime.date) else str(value)


def _from_rows(rows: list[list[str]], known: set[str]) -> pd.DataFrame:
    filled = [(number, row) for number, row in enumerate(rows, 1) if any(map(str.strip, row))]
    if not filled:
        raise ValueError("the file is empty.")
    position = _find_header((row for _, row in filled), known)[1]
    header, body = [cell.strip() for cell in filled[position][1]], filled[position + 1 :]
    _check_width(len(header))
    for number, row in body:
        if any(map(str.strip, row[len(header) :])):
            raise ValueError(
                f"row {number} has {len(row)} cells but the header has {len(header)}. "
                "A text that holds the separator must be in quotes."
            )
    if repeated := sorted({name for name in header if name and header.count(name) > 1}):
        raise ValueError(f"more than one column is called {repeated[0]!r}. Rename one of them.")
    # A header repeated further down comes from pasting two exports together.
    cells = [
        row[: len(header)] + [None] * (len(header) - len(row))
        for _, row in body
        if row != filled[position][1]
    ]
    frame = pd.DataFrame(
        cells, columns=[name or f"column_{at}" for at, name in enumerate(header, 1)], dtype=object
    )
    unused = [c for c, name in zip(frame, header, strict=True) if not name and not frame[c].any()]
    return frame.drop(columns=unused)

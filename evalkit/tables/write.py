"""Writing tables and pages: whole or not at all, with text kept as text."""

import io
import json
import os
import re
import uuid
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evalkit.tables.read import PathLike

_CELL_LIMIT = 32_767  # UTF-16 units in an Excel cell
_ROW_LIMIT = 1_048_575
# A CSV cell that a spreadsheet would run as a formula gets a leading apostrophe, which read.py removes.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def write_bytes(path: PathLike, content: bytes, overwrite: bool = False) -> Path:
    """Write a file in one step. One that holds something else is replaced only with `overwrite`."""
    path = Path(path).expanduser()
    if path.exists() and not overwrite:
        if path.read_bytes() == content:
            return path
        raise FileExistsError(
            f"{path.name} already exists and may hold someone's edits. "
            "Choose another name, or pass overwrite=True to replace it."
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    return path


def write_table(frame: pd.DataFrame, path: PathLike, overwrite: bool = False) -> Path:
    """Write a table in the format that the file's ending names. Equal tables give equal bytes."""
    return write_bytes(path, table_bytes(frame, Path(path).suffix), overwrite)


def table_bytes(frame: pd.DataFrame, suffix: str) -> bytes:
    """The content of a .csv, .tsv, .xlsx, .json or .jsonl file that holds `frame`."""
    if any(frame.index.names):
        frame = frame.reset_index()
    plain = frame.astype(object).where(frame.notna(), None).rename(columns=str)
    match suffix.lower():
        case ".csv" | ".tsv":
            cells = plain.map(_delimited_cell).rename(columns=_delimited_cell)
            text = cells.to_csv(
                index=False, sep="," if suffix.lower() == ".csv" else "\t", lineterminator="\r\n"
            )
            return text.encode("utf-8-sig", "replace")  # the BOM tells Excel that this is UTF-8
        case ".jsonl":
            return "".join(to_json(row) + "\n" for row in plain.to_dict("records")).encode(errors="replace")
        case ".json":
            return to_json(plain.to_dict("records")).encode(errors="replace")
        case ".xlsx":
            return _workbook(plain)
    raise ValueError(f"Cannot write {suffix!r} files. Use .csv, .tsv, .xlsx, .json or .jsonl.")


def to_json(value: Any) -> str:
    """One line of JSON, with numpy values and dates as their plain counterparts."""

    def plain(item: Any) -> Any:
        return (
            item.tolist()
            if isinstance(item, np.generic | np.ndarray)
            else None
            if item is pd.NA
            else str(item)
        )

    return json.dumps(value, ensure_ascii=False, default=plain)


def _cell(value: Any) -> Any:
    if isinstance(value, list | tuple | dict | np.ndarray):
        return to_json(value)
    return value.item() if isinstance(value, np.generic) else value


def _delimited_cell(value: Any) -> str:
    value = _cell(value)
    if isinstance(value, str):
        return "'" + value if _FORMULA.match(value) else value
    return "" if value is None else str(value)


def _workbook(frame: pd.DataFrame) -> bytes:
    import xlsxwriter

    if len(frame) > _ROW_LIMIT:
        raise ValueError(f"A sheet holds {_ROW_LIMIT:,} rows, not {len(frame):,}. Save as .csv or .jsonl.")
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        book.set_properties({"created": pd.Timestamp("2000-01-01")})
        sheet = book.add_worksheet()
        text = book.add_format(
            {"num_format": "@", "text_wrap": True, "valign": "top"}
        )  # typing 007 keeps 007
        number, bold = book.add_format({"valign": "top"}), book.add_format({"bold": True})
        sheet.freeze_panes(1, 0)
        for column, (name, values) in enumerate(frame.items()):
            sheet.write_string(0, column, name, bold)
            longest = len(name)
            for row, value in enumerate(map(_cell, values), 1):
                if isinstance(value, bool | int | float):
                    sheet.write(row, column, value, number)
                elif value is not None:
                    value = str(value)
                    if len(value.encode("utf-16-le", "replace")) > 2 * _CELL_LIMIT:
                        raise ValueError(
                            f"Row {row} of {name!r} is longer than the {_CELL_LIMIT:,} characters that a "
                            "spreadsheet cell holds. Save as .jsonl or .csv, or leave that column out."
                        )
                    sheet.write_string(row, column, value, text)
                    longest = max(longest, len(value.encode(errors="replace")))
            sheet.set_column(column, column, min(max(longest + 2, 12), 70), text)
    return content.getvalue()

"""Reading what reviewers wrote, on a sheet or in the widget, and checking their quotes."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from evalkit.tables.columns import Roles, plain_name, require
from evalkit.tables.findings import read_edits, record_edit
from evalkit.tables.read import PathLike, Table, read_table
from evalkit.tables.samples import texts
from evalkit.text.locate import locate
from evalkit.text.sentences import has_words
from evalkit.trials.sheets import Items, order, read_items

POINTS = {"meets": 1.0, "partly meets": 0.5, "does not meet": 0.0}
NOT_FOUND, NO_QUOTE = "quote not in the transcript", "no quote"
_SPELLINGS = {
    "meets": ["meet", "met", "符合", "完全符合", "yes", "true", "是", "合格"],
    "partly meets": ["partly", "partial", "partially", "partially meets", "partly met", "部分符合", "部分"],
    "does not meet": ["doesn't meet", "doesn’t meet", "not met", "不符合", "no", "false", "否", "不合格"],
}
_GRADES = {plain_name(typed): grade for grade, usual in _SPELLINGS.items() for typed in [grade, *usual]}
_ROLES: Roles = {
    "item": ["item id", "id", "编号", "条目"],
    "field": ["字段"],
    "grade": ["rating", "verdict", "final grade", "评级", "评分", "等级", "结论", "裁定"],
    "quote": ["evidence", "引文", "证据", "原文依据"],
    "comment": ["comments", "note", "备注"],
}
_SHEETS = (".xlsx", ".csv", ".tsv", ".txt")
COLUMNS = [
    "reviewer",
    "item",
    "field",
    "grade",
    "points",
    "quote",
    "problem",
    "comment",
    "output",
    "transcript",
]
Entry = dict[str, str]  # grade, quote and comment
Entries = dict[tuple[str, str], Entry]  # by item and field
EMPTY: Entry = {"grade": "", "quote": "", "comment": ""}


def as_grade(typed: str) -> str:
    """A typed grade under its English name, or "" for a blank. Numbers are refused: 1 may be best or worst."""
    if not typed.strip():
        return ""
    if (grade := _GRADES.get(plain_name(typed).rstrip(".。"))) is None:
        raise ValueError(
            f"{typed!r} is not a grade. Use meets, partly meets or does not meet (符合, 部分符合, 不符合)."
        )
    return grade


def quote_problem(entry: Mapping[str, str], output: str, transcript: str, required: bool = True) -> str:
    """Why a grade cannot count yet, or "". What fails, or is empty, may have no passage to quote."""
    if not entry["grade"]:
        return ""
    if has_words(entry["quote"]):
        return "" if locate(entry["quote"], transcript) else NOT_FOUND
    return NO_QUOTE if required and entry["grade"] != "does not meet" and output.strip() else ""


def read_sheet(sheet: Table, known: Mapping[tuple[str, str], Any], entries: Entries) -> None:
    """Add a sheet's filled rows to `entries`."""
    name = "the table" if isinstance(sheet, pd.DataFrame) else Path(sheet).name
    table = read_table(sheet, _ROLES)
    require(table, ["item", "field", "grade"], f"sheet {name}")
    spelt, item = {(plain_name(i), plain_name(f)): (i, f) for i, f in known}, ""
    for row in zip(*(texts(table, column) for column in _ROLES), strict=True):
        typed_item, field, grade, quote, comment = ((text or "").strip() for text in row)
        item = typed_item or item  # merged cells hold their value in the first row only
        if not (grade or quote or comment):
            continue
        try:
            if (place := spelt.get((plain_name(item), plain_name(field).rstrip(".")))) is None:
                raise ValueError("it is not part of this review. Is the sheet from another one?")
            entry = {"grade": as_grade(grade), "quote": quote, "comment": comment}
            if (earlier := entries.get(place, EMPTY)["grade"]) and grade and earlier != entry["grade"]:
                raise ValueError(f"it is graded {entry['grade']!r} here and {earlier!r} elsewhere. Keep one.")
        except ValueError as error:
            raise ValueError(f"{name}, item {item!r}, field {field!r}: {error}") from None
        entries[place] = {part: text or entries.get(place, EMPTY)[part] for part, text in entry.items()}


def _sheets_of(folder: Path, reviewer: str) -> list[Path]:
    return sorted(
        f
        for f in folder.iterdir()
        if f.stem.casefold() == reviewer.casefold() and f.suffix.lower() in _SHEETS
    )


class Review:
    """One reviewer's work: the sheet's entries, and those made in the widget. The later of the two counts."""

    def __init__(self, folder: PathLike, reviewer: str, items: Items | None = None) -> None:
        folder = Path(folder).expanduser()
        self.items = items = items or read_items(folder)
        if reviewer not in items["reviewers"]:
            raise ValueError(f"There is no sheet for {reviewer!r}; the reviewers are {items['reviewers']}.")
        self.order, self.path = order(items, reviewer), folder / f"{reviewer}.grades.jsonl"
        self._on_sheet: Entries = {}
        known = dict.fromkeys((item, field) for item in self.order for field in items["questions"])
        for sheet in _sheets_of(folder, reviewer):
            read_sheet(sheet, known, self._on_sheet)
        self.entries = {place: self._on_sheet.get(place, EMPTY) for place in known}
        for edit in read_edits(self.path):
            place = edit["item"], edit["field"]
            if place in known and edit["replaces"] == self._sheet_state(place):
                self.entries[place] = {part: edit[part] for part in EMPTY} | {
                    "grade": as_grade(edit["grade"])
                }

    def _sheet_state(self, place: tuple[str, str]) -> str:
        return "\n".join(self._on_sheet.get(place, EMPTY).values()).strip()

    def texts(self, item: str, field: str) -> tuple[str, str]:
        """The output under review, and its transcript."""
        entry = self.items["items"][item]
        return entry["fields"][field], self.items["transcripts"][entry["transcript"]]

    def save(self, item: str, field: str, entry: Entry) -> None:
        """Append an entry to the reviewer's own file. The sheet is never written to."""
        record_edit(
            self.path, {"item": item, "field": field, **entry, "replaces": self._sheet_state((item, field))}
        )
        self.entries[item, field] = entry


def load_reviews(folder: PathLike, require_quotes: bool = True) -> pd.DataFrame:
    """One row per reviewer, item and field, still blind. `points` is 1, 0.5 or 0, and missing if not graded.

    `problem` says where a quote is not in the transcript, or is lacking; such a grade goes to adjudication.
    """
    folder = Path(folder).expanduser()
    items, rows = read_items(folder), []
    for reviewer in items["reviewers"]:
        review = Review(folder, reviewer, items)
        for (item, field), entry in sorted(review.entries.items(), key=lambda pair: pair[0][0]):
            output, transcript = review.texts(item, field)
            row = {
                "reviewer": reviewer,
                "item": item,
                "field": field,
                "output": output,
                "transcript": transcript,
            }
            problem = quote_problem(entry, output, transcript, require_quotes)
            rows.append(row | entry | {"points": POINTS.get(entry["grade"]), "problem": problem})
    read = {sheet for reviewer in items["reviewers"] for sheet in _sheets_of(folder, reviewer)}
    others = [
        f
        for f in sorted(folder.iterdir())
        if f not in read and f.suffix.lower() in (*_SHEETS, ".xls", ".ods")
    ]
    if unread := [
        f.name for f in others if any(f.name.casefold().startswith(r.casefold()) for r in items["reviewers"])
    ]:
        logging.getLogger("evalkit").warning(
            "Not read: %s. A sheet must be called REVIEWER.xlsx or .csv.", unread
        )
    return pd.DataFrame(rows, columns=COLUMNS).astype({"points": float})

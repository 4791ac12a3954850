"""Reading graded sheets: checked quotes, agreement, adjudication, and only then the models' names."""

import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from evalkit.stats.agreement import agreement_figures
from evalkit.tables.columns import Roles, plain_name, require
from evalkit.tables.findings import read_edits, record_edit
from evalkit.tables.read import PathLike, Table, read_table
from evalkit.tables.samples import KEYS, as_samples, score_table, signature, texts, unique_keys
from evalkit.text.locate import locate
from evalkit.text.sentences import has_words
from evalkit.trials.folder import read_versioned
from evalkit.trials.sheets import Items, cell, fingerprint, order, read_items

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
_COLUMNS = [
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
_EMPTY: Entry = {"grade": "", "quote": "", "comment": ""}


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


def _read_sheet(sheet: Table, known: Mapping[tuple[str, str], Any], entries: Entries) -> None:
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
            if (place := spelt.get((plain_name(item), plain_name(field)))) is None:
                raise ValueError("it is not part of this review. Is the sheet from another one?")
            entry = {"grade": as_grade(grade), "quote": quote, "comment": comment}
            if (earlier := entries.get(place, _EMPTY)["grade"]) and grade and earlier != entry["grade"]:
                raise ValueError(f"it is graded {entry['grade']!r} here and {earlier!r} elsewhere. Keep one.")
        except ValueError as error:
            raise ValueError(f"{name}, item {item!r}, field {field!r}: {error}") from None
        entries[place] = {part: text or entries.get(place, _EMPTY)[part] for part, text in entry.items()}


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
            _read_sheet(sheet, known, self._on_sheet)
        self.entries = {place: self._on_sheet.get(place, _EMPTY) for place in known}
        for edit in read_edits(self.path):
            place = edit["item"], edit["field"]
            if place in known and edit["replaces"] == self._sheet_state(place):
                self.entries[place] = {part: edit[part] for part in _EMPTY} | {
                    "grade": as_grade(edit["grade"])
                }

    def _sheet_state(self, place: tuple[str, str]) -> str:
        return "\n".join(self._on_sheet.get(place, _EMPTY).values()).strip()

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
    return pd.DataFrame(rows, columns=_COLUMNS).astype({"points": float})


def _complete(reviews: pd.DataFrame) -> pd.DataFrame:
    """Reviews from any table that has a reviewer, an item, a field and a typed grade."""
    require(reviews, ["reviewer", "item", "field", "grade"], "reviews")
    if (twice := reviews.duplicated(["reviewer", "item", "field"])).any():
        raise ValueError(
            f"{reviews[twice].iloc[0]['reviewer']} grades one field of an item twice. Keep one row."
        )
    filled = {name: [text or "" for text in texts(reviews, name)] for name in _COLUMNS if name != "points"}
    filled["grade"] = list(map(as_grade, filled["grade"]))
    return pd.DataFrame(filled, dtype=object).assign(
        points=[POINTS.get(g, float("nan")) for g in filled["grade"]]
    )


def agreement(reviews: pd.DataFrame) -> pd.DataFrame:
    """One row per field and one for all: the share of equal grades, linear weighted kappa and ordinal alpha."""
    reviews = _complete(reviews)
    grades = reviews.pivot(index=["field", "item"], columns="reviewer", values="points")
    groups = {field: grades.loc[field] for field in reviews["field"].unique()} | {"all fields": grades}
    return pd.DataFrame([{"field": field} | agreement_figures(group) for field, group in groups.items()])


def _by_place(reviews: pd.DataFrame) -> Iterator[tuple[tuple[str, str], list[dict[str, Any]], str]]:
    """Each field of each item, its reviews, and why they do not settle it ("" if they do)."""
    places: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for row in _complete(reviews).to_dict("records"):
        places.setdefault((row["item"], row["field"]), []).append(row)
    for place, rows in places.items():
        grades = {row["grade"] for row in rows} - {""}
        causes = ["grades differ"] * (len(grades) > 1) + [
            f"{r['reviewer']}: {r['problem']}" for r in rows if r["problem"]
        ]
        yield place, rows, "; ".join(causes) if grades else "not graded"


def disagreements(reviews: pd.DataFrame) -> pd.DataFrame:
    """One row per field of an item that needs a ruling, still blind, with empty `grade` and `quote` columns.

    Save it as a sheet, have it filled in from the transcript, and give that file to `unblind`.
    """
    listed = []
    for (item, field), rows, why in _by_place(reviews):
        if why and why != "not graded":
            said = [
                " · ".join(filter(None, [f"{r['reviewer']}: {r['grade']}", r["quote"], r["comment"]]))
                for r in rows
                if r["grade"]
            ]
            shown = cell(rows[0]["transcript"]), cell(rows[0]["output"]), "\n".join(said)
            listed.append((item, field, why, *shown, "", "", ""))
    return pd.DataFrame(listed, columns=["item", "field", "why", "transcript", "output", "reviews", *_EMPTY])


def _settled(
    reviews: pd.DataFrame, adjudication: Table | None
) -> dict[str, dict[str, tuple[float | None, str]]]:
    """For each item and field, its points and "", or None and why it has none."""
    places = {place: (rows, why) for place, rows, why in _by_place(reviews)}
    rulings: Entries = {}
    if adjudication is not None:
        _read_sheet(adjudication, places, rulings)
    settled: dict[str, dict[str, tuple[float | None, str]]] = {}
    for (item, field), (rows, why) in places.items():
        grade = max(row["grade"] for row in rows)
        if (ruling := rulings.get((item, field), _EMPTY))["grade"]:
            required = any(row["quote"] for row in rows)
            problem = quote_problem(ruling, rows[0]["output"], rows[0]["transcript"], required)
            grade, why = ruling["grade"], problem and f"adjudication: {problem}"
        settled.setdefault(item, {})[field] = (None, why) if why else (POINTS[grade], "")
    return settled


def unblind(
    samples: pd.DataFrame, reviews: pd.DataFrame, key: PathLike, adjudication: Table | None = None
) -> pd.DataFrame:
    """One row per sample: each field's points (as `grade_title`), their mean (`quality`), and `acceptable`.

    `acceptable` says that no field got "does not meet". A sample that failed, was gated out, or has a field
    that is not settled has no quality, and a reason.
    """
    samples, secret = as_samples(samples), read_versioned(Path(key).expanduser(), "review key")["items"]
    settled, rows = _settled(reviews, adjudication), []
    if strangers := sorted(settled.keys() - secret.keys()):
        raise ValueError(f"The key does not list item {strangers[0]!r}. It belongs to another review.")
    items = {tuple(entry[name] for name in KEYS): item for item, entry in secret.items()}
    fields = list(dict.fromkeys(field for graded in settled.values() for field in graded))
    for keys, candidate, cause in zip(
        unique_keys(samples), texts(samples, "candidate"), texts(samples, "reason"), strict=True
    ):
        item, graded, reason = items.get(keys, ""), {}, "not reviewed"
        if candidate is None:
            reason = cause or "absent output"
        elif item in settled and secret[item]["sha256"] != fingerprint(candidate):
            reason = "the output has changed since it was reviewed"
        elif item in settled:
            graded = {field: settled[item].get(field, (None, "not graded")) for field in fields}
            reason = "; ".join(f"{field}: {why}" for field, (_, why) in graded.items() if why)
        rows.append({field: points for field, (points, _) in graded.items()} | {"reason": reason})
    table = pd.DataFrame(rows, index=samples.index, columns=[*fields, "reason"])
    points, scored = table[fields].astype(float), table["reason"] == ""
    columns = {f"grade_{field}": points[field] for field in fields}
    columns["quality"] = points.mean(axis=1).where(scored)
    columns["acceptable"] = (points > 0).all(axis=1).astype("boolean").where(scored)
    return score_table(samples, columns, table["reason"], signature("review", 1, fields="+".join(fields)))

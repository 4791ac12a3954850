"""From reviews to scores: agreement, adjudication, and only then the models' names."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from evalkit.stats.agreement import agreement_figures
from evalkit.tables.columns import require
from evalkit.tables.read import PathLike, Table
from evalkit.tables.samples import KEYS, as_samples, score_table, signature, texts, unique_keys
from evalkit.trials.folder import read_versioned
from evalkit.trials.reviews import COLUMNS, EMPTY, POINTS, Entries, as_grade, quote_problem, read_sheet
from evalkit.trials.sheets import cell, fingerprint, gate_only


def _complete(reviews: pd.DataFrame) -> pd.DataFrame:
    """Reviews from any table that has a reviewer, an item, a field and a typed grade."""
    require(reviews, ["reviewer", "item", "field", "grade"], "reviews")
    if (twice := reviews.duplicated(["reviewer", "item", "field"])).any():
        raise ValueError(
            f"{reviews[twice].iloc[0]['reviewer']} grades one field of an item twice. Keep one row."
        )
    filled = {name: [text or "" for text in texts(reviews, name)] for name in COLUMNS if name != "points"}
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
    return pd.DataFrame(listed, columns=["item", "field", "why", "transcript", "output", "reviews", *EMPTY])


def _settled(
    reviews: pd.DataFrame, adjudication: Table | None
) -> dict[str, dict[str, tuple[float | None, str]]]:
    """For each item and field, its points and "", or None and why it has none."""
    places = {place: (rows, why) for place, rows, why in _by_place(reviews)}
    rulings: Entries = {}
    if adjudication is not None:
        read_sheet(adjudication, places, rulings)
    settled: dict[str, dict[str, tuple[float | None, str]]] = {}
    for (item, field), (rows, why) in places.items():
        grade = max(row["grade"] for row in rows)
        if (ruling := rulings.get((item, field), EMPTY))["grade"]:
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
    about = unique_keys(samples), texts(samples, "candidate"), texts(samples, "reason"), gate_only(samples)
    for keys, candidate, cause, unworthy in zip(*about, strict=True):
        item, graded = items.get(keys, ""), {}
        reason = "nothing reusable: only the gate is scored" if unworthy else "not reviewed"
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

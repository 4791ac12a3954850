"""Findings: one row per span of a candidate. Their columns, their files and people's corrections."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from evalkit.tables.columns import blank, require
from evalkit.tables.load import ABSENT
from evalkit.tables.read import PathLike, Table, read_table
from evalkit.tables.samples import KEYS, Key, id_text, keys_of, texts, unique_keys
from evalkit.tables.write import to_json, write_table

EDITS = "evalkit-edits.jsonl"
EDITS_FORMAT = 1
ERROR_TYPES = ["number", "person", "time", "negation", "condition", "causality", "other"]
VERDICTS = {
    "statement": ["supported", "contradicted", "added", "unchecked"],
    "key_fact": ["present", "omitted", "unchecked"],
}
# `by` is local, llm or person. `reason` says why something is unchecked; `note` is a person's.
_FIRST, _LAST = [*KEYS, "kind", "text", "start", "end"], ["by", "reason", "note", "signature"]
FACT_CHECK_COLUMNS = [
    "verdict",
    "support",
    "error_type",
    "evidence",
    "evidence_start",
    "evidence_end",
    "severity",
]
_INTEGERS = {"start", "end", "evidence_start", "evidence_end", "sentence", "repeats"}
_FRACTIONS = {"support", "confidence"}
_EXAMINED = "examined"  # in attrs: the samples that the finder saw. In a file: rows of this kind.


def findings_table(
    rows: Iterable[Mapping[str, Any]], columns: Iterable[str], samples: pd.DataFrame, **shared: Any
) -> pd.DataFrame:
    """A finder's result. Each row names its sample's position as `row`; `shared` fills whole columns.

    The table remembers which samples were examined, so that "none found" and "never looked" differ.
    """
    frame = pd.DataFrame(list(rows), dtype=object)
    positions = frame.pop("row").tolist() if len(frame) else []
    keys = samples[KEYS].iloc[positions].reset_index(drop=True)
    found = pd.concat([keys, frame], axis=1).assign(**shared).reindex(columns=[*_FIRST, *columns, *_LAST])
    return _remember(_typed(found), unique_keys(samples))


def _remember(found: pd.DataFrame, examined: Iterable[Key]) -> pd.DataFrame:
    found.attrs = {_EXAMINED: json.dumps(list(examined))}
    return found


def _examined(found: pd.DataFrame) -> list[Key] | None:
    return list(map(tuple, json.loads(found.attrs[_EXAMINED]))) if _EXAMINED in found.attrs else None


def _typed(found: pd.DataFrame) -> pd.DataFrame:
    """Numbers missing as NA, and texts missing as "", which is all that a spreadsheet can keep."""
    found = found.copy(deep=False)
    for column in found.columns.drop(KEYS):
        values = found[column]
        if column in _INTEGERS | _FRACTIONS:
            try:
                numbers = pd.to_numeric(values.astype(object).mask(blank(values)))
                found[column] = numbers.astype("Int64" if column in _INTEGERS else float)
            except (ValueError, TypeError) as error:
                raise ValueError(f"Column {column!r} of the findings must hold numbers: {error}") from None
        elif not pd.api.types.is_numeric_dtype(values) or values.isna().all():
            found[column] = values.astype(object).fillna("").astype(str)
    return found


def sample_rows(samples: pd.DataFrame, found: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The findings about these samples, each with its sample's position as `row`, and for each sample the
    reason ("" if there is none) why the findings cannot score it."""
    require(found, [*KEYS, "kind"], "findings")
    position = {key: row for row, key in enumerate(unique_keys(samples))}
    examined, candidates = _examined(found), texts(samples, "candidate")
    found = _typed(found.reindex(columns=list(dict.fromkeys([*found, *_FIRST, *_LAST]))))
    found.attrs = {}
    found["row"] = pd.array([position.get(key, -1) for key in keys_of(found)], dtype="int64")
    found = found[found["row"] >= 0].reset_index(drop=True)
    reasons = [""] * len(samples)
    if examined is not None:
        for row in {position[key] for key in position.keys() - examined} - set(found["row"]):
            reasons[row] = "the findings do not cover this sample"
    placed = found[(found["kind"] != "key_fact") & found["start"].notna() & found["end"].notna()]
    outdated = []
    for at, row, text, start, end, by in zip(
        placed.index, *(placed[c].tolist() for c in ("row", "text", "start", "end", "by")), strict=True
    ):
        if text and (candidates[row] or "")[start:end].split() != text.split():
            if by == "person" and examined is not None and found.at[at, "kind"] not in VERDICTS:
                outdated.append(at)  # added to an earlier text under the same keys
            else:
                reasons[row] = "the candidate has changed since the findings were made"
    found = found.drop(outdated).reset_index(drop=True)
    return found, [
        "absent output" if text is None else r for text, r in zip(candidates, reasons, strict=True)
    ]


def save(table: pd.DataFrame, path: PathLike, overwrite: bool = False) -> None:
    """Write samples, scores, a fact table or findings as .csv, .tsv, .xlsx, .json or .jsonl.

    A file that already holds something else is kept unless you pass `overwrite=True`.
    """
    require(table, [], "table to save")
    if examined := _examined(table) if {*KEYS, "kind"} <= set(table) else None:
        covered = set(keys_of(table))
        empty = pd.DataFrame([key for key in examined if key not in covered], columns=KEYS)
        table = pd.concat([table, empty.assign(kind=_EXAMINED)], ignore_index=True)
    elif "candidate" in table and table["candidate"].isna().any():
        table = table.assign(**{ABSENT: table["candidate"].isna()})
    write_table(table, path, overwrite)


def load_findings(path: Table) -> pd.DataFrame:
    """Findings that `save` wrote, with whatever a person has changed in them since."""
    found = read_table(path, dict.fromkeys([*_FIRST, *FACT_CHECK_COLUMNS, *_LAST, "literal", "domain"], ()))
    require(found, [*KEYS, "kind", "text"], "findings")
    for key in KEYS:
        if (empty := blank(found[key])).any():
            raise ValueError(
                f"Row {empty.argmax() + 1} of the findings has no {key}. Fill it in, or remove the row."
            )
        found[key] = found[key].map(lambda value: id_text(value).strip()).astype(str)
    if found["run"].str.fullmatch(r"[1-9]\d*|0").all():
        found["run"] = found["run"].astype(int)
    for column in found.columns.intersection(["kind", "verdict", "error_type", "by"]):
        found[column] = found[column].fillna("").astype(str).str.normalize("NFKC").str.strip(" .").str.lower()
    real = found[found["kind"] != _EXAMINED].reset_index(drop=True)
    return _remember(_typed(real), dict.fromkeys(keys_of(found)))


def record_edit(path: PathLike, finding: Mapping[str, Any]) -> None:
    """Append a person's version of a finding to the edits file, and have it on disk before returning."""
    record = {name: None if pd.isna(value) else value for name, value in finding.items() if name != "row"}
    path = Path(path).expanduser()
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:  # the leading line break parts it from a line that a crash left unfinished
        file.write(("\n" + to_json({"format": EDITS_FORMAT, **record})).encode(errors="replace"))
        file.flush()
        os.fsync(file.fileno())


def read_edits(path: PathLike) -> list[dict[str, Any]]:
    """The edits in the order in which they were made. No file means no edits yet."""
    path, edits = Path(path).expanduser(), []
    for number, line in enumerate(path.read_bytes().splitlines() if path.exists() else [], 1):
        try:
            edit = json.loads(line)
        except ValueError:
            if not line.strip() or (line.startswith(b"{") and not line.rstrip().endswith(b"}")):
                continue  # a write that never finished was never reported as saved
            raise ValueError(
                f"{path.name}, line {number}, is not an edit. Mend or delete that line."
            ) from None
        if not isinstance(edit, dict) or edit.pop("format", None) != EDITS_FORMAT:
            raise ValueError(
                f"{path.name}, line {number}, is not an edit that this version of evalkit reads."
            )
        edits.append(edit)
    return edits


def identity(finding: Mapping[str, Any]) -> tuple[str, ...]:
    """What makes two rows the same finding. Where a key fact is found may change; which fact it is does not."""
    start = "" if finding["kind"] == "key_fact" or pd.isna(finding["start"]) else finding["start"]
    return tuple(map(id_text, [*(finding[key] for key in KEYS), finding["kind"], finding["text"], start]))


def corrected(found: pd.DataFrame, edits: PathLike = EDITS) -> pd.DataFrame:
    """The findings with people's edits from `browse` applied. The latest edit of a finding wins.

    A fact or metaphor that a person added becomes a new row. A verdict on a statement or key fact that the
    findings no longer hold stays in the file, and is not applied.
    """
    latest = {identity(edit): edit for edit in read_edits(edits)}
    if not latest:
        return found
    attrs, found = found.attrs, found.reindex(columns=found.columns.union(_LAST, sort=False))
    keys = keys_of(found)
    known = {*keys, *(_examined(found) or [])}
    edited = {name[:3] for name in latest} & known
    result = found.reset_index(drop=True).astype(dict.fromkeys(found.columns.drop(KEYS), object))
    touched = result[[key in edited for key in keys]]
    for at, finding in zip(touched.index, touched.to_dict("records"), strict=True):
        for column, value in latest.pop(identity(finding), {}).items():
            if column not in (*KEYS, "signature", "severity"):
                if column not in result:
                    result[column] = None
                result.at[at, column] = value
    # A table with no rows shows its kind only by its columns.
    kinds = {*found["kind"], *(edit["kind"] for edit in latest.values() if set(edit) <= set(found))} - set(
        VERDICTS
    )
    new = [edit for name, edit in latest.items() if name[:3] in known and edit["kind"] in kinds]
    if new:
        result = pd.concat(
            [result, pd.DataFrame(new).astype(found[KEYS].dtypes.to_dict())], ignore_index=True
        )
    result = _typed(result)
    result.attrs = attrs
    return result

"""Loading samples from files and folders, and listing what does not line up."""

import contextlib
import json
import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from evalkit.tables.columns import SAMPLE_ROLES, as_verdicts, blank, plain_name, require, verdict_columns
from evalkit.tables.read import Table, read_table, read_text
from evalkit.tables.samples import KEYS, as_samples, id_text, references, texts
from evalkit.text.tokens import fold

ABSENT = "candidate_absent"  # a spreadsheet cell cannot tell an absent output from an empty one
_PROBLEMS = "load_problems"  # in attrs, as one JSON string: pandas copies attrs at every step
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?(e[-+]\d+)?|n/?an?")
_NUMBERED_REFERENCE = re.compile(r"(reference|ref|参考摘要|参考)\d+")
_FOLDER_ROLES = {
    "source": ("source", "sources", "原文"),
    "reference": ("reference", "references", "参考摘要"),
}
Problem = tuple[str, str, str, str]  # problem, doc_id, system, detail


def load(
    path: Table,
    *,
    sources: Table | None = None,
    references: Table | None = None,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """One row per output, from a table file, a DataFrame, or a folder with one subfolder per system.

    `sources` and `references` are separate tables or folders, joined on `doc_id`. A document that they
    list and a system did not answer gets a row with a missing `candidate`. `columns` says which column
    plays a role, as in {"candidate": "my_output"}. No row is dropped: `audit` lists what looks wrong.
    """
    documents = {"source": sources, "reference": references}
    if folder := _as_folder(path):
        samples, inside = _system_folders(folder)
        documents = {role: inside.get(role) if given is None else given for role, given in documents.items()}
    else:
        samples = _typed(read_table(path, SAMPLE_ROLES, columns, sheet), not isinstance(path, pd.DataFrame))
    if "candidate" not in samples:
        raise ValueError(
            f"No column holds the outputs to judge; found {list(samples)[:30]}. Call it 'candidate', or choose "
            "with columns={'candidate': NAME} (on the command line: --column candidate=NAME)."
        )
    problems: list[Problem] = []
    if any(given is not None for given in documents.values()):
        require(samples, ["doc_id"], "candidates, to join them to their documents")
    runs_given, samples = "run" in samples, as_samples(samples)
    if not runs_given:
        repeats = samples.loc[samples["run"] > 1, KEYS]
        problems += [("duplicate", id_text(d), s, f"kept as run {r}") for d, s, r in repeats.to_numpy()]
    tables = {role: _documents(given, role) for role, given in documents.items() if given is not None}
    if tables:
        samples = _attach(samples, tables, problems)
    samples = samples[[*KEYS, *samples.columns.drop(KEYS)]].reset_index(drop=True)
    samples.attrs[_PROBLEMS] = json.dumps(problems, default=str)
    if counts := audit(samples)["problem"].value_counts().to_dict():
        found = ", ".join(f"{problem}: {count:,}" for problem, count in counts.items())
        logging.getLogger("evalkit").warning(
            "Loaded %d samples (%s). See evalkit.audit(samples).", len(samples), found
        )
    return samples


def audit(samples: pd.DataFrame) -> pd.DataFrame:
    """One row per problem to settle before scoring: empty or absent outputs, duplicates, unmatched ids."""
    problems = [tuple(problem) for problem in json.loads(samples.attrs.get(_PROBLEMS, "[]"))]
    samples = as_samples(samples).reset_index(drop=True)
    candidates = pd.Series(texts(samples, "candidate"), dtype=object)
    checks = [
        ("empty output", blank(candidates) & candidates.notna(), "scored as a real result"),
        ("absent output", candidates.isna(), "not scored"),
        ("duplicate", samples.duplicated(KEYS), "same doc_id, system and run as an earlier row"),
    ]
    if "source" in samples:
        sources = pd.Series(texts(samples, "source"), dtype=object)
        sources = sources.mask(blank(sources))
        differs = sources.notna() & (sources != sources.groupby(samples["doc_id"]).transform("first"))
        checks.append(("no source", sources.isna(), "facts cannot be checked"))
        checks.append(("sources differ", differs, "an earlier row has this doc_id and another source"))
    if "reference" in samples:
        checks.append(
            ("no reference", pd.Series([not r for r in references(samples)], dtype=bool), "no ROUGE")
        )
    for problem, where, detail in checks:
        problems += [(problem, d, s, detail) for d, s in samples.loc[where, KEYS[:2]].itertuples(index=False)]
    if not systems_are_row_ids(samples):
        documents = samples["doc_id"].drop_duplicates()
        for system, answered in samples.groupby("system", sort=False)["doc_id"]:
            unanswered = documents[~documents.isin(answered)]
            problems += [("absent output", d, system, "only other systems have a row") for d in unanswered]
    return pd.DataFrame(problems, columns=["problem", "doc_id", "system", "detail"])


def systems_are_row_ids(samples: pd.DataFrame) -> bool:
    """Whether `system` labels single rows, as in many public sets, and so cannot be compared."""
    systems = samples["system"].nunique()
    return systems > 30 and len(samples) < 0.1 * systems * max(samples["doc_id"].nunique(), 11)


def _as_folder(given: Table) -> Path | None:
    folder = Path(given).expanduser() if isinstance(given, str | Path) else None
    return folder if folder and folder.is_dir() else None


def _text_files(folder: Path, column: str) -> pd.DataFrame:
    files = [f for f in sorted(folder.iterdir()) if f.suffix.lower() in (".txt", ".md") and f.name[0] != "."]
    content = [read_text(file).replace("\r\n", "\n") for file in files]
    return pd.DataFrame({"doc_id": [file.stem for file in files], column: content}, dtype=object)


def _system_folders(folder: Path) -> tuple[pd.DataFrame, dict[str, Path]]:
    """The outputs in a folder of systems (or of one system's files), and its source and reference folders."""
    inner = [f for f in sorted(folder.iterdir()) if f.is_dir() and not f.name.startswith((".", "__"))]
    roles = {role: f for f in inner for role, names in _FOLDER_ROLES.items() if f.name.lower() in names}
    systems = [_text_files(f, "candidate").assign(system=f.name) for f in inner if f not in roles.values()]
    if not sum(map(len, systems)):
        systems = [_text_files(folder, "candidate").assign(system=folder.resolve().name)]
    if not sum(map(len, systems)):
        raise ValueError(f"{folder.name} holds no .txt or .md files, neither directly nor one folder down.")
    return pd.concat(systems, ignore_index=True), roles


def _documents(given: Table, role: str) -> pd.DataFrame:
    """One row per document. Several rows of one document give it several references."""
    if folder := _as_folder(given):
        table = _text_files(folder, role)
    else:
        table = read_table(given, {key: SAMPLE_ROLES[key] for key in ("doc_id", "source", "reference")})
        others = table.columns.drop("doc_id", errors="ignore")
        if role not in table and len(others) == 1:
            table = table.rename(columns={others[0]: role})
        table = _typed(table, not isinstance(given, pd.DataFrame))
    require(table, ["doc_id", role], f"{role}s")
    table = table.assign(doc_id=table["doc_id"].map(id_text))
    if table["doc_id"].duplicated().any():
        cells: list[Any] = (
            references(table) if role == "reference" else [[text] for text in texts(table, role)]
        )
        merged: dict[str, dict[Any, None]] = {}
        for doc_id, cell in zip(table["doc_id"], cells, strict=True):
            merged.setdefault(doc_id, {}).update(dict.fromkeys(cell))
        if role == "source" and (conflicts := [doc_id for doc_id, found in merged.items() if len(found) > 1]):
            raise ValueError(f"The sources give doc_id {conflicts[0]!r} two different texts. Keep one.")
        table = table.drop_duplicates("doc_id")
        table[role] = [next(iter(found)) if len(found) == 1 else list(found) for found in merged.values()]
    return table.set_index("doc_id")


def _attach(samples: pd.DataFrame, tables: dict[str, pd.DataFrame], problems: list[Problem]) -> pd.DataFrame:
    """Join each role's documents on, with a row for every output that a system left out."""
    samples = samples.rename(columns={role: f"given_{role}" for role in tables})
    samples["doc_id"] = samples["doc_id"].map(id_text)
    for role, table in tables.items():
        unknown = samples.loc[~samples["doc_id"].isin(table.index), KEYS[:2]]
        problems += [("unmatched id", d, s, f"not among the {role}s") for d, s in unknown.to_numpy()]
        unused = table.index.difference(samples["doc_id"], sort=False)
        problems += [("unmatched id", d, "", f"among the {role}s, but no system has it") for d in unused]
    if not systems_are_row_ids(samples):
        listed = dict.fromkeys(doc_id for table in tables.values() for doc_id in table.index)
        expected = pd.MultiIndex.from_product([list(listed), samples["system"].unique()], names=KEYS[:2])
        absent = expected.difference(pd.MultiIndex.from_frame(samples[KEYS[:2]]), sort=False)
        if len(absent):
            samples = pd.concat([samples, absent.to_frame(index=False).assign(run=1)], ignore_index=True)
    for role, table in tables.items():
        new = [c for c in table if c == role or (c not in samples and c not in tables)]
        samples = samples.join(table[new], on="doc_id")
    return samples


def _typed(frame: pd.DataFrame, from_file: bool) -> pd.DataFrame:
    """Ids as text; runs, numbers, verdicts and lists of references as what they are."""
    frame = frame.copy(deep=False)
    numbered = [column for column in frame if _NUMBERED_REFERENCE.fullmatch(plain_name(column))]
    if numbered:
        cells = frame[[c for c in ("reference", *numbered) if c in frame]].to_numpy().tolist()
        frame = frame.drop(columns=numbered).assign(reference=references(pd.DataFrame({"reference": cells})))
    for column in verdict_columns(frame):
        with contextlib.suppress(ValueError):  # a column of that name may hold something else
            frame[column] = as_verdicts(frame[column])
    if not from_file:
        return frame
    for key in frame.columns.intersection(KEYS):
        if (empty := blank(frame[key])).any():
            raise ValueError(f"Data row {empty.argmax() + 1} has no {key}. Fill it in, or remove the row.")
        frame[key] = frame[key].map(lambda value: id_text(value).strip()).astype(str)
    if "reference" in frame:
        frame["reference"] = frame["reference"].map(_reference_list)
    if ABSENT in frame:
        frame["candidate"] = frame["candidate"].mask(as_verdicts(frame.pop(ABSENT)).fillna(False))
    for column in frame.columns.difference(["doc_id", "system", "source", "reference", "candidate"]):
        frame[column] = _numbers(frame[column])
    return frame


def _reference_list(cell: Any) -> Any:
    if isinstance(cell, str) and cell.startswith(('["', "[]")):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(cell)
    return cell


def _numbers(values: pd.Series) -> pd.Series:
    """A column as numbers or booleans if every cell is plainly one; 007 is not."""
    if values.dtype == "boolean":
        return values
    given = values[~blank(values)]
    if len(given) and all(str(value).lower() in ("true", "false") for value in given):
        return as_verdicts(values)
    if len(given) and _NUMBER.fullmatch(fold(str(given.iloc[0])).strip()):
        typed = given.map(lambda value: fold(str(value)).strip())
        typed = typed[~typed.isin(["n/a", "na", "nan", "-"])]
        if all(map(_NUMBER.fullmatch, typed)) and len(typed):
            return pd.to_numeric(typed).reindex(values.index)
    return values.infer_objects()

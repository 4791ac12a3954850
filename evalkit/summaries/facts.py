"""The fact table: what each document's summary must say, and how much each fact matters."""

import logging
from collections.abc import Mapping

import pandas as pd

from evalkit.summaries.baseline import central_spans
from evalkit.summaries.cues import fact_type
from evalkit.tables.columns import DOC_ID, blank, plain_name, require
from evalkit.tables.findings import ERROR_TYPES
from evalkit.tables.read import Table, read_table
from evalkit.tables.samples import as_samples, digest, id_text, references, texts

Purpose = str | Mapping[str, str]
PURPOSES: dict[str, dict[str, str]] = {
    # Someone will act on the summary, so who, when, how many and on what condition must all survive.
    "action-summary": dict.fromkeys(["condition", "negation", "number"], "critical")
    | dict.fromkeys(["person", "time"], "major")
    | dict.fromkeys(["causality", "other"], "minor"),
    # Someone wants the gist, so the topic and the reasons matter more than the particulars.
    "reading-digest": {"negation": "critical"}
    | dict.fromkeys(["causality", "other"], "major")
    | dict.fromkeys(["condition", "number", "person", "time"], "minor"),
}
_ROLES = {
    "doc_id": DOC_ID,
    "fact": ["key fact", "facts", "text", "事实", "关键事实", "要点"],
    "type": ["fact type", "kind", "类型"],
    "severity": ["importance", "严重程度", "严重性", "重要性"],
}
_SEVERITIES = {
    "critical": ["严重", "关键", "致命"],
    "major": ["required", "high", "medium", "重要", "主要", "必须", "高", "中"],
    "minor": ["optional", "low", "次要", "轻微", "可选", "可省略", "低"],
}
_TYPES = dict(zip(["数字", "人物", "时间", "否定", "条件", "因果", "其他"], ERROR_TYPES, strict=True))


def _severity(typed: str) -> str:
    for name, others in {"": [], **_SEVERITIES}.items():
        if plain_name(typed) in (name, *others):
            return name
    raise ValueError(
        f"{typed!r} is not a severity. Use critical, major or minor, or leave it empty (required)."
    )


def load_facts(
    table: Table, purpose: Purpose | None = None, columns: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """One row per key fact (`doc_id`, `fact`, `type`, `severity`), from a file or a DataFrame.

    Only a `minor` fact may be left out of a summary. A `purpose` sets each severity from the fact's type,
    replacing the table's own: "action-summary", "reading-digest", or your own {type: severity}.
    """
    facts = read_table(table, _ROLES, columns)
    require(facts, ["doc_id", "fact"], "fact table")
    facts = facts.reset_index(drop=True)
    for column in ("doc_id", "fact"):
        if (empty := blank(facts[column])).any():
            raise ValueError(
                f"Row {empty.argmax() + 1} of the fact table has no {column}. Fill it in or remove the row."
            )
    for column in _ROLES:
        facts[column] = pd.Series([(text or "").strip() for text in texts(facts, column)], dtype=str)
    facts["type"] = facts["type"].map(plain_name).replace(_TYPES).astype(str)
    facts["severity"] = facts["severity"].map(_severity).astype(str)
    if purpose is not None:
        if isinstance(purpose, str) and purpose not in PURPOSES:
            raise ValueError(
                f"Unknown purpose {purpose!r}. Use one of {list(PURPOSES)}, or a dict of type: severity."
            )
        rules = PURPOSES[purpose] if isinstance(purpose, str) else purpose
        by_type = {plain_name(kind): _severity(severity) for kind, severity in rules.items()}
        facts["severity"] = facts["type"].map(by_type).fillna(facts["severity"]).astype(str)
    return facts[[*_ROLES, *facts.columns.drop(list(_ROLES))]]


def facts_by_document(facts: Table | None, samples: pd.DataFrame) -> tuple[dict[str, dict[str, str]], str]:
    """Each document's facts with their severities, and the table's hash (which ignores the order of rows)."""
    if facts is None:
        return {}, "none"
    table, by_document = load_facts(facts), dict[str, dict[str, str]]()
    rows = table[list(_ROLES)].to_numpy().tolist()
    for doc_id, fact, _, severity in rows:
        listed = by_document.setdefault(doc_id, {})
        if listed.get(fact, "minor") == "minor":  # a fact listed twice keeps the stricter rule
            listed[fact] = severity
    if rows and len(samples) and by_document.keys().isdisjoint(samples["doc_id"].map(id_text)):
        logging.getLogger("evalkit").warning(
            "No doc_id of the fact table (such as %r) is among the samples' (such as %r).",
            rows[0][0],
            samples["doc_id"].iloc[0],
        )
    return by_document, digest(sorted(rows))


def draft_facts(
    samples: pd.DataFrame, using: str = "source", purpose: Purpose = "action-summary", most: int = 8
) -> pd.DataFrame:
    """A fact table for a person to edit: up to `most` central sentences of each `source` or `reference`,
    with a type guessed from their wording. It never looks at a candidate."""
    if using not in ("source", "reference"):
        raise ValueError(f"using must be 'source' or 'reference', not {using!r}.")
    documents = as_samples(samples, needs=[using]).drop_duplicates("doc_id")
    drawn_from = texts(documents, using) if using == "source" else list(map("\n".join, references(documents)))
    rows = [
        (doc_id, text[start:end], fact_type(text[start:end]))
        for doc_id, text in zip(documents["doc_id"], drawn_from, strict=True)
        if text
        for start, end in central_spans(text, most)
    ]
    return load_facts(pd.DataFrame(rows, columns=["doc_id", "fact", "type"]).drop_duplicates(), purpose)

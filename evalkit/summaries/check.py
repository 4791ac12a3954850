"""The fact check: a finding for every statement and key fact, and one score row per sample."""

from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import pandas as pd

from evalkit.progress import progress
from evalkit.summaries.cases import Case, split_statements
from evalkit.summaries.evidence import Index
from evalkit.summaries.facts import facts_by_document
from evalkit.summaries.local import check_cases, local_settings
from evalkit.tables.findings import FACT_CHECK_COLUMNS, findings_table
from evalkit.tables.read import Table
from evalkit.tables.samples import as_samples, signature, texts, unique_keys
from evalkit.text.sentences import has_words

if TYPE_CHECKING:
    from evalkit.models.endpoint import Endpoint

_CASES_AT_ONCE = 16  # bounds the memory for search indexes, and paces the progress bar


def check_facts(
    samples: pd.DataFrame, facts: Table | None = None, judge: "Endpoint | None" = None
) -> pd.DataFrame:
    """One row per clause of each candidate, checked against its source, and one per key fact in `facts`.

    A statement is supported, contradicted or added; a key fact is present or omitted; either may be unchecked,
    with a `reason`. `start` and `end` point into the candidate, `evidence_start` and `evidence_end` into the
    source. `judge=None` is the local model, and nothing leaves the machine.
    """
    samples = as_samples(samples, needs=["candidate"] if facts is not None else ["source", "candidate"])
    by_document, facts_hash = facts_by_document(facts, samples)
    severities = [by_document.get(doc_id, {}) for doc_id, _, _ in unique_keys(samples)]
    cases, candidates = [], texts(samples, "candidate")
    for source, candidate, listed in zip(texts(samples, "source"), candidates, severities, strict=True):
        source, candidate = source if source and has_words(source) else None, candidate or ""
        sentences = split_statements(candidate) if source else ()
        cases.append(Case(source, candidate, sentences, tuple(listed) if has_words(candidate) else ()))

    if judge is None:
        settings, judged = local_settings(), []
        with progress(None, "Checking summaries", len(cases)) as bar:
            for first in range(0, len(cases), _CASES_AT_ONCE):
                judged += check_cases(cases[first : first + _CASES_AT_ONCE])
                bar.update(len(judged) - bar.n)
    else:
        from evalkit.summaries.llm import judge_cases, judge_signature

        settings, judged = judge_signature(judge), judge_cases(cases, judge)
    rows = (
        {"row": row, **finding}
        for row, parts in enumerate(zip(cases, judged, severities, candidates, strict=True))
        for finding in _findings(*parts)
    )
    method = signature("facts", 1, **settings, table=facts_hash)
    return findings_table(
        rows, FACT_CHECK_COLUMNS, samples, by="local" if judge is None else "llm", signature=method
    )


_source_index = lru_cache(maxsize=4)(Index)


def _findings(
    case: Case, judged: list[dict[str, Any]], facts: dict[str, str], candidate: str | None
) -> Iterator[dict[str, Any]]:
    """A checker's verdicts with their texts and evidence, and a row for whatever it could not be asked."""
    verdicts, source = iter(judged), case.source or ""
    for start, end in case.statements:
        row = next(verdicts)
        evidence = (
            "" if pd.isna(row.get("evidence_start")) else source[row["evidence_start"] : row["evidence_end"]]
        )
        yield row | {
            "kind": "statement",
            "text": case.candidate[start:end],
            "start": start,
            "end": end,
            "evidence": evidence,
        }
    if candidate is None:
        yield {"kind": "statement", "verdict": "unchecked", "reason": "absent output"}
    elif not source and has_words(candidate):
        whole = {"text": candidate, "start": 0, "end": len(candidate)}
        yield {"kind": "statement", "verdict": "unchecked", "reason": "no source", **whole}
    unasked = (
        {"verdict": "unchecked", "reason": "absent output"}
        if candidate is None
        else {"verdict": "omitted", "support": 0}
    )
    for fact, severity in facts.items():
        row = next(verdicts, unasked) | {"kind": "key_fact", "text": fact, "severity": severity}
        if span := _source_index(source).best(fact):
            row |= {"evidence": source[slice(*span)], "evidence_start": span[0], "evidence_end": span[1]}
        yield row

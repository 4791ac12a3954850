"""Where facts get lost: from search results, through notes, to the report."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from evalkit.models.endpoint import Endpoint
from evalkit.reports import matching, reading
from evalkit.reports.facts import claims, distinct, find_facts
from evalkit.reports.matching import Statements
from evalkit.reports.reading import Places
from evalkit.tables.samples import KEYS, as_samples, as_text, score_table, signature

STEPS = ("search", "notes", "candidate")
Trace = tuple[str, list[bool | None]]  # a fact, and for each later step whether it is there (None: no text)


def _is_list(cell: Any) -> bool:
    return isinstance(cell, list | tuple | np.ndarray)


def _step_text(cell: Any, step: str) -> str | None:
    return "\n\n".join(as_text(item, step) or "" for item in cell) if _is_list(cell) else as_text(cell, step)


def _trace(
    reports: pd.DataFrame, steps: Sequence[str], judge: Endpoint | None
) -> tuple[pd.DataFrame, list[list[Trace]], list[str], list[str]]:
    """The samples, and for each its first step's facts, its reason for having no result, and its finder."""
    if isinstance(steps, str) or len(set(steps)) < max(2, len(steps)):
        raise ValueError(f"steps must name two or more different columns in order, such as {STEPS}.")
    samples = as_samples(reports, needs=steps)
    first, *later = ([_step_text(cell, step) for cell in samples[step]] for step in steps)
    gathered = samples[KEYS].assign(candidate=pd.Series(first, samples.index, object))
    grouped, reasons = reading.by_report(gathered, find_facts(gathered, judge), "fact")
    traces = []
    for row, findings in enumerate(grouped):
        indexes = [None if texts[row] is None else _index(texts[row] or "") for texts in later]
        places = Places(first[row] or "", reading.parsed(first[row] or ""))
        traces.append(
            [
                (
                    fact.passage.text[slice(*fact.span)],
                    [None if index is None else any(index.stating(fact, loosely=True)) for index in indexes],
                )
                for _, fact, _ in claims(places, distinct(findings))
            ]
        )
        if absent := [step for step, texts in zip(steps, [first, *later], strict=True) if texts[row] is None]:
            reasons[row] = f"no text for {absent[0]}"
    return samples, traces, reasons, reading.finders(grouped, "none")


def _index(markdown: str) -> Statements[bool]:
    index = Statements[bool]()
    for passage in reading.parsed(markdown).passages:
        index.add(passage, True)
    return index


def follow_facts(
    reports: pd.DataFrame, steps: Sequence[str] = STEPS, judge: Endpoint | None = None
) -> pd.DataFrame:
    """One row per distinct fact of the first step: whether each later step states it, and where it was lost.

    `steps` names the columns in order; a cell holds a text or a list of texts. `lost_at` is the step after the
    last one that has the fact, and "" for a fact that reached the end. Reports without a result have no rows.
    """
    samples, traces, reasons, _ = _trace(reports, steps, judge)
    rows = []
    for keys, facts, reason in zip(samples[KEYS].to_numpy().tolist(), traces, reasons, strict=True):
        for fact, present in [] if reason else facts:
            last = max((at for at, there in enumerate(present, 1) if there), default=0)
            rows.append((*keys, fact, *present, [*steps, ""][last + 1]))
    return pd.DataFrame(rows, columns=[*KEYS, "fact", *(f"in_{step}" for step in steps[1:]), "lost_at"])


def survival(
    reports: pd.DataFrame, steps: Sequence[str] = STEPS, judge: Endpoint | None = None
) -> pd.DataFrame:
    """One row per report: its `searches`, the first step's facts, how many of those each step has, and the
    share that `survived` to the last.

    `searches` is your column of that name, or else the length of the first step's list, or else missing.
    """
    samples, traces, reasons, finders = _trace(reports, steps, judge)
    listed = pd.Series([len(cell) if _is_list(cell) else np.nan for cell in samples[steps[0]]], samples.index)
    given = samples.get("searches", listed)
    columns = {"searches": pd.to_numeric(given, errors="coerce").fillna(listed)}
    columns[f"in_{steps[0]}"] = total = reading.counts(map(len, traces), reasons)
    for at, step in enumerate(steps[1:]):
        columns[f"in_{step}"] = reading.counts(
            (sum(bool(f[1][at]) for f in facts) for facts in traces), reasons
        )
    columns["survived"] = columns[f"in_{steps[-1]}"] / np.where(total > 0, total, np.nan)
    reasons = [
        reason or ("" if facts else f"no facts in {steps[0]}")
        for reason, facts in zip(reasons, traces, strict=True)
    ]
    names = [signature("survival", 1, matching=f"v{matching.VERSION}", finder=finder) for finder in finders]
    return score_table(samples, columns, reasons, names)

"""Checking statements and key facts with an LLM judge. A verdict counts only with a real quote."""

import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from evalkit.models.endpoint import Endpoint
from evalkit.models.judge import (
    INVENTED_QUOTE,
    Answer,
    ask_judge,
    batches,
    by_number,
    check_judge,
    judge_settings,
    numbered,
    windows,
)
from evalkit.models.prompts import Prompt, read_prompt
from evalkit.models.redaction import Redacted
from evalkit.summaries.cases import Case
from evalkit.tables.findings import ERROR_TYPES
from evalkit.text.sentences import has_words

MAX_REQUESTS = 400  # for one sample
_AT_ONCE = 25  # verdicts of each kind in one reply, so that it stays well inside an output cap
Row = dict[str, Any]


class _Request(NamedTuple):
    """Texts to send. `statements` and `facts` are keyed by their findings' positions in the sample."""

    source: Redacted
    summary: Redacted
    statements: dict[int, Redacted]
    facts: dict[int, Redacted]

    @property
    def size(self) -> int:
        return sum(
            len(p.text) for p in [self.source, self.summary, *self.statements.values(), *self.facts.values()]
        )

    @property
    def item(self) -> dict[str, Any]:
        lists = {"statements": numbered(self.statements.values()), "facts": numbered(self.facts.values())}
        return {"source": self.source, "summary": self.summary, **lists}


@cache
def _prompt() -> Prompt:
    return read_prompt(Path(__file__).with_name("judge_prompt.toml"))


def judge_signature(endpoint: Endpoint) -> dict[str, str]:
    """The model, the prompt's version and hash, and the parameters, as settings for `signature`."""
    return judge_settings(endpoint, _prompt())


def judge_cases(cases: Sequence[Case], endpoint: Endpoint) -> list[list[Row]]:
    """For each case, one row per statement and then one per key fact.

    A text too long for one request is sent in overlapping parts, all of which must be answered.
    """
    check_judge(endpoint)
    plans = [_plan(case, endpoint) for case in cases]
    answers = iter(ask_judge(endpoint, _prompt(), [request.item for plan in plans for request in plan or []]))
    return [
        _findings(case, plan, [next(answers) for _ in plan or []])
        for case, plan in zip(cases, plans, strict=True)
    ]


def _plan(case: Case, endpoint: Endpoint) -> list[_Request] | None:
    """The requests for one sample, or None if they would be too many."""
    room = endpoint.max_characters
    source, summary = endpoint.redacted(case.source or ""), endpoint.redacted(case.candidate)
    statements = [summary.part(*span) for span in case.statements]
    facts = [endpoint.redacted(fact) for fact in case.facts] if has_words(case.candidate) else []
    first_fact, requests = len(statements), []
    whole = _Request(source, summary, dict(enumerate(statements)), dict(enumerate(facts, first_fact)))
    if whole.size <= room and max(len(statements), len(facts)) <= _AT_ONCE:
        return [whole] if statements or facts else []
    for group in batches(statements, room // 5, _AT_ONCE):
        start, end = case.statements[group[0]][0], case.statements[group[-1]][1]
        context = summary if len(summary.text) <= room // 4 else summary.part(max(0, start - room // 20), end)
        asked = _Request(Redacted(""), context, {at: statements[at] for at in group}, {})
        parts = windows(case.source or "", max(room - asked.size, room // 2))
        requests += [asked._replace(source=source.part(*span)) for span in parts]
        if len(requests) > MAX_REQUESTS:
            return None
    for group in batches(facts, room // 4, _AT_ONCE):
        asked = _Request(Redacted(""), Redacted(""), {}, {first_fact + at: facts[at] for at in group})
        parts = windows(case.candidate, max(room - asked.size, room // 2))
        requests += [asked._replace(summary=summary.part(*span)) for span in parts]
    return requests if len(requests) <= MAX_REQUESTS else None


def _findings(case: Case, plan: list[_Request] | None, answers: list[Answer]) -> list[Row]:
    opinions: list[list[Row]] = [[] for _ in range(len(case.statements) + len(case.facts))]
    if plan is None:
        reason = (
            f"too long: it would take more than {MAX_REQUESTS} requests; raise the endpoint's max_characters"
        )
        return [_row("unchecked", reason=reason) for _ in opinions]
    for request, answer in zip(plan, answers, strict=True):
        for field, asked, text, offsets in (
            ("statements", request.statements, request.source, ("evidence_start", "evidence_end")),
            ("facts", request.facts, request.summary, ("start", "end")),
        ):
            verdicts, reason = by_number(answer, field, len(asked))
            if reason:
                return [_row("unchecked", reason=reason) for _ in opinions]
            for at, verdict in zip(asked, verdicts, strict=True):
                opinions[at].append(_verified(verdict, text, offsets))
    return list(map(_combined, opinions))


def _verified(given: Row, text: Redacted, offsets: tuple[str, str]) -> Row:
    verdict, quote = given["verdict"], (given["quote"] or "").strip()
    span = text.locate(quote) if has_words(quote) else None
    if has_words(quote) and span is None:
        return _row("unchecked", reason=f"{INVENTED_QUOTE}: the judge said {verdict}, citing {quote[:200]!r}")
    if span is None and verdict not in ("added", "omitted"):
        return _row("unchecked", reason=f"no quote: the judge said {verdict} without citing the text")
    row = _row(verdict)
    if span and verdict != "omitted":
        row |= zip(offsets, span, strict=True)
    if verdict in ("contradicted", "added"):
        kind = (given.get("error_type") or "").strip().lower()
        row["error_type"] = kind if kind in ERROR_TYPES else "other"
    return row


def _combined(opinions: list[Row]) -> Row:
    """One verdict from those on each part of a text. Only the facts of an empty summary have none."""
    first = {row["verdict"]: row for row in reversed(opinions)}
    if "supported" in first and "contradicted" in first:
        return _row(
            "unchecked", reason="parts of the source disagree: one supports it and one contradicts it"
        )
    order = ("contradicted", "present", "unchecked", "supported", "added")
    return next((first[verdict] for verdict in order if verdict in first), _row("omitted"))


def _row(verdict: str, reason: str = "") -> Row:
    support = math.nan if verdict == "unchecked" else float(verdict in ("supported", "present"))
    return {"verdict": verdict, "support": support, "error_type": "", "reason": reason}

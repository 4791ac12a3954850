"""The offline checker: choose evidence, let the model read it, compare quantities exactly, and weigh both."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from evalkit.summaries.cases import Case
from evalkit.summaries.evidence import Index
from evalkit.summaries.numbers import Comparison, compare_quantities, respell
from evalkit.tables.samples import digest
from evalkit.text.quantities import DATE_KINDS
from evalkit.text.sentences import Span

if TYPE_CHECKING:
    from evalkit.models.verifier import Reading, Verifier

CALIBRATION = Path(__file__).with_name("calibration.json")
_LONGEST_CLAIM = 250  # model tokens
_UNGUIDED = 0.25  # with a smaller share of its words in the text, a claim's evidence cannot be found by words


@dataclass
class Claim:
    """A sentence or a key fact, to be checked against `index`."""

    text: str
    index: Index
    clauses: Sequence[Span]
    spelt: str = ""  # as the model reads it
    clause_starts: list[int] = field(default_factory=list)  # in `spelt`
    premises: list[list[int]] = field(default_factory=list)  # the model reads each; the best one counts
    chosen: list[int] = field(default_factory=list)
    reading: "Reading | None" = None
    comparisons: list[Comparison] = field(default_factory=list)


@cache
def calibration() -> dict[str, dict[str, float]]:
    """For statements and for key facts, the weight of each of `features`."""
    return json.loads(CALIBRATION.read_text(encoding="utf-8"))


def local_settings() -> dict[str, str]:
    """What a signature says about this checker."""
    from evalkit.models.verifier import verifier

    return {"model": verifier().name, "calibration": digest(calibration())[:7]}


def read_claims(claims: Sequence[Claim], model: "Verifier") -> None:
    """Give each claim its evidence, the model's reading and its quantities. One too long to read gets none."""
    pairs = []
    for claim in claims:
        index, cuts = claim.index, [0, *(start for start, _ in claim.clauses[1:]), len(claim.text)]
        pieces = [
            respell(claim.text[start:end], index.text, index.quantities) for start, end in pairwise(cuts)
        ]
        claim.spelt, claim.clause_starts = "".join(pieces), list(accumulate(map(len, pieces[:-1]), initial=0))
        if model.count([claim.spelt])[0] <= _LONGEST_CLAIM:
            selected = index.select(claim.spelt)
            unguided = len(selected) < len(index.spans) and index.overlap(claim.spelt)[0] < _UNGUIDED
            claim.premises = [selected, *(index.windows() if unguided else [])]
            pairs += [(index.read(premise), claim.spelt) for premise in claim.premises]
    readings = iter(model.read(pairs))
    for claim in claims:
        if claim.premises:
            tried = [(next(readings), premise) for premise in claim.premises]
            claim.reading, claim.chosen = max(tried, key=lambda pair: pair[0].entailed)
            near = claim.index.quantities_in(claim.chosen)
            claim.comparisons = compare_quantities(claim.text, claim.index.text, claim.index.quantities, near)


def features(claim: Claim) -> dict[str, float]:
    """The signals that decide a verdict."""
    assert claim.reading is not None
    statuses = [comparison.status for comparison in claim.comparisons]
    words, pairs = claim.index.overlap(claim.spelt)
    return {
        "bias": 1,
        "entailed": claim.reading.entailed,
        "worst_token": float(claim.reading.token_faults.max(initial=-9)),
        "absent_quantity": "absent" in statuses,
        "misplaced_quantity": "misplaced" in statuses,
        "derived_quantity": "derived" in statuses,
        "new_words": 1 - words,
        "new_pairs": 1 - pairs,
    }


def _support(claim: Claim, kind: str) -> float:
    signals = features(claim)
    return float(
        1 / (1 + np.exp(-sum(weight * signals[name] for name, weight in calibration()[kind].items())))
    )


def _statement_rows(claim: Claim) -> list[dict[str, Any]]:
    """One row per clause. The sentence's doubt goes to the clause that the model or a quantity points at."""
    from evalkit.models.verifier import KINDS

    if claim.reading is None:
        return [{"verdict": "unchecked", "reason": "too long to read at once"}] * len(claim.clauses)
    reading, doubt = claim.reading, 1 - _support(claim, "statement")
    owners = np.searchsorted(claim.clause_starts, reading.token_ends) - 1
    blame = np.array(
        [reading.token_faults[owners == at].max(initial=-20) for at in range(len(claim.clauses))]
    )
    faults = [
        [
            c
            for c in claim.comparisons
            if c.status in ("absent", "misplaced") and start <= c.quantity.start < end
        ]
        for start, end in claim.clauses
    ]
    blame = 1 / (1 + np.exp(-blame - 2.0 * np.array(list(map(bool, faults)))))
    rows = []
    for (start, end), share, wrong in zip(claim.clauses, blame / blame.max(), faults, strict=True):
        evidence = claim.index.best(claim.text[start:end], claim.chosen) or (None, None)
        row: dict[str, Any] = {"verdict": "supported", "support": 1 - doubt * share}
        if row["support"] < 0.5:
            kinds = reading.kinds.copy()
            for comparison in wrong[:1]:
                kinds[KINDS.index("time" if comparison.quantity.kind in DATE_KINDS else "number")] += 2
            kind = KINDS[int(kinds.argmax())]
            row |= (
                {"verdict": "added", "error_type": "other"}
                if kind == "added"
                else {"verdict": "contradicted", "error_type": kind}
            )
        rows.append(row | {"evidence_start": evidence[0], "evidence_end": evidence[1]})
    return rows


def _fact_row(claim: Claim) -> dict[str, Any]:
    if claim.reading is None:
        return {"verdict": "unchecked", "reason": "too long to read at once; split this fact"}
    support = _support(claim, "key_fact")
    start, end = (support >= 0.5 and claim.index.best(claim.text, claim.chosen)) or (None, None)
    return {
        "verdict": "present" if support >= 0.5 else "omitted",
        "support": support,
        "start": start,
        "end": end,
    }


def claims_of(cases: Sequence[Case], model: "Verifier") -> list[tuple[list[Claim], list[Claim]]]:
    """Each case's sentences (against its source) and key facts (against its candidate), read by the model."""
    index_of = cache(lambda text: Index(text, model.count))
    claims = []
    for case in cases:
        sentences = []
        for clauses in case.sentences:
            first, last = clauses[0][0], clauses[-1][1]
            within = [(start - first, end - first) for start, end in clauses]
            sentences.append(Claim(case.candidate[first:last], index_of(case.source), within))
        claims.append(
            (sentences, [Claim(fact, index_of(case.candidate), [(0, len(fact))]) for fact in case.facts])
        )
    read_claims([claim for sentences, facts in claims for claim in sentences + facts], model)
    return claims


def check_cases(cases: Sequence[Case]) -> list[list[dict[str, Any]]]:
    """For each case, one finding per statement and then one per key fact."""
    from evalkit.models.verifier import verifier

    return [
        [row for claim in sentences for row in _statement_rows(claim)] + list(map(_fact_row, facts))
        for sentences, facts in claims_of(cases, verifier())
    ]

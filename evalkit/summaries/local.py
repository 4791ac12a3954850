"""The offline checker: choose evidence, let the model read it, compare quantities exactly, and weigh both."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from evalkit.models.weights import checker_name
from evalkit.summaries.cases import Case
from evalkit.summaries.cues import claims_done, drops_condition
from evalkit.summaries.evidence import Index
from evalkit.summaries.numbers import compare_quantities, respell
from evalkit.tables.samples import digest
from evalkit.text.quantities import DATE_KINDS
from evalkit.text.sentences import Span

if TYPE_CHECKING:
    from evalkit.models.verifier import Reading, Verifier

CALIBRATION = Path(__file__).with_name("calibration.json")
RULES = ["absent_quantity", "misplaced_quantity", "dropped_condition", "planned_as_done"]
_RULE_NUDGE = 2.0  # logits by which a rule steers the choice of clause and of kind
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
    reading: "Reading | None" = None
    evidence: list[Span] = field(default_factory=list)  # one per clause
    alarms: list[dict[str, str]] = field(
        default_factory=list
    )  # per clause: a rule that fired -> its kind of error


@cache
def calibration() -> dict[str, dict[str, float]]:
    """For statements and for key facts, the weight of each of `features`."""
    return json.loads(CALIBRATION.read_text(encoding="utf-8"))


def local_settings() -> dict[str, str]:
    """What a signature says about this checker."""
    return {"model": checker_name(), "calibration": digest(calibration())[:7]}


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
            unguided = len(selected) < len(index.spans) and index.overlap(claim.spelt) < _UNGUIDED
            claim.premises = [selected, *(index.windows() if unguided else [])]
            pairs += [(index.read(premise), claim.spelt) for premise in claim.premises]
    readings = iter(model.read(pairs))
    for claim in claims:
        if claim.premises:
            tried = [(next(readings), premise) for premise in claim.premises]
            claim.reading, chosen = max(tried, key=lambda pair: pair[0].entailed)
            _apply_rules(claim, chosen)


def _apply_rules(claim: Claim, chosen: list[int]) -> None:
    index = claim.index
    comparisons = compare_quantities(claim.text, index.text, index.quantities, index.quantities_in(chosen))
    for start, end in claim.clauses:
        clause = claim.text[start:end]
        claim.evidence.append(index.best(clause, chosen) or (0, len(index.text)))
        evidence = index.text[slice(*claim.evidence[-1])]
        alarms = {
            f"{status}_quantity": "time" if quantity.kind in DATE_KINDS else "number"
            for quantity, status in comparisons
            if status in ("absent", "misplaced") and start <= quantity.start < end
        }
        if drops_condition(claim.text, clause, evidence):
            alarms["dropped_condition"] = "condition"
        if claims_done(clause, evidence):
            alarms["planned_as_done"] = "time"
        claim.alarms.append(alarms)


def features(claim: Claim) -> dict[str, float]:
    """The signals that decide a verdict."""
    assert claim.reading is not None
    return {
        "bias": 1,
        "entailed": claim.reading.entailed,
        "worst_token": float(claim.reading.token_faults.max(initial=-9)),
        "new_words": 1 - claim.index.overlap(claim.spelt),
        "new_names": claim.index.new_names(claim.spelt),
        **{rule: any(rule in alarms for alarms in claim.alarms) for rule in RULES},
    }


def _support(claim: Claim, kind: str) -> float:
    signals = features(claim)
    return float(
        1 / (1 + np.exp(-sum(weight * signals[name] for name, weight in calibration()[kind].items())))
    )


def _statement_rows(claim: Claim) -> list[dict[str, Any]]:
    """One row per clause. The sentence's doubt goes to the clause that the model or a rule points at."""
    from evalkit.models.verifier import KINDS

    if claim.reading is None:
        return [{"verdict": "unchecked", "reason": "too long to read at once"}] * len(claim.clauses)
    reading, doubt = claim.reading, 1 - _support(claim, "statement")
    owners = np.searchsorted(claim.clause_starts, reading.token_ends) - 1
    blame = np.array(
        [reading.token_faults[owners == at].max(initial=-20) for at in range(len(claim.clauses))]
    )
    blame = 1 / (1 + np.exp(-blame - _RULE_NUDGE * np.array(list(map(bool, claim.alarms)))))
    rows = []
    for share, alarms, (start, end) in zip(blame / blame.max(), claim.alarms, claim.evidence, strict=True):
        row: dict[str, Any] = {"verdict": "supported", "support": 1 - doubt * share}
        if row["support"] < 0.5:
            kind = KINDS[int((reading.kinds + _RULE_NUDGE * np.isin(KINDS, list(alarms.values()))).argmax())]
            row["verdict"], row["error_type"] = (
                ("added", "other") if kind == "added" else ("contradicted", kind)
            )
        rows.append(row | {"evidence_start": start, "evidence_end": end})
    return rows


def _fact_row(claim: Claim) -> dict[str, Any]:
    if claim.reading is None:
        return {"verdict": "unchecked", "reason": "too long to read at once; split this fact"}
    support = _support(claim, "key_fact")
    start, end = claim.evidence[0] if support >= 0.5 else (None, None)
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
    if not any(case.sentences or case.facts for case in cases):
        return [[] for _ in cases]  # without loading, or downloading, the model
    from evalkit.models.verifier import verifier

    return [
        [row for claim in sentences for row in _statement_rows(claim)] + list(map(_fact_row, facts))
        for sentences, facts in claims_of(cases, verifier())
    ]

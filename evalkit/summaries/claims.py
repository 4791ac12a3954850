"""Gathering the signals about a claim: its evidence, the model's reading, and the rules that it trips."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

from evalkit.summaries.cases import Case
from evalkit.summaries.cues import claims_done, drops_condition, is_conditional, without_conditions
from evalkit.summaries.evidence import FOCUS, Index
from evalkit.summaries.numbers import compare_quantities, respell
from evalkit.text.quantities import DATE_KINDS
from evalkit.text.sentences import Span

if TYPE_CHECKING:
    from evalkit.models.verifier import Reading, Verifier

# The other rules fire too often on true statements to count against them; they only help to name an error.
RULES = ["absent_quantity", "misplaced_quantity"]
_SETTLED = 2.5  # a first reading with this logit needs no second
_FIRST_READING = 1 / 3  # its weight, where there is a second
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
    entailed: float = 0  # the logit, over all its readings
    chosen: list[int] = field(default_factory=list)
    reading: "Reading | None" = None
    alone: list["Reading"] = field(default_factory=list)  # per clause, if the sentence fails
    evidence: list[Span] = field(default_factory=list)  # one per clause
    alarms: list[dict[str, str]] = field(
        default_factory=list
    )  # per clause: a rule that fired -> its kind of error


def read_claims(claims: Sequence[Claim], model: "Verifier") -> None:
    """Give each claim its evidence, the model's reading and its quantities. One too long to read gets none.

    Little evidence keeps the model from being distracted, and more keeps it from missing something, so a
    claim is read with little first and, unless that settles it, again with more.
    """
    for claim in claims:
        index, cuts = claim.index, [0, *(start for start, _ in claim.clauses[1:]), len(claim.text)]
        pieces = [
            respell(claim.text[start:end], index.text, index.quantities) for start, end in pairwise(cuts)
        ]
        claim.spelt, claim.clause_starts = "".join(pieces), list(accumulate(map(len, pieces[:-1]), initial=0))
    readable = [claim for claim in claims if model.count([claim.spelt])[0] <= _LONGEST_CLAIM]
    _read(readable, [[claim.index.select(claim.spelt, FOCUS)] for claim in readable], model)
    open_claims = [
        claim
        for claim in readable
        if claim.entailed < _SETTLED and len(claim.chosen) < len(claim.index.spans)
    ]
    guided = [claim.index.overlap(claim.spelt) >= _UNGUIDED for claim in open_claims]
    narrow = [claim.entailed for claim in open_claims]
    wider = [
        [claim.index.select(claim.spelt), *([] if by_words else claim.index.windows())]
        for claim, by_words in zip(open_claims, guided, strict=True)
    ]
    _read(open_claims, wider, model)
    for claim, by_words, first in zip(open_claims, guided, narrow, strict=True):
        if by_words:  # otherwise the first reading saw sentences chosen by chance
            claim.entailed += _FIRST_READING * (first - claim.entailed)
    for claim in readable:
        _apply_rules(claim)


def _read(claims: Sequence[Claim], premises: Sequence[list[list[int]]], model: "Verifier") -> None:
    """Read each claim against each of its premises, and keep the one that supports it best."""
    both = list(zip(claims, premises, strict=True))
    readings = iter(model.read([(claim.index.read(one), claim.spelt) for claim, own in both for one in own]))
    for claim, own in both:
        claim.reading, claim.chosen = max(
            ((next(readings), one) for one in own), key=lambda pair: pair[0].entailed
        )
        claim.entailed = claim.reading.entailed


def _apply_rules(claim: Claim) -> None:
    index, chosen = claim.index, claim.chosen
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
    """The signals that decide a verdict. Word overlap is not among them."""
    return {
        "bias": 1,
        "entailed": claim.entailed,
        **{rule: any(rule in alarms for alarms in claim.alarms) for rule in RULES},
    }


def read_clauses(claims: Sequence[Claim], model: "Verifier") -> None:
    """Read each clause of these sentences on its own, to learn which of them is at fault."""
    pairs = [
        (claim.index.read(claim.chosen), claim.spelt[start:end].strip(" ,;，；"))
        for claim in claims
        for start, end in pairwise([*claim.clause_starts, len(claim.spelt)])
    ]
    readings = iter(model.read(pairs))
    for claim in claims:
        claim.alone = [next(readings) for _ in claim.clauses]


def _read_unconditionally(facts: Sequence[Claim], model: "Verifier") -> None:
    """A summary that says "if the loan comes, we open in April" does not entail the opening, but it does convey the date.

    So a key fact that sets no condition is also read against its sentence without the conditional clause.
    """
    again = [
        (claim, rest)
        for claim in facts
        if claim.reading and claim.entailed < 0 and not is_conditional(claim.text)
        if (rest := without_conditions(claim.index.text[slice(*claim.evidence[0])]))
    ]
    for (claim, _), reading in zip(
        again, model.read([(rest, claim.spelt) for claim, rest in again]), strict=True
    ):
        claim.entailed = max(claim.entailed, reading.entailed)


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
    _read_unconditionally([claim for _, facts in claims for claim in facts], model)
    return claims

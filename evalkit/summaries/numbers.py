"""Exact comparison of a statement's quantities with a source's, including what each number belongs to."""

import math
import re
from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

from evalkit.summaries.evidence import stems
from evalkit.text.quantities import DATE_KINDS, Quantity, quantities

_HEDGE = re.compile(
    r"约|近|左右|上下|超|逾|多|余|不到|不足|以上|以下|出头|"
    r"\b(?:about|around|roughly|nearly|almost|approximately|some|over|under|than|least|most|up to)\b",
    re.IGNORECASE,
)
_BREAK = re.compile(r"[，,。；;：、！？!?\n]|[.:]\s|\b(?:and|but|while)\b")
_EMPTY_WORDS = {
    *"的了有为是中其个在和与共",
    *stems("the a an of to in on at for with was were is are had has by"),
}
_MOST_TO_COMBINE = 14


class Comparison(NamedTuple):
    """One quantity of a statement. `status` is equal, derived (rounded, a sum, a difference or a share),
    misplaced (the source says these words about another value) or absent."""

    quantity: Quantity
    status: str


def _equal(a: Quantity, b: Quantity) -> bool:
    if a.kind == b.kind == "clock":
        return a.value % 720 == b.value % 720  # "3点" does not say which half of the day
    if a.dimension and b.dimension:
        return a.dimension == b.dimension and math.isclose(a.value * a.scale, b.value * b.scale)
    kinds = {a.kind, b.kind}
    return (len(kinds) == 1 or kinds in ({"number", "year"}, {"number", "day"})) and math.isclose(
        abs(a.value), abs(b.value)
    )


def respell(text: str, source: str, known: Sequence[Quantity]) -> str:
    """`text` with each amount spelt as the source spells it, so that a model need not know that 三成 is 30%."""
    for own in reversed(quantities(text)):
        alike = [q for q in known if (q.kind, q.value) == (own.kind, own.value)]
        spellings = [source[q.start : q.end] for q in alike]
        if (
            own.kind in ("number", "percent", "clock")
            and alike
            and text[own.start : own.end] not in spellings
        ):
            usable = [s.lower() for s in spellings if s.isascii() or not text.isascii()]
            text = text[: own.start] + usable[0] + text[own.end :] if usable else text
    return text


def _derivable(own: Quantity, hedged: bool, near: Sequence[Quantity]) -> bool:
    if own.kind in DATE_KINDS:
        return False
    near = near[:_MOST_TO_COMBINE]
    values = [
        q.value * q.scale / own.scale if q.dimension == own.dimension else q.value
        for q in near
        if q.kind == own.kind
    ]
    slack = max(own.step / 2, 0.12 * abs(own.value) * hedged)
    if any(abs(value - own.value) <= slack for value in values):
        return True
    results = [sum(values), *(100 - value for value in values if own.kind == "percent")]
    for a, b in permutations(near, 2):
        if a.kind != b.kind or not b.value:
            continue
        if own.kind == "percent" and a.kind == "number":
            results += [100 * a.value / b.value, abs(100 * (a.value - b.value) / b.value)]
        elif a.kind == "clock":
            results += [(a.value - b.value) * 60 / own.scale] * (own.dimension == "seconds")
        elif a.kind == own.kind or own.dimension:
            results += [
                a.value + b.value,
                a.value - b.value,
                *[a.value / b.value] * (own.unit in ("倍", "times")),
            ]
    return any(abs(result - own.value) <= max(own.step / 2, 0.04 * own.value * hedged) for result in results)


def _context(text: str, found: Sequence[Quantity], own: Quantity) -> set[str]:
    """The words around a quantity, as far as the next clause or quantity."""
    first = max([own.start - 40, 0, *(q.end for q in found if q.end <= own.start)])
    last = min([own.end + 40, *(q.start for q in found if q.start >= own.end)])
    before, after = _BREAK.split(text[first : own.start])[-1], _BREAK.split(text[own.end : last])[0]
    return {*stems(before), *stems(after)} - _EMPTY_WORDS


def compare_quantities(
    statement: str, source: str, known: Sequence[Quantity], near: Sequence[Quantity]
) -> list[Comparison]:
    """How each quantity of `statement` stands to all those `known` in `source`. Only those `near` (in the
    evidence) may be combined, or compete for the words around a number."""
    own_all, results = quantities(statement), []
    contexts = {q: _context(source, near, q) for q in near} if own_all else {}
    for own in own_all:
        known_value = any(_equal(own, other) for other in known)
        hedged = _HEDGE.search(statement, max(0, own.start - 14), own.end + 4) is not None
        if not known_value and _derivable(own, hedged, near):
            results.append(Comparison(own, "derived"))
            continue
        words = _context(statement, own_all, own)
        fit = {q: len(words & around) / max(len(words | around), 1) for q, around in contexts.items()}
        rivals = [
            q for q in near if q.kind == own.kind and q.dimension == own.dimension and not _equal(own, q)
        ]
        rival = max(rivals, key=fit.__getitem__, default=None)
        equals = [q for q in near if _equal(own, q)]
        misplaced = (
            rival is not None
            and fit[rival] >= max([0.5, *(fit[q] + 0.3 for q in equals)])
            # One word that only its own place has ("passed") ties a number to that place.
            and not any(words & contexts[q] - contexts[rival] for q in equals)
            and not statement.startswith(("号", "栋"), own.end)  # 3号楼 is a name, not a count
        )
        results.append(Comparison(own, "misplaced" if misplaced else "equal" if known_value else "absent"))
    return results

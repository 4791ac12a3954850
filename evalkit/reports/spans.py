"""From the tagger's share of facts per token to a whole number of facts, each with its own span."""

import re
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from evalkit.text.markdown import Passage
from evalkit.text.quantities import DATE_KINDS, quantities
from evalkit.text.sentences import Span, cut_to_length, has_words, trim

if TYPE_CHECKING:
    from evalkit.models.tagger import Tags

_LONGEST_SENTENCE = 600  # characters; a longer one is divided in parts, to keep the search for cuts linear
_NEGLIGIBLE = 0.12  # of a fact: a clause at its edge that holds less is left out of its span
# Where a sentence may be cut, and what a cut there costs beside a fact's share being off by one.
_CUTS = [
    (re.compile(r"[；;]|——|\s[—–→]\s|(?<!\d)[,，]|[,，](?!\d)"), 0.0),
    (re.compile(r"[、—→]|[:：](?!\d)|(?=[(（])|(?<=[)）])"), 0.12),
    (
        re.compile(
            r"(?i)\s(?=(?:and|but|while|whereas|which|because|with|versus|vs)\b)|(?=并且?|以及|(?<!共)和|而|同时)"
        ),
        0.2,
    ),
    (re.compile(r"(?i)\s(?=(?:that|to|from|in|at|by|for|of|on|after|or)\b)"), 0.45),
    (re.compile(r"\s"), 1.0),
]
_CONJUNCTION = re.compile(r"^(?:(?:and|but|while|whereas) |并且?|以及|而且?)(?=..)")
_BARE_DATE = 2.0  # the cost of a fact that only says when
_CLOSERS = "》」』”’）)】"
_EDGE = " ,，;；:：、—–→。.!！?？"


def _cut_costs(text: str) -> dict[int, float]:
    costs: dict[int, float] = {}
    if not text.isascii():
        import rjieba

        at = 0
        for word, part_of_speech in rjieba.tag(text.encode(errors="replace").decode()):
            if not word.isascii():  # a verb or a preposition starts a phrase
                costs[at] = 0.45 if part_of_speech in ("v", "p", "d") else 1.0
            at += len(word)
    for pattern, cost in reversed(_CUTS):
        costs |= {match.end(): cost for match in pattern.finditer(text)}
    for quantity in quantities(text):
        for at in range(quantity.start + 1, quantity.end + 2):
            if costs.get(at, 0) > 0.5:
                del costs[at]
    return {at: cost for at, cost in sorted(costs.items()) if 0 < at < len(text) and text[at] not in _CLOSERS}


def _tidy(text: str, start: int, end: int) -> Span:
    piece = text[start:end].rstrip(_EDGE)
    return start + len(piece) - len(_CONJUNCTION.sub("", piece.lstrip(_EDGE))), start + len(piece)


def _divide(text: str, before: np.ndarray, count: int) -> list[Span]:
    """`count` spans of about equal shares, cut where the wording allows. before[i] is the share of text[:i]."""
    costs = _cut_costs(text)
    words = np.cumsum([0, *(character.isalnum() for character in text)])
    cuts = np.array([0, *costs, len(text)])
    share = before[cuts] * count / max(before[-1], 1e-9)
    step = (share[None, :] - share[:, None] - 1) ** 2 + np.array([0, *costs.values(), 0])
    step[words[cuts][None, :] - words[cuts][:, None] < 2] = np.inf
    undated = words.copy()
    for date in (quantity for quantity in quantities(text) if quantity.kind in DATE_KINDS):
        undated -= (words - words[date.start]).clip(0, words[date.end] - words[date.start])
    step[undated[cuts][None, :] - undated[cuts][:, None] <= 3] += _BARE_DATE
    best, came_from = step[0], []
    for _ in range(count - 1):
        total = best[:, None] + step
        if np.isinf(total[:, -1]).all():
            break  # more facts than words to hold them
        came_from.append(total.argmin(0))
        best = total.min(0)
    path = [len(cuts) - 1]
    for previous in reversed(came_from):
        path.append(previous[path[-1]])
    spans, least = [], _NEGLIGIBLE * before[-1] / count
    for start, end in pairwise([0, *cuts[path[::-1]].tolist()]):
        clauses = [at for at, cost in costs.items() if not cost and start < at < end]
        first = max((at for at in clauses if before[at] - before[start] < least), default=start)
        last = min((at for at in clauses if at > first and before[end] - before[at] < least), default=end)
        spans.append(_tidy(text, first, last) if has_words(text[first:last]) else _tidy(text, start, end))
    return [span for span in spans if span[0] < span[1]]


def fact_spans(passage: Passage, tags: "Tags") -> list[Span]:
    """The facts of a sentence or a table row, as spans of its text."""
    text, shares = passage.text, np.zeros(len(passage.text) + 1)
    np.add.at(shares, tags.ends.clip(1, len(text)), tags.facts)
    before = shares.cumsum()
    if passage.cells:
        return _row_facts(passage, before)
    spans = []
    for start, end in cut_to_length(text, (0, len(text)), _LONGEST_SENTENCE):
        if count := round(before[end]) - round(before[start]):
            parts = _divide(text[start:end], before[start : end + 1] - before[start], count)
            spans += [(start + first, start + last) for first, last in parts]
    return spans


def _row_facts(row: Passage, before: np.ndarray) -> list[Span]:
    """Each cell with a figure in it is a fact, and so are the fullest other cells, up to the row's count.

    The first cell only names the row, unless it stands alone.
    """
    cells = row.cells[1:] or row.cells
    starts = [0, *(end for _, end in cells)]
    held = {cell: before[cell[1]] - before[start] for cell, start in zip(cells, starts, strict=False)}
    figures = [cell for cell in cells if len(row.cells) > 1 and quantities(row.text[slice(*cell)])]
    others = sorted(set(cells) - set(figures), key=lambda cell: (-held[cell], cell))
    chosen = [*figures, *others[: max(0, round(before[-1]) - len(figures))]]
    return sorted(trim(row.text, *cell) for cell in chosen)

"""Searching a whole text for the sentences that bear on a statement."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from evalkit.summaries.cases import passages
from evalkit.text.quantities import Quantity, quantities
from evalkit.text.sentences import Span
from evalkit.text.tokens import tokenize

FOCUS, WIDE = 96, 192  # model tokens of evidence in a first and in a second reading
_ALREADY_COVERED = 0.3  # what a term is still worth once a chosen sentence has it
Count = Callable[[Sequence[str]], list[int]]


def stems(text: str) -> list[str]:
    """Tokens with English endings roughly removed, for matching only."""
    return [
        token.removesuffix("'s").rstrip("s")[:6] if token.isalpha() or "'" in token else token
        for token in tokenize(text)
    ]


def terms(text: str) -> set[str]:
    """Stems and pairs of neighbouring stems."""
    tokens = stems(text)
    return {*tokens, *map(" ".join, pairwise(tokens))}


class Index:
    """A text's sentences, searchable by IDF-weighted overlap. `count` measures texts in model tokens."""

    def __init__(self, text: str, count: Count | None = None, spans: list[Span] | None = None) -> None:
        self.text, self.spans = text, spans or passages(text, chinese=110, other=400)
        self._count = count
        holders = defaultdict(list)
        for at, (start, end) in enumerate(self.spans):
            for term in terms(text[start:end]):
                holders[term].append(at)
        self.holders = dict(holders)

    @cached_property
    def sizes(self) -> np.ndarray:
        sentences = [self.text[start:end] for start, end in self.spans]
        return np.array(self._count(sentences) if self._count else list(map(len, sentences)))

    @cached_property
    def quantities(self) -> list[Quantity]:
        return quantities(self.text)

    def quantities_in(self, chosen: Sequence[int]) -> list[Quantity]:
        """The quantities in the chosen sentences."""
        cuts = ([bisect_left(self.quantities, (edge,)) for edge in self.spans[at]] for at in chosen)
        return [quantity for first, last in cuts for quantity in self.quantities[first:last]]

    def overlap(self, statement: str) -> float:
        """The share of a statement's words that the text has anywhere."""
        tokens = stems(statement)
        return sum(token in self.holders for token in tokens) / max(len(tokens), 1)

    def _weights(self, statement: str) -> dict[str, float]:
        return {
            term: math.log(1 + len(self.spans) / len(self.holders[term])) * (0.5 if " " in term else 1)
            for term in sorted(terms(statement) & self.holders.keys())
        }

    def _scores(self, weights: dict[str, float]) -> np.ndarray:
        scores = np.zeros(len(self.spans))
        for term, weight in weights.items():
            scores[self.holders[term]] += weight
        return scores

    def best(self, statement: str, among: Sequence[int] | None = None) -> Span | None:
        """The sentence that shares most with the statement. If none shares anything, the stretch `among`."""
        chosen = list(range(len(self.spans)) if among is None else among)
        scores = self._scores(self._weights(statement))[chosen]
        if scores.any():
            return self.spans[chosen[scores.argmax()]]
        return (self.spans[chosen[0]][0], self.spans[chosen[-1]][1]) if among else None

    def select(self, statement: str, budget: int = WIDE) -> list[int]:
        """Sentences to read, in order. Each next one adds most of what the statement says and is still
        uncovered; a chosen sentence's neighbours gain a little, since they hold its pronouns and conditions."""
        if self.sizes.sum() <= budget:
            return list(range(len(self.spans)))
        weights, chosen = self._weights(statement), list[int]()
        nearby = np.zeros(len(self.spans))
        nearby[0] = 0.5  # the opening says who and what
        while True:
            gains = self._scores(weights) / (self.sizes + 20) ** 0.25 * 2.5 + nearby
            gains[self.sizes > budget] = gains[chosen] = -1
            at = int(gains.argmax())
            if gains[at] < 0 or (chosen and budget < 12):
                return sorted(chosen) or [0]
            if len(chosen) < 2:
                nearby[max(0, at - 1) : at + 2] += gains[at] * 0.12
            chosen.append(at)
            budget -= self.sizes[at]
            for term in terms(self.text[slice(*self.spans[at])]) & weights.keys():
                weights[term] *= _ALREADY_COVERED

    def windows(self) -> list[list[int]]:
        """All sentences, in runs of about WIDE tokens, for when words cannot guide the search."""
        runs, used = [list[int]()], 0
        for at, size in enumerate(self.sizes):
            if runs[-1] and used + size > WIDE:
                runs.append([])
                used = 0
            runs[-1].append(at)
            used += size
        return runs

    def read(self, chosen: Sequence[int]) -> str:
        """The chosen sentences as one text. A line without closing punctuation gets a full stop."""
        sentences = (self.text[slice(*self.spans[at])] for at in chosen)
        return " ".join(s + "." if s[-1].isalnum() else s for s in sentences)

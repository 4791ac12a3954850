"""The local finder of live metaphors: lexicon figures, similes, and whatever else the tagger marks."""

import math
from collections.abc import Iterator
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from evalkit.reports.lexicon import Lexicon, word_edges
from evalkit.reports.similes import similes
from evalkit.text.sentences import Span, has_words, trim

if TYPE_CHECKING:
    from evalkit.models.tagger import Tags

VERSION = 1
# The logit that a candidate must pass, by its kind. Chosen on the tune topics.
THRESHOLDS = {"own": -math.inf, "always": -5.0, "context": -2.0, "rare": 2.0, "simile": -0.5, "unlisted": 3.0}
# Metaphors keep company: beside a sure one, a doubtful figure is more often meant as one too.
SURE, COMPANY = 1.0, 2.0


class Metaphor(NamedTuple):
    """A span of a sentence. Without a `literal` it is only suspected."""

    start: int
    end: int
    literal: str
    domain: str
    figure: str
    logit: float


def reading_of(tags: "Tags", start: int, end: int) -> float:
    """How surely the words in a span are meant figuratively, as a logit: the mean of the two heads."""
    first, last = np.searchsorted(tags.ends, start, "right"), np.searchsorted(tags.starts, end)
    return (
        float(tags.figurative[first:last].mean() + tags.live[first:last].mean()) / 2 if first < last else 0.0
    )


def _unlisted(text: str, tags: "Tags") -> Iterator[tuple[Span, float]]:
    """Runs of tokens that the tagger marks, widened to whole words."""
    if not len(tags.live) or tags.live.max() <= THRESHOLDS["unlisted"]:
        return
    edges = word_edges(text)
    for marked, run in groupby(range(len(tags.live)), lambda at: tags.live[at] > 0):
        tokens = list(run)
        if marked and (logit := float(tags.live[tokens].max())) > THRESHOLDS["unlisted"]:
            start, end = trim(text, int(tags.starts[tokens[0]]), int(tags.ends[tokens[-1]]))
            if has_words(text[start:end]):
                while start not in edges:
                    start -= 1
                while end not in edges:
                    end += 1
                yield (start, end), logit


def metaphors_in(text: str, tags: "Tags", lexicon: Lexicon) -> list[Metaphor]:
    """The live metaphors of one sentence, none overlapping."""
    hits, dead = lexicon.find(text)
    logits = [reading_of(tags, hit.start, hit.end) for hit in hits]
    lenience = COMPANY if max(logits, default=0) > SURE else 0
    listed = [
        Metaphor(hit.start, hit.end, hit.figure.literal, hit.figure.domain, hit.figure.name, logit)
        for hit, logit in zip(hits, logits, strict=True)
        if logit + lenience * (hit.figure.use == "context") > THRESHOLDS[hit.figure.use]
    ]
    buried = {at for start, end in dead for at in range(start, end)}
    compared = []
    for start, end, image, literal in similes(text):
        if (
            not buried.issuperset(range(*image))
            and (logit := reading_of(tags, *image)) > THRESHOLDS["simile"]
        ):
            domains = (hit.figure.domain for hit in hits if image[0] <= hit.start < image[1])
            compared.append(Metaphor(start, end, literal, next(domains, "other"), text[slice(*image)], logit))
    others = [
        Metaphor(*span, "", "", text[slice(*span)].lower(), logit)
        for span, logit in _unlisted(text, tags)
        if buried.isdisjoint(range(*span))
    ]
    found, taken = [], set[int]()
    for metaphor in sorted([*compared, *listed, *others], key=lambda metaphor: not metaphor.literal):
        if taken.isdisjoint(range(metaphor.start, metaphor.end)):
            taken.update(range(metaphor.start, metaphor.end))
            found.append(metaphor)
    return sorted(found)

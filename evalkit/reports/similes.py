"""Comparisons that announce themselves. Whether one is figurative or a mere example is the tagger's call."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from evalkit.text.tokens import HAN

_IMAGE = r"[^，。；：！？、,;:!?（）()\s]"
_CHINESE = re.compile(
    rf"(?:如同|宛如|犹如|好比|好像|就像|仿佛|恰似|(?<![图影画映镜成想录摄头偶肖])像|(?<![例比诸假不正])如(?![果何今下此]))"
    rf"(?P<image>{_IMAGE}{{1,14}}?)(?:一样|一般|般|似的)[的地]?(?P<rest>[{HAN}]{{0,8}})"
    rf"|(?P<noun>[{HAN}]{{2}})(?<![一这那百万])般[的地]?(?P<after>[{HAN}]{{0,8}})"
    rf"|(?:如同|宛如|犹如|好比|就像|仿佛|恰似|堪比|更像|像是|无异于)是?(?P<bare>{_IMAGE}{{2,16}})"
)
_STOP = r"(?:and|but|or|that|which|when|because|in|on|for|to|with|through)\b"
_THING = rf"(?:(?:an?|the) )?[a-z][a-z'-]+(?: (?!{_STOP})[a-z][a-z'-]+){{0,2}}"
_ENGLISH = re.compile(
    rf"\bas (?P<quality>(?!well|much|many|long|soon|far|high|low|large|small|little|few|early|late)[a-z]+)"
    rf" as (?P<image>{_THING})"
    rf"|\b(?P<verb>[A-Za-z]+)(?: (?:just|much|more|less|rather|almost))? (?:like|akin to) (?P<thing>{_THING})"
)
_LINKS = {"is", "are", "was", "were", "be", "been", "being"}
_LINKING = re.compile(
    r"(?:act|work|look|feel|felt|function|behav|seem|operat|sound|serv|treat|it|them)(?:e|s|es|ed|ing)?"
)


class Simile(NamedTuple):
    """`literal` is what remains when the comparison is left out, or "" if the comparison is all that is said."""

    start: int
    end: int
    image: tuple[int, int]
    literal: str


def similes(text: str) -> Iterator[Simile]:
    """The candidate similes of a sentence."""
    for match in _CHINESE.finditer(text):
        image = next(name for name in ("image", "noun", "bare") if match[name])
        ground = {"image": "rest", "noun": "after"}.get(image)
        if ground and match[ground]:
            import rjieba

            word = rjieba.cut(match[ground])[0]
            yield Simile(match.start(), match.start(ground) + len(word), match.span(image), word)
        else:
            yield Simile(*match.span(), match.span(image), "")
    for match in _ENGLISH.finditer(text):
        if match["quality"]:
            yield Simile(*match.span(), match.span("image"), f"very {match['quality']}")
        else:
            links = match["verb"].lower() in _LINKS or _LINKING.fullmatch(match["verb"].lower())
            start = match.end("verb") + 1 if links else match.start()
            yield Simile(start, match.end(), match.span("thing"), "" if links else match["verb"])

"""Removing credentials from a text, while remembering where each character came from."""

import re
import tomllib
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from evalkit.text.locate import locate
from evalkit.text.sentences import Span

MARK = "[REDACTED]"
Rules = Mapping[str, str]  # name -> regular expression
Redact = bool | Rules  # the shipped rules, none, or the shipped rules and these


@cache
def _shipped() -> dict[str, str]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def redaction_rules(redact: Redact = True) -> dict[str, str]:
    """The rules in force, by name: the shipped ones (True), none (False), or the shipped ones and yours."""
    if isinstance(redact, bool):
        return dict(_shipped()) if redact else {}
    if not isinstance(redact, Mapping):
        raise TypeError("redact= takes True, False, or more rules as {name: regular expression}.")
    for name, pattern in redact.items():
        try:
            re.compile(pattern + "")
        except (re.error, TypeError) as error:
            raise ValueError(f"The redaction rule {name!r} is not a regular expression: {error}.") from None
    return _shipped() | dict(redact)


class Removal(NamedTuple):
    """A secret's offsets in the original, its mark's offset in the redacted text, and the rule's name."""

    start: int
    end: int
    at: int
    rule: str


@dataclass(frozen=True)
class Redacted:
    """A text as it may be sent. Every offset that goes in or comes out refers to the whole original."""

    text: str
    removals: tuple[Removal, ...] = ()
    start: int = 0

    @property
    def counts(self) -> dict[str, int]:
        """How many secrets each rule removed."""
        return dict(Counter(removal.rule for removal in self.removals))

    def part(self, start: int, end: int) -> "Redacted":
        """The piece that stands for original[start:end].

        Redact first and cut afterwards: half of a private key, or a password without its label, matches no rule.
        """
        first = bisect_right(self.removals, start, key=lambda removal: removal.end)
        inside = self.removals[first : bisect_left(self.removals, end, key=lambda removal: removal.start)]
        if inside:
            start, end = min(start, inside[0].start), max(end, inside[-1].end)
        left, right = self.position(start), self.position(end)
        return Redacted(self.text[left:right], tuple(r._replace(at=r.at - left) for r in inside), start)

    def locate(self, quote: str) -> Span | None:
        """Where a quote from this text stands in the original, or None if it is not a quote."""
        found = locate(quote, self.text)
        return found and (self._offset(found[0], False), self._offset(found[1], True))

    def position(self, offset: int) -> int:
        """Where an offset into the original falls in this text. One inside a secret falls after its mark."""
        before = bisect_left(self.removals, offset, key=lambda removal: removal.start)
        if not before:
            return offset - self.start
        last = self.removals[before - 1]
        return last.at + len(MARK) + max(offset - last.end, 0)

    def _offset(self, position: int, is_end: bool) -> int:
        before = bisect_right(self.removals, position - is_end, key=lambda removal: removal.at)
        if not before:
            return self.start + position
        last = self.removals[before - 1]
        past = position - last.at - len(MARK)
        return last.end + past if past >= 0 else last.end if is_end else last.start


def redacted(text: str, rules: Rules, secrets: Iterable[str] = ()) -> Redacted:
    """`text` with a mark in place of each match of `rules`, and of each of the literal `secrets`."""
    patterns = [*rules.items(), *(("endpoint key", re.escape(secret)) for secret in secrets if secret)]
    found = sorted(
        (*match.span(match.lastindex or 0), name)
        for name, pattern in patterns
        for match in re.finditer(pattern, text)
        if match[match.lastindex or 0] not in ("", MARK)
    )
    removals: list[Removal] = []
    pieces, done, length = [], 0, 0
    for start, end, name in found:
        if start < done:  # two rules overlap
            removals[-1] = removals[-1]._replace(end=max(end, done))
        else:
            pieces += [text[done:start], MARK]
            removals.append(Removal(start, end, length + start - done, name))
            length += start - done + len(MARK)
        done = removals[-1].end
    # Half an emoji cannot be encoded; one character in its place keeps the offsets.
    return Redacted(re.sub("[\ud800-\udfff]", "\ufffd", "".join([*pieces, text[done:]])), tuple(removals))


def redact(text: str, rules: Redact = True) -> str:
    """`text` as an endpoint would get it. `rules` adds your own, as {name: regular expression}."""
    return redacted(text, redaction_rules(rules)).text


def redact_values(value: Any, clean: Callable[[str], Redacted]) -> Any:
    """Nested lists and dicts with every text in them redacted by `clean`."""
    if isinstance(value, str | Redacted):
        return (clean(value) if isinstance(value, str) else value).text
    if isinstance(value, Mapping):
        return {key: redact_values(item, clean) for key, item in value.items()}
    return [redact_values(item, clean) for item in value] if isinstance(value, list | tuple) else value

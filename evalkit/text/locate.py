"""Finding a quote in the text that it claims to come from."""

import re
import unicodedata
from functools import lru_cache

from evalkit.text.sentences import Span

_QUOTATION_MARKS = str.maketrans("“”„「」『』‘’'", '"' * 10)


def _plain(text: str) -> str:
    return re.sub(r"\s", "", unicodedata.normalize("NFKC", text).casefold().translate(_QUOTATION_MARKS))


@lru_cache(maxsize=8)
def _searchable(text: str) -> tuple[str, list[int]]:
    """The folded text, and for each of its characters the offset of the one it came from."""
    folded = {character: _plain(character) for character in set(text)}
    return "".join(map(folded.__getitem__, text)), [at for at, c in enumerate(text) for _ in folded[c]]


def locate(quote: str, text: str) -> Span | None:
    """Where `quote` first stands in `text`, ignoring case, width, spacing and the style of quotation marks.

    Nothing looser is allowed: a quote with one word or digit changed is not found, and neither is one
    that starts or ends inside a number.
    """
    quote = quote.strip()
    if not quote:
        return None
    if exact := _whole_numbers(quote).search(text):
        return exact.span()
    folded, offsets = _searchable(text)
    wanted = "".join(map(_plain, quote))
    found = _whole_numbers(wanted.strip('"') or wanted).search(folded)
    return (offsets[found.start()], offsets[found.end() - 1] + 1) if found else None


def _whole_numbers(quote: str) -> re.Pattern[str]:
    before = r"(?<!\d)(?<!\d\.)" if quote[0].isdigit() else ""
    after = r"(?!\.?\d)" if quote[-1].isdigit() else ""
    return re.compile(before + re.escape(quote) + after)

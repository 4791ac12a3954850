"""One stretch of Markdown as plain text: markup and citation marks out, every offset kept."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from evalkit.text.tokens import HAN

# Every repeat is bounded or cannot cross its own opening mark, so no pattern rescans a long line.
_ADDRESS = rf"(?:https?://|www\.)(?:[^\s<>()\[\]\"|{HAN}，。；！？（）【】、.,;:!?*]|[.,;:!?*]++(?=[\w/%#=&-])|\([^\s()]{{0,200}}\))++"
_TARGET = r"\((?P<target>(?:[^()\n]|\([^()\n]{0,200}\)){0,3000}+)\)"
_LINK = re.compile(rf"(?P<image>!?)\[(?P<title>(?:[^\[\]\n]|\[[^\[\]\n]{{0,200}}\]){{0,500}}+)\]{_TARGET}")
_NUMBERS = r"[1-9]\d{0,2}(?:\s?[,，、;–-]\s?[1-9]\d{0,2}){0,30}"
MARK = re.compile(
    rf"\[\^(?P<note>[\w-]{{1,30}})\]|\[{{1,2}}(?P<plain>{_NUMBERS})\]{{1,2}}"
    rf"|[【［](?P<wide>{_NUMBERS})(?::\d+)?(?:†[^【】]{{0,80}})?[】］]"
)
_NOT_A_MONTH = r"(?<!uary)(?<!ber)(?<!March)(?<!April)(?<!May)(?<!June)(?<!July)(?<!August)"
_AUTHORS = rf"[A-Z][\w'’-]{{1,30}}(?: et al\.?,?| (?:and|&) [A-Z][\w'’-]{{1,30}},|{_NOT_A_MONTH},) (?:19|20)\d\d[a-z]?"
_CITATION = re.compile(
    "|".join(
        [
            f"(?P<link>{_LINK.pattern})",
            f"(?P<mark>{MARK.pattern})",
            f"<?(?P<url>{_ADDRESS})>?",
            rf"(?<=[(（])(?P<authors>{_AUTHORS}(?:; {_AUTHORS}){{0,9}})(?=[)）])",
        ]
    )
)
_TAGS = (
    "a|b|i|u|p|br|hr|em|strong|span|div|img|sup|sub|mark|small|center|font|details|summary|ul|ol|li|code"
    "|h[1-6]|table|thead|tbody|tr|td|th|blockquote|cite"
)
_MARKUP = re.compile(
    rf"</?(?:{_TAGS})(?:\s[\w-]+=[^<>]{{0,2000}}+)?\s?/?>|<!--[^<>]{{0,2000}}-->|\*{{2,}}|(?<!\w)__|__(?!\w)|~~|`+"
    r"|(?<![A-Za-z0-9*\\])\*(?=[^\s*])|(?<=[^\s*\\])\*(?![A-Za-z0-9*(])|(?<![\w\\}])_(?=[^\W_])|(?<=[^\s_])_(?![\w{\\])"
    r"|\\(?=[$*_#&%|~.])|[\u200b\ufeff]"
)
_GONE, _CITED = "\0", "\1"  # stand in for removed characters, so that offsets stay as they are
_LEAD_IN = (
    r"(?i:sources?|see(?: also)?|cf\.|refs?\.?|via|per|e\.g\.,?|(?:数据|资料)?来源|参考|参见|详见|见|引自)"
)
_AROUND_CITATIONS = re.compile(
    rf"[(（][\x00 ]*+(?:{_LEAD_IN}[\x00 ]*+[:：]?)?[\x00 ]*+\x01(?:[\x00\x01 ,;，；、]|and\b|和)*+[)）]"
    rf"|(?<=\x01) ?[,;，、] ?(?=\x01)|(?<![^\x00 .。]){_LEAD_IN}\x00*+[:：][\x00 ]*+(?=\x01)"
)
_SPACE_BEFORE_CITATION = re.compile(
    rf"(?<! ) ++(?=\x01[\x00\x01 ]{{0,3000}}+(?:[.,;:!?，。；：！？、)）{HAN}]|$))|(?<=\x01) ++(?=[\x01.,;，。；])|(?<= )\x01++ ++"
)
_READS_ON = re.compile(
    r"(?i)(?:\b(?:by|in|at|see|the|of|from|to|per|on|and|or|an?|is|are|was|as|with|for|via|like|includes?|including|uses?|called|named)"
    r"|[见于的自是为和与及据如在了用括：:、])[ *]*$"
)
_ENDS = re.compile(r"[ *]*+(?:[.;。；!?！？)）]|,? ?\[|$)", re.MULTILINE)


class Citation(NamedTuple):
    """A mark such as [5], a link or an author and year. `label` is "" unless it needs a reference list."""

    start: int
    end: int
    label: str
    source: str


class Plain(NamedTuple):
    """Text without markup, the offset that each of its characters came from, and the citations in it."""

    text: str
    offsets: list[int]
    citations: list[Citation]


def labels(mark: re.Match[str]) -> Iterator[str]:
    """The labels in a match of MARK: [2, 4-6] has 2, 4, 5 and 6."""
    if mark["note"]:
        yield mark["note"]
    for first, last in re.findall(r"(\d+)(?:\s?[–-]\s?(\d+))?", mark["plain"] or mark["wide"] or ""):
        yield from map(str, range(int(first), max(int(first), int(last or first)) + 1))


def _is_read(link: re.Match[str], text: str) -> bool:
    """Whether a link's title is part of its sentence, rather than a citation that follows the claim."""
    if link["image"] or re.fullmatch(rf"[\[^\d\], ]*|{_ADDRESS}|(?i:source|link)|来源|链接", link["title"]):
        return False
    before = text[max(0, link.start() - 20) : link.start()]
    if before.endswith(("(", "（", ")", "); ", "), ")):
        return False
    return not _ENDS.match(text, link.end()) or bool(_READS_ON.search(before))


def plain(markdown: str, start: int, end: int) -> Plain:
    """What a reader reads in markdown[start:end]."""
    text = re.sub("[\0\1]", " ", markdown[start:end])
    kept, citations = list(text), []

    def drop(first: int, last: int, filler: str = _GONE) -> None:
        kept[first:last] = filler * (last - first)

    for found in _CITATION.finditer(text):
        where = start + found.start(), start + found.end()
        if found["mark"]:
            citations += [Citation(*where, label, "") for label in labels(found)]
        elif not found["link"]:
            citations += [Citation(*where, "", s) for s in (found["url"] or found["authors"]).split("; ")]
        elif not found["image"] and (target := found["target"].strip(" <>").partition(" ")[0]):
            label = found["title"].strip("[^]") if target.startswith("#") else ""
            if label.isdigit() or not target.startswith("#"):
                citations.append(Citation(*where, label, "" if label else target))
        if found["link"] and _is_read(found, text):
            drop(found.start(), found.start("title"))
            drop(found.end("title"), found.end())
        else:
            drop(*found.span(), _CITED)
    for found in _MARKUP.finditer("".join(kept)):
        drop(*found.span())
        if found[0].startswith(("<br", "</t", "</li")):
            kept[found.start()] = " "
    for pattern in (_AROUND_CITATIONS, _SPACE_BEFORE_CITATION) if _CITED in kept else ():
        for found in pattern.finditer("".join(kept)):
            drop(*found.span(), _CITED)
    places = [at for at, character in enumerate(kept) if character > _CITED]
    return Plain("".join(kept[at] for at in places), [start + at for at in places], citations)

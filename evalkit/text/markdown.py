"""The sentences, table rows and reference entries of a Markdown report, with offsets into it.

Markdown parsers keep no offsets within a line, and read what models write too strictly (an indented bullet
becomes code, a line over `---` a heading), so the lines are classified here.
"""

import re
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from evalkit.text.inline import MARK, Citation, Plain, labels, plain
from evalkit.text.sentences import Span, has_words, is_chinese, sentence_spans, trim

VERSION = 1
_LINE = re.compile(r"^[^\r\n]*|(?<=\r)[^\r\n]+", re.MULTILINE)
_PREFIX = re.compile(
    r"(?P<indent>[\s>\ufeff]*+)(?P<bullet>(?:[-*+]\s++(?:\[[ xX]\] )?|[•·▪◦]\s*+"
    r"|(?P<number>\d{1,3})(?:[.)]\s++|[、）]\s*+(?!\d)|\.(?=[\u4e00-\u9fff*])))++)?"
)
_FENCE = re.compile(r"(`{3,}+|~{3,}+)([^`]*)$")
_RULE = re.compile(r"[-*_=— ]{3,}")
_TABLE_RULE = re.compile(r"(?=.*\|)(?=.*-)[|:\- \t]+")
_CELL_EDGE = re.compile(r"(?<!\\)\||</t[dh]>")
_HEADING = re.compile(r"(#{1,6})(?:\s|$|(?=[\u4e00-\u9fff]))|<h([1-6])\b")
_BOLD = re.compile(r"(?:\*\*[^*]++\*\*|__[^_]++__)[:：]?")
_CHAPTER = re.compile(
    r"(?:[一二三四五六七八九十]{1,3}、|[（(][一二三四五六七八九十]{1,3}[）)]|\d+(?:\.\d+)+ (?=[A-Z][a-z]))[^，,；;:：]{1,30}"
)
_FINISHED = re.compile(r"[.!?。！？][\"'”’」)）]?$")
_LIST_NAME = (
    r"(?:(?:key|primary|main|selected|additional|主要|关键|附录[:：]?) ?)?"
    r"(?:sources?(?: used| cited)?|references?|citations?|bibliography|works cited|further reading|footnotes"
    r"|参考(?:文献|资料|(?:信息)?来源|链接)?|引用(?:文献|来源)?|引文|(?:资料|信息)?来源)(?:列表|索引|举例)?"
)
_REFERENCE_HEADING = re.compile(
    rf"(?i)(?:[\dIVX一二三四五六七八九十.]{{1,8}}[、.) ] ?)?{_LIST_NAME}(?: ?(?:and|&|[/|与和及(（]) ?{_LIST_NAME}[)）]?)*[:：]?"
)
_MAY_HEAD_REFERENCES = re.compile(r"(?i)sources\b|references\b|citations|来源|参考|文献")
_SOURCE_LINE = re.compile(r"(?i)(?:(?:data )?sources?(?: \w+)?|(?:数据|资料)?来源|参考)[:：]")
_FOOTER = re.compile(r"(?i)(?:answer from perplexity|来自 perplexity 的回答)")


@dataclass(frozen=True)
class Passage:
    """A prose sentence, or a table row with each cell after its column's heading. `text` has no markup."""

    text: str
    offsets: Sequence[int] = field(repr=False)  # where each character of `text` came from
    citations: list[Citation]
    depth: int = 0  # of list nesting; 0 outside lists
    cells: tuple[Span, ...] = ()  # of a row, in `text`
    heading: str = ""  # the last one above it

    def span(self, start: int = 0, end: int | None = None) -> Span:
        """Where text[start:end] stands in the Markdown."""
        return self.offsets[start], self.offsets[(end or len(self.text)) - 1] + 1

    def within(self, start: int, end: int) -> Span:
        """The part of `text` that came from markdown[start:end]."""
        first, last = bisect_left(self.offsets, start), bisect_left(self.offsets, end)
        # A column's heading has the offset of the cell that it stands before.
        return (max(first, bisect_right(self.offsets, start) - 1) if first < last else first), last


class Heading(NamedTuple):
    """`level` is 1 to 6, or 7 for a line that only acts as a heading."""

    start: int
    level: int
    text: str


class Reference(NamedTuple):
    """An entry of a reference list: its label, if it has one, and its address or else its wording."""

    label: str
    source: str


@dataclass
class Report:
    """What a report holds, in reading order."""

    passages: list[Passage] = field(default_factory=list)
    references: list[Reference] = field(default_factory=list)
    headings: list[Heading] = field(default_factory=list)

    @property
    def last_heading(self) -> str:
        """The text of the last heading, or ""."""
        return self.headings[-1].text if self.headings else ""

    @property
    def sentences(self) -> list[Passage]:
        """The passages that are not table rows."""
        return [passage for passage in self.passages if not passage.cells]


class _Line(NamedTuple):
    start: int  # after any bullet
    end: int
    text: str
    indent: int
    bullet: bool
    number: str


def _lines(markdown: str) -> Iterator[_Line]:
    """The lines outside code and display formulas. A fence that only wraps Markdown is read through."""
    closing, wrapped = "", False
    for line in _LINE.finditer(markdown):
        prefix = _PREFIX.match(line[0])
        assert prefix
        text = line[0][prefix.end() :].rstrip()
        if closing:
            if (text.startswith(closing) and not text.strip(closing[0])) or (
                closing[0] not in "`~" and (closing in text or not text)
            ):
                closing = ""
            continue
        if fence := _FENCE.match(text):
            language, text = fence[2].strip().lower(), ""
            if language in ("markdown", "md") or (wrapped and not language):
                wrapped = bool(language)
            else:
                closing = fence[1]
        elif text.startswith(("$$", "\\[")) and not re.match(r"\\\[\d+\\\]", text):
            closer = "$$" if text[0] == "$" else "\\]"
            if closer not in text[2:] or text.endswith(closer):
                closing, text = "" if closer in text[2:] else closer, ""
        start, indent = line.start() + prefix.end(), len(prefix["indent"].expandtabs(4))
        yield _Line(start, start + len(text), text, indent, bool(prefix["bullet"]), prefix["number"] or "")


def _heading_level(line: _Line, words: str, following: str) -> int:
    """1 to 6 for a marked heading, 7 for a line that only acts as one, and 0 for any other line."""
    if marked := _HEADING.match(line.text):
        return len(marked[1]) if marked[1] else int(marked[2])
    if _FINISHED.search(words) or not words:
        return 0
    short = len(words) <= 9 if is_chinese(words) else len(words.split()) <= 3
    if not line.bullet and len(words) < 80 and re.fullmatch("={3,}|-{3,}", following):
        return 1 if following[0] == "=" else 2
    bold = _BOLD.fullmatch(line.text) and (words[-1] in ":：" or not line.bullet or line.number)
    return 7 if bold or (short and words[-1] in ":：") or _CHAPTER.fullmatch(words) else 0


def _reference(line: _Line, read: Plain, section: str) -> Reference | None:
    """The line as an entry of a reference list. `section` is "references", "maybe" or ""."""
    words, mark = read.text.strip(), MARK.match(line.text)
    sources = [citation.source for citation in read.citations if not citation.label]
    opens_with_link = bool(sources) and read.citations[0].start <= line.start + 2
    unfinished = not _FINISHED.search(words)
    ends_with_address = bool(sources) and line.text.rstrip(">").endswith(sources[-1]) and unfinished
    if mark and not line.text.startswith("(", mark.end()):
        listed = bool(section or sources or words.startswith(":") or re.search(r"\[[A-Z/]{1,5}\]", words))
    elif section == "references":
        listed = bool(
            line.bullet or sources or unfinished or re.search(r"\b(?:19|20)\d\d[a-z]?[).,;]", words)
        )
    elif opens_with_link:
        link_only = not has_words(line.text[read.citations[0].end - line.start :])
        listed = link_only or (section == "maybe" and line.bullet)
    else:
        listed = ends_with_address and (section == "maybe" or bool(re.search(r"[:：—–-]$", words)))
    if not listed:
        return None
    return Reference(
        next(labels(mark)) if mark else line.number, sources[0] if sources else words.lstrip(": ")
    )


def _cells(markdown: str, line: _Line) -> list[Plain]:
    edges = [edge.span() for edge in _CELL_EDGE.finditer(markdown, line.start, line.end)]
    bounds = pairwise([(line.start, line.start), *edges, (line.end, line.end)])
    spans = [(left[1], right[0]) for left, right in bounds]
    return [plain(markdown, *trim(markdown, *span)) for span in spans[line.text.startswith("|") :]]


def _row(cells: list[Plain], header: list[Plain], heading: str) -> Passage | None:
    text, offsets, spans = "", list[int](), []
    between = "；" if is_chinese("".join(cell.text for cell in [*header, *cells])) else "; "
    for column, cell in enumerate(cells):
        start, end = trim(cell.text, 0, len(cell.text))
        if has_words(cell.text):
            name = header[column].text.strip()[:60] if 0 < column < len(header) else ""
            lead = (between if text else "") + (f"{name}: " if name else "")
            spans.append((len(text + lead), len(text + lead) + end - start))
            text += lead + cell.text[start:end]
            offsets += [cell.offsets[start]] * len(lead) + cell.offsets[start:end]
    citations = [citation for cell in cells for citation in cell.citations]
    return Passage(text, array("i", offsets), citations, 0, tuple(spans), heading) if spans else None


def _sentences(lines: list[Plain], depth: int, heading: str) -> list[Passage]:
    """A paragraph's sentences. A citation belongs to the last sentence that starts before it."""
    text = "\n".join(line.text for line in lines)
    offsets = [at for line in lines for at in (*line.offsets, line.offsets[-1] + 1)]
    found = [
        Passage(text[start:end].replace("\n", " "), array("i", offsets[start:end]), [], depth, (), heading)
        for start, end in sentence_spans(text)
        if re.search(r"[^\W\d_]|\d\d", text[start:end])
    ]
    starts = [passage.offsets[0] for passage in found]
    for citation in (citation for line in lines for citation in line.citations if found):
        found[max(0, bisect_right(starts, citation.start) - 1)].citations.append(citation)
    return found


def read_report(markdown: str) -> Report:
    """The parts of a Markdown report. Headings, code, formulas and link-only lines are in no passage."""
    report, lines = Report(), list(_lines(markdown))
    paragraph: list[Plain] = []
    header: list[Plain] | None = None
    indents: list[int] = []
    section, section_level, section_indent = "", 0, -1

    def end_paragraph() -> None:
        if paragraph:
            report.passages += _sentences(paragraph, len(indents), report.last_heading)
        paragraph.clear()

    for line, following in zip(lines, [*(line.text for line in lines[1:]), ""], strict=False):
        is_row = ("|" in line.text and (header is not None or bool(_TABLE_RULE.fullmatch(following)))) or (
            line.text.startswith(("|", "<tr", "<td", "<th")) and len(_CELL_EDGE.findall(line.text)) > 1
        )
        if line.bullet or is_row or not line.text:
            end_paragraph()
        if is_row:
            if _TABLE_RULE.fullmatch(following) or "</th>" in line.text:
                header = _cells(markdown, line)
            elif section != "references" and (
                row := _row(_cells(markdown, line), header or [], report.last_heading)
            ):
                report.passages.append(row)
            continue
        header = None
        if not line.text or _RULE.fullmatch(line.text) or _FOOTER.match(line.text):
            continue
        read = plain(markdown, line.start, line.end)
        words = read.text.lstrip("# ").rstrip()
        if line.bullet and line.indent <= section_indent:
            section, section_indent = "", -1
        heads_references = len(words) < 60 and not read.citations and _REFERENCE_HEADING.fullmatch(words)
        marked = _HEADING.match(line.text)
        reference = None if marked or heads_references else _reference(line, read, section)
        level = _heading_level(line, words, following) or (7 if heads_references else 0)
        if level and not (reference and read.citations):
            end_paragraph()
            report.headings.append(Heading(line.start, level, words))
            if heads_references or section != "references" or level <= section_level:
                section = (
                    "references" if heads_references else "maybe" * bool(_MAY_HEAD_REFERENCES.search(words))
                )
                section_level, section_indent = level, line.indent if line.bullet and not line.number else -1
        elif reference and (has_words(words) or reference.source):
            end_paragraph()
            report.references.append(reference)
        elif has_words(words) and not (read.citations and _SOURCE_LINE.match(words)):
            if line.bullet or not (paragraph or line.indent):
                indents[:] = [i for i in indents if i < line.indent] + [line.indent] * line.bullet
            paragraph.append(read)
        elif read.citations:  # marks on a line of their own belong to what stands above them
            end_paragraph()
            if report.passages:
                report.passages[-1].citations.extend(read.citations)
    end_paragraph()
    return report


def split_sentences(markdown: str) -> list[str]:
    """The prose sentences of a Markdown text in Chinese, English or both, without markup or citation marks.

    Headings, tables, link-only lines, code and reference lists are not sentences.
    """
    if not isinstance(markdown, str):
        raise TypeError(f"split_sentences takes one text, not {type(markdown).__name__}.")
    return [sentence.text for sentence in read_report(markdown).sentences]

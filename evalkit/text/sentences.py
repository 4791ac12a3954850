"""Sentences and clauses of plain text, as offsets."""

import re

import sentencex

from evalkit.text.tokens import HAN

Span = tuple[int, int]

_HAN = re.compile(f"[{HAN}]")
_LINE = re.compile(r"[^\r\n]+")
# A line that stops mid-sentence and goes on in lower case was only wrapped.
_WRAPPED_LINE = re.compile(r"(?:[^\r\n]+(?<=[a-z,，、]) ?\r?\n(?=[a-z]{2})(?!\w+:))*[^\r\n]+")
_CHINESE_SENTENCE = re.compile(r"[^。！？]*[。！？]+[”’」』）】)]*|[^。！？]+")
_CLAUSE_END = re.compile(r"[，；]|[,;](?!\d)|(?<!\d)[,;]|\s[—–]\s|——")
_WORDLIKE = re.compile(r"[^\W_]")


def is_chinese(text: str) -> bool:
    """Whether Han characters carry the text. One says about as much as three Latin letters."""
    return not text.isascii() and 4 * len(_HAN.findall(text)) > len(_WORDLIKE.findall(text))


def has_words(text: str) -> bool:
    """Whether the text holds a letter or a digit."""
    return _WORDLIKE.search(text) is not None


def trim(text: str, start: int, end: int) -> Span:
    """The span without its surrounding white space."""
    piece = text[start:end]
    return start + len(piece) - len(piece.lstrip()), start + len(piece.rstrip())


def sentence_spans(text: str, unwrap: bool = True) -> list[Span]:
    """Sentences in any mix of Chinese and English. A line break ends one, unless it is only a wrap."""
    spans = []
    for line in (_WRAPPED_LINE if unwrap else _LINE).finditer(text):
        for piece in _CHINESE_SENTENCE.finditer(text, *line.span()):
            # The splitter would break at a wrap, and cannot take half of a surrogate pair.
            flat = re.sub("[\r\n\ud800-\udfff]", " ", piece[0])
            for found in sentencex.get_sentence_boundaries("en", flat):
                start, end = (piece.start() + found[key] for key in ("start_index", "end_index"))
                if text[start:end].strip():
                    spans.append(trim(text, start, end))
    return spans


def clause_spans(text: str, start: int, end: int) -> list[Span]:
    """The clauses of one sentence. A piece too short to state anything stays with its neighbour."""
    chinese = is_chinese(text[start:end])

    def states_something(first: int, last: int) -> bool:
        piece = text[first:last]
        return len(_WORDLIKE.findall(piece)) >= 4 if chinese else len(piece.split()) >= 5

    spans, first = [], start
    for mark in _CLAUSE_END.finditer(text, start, end):
        if states_something(first, mark.start()) and states_something(mark.end(), end):
            spans.append(trim(text, first, mark.start()))
            first = mark.end()
    return [*spans, trim(text, first, end)]


def cut_to_length(text: str, span: Span, longest: int) -> list[Span]:
    """The span in pieces of at most `longest` characters, cut after punctuation or a space if there is one."""
    (start, end), pieces = span, []
    while end - start > longest:
        window = text[start : start + longest]
        breaks = (max(map(window.rfind, marks)) for marks in ("；;", "，,", " 、"))
        cut = start + next((at + 1 for at in breaks if at >= longest // 3), longest)
        pieces.append(trim(text, start, cut))
        start = cut
    return [(a, b) for a, b in [*pieces, trim(text, start, end)] if a < b]

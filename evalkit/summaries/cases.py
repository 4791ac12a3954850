"""What there is to check in a sample: its statements, clause by clause, and its document's key facts."""

import re
from dataclasses import dataclass

from evalkit.text.sentences import Span, clause_spans, cut_to_length, has_words, is_chinese, sentence_spans

_LIST_MARK = re.compile(
    r"(?:[-*+•·>]+\s+|#+\s+|\(?\d{1,2}[.)](?:\s+|$)|[（(]?\d{1,2}[、）]|[一二三四五六七八九十]、)+"
)
# What a chat model says about its summary claims nothing about the source.
_LEAD_IN = re.compile(
    r"\W*(?:(?:sure|certainly|of course|okay|好的)\W*)?"
    r"(?:(?:here(?:['’]s| is| are)|below is|以下是|下面是)[^:：]{0,70}(?:summary|points|摘要|总结|要点)[^:：]{0,70}[:：]"
    r"|summary|key points|tl;dr|摘要|总结|要点)?\W*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Case:
    """One sample as a checker sees it. `sentences` holds each sentence's clauses, as spans of `candidate`."""

    source: str | None
    candidate: str
    sentences: tuple[tuple[Span, ...], ...] = ()
    facts: tuple[str, ...] = ()

    @property
    def statements(self) -> list[Span]:
        """The clauses in reading order. Each gets its own verdict."""
        return [clause for sentence in self.sentences for clause in sentence]


def passages(text: str, chinese: int, other: int) -> list[Span]:
    """The sentences that hold words, with a longer one cut to about that many characters."""
    return [
        (first, last)
        for start, end in sentence_spans(text)
        for first, last in cut_to_length(
            text, (start, end), chinese if is_chinese(text[start:end]) else other
        )
        if has_words(text[first:last])
    ]


def split_statements(candidate: str) -> tuple[tuple[Span, ...], ...]:
    """The clauses of each sentence, without list marks and lead-ins such as "Here is the summary:"."""
    sentences = []
    for start, end in passages(candidate, chinese=160, other=480):
        opens_line = not candidate[max(0, start - 12) : start].rpartition("\n")[2].strip()
        if opens_line and (mark := _LIST_MARK.match(candidate, start, end)) and mark.end() < len(candidate):
            start = mark.end()
        if not _LEAD_IN.fullmatch(candidate, start, end):
            sentences.append(tuple(clause_spans(candidate, start, end)))
    return tuple(sentences)

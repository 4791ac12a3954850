"""Whether a text states a fact that was found elsewhere. It goes by words and by the values of numbers."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import lru_cache
from typing import Generic, NamedTuple, TypeVar

from evalkit.text.markdown import Passage
from evalkit.text.quantities import DATE_KINDS, quantities
from evalkit.text.sentences import Span
from evalkit.text.tokens import tokenize

VERSION = 1
Owner = TypeVar("Owner", bound=Hashable)
Number = tuple[str, float]
_MOST_CANDIDATES = 60  # per key, so that a text made from one template still takes linear time
_LONGEST_LEAD = 300  # characters before a fact that may name its subject

_EMPTY = """a an the and or but of to in on at by for from with as is are was were be been being has have had it its
this that these those they their there which who whose than then also so such about around approximately roughly
nearly some over under into per via while when where will would can could may do does did we our you your i
reach reached reaching total totalled totaled stand stood came come amount amounted hit record recorded report
reported according said says show shows showed note noted noting mention mentioned above earlier again already
summary short overall words other indeed fact worth clearly notably importantly recall repeat saw see seen now
的 了 着 过 是 为 在 于 和 与 及 或 并 而 也 都 还 又 其 该 这 那 此 之 以 将 把 被 对
从 到 至 由 达 约 近 有 等 中 个 共 已 则 就 所
年 月 日 达到 实现 共计 合计 总计 大约 左右 已经 其中 以及 同时 此外 另外 因此 所以 总之 综上 综上所述 如前所述
正如 前文 上文 所述 如前 上述 再次 强调 值得 注意 值得注意
的是 换言之
也就是说 可见 显示 表明 数据 根据 报告 指出 总体 来看 总的来说 我们 可以 看到 高达 多达 一共 提到 前面 重申 换句话说"""
_SIGNS = {
    "up": "rise rose risen grow grew grown growth increase climb gain up higher 增长 上升 上涨 增加 提高 提升 涨 增至 升至 增幅 涨幅",
    "down": "fall fell fallen drop decline decrease reduce shrink shrank cut down lower "
    "下降 下跌 减少 降低 下滑 跌 降 降至 降幅 跌幅 回落",
    "not": "not no never without cannot didn't doesn't don't isn't wasn't won't 不 未 没 没有 无 尚未 并未 不是 不会 不能 无法",
}
_SAME = (
    "revenue sales turnover 营收 收入 营业收入",
    "launch release introduce open 推出 发布 上线 开通",
    "staff employee worker 员工 职工",
)
_NAME = re.compile(
    r"(?<=[a-z,，\u4e00-\u9fff] )[A-Z][\w-]+|(?<=[\u4e00-\u9fff])[A-Za-z][A-Za-z\d-]+|\b[A-Z][a-z]*[A-Z\d][A-Za-z\d]*"
)
_LABELLED = re.compile(r"[^:：]{1,24}[:：]")


def _words(text: str) -> list[str]:
    return tokenize(text.encode(errors="replace").decode(), "mixed" if text.isascii() else "word", stem=True)


@lru_cache(maxsize=1)
def _meanings() -> dict[str, str]:
    """Words that say nothing, and words that say the same."""
    groups = {
        "": _EMPTY,
        **{f"<{sign}>": words for sign, words in _SIGNS.items()},
        **{w.split()[0]: w for w in _SAME},
    }
    return {
        word if not word.isascii() else _words(word)[0]: meaning
        for meaning, words in groups.items()
        for word in words.split()
    }


class Wording(NamedTuple):
    """What a stretch of text says, roughly."""

    terms: tuple[str, ...]
    amounts: frozenset[Number]
    dates: frozenset[Number]
    names: frozenset[str]
    signs: frozenset[str]


@lru_cache(maxsize=50_000)
def wording(text: str) -> Wording:
    """The content words, numbers, names, directions and negations of a text."""
    numbers, rest = quantities(text), list(text)
    for number in numbers:
        rest[number.start : number.end] = " " * (number.end - number.start)
    meanings = _meanings()
    words = dict.fromkeys(filter(None, (meanings.get(word, word) for word in _words("".join(rest)))))
    values = {(number.kind, number.value) for number in numbers}
    dates = frozenset(value for value in values if value[0] in DATE_KINDS)
    return Wording(
        tuple(word for word in words if word[0] != "<"),
        frozenset(values - dates),
        dates,
        frozenset(word for name in _NAME.findall(text) for word in _words(name) if word in words),
        frozenset(word for word in words if word[0] == "<"),
    )


class Claim(NamedTuple):
    """A fact: its own words, and those with what leads up to them in its sentence or row."""

    passage: Passage
    span: Span
    own: Wording
    lead: Wording


def claim(passage: Passage, span: Span) -> Claim:
    """The fact that passage.text[span] states."""
    text, (start, end) = passage.text, span
    lead = text[max(0, start - _LONGEST_LEAD) : end]
    if passage.cells:  # the row's name, the column's heading and the cell
        left = max((last for _, last in passage.cells if last <= start), default=0)
        lead = text[: passage.cells[0][1]][:_LONGEST_LEAD] + text[max(left, passage.cells[0][1]) : end]
    return Claim(passage, span, wording(text[start:end]), wording(lead))


def _distinctive(amounts: frozenset[Number]) -> bool:
    """Whether equal numbers would be too much of a coincidence: 12.7 is, and 5 or 300 are not."""
    return (
        sum(len(f"{abs(value):.10g}".split("e")[0].replace(".", "").strip("0")) for _, value in amounts) >= 3
    )


class _Statement(NamedTuple):
    passage: Passage
    says: Wording
    terms: frozenset[str]

    def lacks(self, terms: tuple[str, ...] | frozenset[str]) -> list[str]:
        # Chinese may be cut into other words from one sentence to the next.
        return [t for t in terms if t not in self.terms and (t.isascii() or t not in self.passage.text)]


def _row_name(row: Passage) -> str:
    return row.text[slice(*row.cells[0])]


def _has_cell(row: Passage, fact: Claim) -> bool:
    return any(wording(row.text[start:end]) == fact.own for start, end in row.cells)


def _states(statement: _Statement, fact: Claim, loosely: bool) -> bool:
    said, own, lead = statement.says, fact.own, fact.lead
    if not own.amounts <= said.amounts or not (own.dates <= said.dates or (loosely and own.amounts)):
        return False
    if lead.dates and said.dates and not lead.dates & said.dates:
        return False
    if (own.signs - said.signs and said.signs - lead.signs) or ("<not>" in own.signs - said.signs):
        return False
    whole = wording(fact.passage.text) if len(fact.passage.text) < 1000 else lead
    if "<not>" in said.signs - whole.signs and not own.amounts:
        return False
    new, sure = statement.lacks(lead.terms), _distinctive(own.amounts)
    if not (sure or loosely):
        if not lead.amounts <= said.amounts:
            return False  # a plain number, such as an age, may only qualify an earlier one
        if fact.passage.cells and statement.passage.cells:  # rows share their headings, which proves nothing
            return (
                _row_name(fact.passage) == _row_name(statement.passage)
                and not new
                and _has_cell(statement.passage, fact)
            )
    gone = [
        term
        for term in said.terms
        if term not in whole.terms and (term.isascii() or term not in fact.passage.text)
    ]
    if statement.lacks(lead.names) and (said.names.intersection(gone) or not (sure or loosely)):
        return False
    known = 1 - len(new) / max(len(lead.terms), 1)
    own_known = 1 - len(statement.lacks(own.terms)) / max(len(own.terms), 1)
    # The same sentence with a word or two exchanged is about something else, above all at its start.
    exchanged = 0 < len(new) <= 2 and 0 < len(gone) <= 2
    if exchanged and ((new[0] == lead.terms[0] and gone[0] == said.terms[0]) or not (sure or loosely)):
        return False
    if loosely and own.amounts:
        return max(known, own_known) >= (0.25 if sure else 0.5) and known > 0
    if loosely:
        return own_known >= 0.66 and known >= 0.5 and len(lead.terms) - len(new) >= 2
    if sure:
        return known >= 0.4
    # An earlier sentence wrapped in new filler is still that sentence.
    wrapped = (
        not gone and len(said.terms) + len(said.amounts | said.dates) >= 3 and bool(own.amounts or own.dates)
    )
    return wrapped or (
        known >= 0.8 and own_known >= 0.75 and len(lead.terms) + len(own.amounts | own.dates) >= 3
    )


def _needs_its_heading(passage: Passage) -> bool:
    """`Status: closed` says something new under each heading."""
    said = wording(passage.text) if len(passage.text) < 100 and passage.depth else None
    return bool(
        said and _LABELLED.match(passage.text) and len(said.terms) <= 6 and not _distinctive(said.amounts)
    )


class Statements(Generic[Owner]):
    """Passages, each with an owner, searchable by the facts that they state."""

    def __init__(self, candidates: int = _MOST_CANDIDATES) -> None:
        self._candidates = candidates
        self._statements: list[tuple[_Statement, Owner]] = []
        self._holders: dict[object, list[int]] = defaultdict(list)

    def add(self, passage: Passage, owner: Owner) -> None:
        """Make a passage searchable."""
        said = wording(passage.text)
        for key in {*said.terms, *said.amounts, ("whole", passage.text), (passage.heading, passage.text)}:
            self._holders[key].append(len(self._statements))
        self._statements.append((_Statement(passage, said, frozenset(said.terms)), owner))

    def stating(self, fact: Claim, loosely: bool = False) -> Iterator[Owner]:
        """The owners of the passages that state `fact`, copies first.

        Within one report the wording must nearly agree. `loosely` suits other writers' texts and terse notes.
        """
        passage = fact.passage
        headed = not loosely and _needs_its_heading(passage)
        copies = self._holders.get((passage.heading if headed else "whole", passage.text), [])
        yield from (self._statements[at][1] for at in copies[: self._candidates])
        keys = fact.own.amounts or [term for term in fact.lead.terms if term in self._holders]
        rarest = sorted((self._holders.get(key, []) for key in keys), key=len)[: 1 if fact.own.amounts else 3]
        for at in sorted({at for holders in rarest for at in holders[-self._candidates :]}):
            statement, owner = self._statements[at]
            if (not headed or statement.passage.heading == passage.heading) and _states(
                statement, fact, loosely
            ):
                yield owner

"""Reports with their findings: what the report browser shows, and the edits that it makes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from evalkit.reports import reading
from evalkit.reports.facts import distinct
from evalkit.reports.reading import Finding, Places
from evalkit.tables.findings import corrected, record_edit
from evalkit.tables.read import PathLike
from evalkit.tables.samples import KEYS, keys_of
from evalkit.text.locate import locate
from evalkit.text.markdown import Heading, Passage
from evalkit.views.html import AMBER, BLUE, GREY, MUTED, UNDERLINE, Mark, badge, escape, highlight, note

PAGE = 80  # sentences and table rows
_LONGEST = 3_000  # characters shown of one sentence
_STRUCK = "text-decoration:line-through"
_SUSPECTED = "border-bottom:2px dashed rgba(240,150,20,0.9)"
_STYLES = {("fact", "counted"): BLUE, ("fact", "repeated"): f"{GREY};{UNDERLINE}"}
_STYLES |= {("metaphor", "counted"): AMBER, ("metaphor", "suspected"): _SUSPECTED}
_LEGEND = {
    "fact": "fact",
    "repeated": "repeated fact",
    "metaphor": "metaphor → plain words",
    "suspected": "suspected",
}


def status(finding: Finding) -> str:
    """How scoring treats a finding: counted, repeated, suspected, struck or unchecked."""
    if finding["verdict"] in ("struck", "unchecked"):
        return finding["verdict"]
    if finding["kind"] == "fact":
        return "counted" if pd.isna(finding["repeats"]) else "repeated"
    return "counted" if str(finding["literal"]).strip() else "suspected"


class Shelf:
    """Reports by topic, each with its facts and metaphors as people have corrected them."""

    def __init__(self, reports: pd.DataFrame, found: Sequence[pd.DataFrame], edits: PathLike | None) -> None:
        self.read, self.edits = reading.read(reports), edits
        self.keys = keys_of(self.read.samples)
        self.findings: list[list[Finding]] = [[] for _ in self.keys]
        self.reasons: dict[str, list[str]] = {}
        for table in found:
            for kind, columns in reading.COLUMNS.items():
                if kind in set(table["kind"]) or columns[2] in table:
                    full = table.reindex(columns=table.columns.union(columns, sort=False))
                    full = full if edits is None else corrected(full, edits)
                    grouped, self.reasons[kind] = reading.by_report(self.read.samples, full, kind)
                    for own, more, reason in zip(self.findings, grouped, self.reasons[kind], strict=True):
                        own += (
                            []
                            if reason
                            else [f for f in more if not pd.isna(f["start"]) and not pd.isna(f["end"])]
                        )
        if not self.reasons:
            raise ValueError(
                "These findings hold no facts or metaphors. Pass those of find_facts or find_metaphors."
            )
        self.topics: dict[str, list[int]] = defaultdict(list)
        for row, (topic, *_) in enumerate(self.keys):
            self.topics[topic].append(row)
        self._runs = len({run for *_, run in self.keys}) > 1

    def name(self, row: int) -> str:
        """The report's system, and its run if there are several."""
        _, system, run = self.keys[row]
        return f"{system}, run {run}" if self._runs else system

    def pages(self, row: int) -> int:
        """How many pages the report takes."""
        return max(1, -(-len(self.read.parts[row].passages) // PAGE))

    def _places(self, row: int) -> Places:
        return Places(self.read.markdown[row] or "", self.read.parts[row])

    def on_page(self, row: int, page: int) -> list[tuple[int, tuple[int, int], Finding]]:
        """A page's findings in reading order, each after its passage's position and its span there."""
        places = self._places(row)
        placed = ((places.find(finding["start"], finding["end"]), finding) for finding in self.findings[row])
        return sorted(
            ((*place, f) for place, f in placed if place and place[0] // PAGE == page), key=lambda p: p[:2]
        )

    def page_of(self, row: int, finding: Finding) -> int:
        """The page that a finding is on."""
        place = self._places(row).find(finding["start"], finding["end"])
        return place[0] // PAGE if place else 0

    def title(self, row: int) -> str:
        """The report's name and counts."""
        parts = [self.name(row)]
        for kind, reasons in self.reasons.items():
            own = [finding for finding in self.findings[row] if finding["kind"] == kind]
            count = (
                len(distinct(own)) if kind == "fact" else sum(status(finding) == "counted" for finding in own)
            )
            parts.append(
                f"{kind}s not scored: {reasons[row]}"
                if reasons[row]
                else f"{count:,} {kind}{'s' * (count != 1)}"
            )
        sentences = len(self.read.parts[row].sentences)
        return " · ".join([*parts, f"{sentences:,} sentence{'s' * (sentences != 1)}"])

    def legend(self) -> str:
        """What the marks mean."""
        shown = [
            badge(_LEGEND[kind if state == "counted" else state], style)
            for (kind, state), style in _STYLES.items()
            if kind in self.reasons
        ]
        return f'<div style="margin:4px 0">{" ".join(shown)}</div>'

    def body(self, row: int, page: int = 0, chosen: Finding | None = None) -> str:
        """One page of a report as HTML: its headings, sentences and table rows, without markup and references."""
        report, markdown, marks = self.read.parts[row], self.read.markdown[row], defaultdict(list)
        if not report.passages:
            return note("Absent output." if markdown is None else "No sentences or table rows.")
        for at, span, finding in sorted(self.on_page(row, page), key=lambda placed: placed[2]["kind"]):
            marks[at].append(_mark(span, finding, finding is chosen))
        first = page * PAGE
        passages = report.passages[first : first + PAGE]
        done = report.passages[first - 1].span()[1] if first else 0
        headings = [heading for heading in report.headings if done <= heading.start < passages[-1].span()[1]]
        pieces = list(
            _lines(
                markdown or "",
                done,
                headings[: 3 * PAGE],
                passages,
                [marks[first + at] for at in range(len(passages))],
            )
        )
        rest = len(report.passages) - first - len(passages)
        return "".join(pieces) + (note(f"{rest:,} more sentences and table rows follow.") if rest else "")

    def edit(self, finding: Finding, **changes: Any) -> Finding:
        """Save a person's version of a finding, and only then show it."""
        changed = {**finding, "verdict": "counted", **changes, "by": "person"}
        changed["verdict"] = status(changed)
        if self.edits is not None:
            names = [*KEYS, "kind", "text", "start", "end", *reading.COLUMNS[finding["kind"]], "by"]
            record_edit(self.edits, {name: changed.get(name) for name in names})
        finding |= changed
        return finding

    def add(self, row: int, page: int, kind: str, quote: str, **details: str) -> Finding:
        """A person's own finding, at the first place from this page on where `quote` stands unmarked."""
        places = self._places(row)
        taken = {(f["start"], f["end"]) for f in self.findings[row] if f["kind"] == kind}
        passages = places.passages[page * PAGE :] + places.passages[: page * PAGE]
        usable = (passage for passage in passages if kind == "fact" or not passage.cells)
        spans = [passage.span(*found) for passage in usable if (found := locate(quote, passage.text))]
        if self.reasons[kind][row]:
            raise ValueError(f"This report's {kind}s are not scored: {self.reasons[kind][row]}.")
        if not (free := [span for span in spans if span not in taken]):
            raise ValueError(
                "That is already a finding."
                if spans
                else "Those words are not in one sentence of this report."
            )
        keys = self.read.samples[KEYS].iloc[row].to_dict()
        blank: Finding = (
            {"repeats": None} if kind == "fact" else {"literal": "", "domain": "other", "figure": ""}
        )
        finding = places.finding(*free[0], kind=kind) | keys | blank
        self.edit(finding, **(details if kind == "metaphor" else {}))
        self.findings[row].append(finding)
        return finding


def _mark(span: tuple[int, int], finding: Finding, chosen: bool) -> Mark:
    state = status(finding)
    style = _STYLES.get((finding["kind"], state), _STRUCK) + ";outline:2px solid" * chosen
    replaced = finding["kind"] == "metaphor" and state == "counted"
    after = (
        f'<span style="{MUTED};font-style:italic"> → {escape(finding["literal"])} </span>' if replaced else ""
    )
    return Mark(*span, style, after or '<span style="margin-left:2px"></span>')


def _lines(
    markdown: str, done: int, headings: list[Heading], passages: list[Passage], marks: list[list[Mark]]
) -> Iterator[str]:
    waiting, opened = list(reversed(headings)), False
    for passage, own in zip(passages, marks, strict=True):
        start, end = passage.span()
        if not opened or "\n" in markdown[done:start]:
            yield "</div>" * opened
            while waiting and waiting[-1].start < start:
                yield f'<div style="font-weight:600;margin-top:8px">{escape(waiting.pop().text[:_LONGEST])}</div>'
            yield f'<div style="margin:3px 0 3px {min(passage.depth, 6)}em">{"▦ " if passage.cells else "• " * bool(passage.depth)}'
        elif markdown[done - 1].isascii():
            yield " "
        yield highlight(passage.text[:_LONGEST], own) + "…" * (len(passage.text) > _LONGEST)
        done, opened = end, True
    yield "</div>"

"""One summary as HTML: source, reference and candidate side by side, with its findings and their evidence."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from evalkit.text.tokens import token_spans
from evalkit.views.html import (
    AMBER,
    BLUE,
    CELL,
    GREEN,
    GREY,
    MUTED,
    RED,
    UNDERLINE,
    Mark,
    badge,
    card,
    escape,
    highlight,
    note,
    side_by_side,
)

Row = Mapping[str, Any]
FAULTS = ("contradicted", "added", "omitted")
_STYLES = {"contradicted": RED, "added": AMBER, "omitted": BLUE, "unchecked": GREY}
_LONGEST = 6_000  # characters of one text shown on a card
_SHORT_SOURCE = 1_000
_BEFORE, _AFTER = 100, 150  # characters kept around a mark in a longer text
_MOST_FINDINGS = 20
LEGEND = (
    f'<div style="{MUTED};margin:4px 0">{badge("contradicted", RED)} {badge("added: not in the source", AMBER)} '
    f"{badge('evidence', GREEN)} {badge('omitted key fact', BLUE)} "
    f'<span style="{UNDERLINE}">words shared with the reference</span></div>'
)


def is_fault(finding: Row) -> bool:
    """Whether a finding fails its sample. Leaving out a minor fact does not."""
    return finding["verdict"] in FAULTS and not (
        finding["kind"] == "key_fact" and finding.get("severity") == "minor"
    )


def _marks(findings: Sequence[Row], start: str, end: str, style: str = "") -> list[Mark]:
    placed = (finding for finding in findings if pd.notna(finding.get(start)) and pd.notna(finding.get(end)))
    return [Mark(int(f[start]), int(f[end]), style or _STYLES[f["verdict"]]) for f in placed]


def _shared(text: str, other: str) -> list[Mark]:
    """Runs of tokens that the other text has too."""
    known, marks = {token for token, _, _ in token_spans(other[:_LONGEST])}, list[Mark]()
    for token, start, end in token_spans(text[:_LONGEST]):
        if token in known:
            joins = marks and not text[marks[-1].end : start].strip()
            marks.append(Mark(marks.pop().start if joins else start, end, UNDERLINE))
    return marks


def _excerpt(text: str, marks: list[Mark], whole: int) -> str:
    """The text or, if it is longer than `whole`, the stretches around its marks, saying what is left out."""
    if len(text) <= whole:
        return highlight(text, marks)
    stretches: list[list[int]] = []
    for mark in sorted(marks)[: 2 * _MOST_FINDINGS] or [Mark(0, whole, "")]:
        first, last = max(0, mark.start - _BEFORE), min(len(text), mark.end + _AFTER, mark.start + _LONGEST)
        if stretches and first <= stretches[-1][1] + 40:
            stretches[-1][1] = max(last, stretches[-1][1])
        else:
            stretches.append([first, last])
    pieces, shown = [], 0
    for first, last in [*stretches, [len(text), len(text)]]:
        if first > shown:
            pieces.append(f'<span style="{MUTED}"> [… {first - shown:,} characters …] </span>')
        within = [Mark(max(m.start - first, 0), min(m.end, last) - first, m.style) for m in marks]
        pieces.append(highlight(text[first:last], within))
        shown = last
    return "".join(pieces)


def describe(finding: Row) -> str:
    """A finding's verdict in a few words."""
    detail = finding.get("error_type") if finding["verdict"] == "contradicted" else ""
    detail = finding.get("severity") if finding["verdict"] == "omitted" else detail
    return f"{finding['verdict']}: {detail}" if detail else finding["verdict"]


def _finding_row(finding: Row) -> str:
    remarks = [finding["reason"], "a person's verdict" if finding["by"] == "person" else "", finding["note"]]
    remark = " · ".join(filter(None, remarks))
    label = badge(describe(finding), _STYLES.get(finding["verdict"], GREEN))
    body = escape(finding["text"][:500]) + (note(remark) if remark else "")
    return f'<tr style="background:none"><td style="{CELL};width:13em">{label}</td><td style="{CELL}">{body}</td></tr>'


def sample_card(
    sample: Row, source: str, references: Sequence[str], findings: Sequence[Row], brief: bool
) -> str:
    """`sample` holds the keys, `candidate`, `status` and `caption`. A `brief` card shortens a long source."""
    candidate = sample["candidate"] or ""
    doubtful = [finding for finding in findings if finding["verdict"] in _STYLES]
    wrong = [finding for finding in doubtful if finding["kind"] == "statement"]
    evidence = _marks(
        [f for f in doubtful if f["verdict"] == "omitted" and is_fault(f)],
        "evidence_start",
        "evidence_end",
        BLUE,
    )
    evidence += _marks(wrong, "evidence_start", "evidence_end", GREEN)
    shown = _excerpt(source, evidence, _SHORT_SOURCE)
    if not brief and len(source) > _SHORT_SOURCE:
        shown += (
            f"<details><summary>Whole source</summary>{_excerpt(source, evidence, 40 * _LONGEST)}</details>"
        )
    panels = [("Source", shown)] if source else []
    if references:
        panels.append(
            (
                "Reference",
                "<hr>".join(_excerpt(text, _shared(text, candidate), _LONGEST) for text in references[:5]),
            )
        )
    marks = _shared(candidate, " ".join(references)) + _marks(wrong, "start", "end")
    missing = note("(absent)" if sample["candidate"] is None else "(empty)")
    panels.append(("Candidate", _excerpt(candidate, marks, _LONGEST) if candidate.strip() else missing))
    listed = [f for f in findings if f["verdict"] in _STYLES or f["by"] == "person"]
    rows = "".join(map(_finding_row, listed[:_MOST_FINDINGS]))
    more = note(f"and {len(listed) - _MOST_FINDINGS:,} more findings") if len(listed) > _MOST_FINDINGS else ""
    status = badge(sample["status"], {"passed": GREEN, "failed": RED}.get(sample["status"], GREY))
    title = f"<b>{escape(sample['doc_id'])}</b> · {escape(sample['system'])}"
    heading = f'<div>{status} {title} <span style="{MUTED}">{escape(sample["caption"])}</span></div>'
    table = f'<table style="margin:4px 0 0;width:100%;font-size:inherit">{rows}</table>' if rows else ""
    return card(heading + side_by_side(panels) + table + more)

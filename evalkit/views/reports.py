"""Opening report scores into the reports behind them."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from evalkit.reports.facts import find_facts
from evalkit.reports.metaphors import find_metaphors
from evalkit.tables.columns import require
from evalkit.tables.findings import EDITS
from evalkit.tables.read import PathLike
from evalkit.tables.samples import id_text
from evalkit.views.html import View, card, escape, note, side_by_side
from evalkit.views.shelf import PAGE, Shelf

_PAGE_BYTES = 5_000_000


def browse_reports(
    reports: pd.DataFrame,
    found: pd.DataFrame | Sequence[pd.DataFrame] | None = None,
    *,
    edits: PathLike | None = EDITS,
    topic: object = None,
    systems: Sequence[object] = (),
    limit: int = 1,
) -> View:
    """Read two systems' reports side by side with their facts and metaphors marked, and strike or add findings.

    `found` is the result of `find_facts` or `find_metaphors`, or a list of both. Each edit is appended to the
    file `edits` at once; `corrected` applies them for scoring. `topic` and `systems` say what to open with.
    Without a kernel, the start of the reports on `limit` evenly spread topics shows as static HTML.
    """
    if found is None:
        found = [find_facts(reports), find_metaphors(reports)]
    tables = [found] if isinstance(found, pd.DataFrame) else list(found)
    for table in tables:
        require(table, ["kind"], "findings")
    shelf = Shelf(reports, tables, edits)
    wanted = [id_text(system) for system in ([systems] if isinstance(systems, str) else systems)]
    known = list(dict.fromkeys(system for _, system, _ in shelf.keys))
    if unknown := [system for system in wanted if system not in known]:
        raise ValueError(f"There is no system {unknown[0]!r}; found {known[:30]}.")
    if topic is not None and id_text(topic) not in shelf.topics:
        raise ValueError(f"There is no doc_id {topic!r}; found {list(shelf.topics)[:30]}.")
    if not shelf.topics:
        return View(note("No reports."), "browser of 0 reports")
    topics = sorted(shelf.topics, key=lambda name: topic is None or name != id_text(topic))

    def build() -> Any:
        from evalkit.views.report_browser import ReportBrowser

        return ReportBrowser(shelf, topics[0], wanted)

    return View(
        _static(shelf, topics[:: max(1, len(topics) // max(limit, 1))][:limit], wanted),
        f"browser of {len(shelf.keys):,} reports",
        build,
    )


def _static(shelf: Shelf, topics: list[str], systems: list[str]) -> str:
    """The first pair of reports open, and the others folded by topic."""
    page, shown, size, cut = "", 0, 0, False
    for topic in topics:
        rows = [row for system in systems for row in shelf.topics[topic] if shelf.keys[row][1] == system]
        rows, cards = rows or shelf.topics[topic], []
        for pair in (rows[at : at + 2] for at in range(0, len(rows), 2)):
            if size < _PAGE_BYTES:
                cards.append(card(side_by_side([(shelf.title(row), shelf.body(row)) for row in pair], 420)))
                shown, size = shown + len(pair), size + len(cards[-1].encode(errors="replace"))
                cut |= any(shelf.pages(row) > 1 for row in pair)
        label = f"Topic {escape(topic)}"
        if not page:
            page, label = f"<b>{label}</b>{cards.pop(0)}", f"{label}: the other systems"
        page += f"<details><summary>{label}</summary>{''.join(cards)}</details>" if cards else ""
    scope = (
        f"{shown:,} of {len(shelf.keys):,} reports" + f", up to {PAGE} sentences and table rows of each" * cut
    )
    return (
        shelf.legend()
        + page
        + note(f"Shown: {scope}. Citation marks, code and reference lists are left out.")
    )

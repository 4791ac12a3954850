"""Opening scores into the text behind them."""

from typing import Any

import pandas as pd

from evalkit.summaries.check import check_facts
from evalkit.tables.columns import require
from evalkit.tables.findings import EDITS
from evalkit.tables.read import PathLike
from evalkit.views.catalogue import ANY, ORDERS, Catalogue
from evalkit.views.html import View, note
from evalkit.views.reports import browse_reports
from evalkit.views.sample_card import LEGEND

_PAGE_BYTES = 6_000_000
_UNFOLDED = 10


def browse(
    samples: pd.DataFrame,
    found: pd.DataFrame | None = None,
    *,
    edits: PathLike | None = EDITS,
    system: str | None = None,
    verdict: str = "failed",
    error: str = ANY,
    order: str = "disagreement",
    limit: int = 5,
) -> View:
    """Read samples beside their findings, and correct the findings.

    Each correction is appended to the file `edits` at once; `corrected` applies them for scoring. `system`,
    `verdict` (failed, passed, unchecked, all), `error` and `order` (disagreement, paraphrase, uncertain,
    support, file) set where the filters start. Without a kernel, the first `limit` matches show as static HTML.
    Findings of facts or metaphors open in `browse_reports`.
    """
    found = check_facts(samples) if found is None else found
    require(found, ["kind"], "findings")
    if found["kind"].isin(["fact", "metaphor"]).any() or {"repeats", "literal"} & set(found):
        return browse_reports(samples, found, edits=edits, systems=[] if system is None else [system])
    catalogue = Catalogue(samples, found, edits)
    rows, cards, size = catalogue.select(system, verdict, error, order), [], 0
    for row in rows[:limit]:
        cards.append(catalogue.card(row, brief=True))
        if (size := size + len(cards[-1].encode(errors="replace"))) > _PAGE_BYTES:
            break
    what = "samples" if verdict == ANY else f"{verdict} samples"
    left_out = (
        f" {len(rows) - len(cards):,} more are left out of this page." if len(rows) > len(cards) else ""
    )
    ranked = order in ("disagreement", "paraphrase") and not catalogue.has_overlap
    heading = (
        f"{len(cards):,} of {len(rows):,} {what}, first: {ORDERS['support' if ranked else order]}.{left_out}"
    )
    static = note(heading) + LEGEND + "".join(cards[:_UNFOLDED]) if cards else note(f"No {what} match.")
    if folded := cards[_UNFOLDED:]:
        static += f"<details><summary>Show the next {len(folded):,}</summary>{''.join(folded)}</details>"

    def build() -> Any:
        from evalkit.views.summary_browser import SummaryBrowser

        return SummaryBrowser(catalogue, system, verdict, error, order)

    return View(static, f"browser of {len(samples):,} samples", build)

"""The widget for reading failed summaries and overruling verdicts. Importing this module imports ipywidgets."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import ipywidgets as widgets

from evalkit.tables.findings import ERROR_TYPES, VERDICTS
from evalkit.views.catalogue import ANY, ERROR_FILTERS, ORDERS, STATUSES, Catalogue
from evalkit.views.controls import dropdown, row_of
from evalkit.views.html import note
from evalkit.views.sample_card import LEGEND, describe

_MOST_SYSTEMS = 200


class SummaryBrowser(widgets.VBox):
    """Filters on top, one sample in the middle, and the editor for its findings below."""

    def __init__(self, catalogue: Catalogue, system: str | None, status: str, error: str, order: str) -> None:
        self.catalogue, self.at, self._filling = catalogue, 0, False
        names = list(dict.fromkeys([*([str(system)] if system is not None else []), *catalogue.systems]))[
            :_MOST_SYSTEMS
        ]
        self.system = dropdown(
            "System", [(ANY, None), *((name, name) for name in names)], system and str(system)
        )
        self.status = dropdown("Verdict", [ANY, *STATUSES], status)
        self.error = dropdown("Error", [ANY, *ERROR_FILTERS], error)
        self.order = dropdown("First", [(label, name) for name, label in ORDERS.items()], order)
        self.previous, self.next = (
            widgets.Button(description=label, layout={"width": "90px"}) for label in ("Previous", "Next")
        )
        self.place, self.page, self.message = (
            widgets.HTML(),
            widgets.HTML(layout={"width": "99%"}),
            widgets.HTML(),
        )
        self.finding = dropdown("Finding", [], width="99%")
        self.verdict, self.kind = dropdown("Your verdict", []), dropdown("Kind", ["", *ERROR_TYPES])
        self.remark = widgets.Text(placeholder="Note", continuous_update=False, layout={"flex": "1"})
        self.confirm = widgets.Button(
            description="Agree", tooltip="Record this verdict as yours", layout={"width": "80px"}
        )
        self.editor = widgets.VBox(
            [self.finding, row_of(self.verdict, self.kind, self.remark, self.confirm), self.message]
        )
        filters = row_of(self.system, self.status, self.error, self.order)
        super().__init__([filters, row_of(self.previous, self.next, self.place), self.page, self.editor])
        for control in filters.children:
            control.observe(lambda _: self._filter(), "value")
        self.previous.on_click(lambda _: self._go(self.at - 1))
        self.next.on_click(lambda _: self._go(self.at + 1))
        self.finding.observe(lambda _: None if self._filling else self._fill_editor(), "value")
        for control in (self.verdict, self.kind, self.remark):
            control.observe(lambda _: None if self._filling else self._save(), "value")
        self.confirm.on_click(lambda _: self._save())
        self._filter()

    @contextmanager
    def _quietly(self) -> Iterator[None]:
        """Changes made by the code are not a person's edits."""
        before, self._filling = self._filling, True
        try:
            yield
        finally:
            self._filling = before

    def _filter(self) -> None:
        self.rows = self.catalogue.select(
            self.system.value, self.status.value, self.error.value, self.order.value
        )
        self._go(0)

    def _go(self, at: int) -> None:
        self.at = max(0, min(at, len(self.rows) - 1))
        self.previous.disabled, self.next.disabled = self.at == 0, self.at >= len(self.rows) - 1
        self.place.value = (
            f"{self.at + 1:,} of {len(self.rows):,}" if len(self.rows) else "No sample matches."
        )
        self.message.value = ""
        self._draw(None)

    def _draw(self, chosen: int | None) -> None:
        findings = self.catalogue.findings(self.rows[self.at]) if len(self.rows) else []
        self.page.value = self.catalogue.card(self.rows[self.at]) + LEGEND if len(self.rows) else ""
        self.editor.layout.display = None if findings else "none"
        if findings:
            supports = [
                0.0 if f["verdict"] == "unchecked" or f["support"] != f["support"] else f["support"]
                for f in findings
            ]
            weakest = [abs(s - 0.5) if self.order.value == "uncertain" else s for s in supports]
            with self._quietly():
                self.finding.options = [
                    (
                        f"{at + 1}. [{describe(f)}, support {f['support']:.0%}] {f['text'][:120]}".replace(
                            ", support nan%", ""
                        ),
                        at,
                    )
                    for at, f in enumerate(findings)
                ]
                self.finding.value = weakest.index(min(weakest)) if chosen is None else chosen
            self._fill_editor()

    def _fill_editor(self) -> None:
        finding = self.catalogue.findings(self.rows[self.at])[self.finding.value]
        with self._quietly():
            self.verdict.options = VERDICTS[finding["kind"]]
            self.verdict.value, self.remark.value = finding["verdict"], finding["note"]
            self.kind.value = finding["error_type"] if finding["error_type"] in ERROR_TYPES else ""
            self.kind.disabled = finding["verdict"] not in ("contradicted", "added")

    def _save(self) -> None:
        number, edits = self.finding.value, self.catalogue.edits
        try:
            self.catalogue.edit(
                self.rows[self.at], number, self.verdict.value, self.kind.value, self.remark.value
            )
        except OSError as error:
            self.message.value = note(f"NOT SAVED: {error}")
            return
        self._draw(number)
        self.message.value = note(f"Saved to {Path(edits).name}." if edits else "Not saved: edits=None.")

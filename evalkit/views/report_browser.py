"""The widget for reading reports and correcting their findings. Importing this module imports ipywidgets."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import ipywidgets as widgets

from evalkit.reports.lexicon import DOMAINS
from evalkit.reports.reading import Finding
from evalkit.views.controls import dropdown, row_of
from evalkit.views.html import note, side_by_side
from evalkit.views.shelf import Shelf, status


def _button(label: str, action: Callable[[], object], tooltip: str = "") -> widgets.Button:
    button = widgets.Button(description=label, tooltip=tooltip, layout={"width": "auto"})
    button.on_click(lambda _: action())
    return button


class ReportBrowser(widgets.VBox):
    """A topic's reports in two columns, and below them the editor for the findings of either."""

    def __init__(self, shelf: Shelf, topic: str, systems: list[str]) -> None:
        self.shelf, self._systems, self._filling = shelf, systems, False
        self._listed: list[Finding] = []
        self.topic = dropdown("Topic", list(shelf.topics), topic)
        self.left, self.right, self.page = dropdown("Left", []), dropdown("Right", []), dropdown("Page", [])
        self.text, self.message = widgets.HTML(layout={"width": "99%"}), widgets.HTML()
        self.side, self.finding = dropdown("Edit", ["left", "right"]), dropdown("Finding", [], width="75%")
        self.literal = widgets.Text(placeholder="Literal replacement")
        self.domain = dropdown("Domain", DOMAINS, "other")
        self.quote = widgets.Text(
            placeholder="Words to add, as they stand in the report", layout={"flex": "1"}
        )
        self.new_literal = widgets.Text(placeholder="Their plain meaning")
        self.strike = _button("Strike", lambda: self._edit(verdict="struck"), "This is no fact or metaphor")
        self.keep = _button("Count it", self._count, "Count this finding, with the replacement given")
        self.add = {kind: _button(f"Add {kind}", partial(self._add, kind)) for kind in shelf.reasons}
        metaphors = "metaphor" in shelf.reasons
        super().__init__(
            [
                row_of(self.topic, self.left, self.right, self.page),
                self.text,
                row_of(self.side, self.finding),
                row_of(self.strike, self.keep, *[self.literal, self.domain] * metaphors),
                row_of(self.quote, *[self.new_literal] * metaphors, *self.add.values()),
                self.message,
            ]
        )
        self._steps = [self._fill_reports, self._fill_pages, self._fill_findings, self._draw]
        for step, controls in enumerate(
            [[self.topic], [self.left, self.right], [self.page, self.side], [self.finding]]
        ):
            for control in controls:
                control.observe(lambda _, step=step: self._refresh(step), "value")
        self._refresh(0)

    def _refresh(self, step: int) -> None:
        """Fill the controls from `step` on. Those changes are the code's, and start nothing themselves."""
        if not self._filling:
            self._filling, self.message.value = True, ""
            try:
                for fill in self._steps[step:]:
                    fill()
            finally:
                self._filling = False

    def _fill_reports(self) -> None:
        shelf, rows = self.shelf, self.shelf.topics[self.topic.value]
        before = [shelf.keys[side.value][1] for side in (self.left, self.right) if side.value is not None]
        preferred = before or self._systems
        ranked = sorted(rows, key=lambda row: [*preferred, shelf.keys[row][1]].index(shelf.keys[row][1]))
        for side, row in ((self.left, ranked[0]), (self.right, ranked[min(1, len(rows) - 1)])):
            side.options = [(shelf.name(row), row) for row in rows]
            side.value = row

    def _fill_pages(self) -> None:
        self.page.options = [
            (str(page + 1), page) for page in range(max(map(self.shelf.pages, self._rows())))
        ]
        self.page.value = 0

    def _rows(self) -> list[int]:
        return list(dict.fromkeys([self.left.value, self.right.value]))

    def _edited_row(self) -> int:
        return getattr(self, self.side.value).value

    def _fill_findings(self, chosen: Finding | None = None) -> None:
        self._listed = [finding for *_, finding in self.shelf.on_page(self._edited_row(), self.page.value)]
        self.finding.options = [
            (f"{at + 1}. [{found['kind']}, {status(found)}] {found['text'][:100]}", at)
            for at, found in enumerate(self._listed)
        ]
        self.finding.value = next(
            (at for at, f in enumerate(self._listed) if f is chosen), 0 if self._listed else None
        )

    def _chosen(self) -> Finding | None:
        return None if self.finding.value is None else self._listed[self.finding.value]

    def _draw(self) -> None:
        shelf, page, chosen = self.shelf, self.page.value, self._chosen()
        panels = [
            (
                shelf.title(row),
                shelf.body(row, page, chosen) if page < shelf.pages(row) else note("This report has ended."),
            )
            for row in self._rows()
        ]
        self.text.value = side_by_side(panels, 460) + shelf.legend()
        self.strike.disabled = self.keep.disabled = chosen is None
        metaphor = chosen if chosen and chosen["kind"] == "metaphor" else {}
        self.literal.disabled = self.domain.disabled = not metaphor
        self.literal.value = metaphor.get("literal", "")
        self.domain.value = metaphor["domain"] if metaphor.get("domain") in DOMAINS else "other"

    def _count(self) -> None:
        if (chosen := self._chosen()) and chosen["kind"] == "metaphor":
            self._edit(literal=self.literal.value.strip(), domain=self.domain.value)
        elif chosen:  # a struck repeat becomes a repeat again; a repeat becomes a fact of its own
            self._edit(repeats=chosen["repeats"] if status(chosen) == "struck" else None)

    def _edit(self, **changes: object) -> None:
        if chosen := self._chosen():
            self._save(lambda: self.shelf.edit(chosen, **changes))

    def _add(self, kind: str) -> None:
        row, literal = self._edited_row(), self.new_literal.value.strip()
        if self._save(lambda: self.shelf.add(row, self.page.value, kind, self.quote.value, literal=literal)):
            self.quote.value = self.new_literal.value = ""

    def _save(self, change: Callable[[], Finding]) -> bool:
        try:
            finding = change()
        except (OSError, ValueError) as error:
            self.message.value = note(f"NOT SAVED: {error}")
            return False
        self._filling = True
        try:
            self.page.value = self.shelf.page_of(self._edited_row(), finding)
            self._fill_findings(finding)
            self._draw()
        finally:
            self._filling = False
        edits = self.shelf.edits
        self.message.value = note(f"Saved to {Path(edits).name}." if edits else "Not saved: edits=None.")
        return True

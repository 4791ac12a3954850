"""Users' text as HTML. Styles are inline and translucent, so they work in light, dark and untrusted pages."""

import html
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import pandas as pd

RED = "background:rgba(230,60,50,0.30)"
AMBER = "background:rgba(240,170,20,0.36)"
GREEN = "background:rgba(40,170,100,0.26)"
BLUE = "background:rgba(70,140,240,0.22)"
GREY = "background:rgba(128,128,128,0.20)"
UNDERLINE = "border-bottom:2px solid rgba(70,140,240,0.75)"
MUTED = "opacity:0.72;font-size:90%"
CELL = "text-align:left;vertical-align:top;padding:4px 10px;background:none"
TEXT = "white-space:pre-wrap;overflow-wrap:anywhere;line-height:1.65"


def escape(text: object) -> str:
    """Text that shows as typed. MathJax takes no delimiter that stands in an element of its own."""
    return html.escape(str(text)).replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")


class Mark(NamedTuple):
    """A stretch of text to style, and trusted HTML to put right after it."""

    start: int
    end: int
    style: str
    after: str = ""


def highlight(text: str, marks: Iterable[Mark]) -> str:
    """`text`, escaped, with its marks applied. They may overlap; where they do, the later style wins."""
    kept = [mark for mark in marks if 0 <= mark.start < mark.end <= len(text)]
    opening, closing = defaultdict(list), defaultdict(list)
    for at, mark in enumerate(kept):
        opening[mark.start].append(at)
        closing[mark.end].append(at)
    pieces, active = [], set[int]()
    for start, end in pairwise(sorted({0, len(text), *opening, *closing})):
        active = active.difference(closing[start]).union(opening[start])
        style = ";".join(dict.fromkeys(kept[at].style for at in sorted(active)))
        piece = escape(text[start:end])
        pieces.append(f'<span style="{style}">{piece}</span>' if style else piece)
        pieces += [kept[at].after for at in closing[end]]
    return "".join(pieces)


def badge(label: object, style: str = GREY) -> str:
    """A short coloured label."""
    return f'<span style="{style};padding:1px 7px;border-radius:9px;font-size:88%;white-space:nowrap">{escape(label)}</span>'


def note(text: object) -> str:
    """A line of small print."""
    return f'<div style="{MUTED};margin:4px 0">{escape(text)}</div>'


def side_by_side(panels: Sequence[tuple[str, str]], height: int = 320) -> str:
    """Columns of equal width, each a plain title over trusted HTML that scrolls past `height` pixels."""
    cells = "".join(
        f'<td style="{CELL};width:{100 // len(panels)}%">{note(title)}'
        f'<div style="{TEXT};max-height:{height}px;overflow:auto">{body}</div></td>'
        for title, body in panels
    )
    return f'<table style="width:100%;table-layout:fixed;margin:0;font-size:inherit"><tr style="background:none">{cells}</tr></table>'


def card(body: str) -> str:
    """Trusted HTML in a frame."""
    return f'<div style="border:1px solid rgba(128,128,128,0.35);border-radius:6px;padding:8px 10px;margin:8px 0">{body}</div>'


class View:
    """What a cell shows: a widget where there is a kernel, and static HTML everywhere else."""

    def __init__(self, static: str, label: str, build: Callable[[], Any] | None = None) -> None:
        self.html, self._label, self._build = f'<div style="width:100%">{static}</div>', label, build
        self._widget: Any = None

    @property
    def widget(self) -> Any:
        """The live ipywidgets version, built on first use."""
        if self._widget is None and self._build:
            self._widget = self._build()
        return self._widget

    def __repr__(self) -> str:
        return f"<{self._label}>"

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        live = self.widget._repr_mimebundle_(**options) if self._build else {}
        return {**live, "text/html": self.html, "text/plain": repr(self)}


def show(table: pd.DataFrame, digits: int = 2, limit: int = 60) -> View:
    """A table for reading: whole texts as typed, rounded numbers, and a dash where a value is missing."""
    frame = table.reset_index() if any(table.index.names) else table

    def cell(value: Any) -> str:
        if pd.api.types.is_scalar(value) and pd.isna(value):
            return "–"
        if pd.api.types.is_bool(value):
            return "yes" if value else "no"
        return f"{value:z,.{digits}f}" if isinstance(value, float) else escape(value)

    def row(values: Iterable[str], tag: str) -> str:
        cells = zip(values, styles, strict=True)
        return "<tr>" + "".join(f'<{tag} style="{style}">{value}</{tag}>' for value, style in cells) + "</tr>"

    numeric = [dtype.kind in "iuf" for dtype in frame.dtypes]
    styles = ["text-align:right" if number else "text-align:left;white-space:pre-wrap" for number in numeric]
    body = "".join(row(map(cell, values), "td") for values in frame.head(limit).astype(object).to_numpy())
    more = note(f"The first {limit:,} of {len(frame):,} rows.") if len(frame) > limit else ""
    head = row(map(escape, frame), "th")
    markup = f'<table style="margin-left:0;table-layout:auto"><thead>{head}</thead><tbody>{body}</tbody></table>{more}'
    return View(markup if len(frame) else note("No rows."), f"table of {len(frame):,} rows")

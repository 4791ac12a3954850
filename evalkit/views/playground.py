"""Two texts under every tokeniser at once."""

from collections import Counter
from typing import Any

import pandas as pd

from evalkit.summaries.rouge import rouge
from evalkit.text.tokens import tokenize
from evalkit.views.html import CELL, GREEN, GREY, View, badge, note

_MOST_TOKENS = 300


def _tokens(tokens: list[str], other: list[str]) -> str:
    """Tokens as chips, green as often as the other text has them."""
    left, chips = Counter(other), []
    for token in tokens[:_MOST_TOKENS]:
        chips.append(badge(token, GREEN if left[token] > 0 else GREY))
        left[token] -= 1
    more = note(f"and {len(tokens) - _MOST_TOKENS:,} more") if len(tokens) > _MOST_TOKENS else ""
    return " ".join(chips) + more if chips else note("no tokens")


def _comparison(reference: str, candidate: str) -> str:
    rows = [
        ["<b>Tokeniser</b>", "<b>Reference</b>", "<b>Candidate</b>", *(f"<b>ROUGE-{n}</b>" for n in "12L")]
    ]
    pair = pd.DataFrame({"reference": [reference], "candidate": [candidate]})
    for name in ("mixed", "char", "word", "rouge-score"):
        wanted, given = tokenize(reference, name), tokenize(candidate, name)
        scores = rouge(pair, name).filter(regex="_f$").iloc[0]
        rows.append(
            [
                name,
                _tokens(wanted, given),
                _tokens(given, wanted),
                *("–" if pd.isna(f) else f"{f:.2f}" for f in scores),
            ]
        )
    body = "".join(
        "<tr>" + "".join(f'<td style="{CELL};line-height:1.9">{cell}</td>' for cell in row) + "</tr>"
        for row in rows
    )
    return f'<table style="margin:0;table-layout:auto">{body}</table>' + note(
        "Green tokens are in both texts. Scores are F."
    )


def playground(
    reference: str = "仓库周五盘点，损耗率3.5%。", candidate: str = "仓库周一盘点，损耗率5.3%。"
) -> View:
    """Type a reference and a candidate, and see their tokens and ROUGE under each named tokeniser."""

    def build() -> Any:
        import ipywidgets as widgets

        boxes = [
            widgets.Textarea(text, description=label, rows=2, layout={"width": "95%"})
            for label, text in (("Reference", reference), ("Candidate", candidate))
        ]
        result = widgets.HTML(_comparison(reference, candidate))
        for box in boxes:
            box.observe(
                lambda _: setattr(result, "value", _comparison(boxes[0].value, boxes[1].value)), "value"
            )
        return widgets.VBox([*boxes, result])

    return View(_comparison(reference, candidate), "tokeniser playground", build)

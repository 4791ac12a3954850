import html
import io
import re
import warnings

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evalkit as ek
from evalkit.views import browse
from evalkit.views.html import RED, Mark, highlight

NASTY = "<img src=x onerror=alert(1)> **bold** $a$ \\(b\\)"


def text_of(markup):
    return html.unescape(re.sub("<[^>]*>", "", markup))


def example(rows=3):
    samples = pd.DataFrame(
        {"doc_id": range(rows), "system": NASTY, "run": 1, "source": NASTY, "reference": "a b c"}
    )
    samples["candidate"] = (["a", "a b c", NASTY] * rows)[:rows]
    found = samples[["doc_id", "system", "run"]].assign(
        kind="statement",
        text=samples["candidate"],
        start=0,
        end=samples["candidate"].str.len(),
        verdict="contradicted",
    )
    return samples, found.assign(error_type="number", support=([0.45, 0.2, 0.01] * rows)[:rows])


@given(st.text(max_size=20), st.lists(st.tuples(st.integers(0, 20), st.integers(0, 20)), max_size=5))
def test_highlighting_keeps_the_text(text, spans):
    assert text_of(highlight(text, [Mark(*span, RED) for span in spans])) == text


def test_users_text_stays_text():
    samples, found = example()
    for view in (ek.browse(samples, found, edits=None), ek.show(samples.rename(columns={"source": NASTY}))):
        assert NASTY in text_of(view.html)
        assert "<img" not in view.html and "$a$" not in view.html and "\\(" not in view.html


@pytest.mark.parametrize(("order", "first"), [("disagreement", 1), ("uncertain", 0), ("support", 2)])
def test_orders(order, first):
    assert ek.browse(*example(), edits=None, order=order).widget.rows[0] == first


def test_a_page_says_what_it_leaves_out(monkeypatch):
    assert "5 of 30 failed samples" in ek.browse(*example(30), edits=None).html
    monkeypatch.setattr(browse, "_PAGE_BYTES", 1)
    assert "29 more are left out" in ek.browse(*example(30), edits=None, limit=30).html


def test_reading_writes_nothing_and_an_edit_reaches_the_scores(tmp_path):
    samples, found = example()
    widget = ek.browse(samples, found, edits=tmp_path / "e.jsonl").widget
    widget.next.click()
    assert not list(tmp_path.iterdir())
    widget.verdict.value = "supported"
    assert list(ek.faithfulness(samples, found=ek.corrected(found, tmp_path / "e.jsonl"))["faithful"]) == [
        True,
        False,
        False,
    ]


def test_an_edit_that_cannot_be_saved_says_so(tmp_path):
    widget = ek.browse(*example(), edits=tmp_path / "gone" / "e.jsonl").widget
    (tmp_path / "gone").write_text("a file, where the folder should be")
    widget.verdict.value = "supported"
    assert "NOT SAVED" in widget.message.value and widget.catalogue.status[1] == "failed"


def test_plots_draw_chinese_and_dollar_signs():
    table = pd.DataFrame(
        {
            "system": ["摘要质量", r"$\broken{$"] * 2,
            "分数": [0.1, 0.5, 0.9, None],
            "faithful": [True, False] * 2,
        }
    )
    with warnings.catch_warnings(action="error"):
        drawings = [
            ek.plots.intervals(ek.summarize(table)),
            ek.plots.score_by_verdict(table, "分数"),
            ek.plots.error_types(example()[1]),
        ]
        for drawing in drawings:
            drawing.savefig(io.BytesIO())
    assert [label.get_text() for label in drawings[0].axes[0].get_yticklabels()] == [
        "摘要质量",
        r"$\broken{$",
    ]

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer

import evalkit as ek
from evalkit.summaries import overlap

ALL = ["rouge1", "rouge2", "rouge3", "rouge9", "rougeL", "rougeLsum"]
TEXT = st.lists(st.sampled_from(["a ", "b ", "cc ", "Dd ", "仓", "库", "3 ", "\n"]), max_size=40).map("".join)


def score(candidate, reference, **options):
    return ek.rouge(pd.DataFrame({"candidate": [candidate], "reference": [reference]}), **options).iloc[0]


@settings(max_examples=150)
@given(
    st.lists(
        st.tuples(TEXT, st.lists(TEXT.map("e {}".format), min_size=1, max_size=3)), min_size=1, max_size=4
    ),
    st.sampled_from(["mixed", "char", "word", "rouge-score", str.split]),
)
def test_scores_equal_rouge_scores(pairs, tokenizer):
    ours = ek.rouge(pd.DataFrame(pairs, columns=["candidate", "reference"]), tokenizer, ALL)
    scorer = RougeScorer(ALL, tokenizer=SimpleNamespace(tokenize=lambda text: ek.tokenize(text, tokenizer)))
    for (candidate, references), row in zip(pairs, ours.to_dict("records"), strict=True):
        for metric, expected in scorer.score_multi(references, candidate).items():
            assert [row[f"{metric}_{part}"] for part in "prf"] == list(expected)


def test_lsum_is_the_same_in_small_blocks(monkeypatch):
    draw = np.random.default_rng(0)
    candidate, reference = (
        "\n".join(" ".join(draw.choice(list("abcdefgh"), 9)) for _ in range(n)) for n in (3, 12)
    )
    monkeypatch.setattr(overlap, "_BLOCK", 20)
    expected = RougeScorer(["rougeLsum"]).score(reference, candidate)["rougeLsum"]
    assert score(candidate, reference, metrics=["rougeLsum"]).rougeLsum_f == expected.fmeasure


@pytest.mark.parametrize(
    "text",
    [
        "仓库周五盘点",
        "Паром ушёл",
        "غادرت العبارة",
        "नाव चली गई",
        "เรือออกแล้ว",
        "ふねがでた",
        "배가 떠났다",
        "✅🚢",
    ],
)
def test_identical_texts_score_one_in_any_script(text):
    assert list(score(text, text).filter(regex="_f$")) == [1, 1, 1]


def test_one_chinese_character_changed():
    assert list(score("仓库周一盘点", "仓库周五盘点").filter(regex="_f$")) == pytest.approx(
        [5 / 6, 3 / 5, 5 / 6]
    )


@pytest.mark.parametrize("empty", ["", "  ", "..."])
def test_an_empty_candidate_is_zero_and_counts(empty):
    scores = ek.rouge(pd.DataFrame({"candidate": [empty, "the ferry left"], "reference": "the ferry left"}))
    assert scores.filter(regex="^rouge").iloc[0].eq(0).all()
    assert ek.summarize(scores, "rouge1_f")["mean"].item() == 0.5


@pytest.mark.parametrize(
    ("candidate", "reference", "reason"),
    [
        (None, "a", "absent output"),
        ("a", None, "no reference"),
        ("a", " ", "no reference"),
        ("a", [], "no reference"),
        ("a", "—", "no reference"),
    ],
)
def test_missing_never_becomes_zero(candidate, reference, reason):
    row = score(candidate, reference)
    assert np.isnan(row.rouge1_f) and row.reason == reason


def test_a_tokeniser_that_drops_chinese_says_so():
    row = score("仓库盘点", "仓库盘点", tokenizer="rouge-score")
    assert row.rouge1_f == 0 and "drops" in row.reason


def test_long_lcs():
    words = [f"w{n}" for n in range(5000)]
    row = score(" ".join("x" if n % 10 == 0 else word for n, word in enumerate(words)), " ".join(words))
    assert [row.rougeL_p, row.rougeL_r, row.rougeL_f] == pytest.approx([0.9] * 3)


@pytest.mark.parametrize("gap", [" ", "\n"])
def test_lsum_finds_sentences_without_newlines(gap):
    row = score(
        f"crews fixed it.{gap}the pump failed.",
        f"the pump failed.{gap}crews fixed it.",
        metrics=["rougeL", "rougeLsum"],
    )
    assert (row.rougeL_f, row.rougeLsum_f) == (0.5, 1)


def test_precision_and_recall_are_not_swapped():
    row = score("the ferry left", "the ferry left before dawn today")
    assert (row.rouge1_p, row.rouge1_r) == (1, 0.5)


def test_stemming_is_off_by_default_and_stated():
    plain, stemmed = (
        score("workers painted walls", "worker paints wall", stem=stem) for stem in (False, True)
    )
    assert (plain.rouge1_f, stemmed.rouge1_f) == (0, 1)
    assert "stem=no" in plain.signature and "stem=porter" in stemmed.signature


def test_rows_keep_their_order_and_index_across_batches():
    samples = pd.DataFrame(
        {"candidate": ["a b " * 300, "c"] * 400, "reference": "a b " * 300}, index=range(800, 0, -1)
    )
    before = samples.copy()
    scores = ek.rouge(samples)
    assert list(scores["rougeL_f"]) == [1, 0] * 400 and scores.index.equals(samples.index)
    pd.testing.assert_frame_equal(samples, before)
    assert ek.rouge(samples.iloc[:0]).empty


def test_scoring_needs_no_download_and_no_heavy_import(tmp_path):
    program = """
import socket, sys, pandas as pd
socket.socket.connect = None
import evalkit as ek
text = "It rained. We left."
assert len(ek.split_sentences(text)) == 2
assert ek.rouge(pd.DataFrame({"candidate": [text], "reference": [text]}), metrics=["rougeLsum"]).rougeLsum_f[0] == 1
assert not {"torch", "openai", "matplotlib", "ipywidgets", "nltk", "scipy"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], env=os.environ | {"HOME": str(tmp_path)}, check=True)
    assert not list(tmp_path.iterdir())


def test_worked_example(shared):
    case = json.loads((shared / "cases/worked_examples.json").read_text(encoding="utf-8"))["summaries"]
    assert ek.tokenize(case["reference"], "char") == case["reference_tokens"]
    for expected in case["candidates"]:
        row = score(expected["candidate"], case["reference"], tokenizer="char")
        for metric in ("rouge1", "rougeL"):
            assert [round(row[f"{metric}_{part}"], 4) for part in "prf"] == expected[metric]

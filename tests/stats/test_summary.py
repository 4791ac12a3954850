import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import evalkit as ek
from evalkit.stats.thresholds import roc_auc


def test_two_processes_agree_on_the_plain_mean():
    program = (
        "import evalkit, pandas; print(evalkit.summarize(pandas.DataFrame({'x': [.2, .5, .8]})).to_csv())"
    )
    first, second = (subprocess.check_output([sys.executable, "-c", program], text=True) for _ in range(2))
    assert first == second and ",x,0.5,0.5," in first


def test_missing_scores_are_counted():
    row = ek.summarize(pd.DataFrame({"x": [1, 0.5, None, None]})).iloc[0]
    assert (row["mean"], row.scored, row.total) == (0.75, 2, 4)


@given(st.lists(st.integers(0, 9), min_size=2, max_size=12), st.integers(2, 4))
def test_repeats_and_order_leave_the_interval_alone(values, repeats):
    table = pd.DataFrame({"doc_id": range(len(values)), "x": values})
    once, repeated = (
        ek.summarize(t, "x")[["mean", "low", "high"]] for t in (table, pd.concat([table[::-1]] * repeats))
    )
    pd.testing.assert_frame_equal(once, repeated)


def test_few_documents_do_not_look_certain():
    assert ek.summarize(pd.DataFrame({"x": [0.5]}))["low"].isna().all()
    assert ek.summarize(pd.DataFrame({"x": [True] * 5}))["low"].item() == pytest.approx(0.478, abs=0.001)


def test_different_signatures_are_never_pooled():
    samples = pd.DataFrame({"candidate": ["a"], "reference": ["a"]})
    mixed = pd.concat([ek.rouge(samples.assign(system="a")), ek.rouge(samples.assign(system="b"), "char")])
    for call in (ek.summarize, lambda table: ek.compare(table, "a", "b")):
        with pytest.raises(ValueError, match="different ways"):
            call(mixed)


def paired(documents):
    level = np.random.default_rng(0).random(documents)
    return pd.DataFrame(
        {
            "doc_id": [*range(documents)] * 2,
            "system": np.repeat(["a", "b"], documents),
            "x": [*level + 0.01, *level],
        }
    )


def test_pairing_finds_a_small_steady_lead():
    row = ek.compare(paired(21)[1:], "a", "b").iloc[0]
    assert (row.conclusion, row.documents, row.unpaired) == ("a is higher", 20, 1)
    assert row.difference == pytest.approx(0.01)


def test_three_documents_separate_nothing():
    assert ek.compare(paired(3), "a", "b")["conclusion"].item() == "cannot separate them"


def test_a_threshold_needs_enough_verdicts():
    table = pd.DataFrame(
        {"x": [*np.linspace(0, 0.4, 20), *np.linspace(0.6, 1, 20)], "human": ["否"] * 20 + ["yes"] * 20}
    )
    row = ek.calibrate(table, "x").iloc[0]
    assert (row.threshold, row.false_pass, row.false_fail) == (0.5, 0, 0)
    few = ek.calibrate(table[15:], "x").iloc[0]
    assert np.isnan(few.threshold) and "too few" in few.reason


def test_cross_validation_does_not_flatter_noise():
    draw = np.random.default_rng(0)
    noise = pd.DataFrame(draw.random((40, 60))).add_prefix("x")
    result = ek.calibrate(noise.assign(human=[True, False] * 20), list(noise))
    assert result["balanced_accuracy"].mean() == pytest.approx(0.5, abs=0.04)


@given(st.lists(st.tuples(st.integers(0, 4), st.booleans()), max_size=20))
def test_auc_equals_scikit_learns(rows):
    scores, good = map(np.array, zip(*rows, (1, True), (2, False), strict=True))
    assert roc_auc(scores, good) == pytest.approx(roc_auc_score(good, scores))

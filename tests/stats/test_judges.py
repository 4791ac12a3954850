import numpy as np
import pandas as pd
import pytest

from evalkit import judges

TABLE = pd.DataFrame(
    {
        "faithful": pd.array([True, False, False, True, None, True], "boolean"),
        "support": 0.5,
        "human": ["yes", "yes", "no", "no", "no", ""],
        "kind": ["", "", ["number", "time"], "number", "time", ""],
    }
)


def test_confusion_keeps_unchecked_apart():
    assert judges.confusion(TABLE).to_numpy().tolist() == [[1, 1, 0], [1, 1, 1]]


def test_recall_by_kind():
    assert judges.recall_by_kind(TABLE, "kind")[["kind", "caught", "errors"]].to_numpy().tolist() == [
        ["number", 1, 2],
        ["time", 1, 2],
    ]


def test_no_human_verdicts_give_no_rate():
    row = judges.error_rate(TABLE.assign(human="")).iloc[0]
    assert np.isnan(row.error_rate) and row.reason == "no human verdicts"


@pytest.mark.parametrize(
    ("rate", "recall", "false_alarms", "checked"),
    [(0.3, 0.7, 0.2, 40), (0.08, 0.9, 0.05, 60), (0.5, 0.6, 0.4, 20)],
)
def test_the_interval_covers_the_true_rate(rate, recall, false_alarms, checked):
    draw, trials, size = np.random.default_rng(0), 300, 400
    bad = draw.random((trials, size)) < rate
    flagged = draw.random(bad.shape) < np.where(bad, recall, false_alarms)
    human = pd.Series(~bad.ravel(), dtype="boolean").mask(np.tile(np.arange(size) >= checked, trials))
    table = pd.DataFrame(
        {"system": np.repeat(range(trials), size), "faithful": ~flagged.ravel(), "support": 0, "human": human}
    )
    result, truth = judges.error_rate(table), bad.mean(1)
    assert 0.92 <= ((result["low"] <= truth) & (truth <= result["high"])).mean() <= 0.995
    assert result["error_rate"].mean() == pytest.approx(rate, abs=0.02)

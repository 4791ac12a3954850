import warnings

import numpy as np
import pandas as pd
import pytest

import evalkit as ek


@pytest.fixture
def table():
    keys = [(doc, system, run) for doc in range(10) for system in ("快 $1$", "slow") for run in (1, 2)]
    table = pd.DataFrame(keys, columns=["doc_id", "system", "run"])
    slow = table["system"] == "slow"
    return table.assign(
        candidate=pd.Series("text", table.index).mask(slow & (table["doc_id"] == 0) & (table["run"] == 2)),
        quality=(table["doc_id"] + slow) % 2,
        generation_seconds=table["doc_id"] + 10.0 * slow + table["run"] - 1,
        cost=0.002,
    )


def figures(table):
    return ek.trials.choice(table).set_index(["measure", "system"]).sort_index()


def test_each_measure_keeps_its_own_figures_and_verdict(table):
    result = figures(table)
    quality, failures, median, tail = (
        result.loc[name, "slow"]
        for name in (
            "quality",
            "failure rate",
            "median generation seconds",
            "95th percentile generation seconds",
        )
    )
    assert (quality.value, quality.counted, quality.note) == (pytest.approx(9 / 19), 19, "without 1 failed")
    assert quality.low < quality.value < quality.high and quality.verdict == "cannot separate them"
    assert (failures.value, failures.lowest_run, failures.highest_run) == (0.05, 0, 0.1)
    assert result.loc[("failure rate", "快 $1$"), "high"] > 0.2  # none in twenty is not never
    assert (median.value, median.lowest_run, median.highest_run, median.verdict) == (
        15,
        14.5,
        15.5,
        "slow is slower",
    )
    assert tail.value == pytest.approx(19.05)
    assert result.loc[("cost per 1,000 samples", "slow"), "value"] == pytest.approx(2)
    paired = ek.trials.differences(table).set_index("measure")
    assert paired.loc["generation seconds", ["difference", "documents"]].tolist() == [-10, 10]
    assert list(ek.trials.side_by_side(ek.trials.choice(table))) == ["measure", "快 $1$", "slow", "verdict"]


def test_partly_known_cost_is_unknown(table):
    table = table.assign(known_cost=0.002, unknown_attempts=0)
    table.loc[2, ["cost", "unknown_attempts"]] = np.nan, 3
    cost = figures(table).loc["cost per 1,000 samples", "slow"]
    assert np.isnan(cost.value) and cost.note == "unknown: 0.04 known, and 3 attempts of unknown cost"
    assert cost.verdict == "no paired figures"


def test_gated_out_and_not_run_are_not_failures():
    statuses = ["ok", "failed", "gated out", "not run"]
    result = figures(
        pd.DataFrame({"status": statuses, "candidate": ["text", None, None, None], "quality": 1.0})
    )
    assert result.loc[("failure rate", "system"), ["value", "counted"]].tolist() == [pytest.approx(1 / 3), 3]
    assert result.loc[("quality", "system"), "counted"] == 1


@pytest.mark.parametrize("rows", [0, 1, 40])
@pytest.mark.parametrize("dropped", [[], ["quality", "cost", "generation_seconds"]])
def test_the_table_and_plot_cope_with_gaps(table, rows, dropped):
    with warnings.catch_warnings(action="error"):
        result = ek.trials.choice(table.head(rows).drop(columns=dropped))
        assert len(ek.trials.side_by_side(result)) == (5 if rows else 0)
        drawing = ek.plots.choice(result)
    assert len(drawing.axes) == 4
    if rows == 40 and not dropped:
        assert [ax.get_xlabel() for ax in drawing.axes][::2] == ["cannot separate them", "slow is slower"]

import numpy as np
import pandas as pd
import pytest

import evalkit as ek

A, B, C = "The depot opened in 2019.", "The fleet has 412 buses.", "A ticket costs $2.75."


def test_references():
    text = (
        f"{A} [1] {B[:-1]} [2][9]. {C[:-1]} ([list](URL)). This is splendid [[3]](https://example.org/b).\n\n"
        "## Sources\n[1] https://example.org/a/\n[2] Page: http://www.example.org/a?utm_source=x\n[4] https://example.org/c"
    )
    reports = pd.DataFrame({"candidate": [text, "Splendid.", None]})
    signals = ek.reports.signals(reports)
    assert list(signals.loc[0, ["cited_share", "sources", "dangling"]]) == [2 / 3, 2, 2]
    assert pd.isna(signals["cited_share"][1]) and "no sentence has a fact" in signals["reason"][1]
    assert signals.loc[2, ["sources", "redundancy"]].isna().all() and signals["reason"][2] == "absent output"
    assert list(ek.reports.evidence(reports).query("signal == 'dangling'")["text"]) == ["[9]", "[list](URL)"]


def test_thoroughness_counts_a_shared_fact_once_in_any_order():
    reports = pd.DataFrame(
        {"doc_id": [1, 1, 1, 2], "system": [*"abca"], "candidate": [f"{A} {B}", f"{B} {C}", "", A]}
    )
    for given in (reports, reports[::-1]):
        shares = ek.reports.signals(given)["thoroughness"].sort_index()
        assert list(shares) == pytest.approx([2 / 3, 2 / 3, 0, np.nan], nan_ok=True)
    missed = ek.reports.evidence(reports).query("signal == 'thoroughness' and system == 'a'")
    assert list(missed["text"]) == [C[:-1]]


def test_nesting_and_rhythm():
    signals = ek.reports.signals(
        pd.DataFrame({"candidate": ["- Go on.\n  - Go on and on and on.\n\nGo on."]})
    ).iloc[0]
    assert (signals["list_depth"], signals["deepest"]) == (1, 2)
    assert (signals["sentence_length"], signals["rhythm"]) == pytest.approx((10 / 3, 1.2))


def test_accuracy_skips_headings_and_never_passes_the_unchecked():
    text = f"# Buses\n{A} {B}"
    reports = pd.DataFrame({"doc_id": [1, 2], "system": "a", "run": 1, "candidate": text})
    verdicts = [
        (1, "# Buses", "added"),
        (1, A, "supported"),
        (1, B, "contradicted"),
        (2, A, "supported"),
        (2, B, "unchecked"),
    ]
    checked = pd.DataFrame(verdicts, columns=["doc_id", "text", "verdict"]).assign(
        system="a", run=1, kind="statement"
    )
    checked["start"] = checked["text"].map(text.index)
    checked["end"] = checked["start"] + checked["text"].str.len()
    signals = ek.reports.signals(reports, checked=checked)
    assert (
        signals["accuracy"][0] == 0.5
        and pd.isna(signals["accuracy"][1])
        and "accuracy: unchecked" in signals["reason"][1]
    )


def test_facts_are_followed_through_the_steps():
    runs = pd.DataFrame(
        {
            "search": [[f"{A} {B}", f"{C} {A}"], A],
            "notes": ["- depot opened 2019\n- 412 buses", None],
            "candidate": B,
        }
    )
    steps = ek.reports.survival(runs)
    assert list(steps.loc[0, ["searches", "in_search", "in_notes", "in_candidate", "survived"]]) == [
        2,
        3,
        2,
        1,
        1 / 3,
    ]
    assert steps.loc[1, ["searches", "survived"]].isna().all() and steps["reason"][1] == "no text for notes"
    assert list(ek.reports.follow_facts(runs)["lost_at"]) == ["candidate", "", "notes"]
    assert list(ek.reports.survival(runs.assign(searches=7), ["search", "candidate"])["searches"]) == [7, 7]
    with pytest.raises(ValueError, match="No 'notes' column"):
        ek.reports.survival(runs.drop(columns="notes"))


def test_correlation_tells_a_signal_from_length():
    random = np.random.default_rng(0)
    tokens, merit = random.normal(size=(2, 200))
    table = pd.DataFrame(
        {"tokens": tokens, "echo": tokens + 0.3 * random.normal(size=200), "merit": merit, "flat": 1}
    )
    table["rating"] = pd.Series(tokens + merit).mask(table.index < 10)
    result = ek.reports.correlate(table, "rating", ["echo", "merit", "flat"]).set_index("signal")
    assert result.at["merit", "rho"] == pytest.approx(table["merit"].corr(table["rating"], method="spearman"))
    assert result.at["echo", "low"] > 0.4 and abs(result.at["echo", "beyond_length"]) < 0.15
    assert result.at["merit", "beyond_length"] > 0.8 and result.at["merit", "rated"] == 190
    assert pd.isna(result.at["flat", "rho"]) and "never varies" in result.at["flat", "reason"]

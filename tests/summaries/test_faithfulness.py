"""Scoring findings that are given, so no model runs here."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evalkit as ek

SAMPLE = pd.DataFrame({"doc_id": ["d"], "system": "s", "run": 1, "source": "x", "candidate": "Boats left."})
FACTS = pd.DataFrame({"doc_id": "d", "fact": ["must", "may"], "severity": ["", "minor"]})


def findings(*statements, **key_facts):
    rows = [("statement", "", verdict) for verdict in statements] + [
        ("key_fact", *item) for item in key_facts.items()
    ]
    return pd.DataFrame(rows, columns=["kind", "text", "verdict"]).assign(doc_id="d", system="s", run=1)


def scored(found, facts=FACTS, samples=SAMPLE):
    return ek.faithfulness(samples, facts, found).iloc[0]


@given(st.lists(st.sampled_from(["supported", "contradicted", "added", "unchecked"]), min_size=1, max_size=4))
def test_only_full_support_passes(verdicts):
    row = scored(findings(*verdicts), None)
    if {"contradicted", "added"} & set(verdicts):
        assert not row.faithful and not row.passed
    elif "unchecked" in verdicts:
        assert pd.isna(row.faithful) and pd.isna(row.passed) and pd.isna(row.support) and row.reason
    else:
        assert row.faithful and row.passed and row.support == 1


def test_severity_decides_whether_an_omission_fails():
    minor, required = (
        scored(findings("supported", must=a, may=b))
        for a, b in [("present", "omitted"), ("omitted", "present")]
    )
    assert (minor.faithful, minor.passed, minor.coverage) == (True, True, 0.5)
    assert (required.faithful, required.passed, required.omitted) == (True, False, 1)


def test_a_fact_that_was_never_checked_is_no_pass():
    row = scored(findings("supported", may="present"))
    assert row.faithful and pd.isna(row.passed) and pd.isna(row.coverage) and "not checked" in row.reason


def test_the_signature_shows_a_changed_rule_but_not_a_new_order():
    found = findings("supported", must="present", may="present")
    assert scored(found).signature == scored(found, FACTS[::-1]).signature
    assert scored(found).signature != scored(found, FACTS.assign(severity="minor")).signature


def test_samples_without_findings():
    samples = pd.DataFrame({"doc_id": ["a", "b", "c"], "candidate": ["", None, "Boats left."]})
    scores = ek.faithfulness(samples, found=findings("supported"))
    assert list(scores["reason"]) == [
        "empty output",
        "absent output",
        "the findings do not cover this sample",
    ]
    assert scores["passed"].tolist() == [False, pd.NA, pd.NA]


def test_findings_about_an_older_text_are_not_used():
    row = scored(findings("supported").assign(text="Ships left.", start=0, end=11), None)
    assert pd.isna(row.faithful) and "changed" in row.reason


def test_a_changed_verdict_beats_the_old_support():
    assert scored(findings("contradicted").assign(support=0.97), None).support == 0


def test_a_mistyped_verdict_is_refused():
    with pytest.raises(ValueError, match="suported"):
        scored(findings("suported"))

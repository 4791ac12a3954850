import pandas as pd
import pytest

import evalkit as ek

SOURCE = "The depot opened in May. The depot ships 40 crates a day. Crates ship from the depot only if sealed. Lunch is late."
DOCUMENTS = pd.DataFrame({"doc_id": ["007"], "source": [SOURCE], "reference": ["It ships 40 crates."]})


@pytest.mark.parametrize("ending", ["xlsx", "csv"])
def test_a_draft_survives_a_spreadsheet(tmp_path, ending):
    draft = ek.draft_facts(DOCUMENTS)
    assert list(draft["type"]) == ["time", "number", "condition", "other"]
    assert list(draft["severity"]) == ["major", "critical", "critical", "minor"]
    ek.save(draft, tmp_path / f"facts.{ending}")
    pd.testing.assert_frame_equal(ek.load_facts(tmp_path / f"facts.{ending}"), draft, check_dtype=False)


def test_a_draft_from_the_reference():
    assert list(ek.draft_facts(DOCUMENTS, using="reference")["fact"]) == ["It ships 40 crates."]


def test_purposes_set_severities():
    facts = pd.DataFrame({"编号": "a", "事实": ["x", "y"], "类型": ["条件", "Causality"]})
    assert list(ek.load_facts(facts)["severity"]) == ["", ""]
    assert list(ek.load_facts(facts, "action-summary")["severity"]) == ["critical", "minor"]
    assert list(ek.load_facts(facts, "reading-digest")["severity"]) == ["minor", "major"]
    assert list(ek.load_facts(facts, {"condition": "Optional"})["severity"]) == ["minor", ""]


@pytest.mark.parametrize(
    ("change", "message"), [({"severity": "minr"}, "not a severity"), ({"fact": " "}, "Row 1 .* no fact")]
)
def test_a_bad_fact_table_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        ek.load_facts(pd.DataFrame({"doc_id": ["a"], "fact": ["x"]} | change))


@pytest.mark.parametrize(("method", "first"), [("lead", "The depot opened"), ("central", "The depot ships")])
def test_extracts_trace_to_the_source(method, first):
    made = ek.extract(DOCUMENTS, method, sentences=1).iloc[0]
    assert made.candidate.startswith(first)
    assert made.candidate == "\n".join(SOURCE[start:end] for start, end in made.spans)


def test_no_source_gives_no_extract():
    assert ek.extract(pd.DataFrame({"source": [None, SOURCE]}))["candidate"].isna().tolist() == [True, False]

"""The real local model, end to end."""

import json
import socket

import pandas as pd
import pytest

import evalkit as ek
from evalkit.models import encoder
from evalkit.models.weights import model_folder
from evalkit.summaries.cases import Case, split_statements

ZH = "质检员周二抽查了60个灯具，52个合格，8个不合格。因为包装受潮，发货推迟到下周。只有复检合格，这批货才能出库。"
EN = "The buyer ordered 12,000 bolts from the mill. "
EN += "A storm delayed the lorry until Friday. The mill will refund the fee if the bolts rust."
CASES = [
    (ZH, "六十个灯具里有8个没过关。", ""),
    (ZH, "抽查的灯具中8个合格，52个不合格。", "number"),
    (ZH, "质检员周四抽查了灯具。", "time"),
    (ZH, "不用复检，这批货就能出库。", "condition"),
    (ZH, "发货推迟导致包装受潮。", "causality"),
    (EN, "Bad weather held up the delivery of twelve thousand bolts.", ""),
    (EN, "The buyer ordered 21,000 bolts.", "number"),
    (EN, "The buyer will refund the fee if the bolts rust.", "person"),
    (EN, "The storm did not delay the lorry.", "negation"),
]
SAMPLES = pd.DataFrame(CASES, columns=["source", "candidate", "kind"]).assign(doc_id=range(len(CASES)))


@pytest.fixture(scope="module")
def found():
    return ek.check_facts(SAMPLES)


def test_verdicts_and_kinds(found):
    assert list(ek.faithfulness(SAMPLES, found=found)["faithful"]) == list(SAMPLES["kind"] == "")
    kinds = found[found["verdict"] != "supported"].groupby("doc_id")["error_type"].first()
    assert kinds.to_dict() == SAMPLES.query("kind != ''")["kind"].to_dict()


def test_offsets_point_at_the_texts(found):
    for row in found.merge(SAMPLES, on="doc_id").itertuples():
        assert row.candidate[row.start : row.end] == row.text
        assert row.source[row.evidence_start : row.evidence_end] == row.evidence != ""


def test_only_the_faulty_clause_is_blamed():
    found = ek.check_facts(
        pd.DataFrame({"source": [ZH], "candidate": ["质检员周二抽查了灯具，其中25个合格。"]})
    )
    assert list(found["verdict"]) == ["supported", "contradicted"]


def test_support_does_not_depend_on_other_samples(found, tmp_path, monkeypatch):
    monkeypatch.setenv("EVALKIT_CACHE", str(tmp_path))
    assert list(ek.check_facts(SAMPLES.iloc[[6]])["support"]) == list(found.query("doc_id == 6")["support"])


def test_a_repeat_runs_no_model_and_opens_no_connection(found, monkeypatch):
    monkeypatch.setattr(encoder.Encoder, "__call__", None)
    monkeypatch.setattr(socket.socket, "connect", None)
    pd.testing.assert_frame_equal(ek.check_facts(SAMPLES), found)


def test_the_reference_is_never_evidence():
    wrong = "The buyer ordered 21,000 bolts."
    assert not ek.faithfulness(pd.DataFrame({"source": [EN], "reference": [wrong], "candidate": [wrong]}))[
        "faithful"
    ].item()


def test_a_long_source_is_searched_to_its_end():
    source = " ".join(f"Shelf {n} was dusted by the night shift." for n in range(6000)) + " " + EN
    found = ek.check_facts(
        pd.DataFrame(
            {
                "source": source,
                "candidate": ["A storm held up the lorry.", "The lorry arrived on time despite a storm."],
            }
        )
    )
    assert (found["verdict"] == "supported").tolist() == [True, False]
    assert set(found["evidence"]) == {"A storm delayed the lorry until Friday."}


def test_a_summary_in_the_other_language_finds_its_evidence():
    source = " ".join(f"Shelf {n} was dusted by the night shift." for n in range(40)) + " " + EN
    assert ek.faithfulness(pd.DataFrame({"source": [source], "candidate": ["暴风雨耽误了卡车。"]}))[
        "faithful"
    ].item()


def test_key_facts_empty_and_absent_outputs_and_saving(tmp_path):
    samples = pd.DataFrame(
        {
            "doc_id": "d",
            "system": list("abcd"),
            "source": [EN, EN, EN, None],
            "candidate": ["A storm made the lorry late.", "", None, "Boats left."],
        }
    )
    facts = pd.DataFrame(
        {"doc_id": "d", "fact": ["The lorry was delayed.", "The fee is refunded if the bolts rust."]}
    )
    found = ek.check_facts(samples, facts)
    assert list(found.query("system == 'a'")["verdict"]) == ["supported", "present", "omitted"]
    scores = ek.faithfulness(samples, facts, found)
    assert scores["faithful"].tolist() == [True, False, pd.NA, pd.NA]
    assert scores["coverage"].fillna(-1).tolist() == [0.5, 0, -1, 0]
    assert list(scores["reason"]) == ["", "empty output", "absent output", "no source"]
    for name in ("found.csv", "found.xlsx", "found.jsonl"):
        ek.save(found, tmp_path / name)
        pd.testing.assert_frame_equal(
            ek.faithfulness(samples, facts, ek.load_findings(tmp_path / name)), scores
        )


def test_a_fact_under_a_condition_is_still_conveyed():
    samples = pd.DataFrame(
        {"doc_id": ["d"], "candidate": ["If the council agrees to it, the pool will reopen in June."]}
    )
    facts = pd.DataFrame(
        {"doc_id": "d", "fact": ["The pool reopens in June.", "The pool reopens in August."]}
    )
    assert list(ek.check_facts(samples, facts).query("kind == 'key_fact'")["verdict"]) == [
        "present",
        "omitted",
    ]


def test_no_samples():
    assert ek.faithfulness(SAMPLES.iloc[:0]).empty


@pytest.mark.parametrize(
    ("candidate", "statements"),
    [
        (
            "Sure! Here's the summary in 20 words:\n\n1. Fees rose.\n- Boats left.",
            ["Fees rose.", "Boats left."],
        ),
        ("## 摘要\n1、运费上涨。", ["运费上涨。"]),
        ("Summary: fees rose.", ["Summary: fees rose."]),
        ("3.5% of fees rose.", ["3.5% of fees rose."]),
        ("42.", ["42."]),
    ],
)
def test_lead_ins_and_list_marks_are_not_statements(candidate, statements):
    assert [
        candidate[a:b] for a, b in Case("", candidate, split_statements(candidate)).statements
    ] == statements


def test_a_failed_download_says_what_to_do(monkeypatch):
    def unreachable(*_, **__):
        raise ConnectionError

    monkeypatch.delenv("EVALKIT_MODEL", raising=False)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", unreachable)
    with pytest.raises(OSError, match=r"HF_ENDPOINT.*EVALKIT_MODEL"):
        model_folder()


def test_worked_example(shared):
    case = json.loads((shared / "cases/worked_examples.json").read_text(encoding="utf-8"))["summaries"]
    samples = pd.DataFrame(case["candidates"]).assign(source=case["source"])
    found = ek.check_facts(samples)
    assert list(ek.faithfulness(samples, found=found)["faithful"]) == list(samples["faithful"])
    kinds = found[found["verdict"] != "supported"].groupby("system")["error_type"].agg(set)
    assert kinds.to_dict() == {
        row.system: {row.error_type} for row in samples.query("not faithful").itertuples()
    }

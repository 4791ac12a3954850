import pandas as pd
import pytest

import evalkit as ek
from evalkit.summaries import llm
from evalkit.summaries.cases import Case, split_statements
from evalkit.tables.findings import FACT_CHECK_COLUMNS
from tests.mock_server import MockServer, Reply


def literal(request):
    """A judge for which only the same words are support."""
    data = request.data

    def results(field, text, yes, no):
        held = [(row["id"], row["text"] if row["text"] in data[text] else "") for row in data[field]]
        return [{"id": n, "quote": quote, "verdict": yes if quote else no} for n, quote in reversed(held)]

    return {
        "statements": results("statements", "source", "supported", "added"),
        "facts": results("facts", "summary", "present", "omitted"),
    }


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("EVALKIT_CACHE", str(tmp_path))
    with MockServer(literal) as mock:
        yield mock


def judged(server, source, candidate, facts=(), **options):
    case = Case(source, candidate, split_statements(candidate) if source else (), tuple(facts))
    return llm.judge_cases([case], ek.Endpoint(server.url, "mock", retries=0, **options))[0]


def verdicts(rows):
    return [row["verdict"] for row in rows]


def test_findings_have_the_local_columns_and_point_at_the_original(server):
    source, candidate = "We set password=hunter2 first. 船到了。", "Use token=a1b2c3d4e5f6g7h8i9. 船到了。"
    samples = pd.DataFrame({"doc_id": ["a"], "source": source, "candidate": candidate})
    facts = pd.DataFrame({"doc_id": "a", "fact": ["船到了", "货齐了"]})
    found = ek.check_facts(samples, facts, judge=ek.Endpoint(server.url, "mock"))
    assert found["verdict"].tolist() == ["added", "supported", "present", "omitted"]
    assert found["support"].tolist() == [0, 1, 1, 0]
    assert (found["evidence"][1], found["evidence_start"][1]) == ("船到了。", source.index("船"))
    assert candidate[found["start"][2] : found["end"][2]] == "船到了"
    assert set(found["by"]) == {"llm"} and "check-facts-v1" in found["signature"][0]
    assert set(FACT_CHECK_COLUMNS) <= set(found)
    assert "hunter2" not in str(server.requests) and "a1b2c3" not in str(server.requests)


def test_every_sentence_reaches_the_judge(server):
    judged(server, "无关。", "船到了。货齐了吗？还差两箱！明天补发")
    assert [row["text"] for row in server.requests[0].data["statements"]] == [
        "船到了。",
        "货齐了吗？",
        "还差两箱！",
        "明天补发",
    ]


def test_a_verdict_needs_a_real_quote(server):
    said = [
        ("supported", "Ten boats left"),
        ("supported", ""),
        ("contradicted", "nine  BOATS"),
        ("supported", "."),
    ]
    rows = [{"id": n, "verdict": v, "quote": q, "error_type": "Number"} for n, (v, q) in enumerate(said, 1)]
    server.answer = lambda r: {
        "statements": rows,
        "facts": [{"id": 1, "verdict": "present", "quote": "Nine boats"}],
    }
    found = judged(server, "Nine boats left.", "Ten left. Boats left. Five left. All left.", ["Nine boats"])
    assert verdicts(found) == ["unchecked", "unchecked", "contradicted", "unchecked", "unchecked"]
    assert [row["reason"].partition(":")[0] for row in found] == [
        "invented quote",
        "no quote",
        "",
        "no quote",
        "invented quote",
    ]
    assert (found[2]["error_type"], found[2]["evidence_end"]) == ("number", 10)


def test_failures_stay_in_view_and_never_pass(server):
    faults = {"Slow.": Reply(delay=60), "Odd.": "I cannot assess this."}
    server.answer = lambda request: faults.get(request.data["summary"]) or literal(request)
    samples = pd.DataFrame(
        {"source": "It left.", "candidate": ["It left.", "It left. It sank.", "Slow.", "Odd."]}
    )
    found = ek.check_facts(samples, judge=ek.Endpoint(server.url, "mock", timeout=2, retries=0))
    scores = ek.faithfulness(samples, found=found)
    assert scores["faithful"].tolist() == [True, False, pd.NA, pd.NA]
    assert "time-out" in scores["reason"][2] and "unreadable" in scores["reason"][3]
    assert ek.summarize(scores, "faithful").loc[0, ["mean", "scored", "total"]].tolist() == [0.5, 2, 4]


@pytest.mark.parametrize("count", [0, 2])
def test_too_few_verdicts_leave_the_sample_unchecked(server, count):
    server.answer = lambda request: {"statements": literal(request)["statements"][:count], "facts": []}
    assert (
        verdicts(judged(server, "It left. It sank. It rose.", "It left. It sank. It rose."))
        == ["unchecked"] * 3
    )


LONG = " ".join(f"Crate {n} was weighed." for n in range(300))


def test_a_long_source_is_searched_whole(server):
    found = judged(
        server, LONG, "Crate 299 was weighed. Crate 300 was weighed.", ["Crate 300"], max_characters=1000
    )
    assert verdicts(found) == ["supported", "added", "present"]
    assert found[0]["evidence_end"] == len(LONG)
    sent = [request.data["source"] for request in server.requests]
    assert max(map(len, sent)) <= 1000
    assert all(any(f"Crate {n} was weighed." in part for part in sent) for n in range(300))


def test_a_long_summary_is_judged_whole(server):
    found = judged(
        server, "Crate 299 was weighed.", LONG, ["Crate 298 was", "Crate 301"], max_characters=2000
    )
    assert verdicts(found) == ["added"] * 299 + ["supported", "present", "omitted"]
    assert LONG[found[300]["start"] : found[300]["end"]] == "Crate 298 was"


def test_one_failed_part_leaves_the_sample_unchecked(server):
    server.answer = lambda r: Reply("", "length") if "Crate 150 " in r.data["source"] else literal(r)
    assert verdicts(judged(server, LONG, "Crate 1 was weighed.", max_characters=1000)) == ["unchecked"]


def test_parts_that_disagree_give_no_verdict(server):
    denial = {"statements": [{"id": 1, "verdict": "contradicted", "quote": "Crate 1 was not"}], "facts": []}
    server.answer = lambda request: denial if "not" in request.data["source"] else literal(request)
    [row] = judged(server, LONG + " Crate 1 was not.", "Crate 1 was weighed.", max_characters=1000)
    assert row["verdict"] == "unchecked" and "disagree" in row["reason"]


def test_what_needs_no_request_or_too_many_gets_none(server, monkeypatch):
    monkeypatch.setattr(llm, "MAX_REQUESTS", 3)
    assert judged(server, LONG, "It left.", max_characters=1000)[0]["reason"].startswith("too long")
    assert verdicts(judged(server, "It left.", "", ["It left"])) == ["omitted"]
    assert judged(server, None, "It left.") == []
    assert not server.requests

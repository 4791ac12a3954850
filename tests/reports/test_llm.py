import re

import pandas as pd
import pytest

import evalkit as ek
from tests.mock_server import MockServer, Reply


def numbers(request):
    return {
        "sentences": [
            {"id": s["id"], "facts": re.findall(r"\d+ \w+", s["text"])} for s in request.data["sentences"]
        ]
    }


def images(request):
    return {
        "reports": [
            {
                "id": report["id"],
                "metaphors": [
                    {
                        "sentence": s["id"],
                        "quote": word,
                        "literal": {"moat": "advantage"}.get(word),
                        "domain": "War",
                    }
                    for s in report["sentences"]
                    for word in re.findall("moat|corset|bottleneck", s["text"])
                ],
            }
            for report in request.data["reports"]
        ]
    }


@pytest.fixture
def server():
    with MockServer(numbers) as running:
        yield running


@pytest.fixture
def judge(server, tmp_path):
    return ek.Endpoint(server.url, "mock", max_characters=400, retries=0, ledger=tmp_path / "ledger.jsonl")


def test_facts_are_asked_in_pieces_and_repeats_found_across_them(server, judge):
    text = " ".join(f"Depot {chr(65 + n)}x holds **{n + 101} buses** [1]." for n in [*range(25), 0])
    reports = pd.DataFrame({"candidate": [text, "", None]})
    found = ek.find_facts(reports, judge)
    assert len(server.requests) > 1 and not any("**" in request.text for request in server.requests)
    assert list(found) == list(ek.find_facts(reports[1:])) and set(found["by"]) == {"llm"}
    assert text[found["start"][3] : found["end"][3]] == "104 buses"
    scores = ek.information(reports, found)
    assert scores[["facts", "repeats"]][:2].to_numpy().tolist() == [[25, 1], [0, 0]]
    assert "judge=mock" in scores["signature"][1]


@pytest.mark.parametrize(
    "reply",
    [
        {"sentences": []},
        "I cannot assess this.",
        Reply('{"sentences": [{"id": 1, "fa', finish_reason="length"),
        {"sentences": [{"id": 1, "facts": ["41 buses"]}]},
    ],
)
def test_a_failed_judgement_is_no_score_also_after_saving(server, judge, tmp_path, reply):
    server.answer = lambda _: reply
    reports = pd.DataFrame({"candidate": ["It holds 40 buses."]})
    ek.save(ek.find_facts(reports, judge), tmp_path / "found.csv")
    scores = ek.information(reports, ek.load_findings(tmp_path / "found.csv"))
    assert scores[["facts", "density", "score"]].isna().all(axis=None) and scores["reason"][0]


def test_a_topics_reports_go_together_unnamed_and_shuffled(server, judge):
    server.answer = images
    rows = [
        (topic, f"vendor-{s}", f"Text {s} has a moat on topic {topic}.") for topic in range(8) for s in "abc"
    ]
    reports = pd.DataFrame(rows, columns=["doc_id", "system", "candidate"])
    scores = ek.metaphor_rate(reports, ek.find_metaphors(reports, judge))
    assert list(scores["metaphors"]) == [1] * 24 and len(server.requests) == 8
    assert not any("vendor" in request.text for request in server.requests)
    orders = {"".join(re.findall(r"Text (\w)", request.text)) for request in server.requests}
    assert len(orders) > 2 and {"".join(sorted(order)) for order in orders} == {"abc"}


def test_split_requests_still_mix_the_systems_and_count_once(server, judge):
    server.answer = images
    long = " ".join(f"Firm {n} has a wide moat around it." for n in range(60))
    reports = pd.DataFrame(
        {
            "doc_id": 1,
            "system": [*"ab"],
            "candidate": [long, "One moat, two moats. A corset is a bottleneck."],
        }
    )
    found = ek.find_metaphors(reports, judge)
    assert len(server.requests) > 4
    for request in server.requests:
        assert len(request.data["reports"]) == 2
        assert sum(len(s["text"]) for report in request.data["reports"] for s in report["sentences"]) <= 400
    scores = ek.metaphor_rate(reports, found)
    assert scores[["metaphors", "suspected"]].to_numpy().tolist() == [[60, 0], [2, 1]]
    assert set(found["domain"]) == {"war"}


def test_the_users_dead_list_binds_the_judge(server, judge):
    server.answer = images
    assert ek.find_metaphors(pd.DataFrame({"candidate": ["It has a moat."]}), judge, dead=["moat"]).empty
    assert server.requests[0].data["dead"] == ["moat"]


def test_secrets_are_removed_and_offsets_survive(server, judge):
    key = "sk-" + "a1B2" * 10
    text = f"The key is {key} for all 40 buses.\n\n| {key} | Size |\n|-|-|\n| North | 12 seats |"
    found = ek.find_facts(pd.DataFrame({"candidate": [text]}), judge)
    assert key not in server.requests[0].text
    assert [text[start:end] for start, end in zip(found["start"], found["end"], strict=True)] == [
        "40 buses",
        "12 seats",
    ]

"""A real OpenAI-compatible server, which .ci/llama-server.sh starts. These test the wiring, not the model."""

import os

import pandas as pd
import pytest

import evalkit as ek

URL, MODEL = os.environ.get("EVALKIT_TEST_ENDPOINT"), "HuggingFaceTB/SmolLM2-135M-Instruct"
pytestmark = pytest.mark.skipif(not URL, reason="EVALKIT_TEST_ENDPOINT is unset; source .ci/llama-server.sh")


def endpoint(**options):
    return ek.Endpoint(URL, MODEL, temperature=0, concurrency=1, **options)


def test_a_trial_with_a_whole_a_cut_and_an_overlong_call(tmp_path):
    documents = pd.DataFrame(
        {"doc_id": ["short", "overlong"], "source": ["What is the capital of France?", "word " * 3000]}
    )
    endpoints = [
        endpoint(name="whole", max_tokens=200, parameters={"stop": ["."]}),
        endpoint(name="cut", max_tokens=2),
    ]
    for _ in range(2):
        samples = ek.run_models(documents, endpoints, "Answer in one short sentence.", tmp_path, repeats=2)
    assert samples["failure"].tolist() == [""] * 2 + ["truncated reply"] * 2 + ["input too long"] * 4
    assert "Paris" in samples["candidate"][0]
    ledger = ek.trials.read_ledger(tmp_path)
    answered = ledger[ledger["status"] == 200]
    assert len(ledger) == 8 and set(answered["served_model"]) == {MODEL}
    assert (answered[["prompt_tokens", "completion_tokens", "server_seconds"]] > 0).all(axis=None)
    assert set(ek.trials.verify(tmp_path)["status"]) == {"ok"}


def test_the_server_enforces_a_schema(tmp_path):
    schema = {"type": "object", "properties": {"language": {"enum": ["zh", "en"]}}, "required": ["language"]}
    documents = pd.DataFrame({"source": ["仓库周五盘点。"]})
    samples = ek.run_models(
        documents,
        [endpoint(json_mode="schema", max_tokens=200)],
        "Name the language.",
        tmp_path,
        schema=schema,
    )
    assert samples["reply_language"][0] in ("zh", "en")


def test_a_judge_call_is_booked_once_and_its_verdict_has_evidence_or_a_reason(tmp_path):
    judge = endpoint(json_mode="schema", max_tokens=150, ledger=tmp_path / "judge.jsonl")
    samples = pd.DataFrame({"source": ["The ferry left at nine."], "candidate": "The ferry left."})
    for _ in range(2):
        [finding] = ek.check_facts(samples, judge=judge).itertuples()
    [attempt] = ek.trials.read_ledger(judge.ledger).itertuples()
    assert attempt.status == 200 and attempt.output.startswith("{") and attempt.prompt_tokens > 300
    assert finding.by == "llm" and bool(finding.reason) == (finding.verdict == "unchecked")
    assert finding.evidence in samples["source"][0]
    assert finding.evidence or finding.verdict in ("added", "unchecked")

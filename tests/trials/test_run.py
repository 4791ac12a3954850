import asyncio
import hashlib
import json
import shutil
import subprocess
import sys
import threading

import pandas as pd
import pytest

import evalkit as ek
from evalkit.trials import folder as files
from tests.mock_server import MockServer, Reply


def run(server, documents, folder, models=("small", "large"), prompt="Summarise.", **options):
    endpoints = [
        ek.Endpoint(server.url, m, concurrency=1, retries=1) if isinstance(m, str) else m for m in models
    ]
    return ek.run_models(documents, endpoints, prompt, folder, **options)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_every_model_gets_the_frozen_bytes(server, documents, tmp_path):
    given = documents.assign(reference="a reference", source=documents["source"] + "\r\n")
    before = given.copy()
    samples = run(server, given, tmp_path, repeats=2, commit="abc123")
    pd.testing.assert_frame_equal(given, before)
    keys = [(d, s, r) for d in ("007", "NA", "仓库") for s in ("small", "large") for r in (1, 2)]
    assert list(samples[["doc_id", "system", "run"]].itertuples(index=False)) == keys
    assert (samples["candidate"] == "About " + samples["source"]).all()
    assert set(samples["reason"]) == {""} and set(samples["reference"]) == {"a reference"}
    assert [r.body["messages"] for r in server.requests[:6]] == [
        r.body["messages"] for r in server.requests[6:]
    ]
    frozen = ek.trials.manifest(tmp_path)
    sent = {hashlib.sha256(request.text.encode()).hexdigest() for request in server.requests}
    assert sent == {document["sha256"] for document in frozen["documents"]} == set(samples["input_sha256"])
    assert (
        frozen["files"]["summary-prompt.txt"]
        == hashlib.sha256(server.requests[0].system.encode()).hexdigest()
    )
    assert (frozen["application_commit"], frozen["models"]["small"]["parameters"]) == (
        "abc123",
        {"max_tokens": 4096},
    )


def test_a_finished_trial_is_neither_called_nor_written_again(server, documents, tmp_path):
    first, stored = run(server, documents, tmp_path), contents(tmp_path)
    pd.testing.assert_frame_equal(run(server, documents, tmp_path), first)
    pd.testing.assert_frame_equal(ek.trials.load_trial(tmp_path), first)
    assert (len(server.requests), contents(tmp_path)) == (6, stored)
    assert (
        len(run(server, documents, tmp_path, ("small", "large", "new"), repeats=2))
        == len(server.requests)
        == 18
    )
    assert set(ek.trials.verify(tmp_path)["status"]) == {"ok"}


@pytest.mark.skipif(not shutil.which("sha256sum"), reason="no sha256sum on this machine")
@pytest.mark.parametrize("name", ["inputs/0002.txt", "ledger.jsonl", "trial.json", "summary-prompt.txt"])
def test_sha256sum_verifies_the_folder(server, documents, tmp_path, name):
    run(server, documents, tmp_path)
    command = ["sha256sum", "--check", "--strict", "--status", "SHA256SUMS"]
    assert subprocess.run(command, cwd=tmp_path).returncode == 0
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes() + b"\n")
    assert subprocess.run(command, cwd=tmp_path).returncode == 1
    assert ek.trials.verify(tmp_path).query("status != 'ok'")["file"].tolist() == [name]


def test_changed_inputs_are_refused_by_name(server, documents, tmp_path):
    run(server, documents, tmp_path, repeats=2, commit="abc")
    stored, warm = contents(tmp_path), ek.Endpoint(server.url, "large", temperature=1)
    changes = {
        "the text of document 'NA'": {"documents": documents.replace("second text", "other")},
        "document '007' is left out": {"documents": documents.tail(2)},
        "document '7' is new": {"documents": documents.replace("007", "7")},
        "the category of document '007'": {"documents": documents.assign(category="long")},
        "the summary prompt": {"prompt": "Shorten."},
        "the summary schema": {"schema": {"type": "object"}},
        "the gate prompt": {"gate": True},
        "the budget": {"budget": 5},
        "the redaction rules": {"redact": {"mine": "second"}},
        "the application commit": {"commit": "def"},
        "repeats": {"repeats": 1},
        "the parameters of 'large'": {"models": ["small", warm]},
        "the model 'large' is left out": {"models": ["small"]},
    }
    for named, change in changes.items():
        with pytest.raises(ValueError, match=named):
            run(server, **{"documents": documents, "folder": tmp_path, "repeats": 2} | change)
    assert (len(server.requests), contents(tmp_path)) == (12, stored)
    (tmp_path / "inputs/0001.txt").write_text("edited")
    with pytest.raises(ValueError, match=r"0001\.txt .* not what was frozen"):
        ek.trials.load_trial(tmp_path)


def test_a_manifest_cannot_point_outside_its_folder(server, documents, tmp_path):
    run(server, documents, tmp_path / "trial")
    (tmp_path / "outside.txt").write_text("first text")
    path = tmp_path / "trial/trial.json"
    path.write_bytes(path.read_bytes().replace(b"inputs/0001.txt", b"../outside.txt"))
    with pytest.raises(ValueError, match="missing"):
        ek.trials.load_trial(tmp_path / "trial")


def test_no_secret_is_sent_or_stored(server, tmp_path, monkeypatch):
    monkeypatch.setenv("MY_KEY", "ownkeyvalue")
    server.answer = lambda request: f"{request.text} token=made1up2by3model"
    keyed = ek.Endpoint(server.url, "keyed", api_key_env="MY_KEY", redact={"staff": r"E-\d+"})
    documents = pd.DataFrame({"source": ["password=hunter2, E-1234 used ownkeyvalue"]})
    samples = run(server, documents, tmp_path, ["plain", keyed], "Summarise. pwd=letmein1")
    everything = (
        str([request.body for request in server.requests]) + str(contents(tmp_path)) + samples.to_csv()
    )
    assert not [
        word for word in ("hunter2", "E-1234", "ownkeyvalue", "letmein1", "made1up2") if word in everything
    ]
    assert ek.trials.inputs(tmp_path)["redactions"][0] == {"password": 1, "staff": 1, "endpoint key": 1}
    assert json.loads((tmp_path / "redaction.json").read_bytes())["staff"] == r"E-\d+"


def test_failures_stay_as_rows_and_only_passing_faults_are_tried_again(server, tmp_path):
    replies = {
        "busy": Reply(status=503),
        "bad": Reply(status=400),
        "cut": Reply("half", "length"),
        "empty": "",
    }
    server.answer, documents = lambda request: replies[request.text], pd.DataFrame({"source": list(replies)})
    samples = run(server, documents, tmp_path, ["m"])
    assert samples["failure"].tolist() == ["HTTP 503", "HTTP 400", "truncated reply", ""]
    assert samples["candidate"].isna().tolist() == [True, True, True, False]
    assert samples["generation_seconds"].notna().tolist() == [False, False, True, True]
    assert (samples["output"][2], samples["attempts"].tolist()) == ("half", [2, 1, 1, 1])
    server.answer = lambda request: "fine"
    samples = run(server, documents, tmp_path, ["m"])
    assert (samples["status"].tolist(), samples["attempts"].tolist()) == (
        ["ok", "failed", "failed", "ok"],
        [3, 1, 1, 1],
    )


def test_waiting_counts_end_to_end_but_not_as_generation(server, documents, tmp_path):
    server.answer = lambda r: Reply(status=429, headers={"Retry-After": "0.2"}) if r.number == 1 else "fine"
    [sample] = run(server, documents.head(1), tmp_path, ["m"]).itertuples()
    first, second = ek.trials.read_ledger(tmp_path)["seconds"]
    assert (sample.generation_seconds, sample.end_to_end_seconds) == pytest.approx(
        (second, first + 0.2 + second)
    )


def test_a_wrong_key_stops_one_model_and_says_so(server, documents, tmp_path):
    server.answer = lambda request: Reply(status=401) if request.body["model"] == "small" else "fine"
    samples = run(server, documents, tmp_path)
    assert samples["status"].tolist() == ["failed", "ok", "not run", "ok", "not run", "ok"]
    assert samples["reason"][2].startswith("not run: the run ended after HTTP 401")


def test_a_killed_run_resumes_after_a_half_written_line(server, tmp_path):
    reached = threading.Event()

    def answer(request):
        if request.number == 4:
            reached.set()
        return Reply(request.text, delay=60 * (request.number == 4))

    server.answer = answer
    code = (
        "import sys, pandas, evalkit as ek; ek.run_models(pandas.DataFrame({'source': list('abcde')}),"
        "[ek.Endpoint(sys.argv[1], 'm', concurrency=1)], 'Summarise.', sys.argv[2])"
    )
    documents = pd.DataFrame({"source": list("abcde")})
    with subprocess.Popen([sys.executable, "-c", code, server.url, tmp_path]) as process:
        try:
            assert reached.wait(120)
            with pytest.raises(RuntimeError, match="Another run"):
                run(server, documents, tmp_path, ["m"])
        finally:
            process.kill()
    assert ek.trials.load_trial(tmp_path)["status"].tolist() == ["ok"] * 3 + ["not run"] * 2
    with (tmp_path / files.LEDGER).open("ab") as ledger:
        ledger.write('{"format": 1, "call": "仓'.encode()[:-1])
    with MockServer(lambda request: request.text) as restarted:  # on another port
        assert run(restarted, documents, tmp_path, ["m"])["candidate"].tolist() == list("abcde")
    assert [request.text for request in restarted.requests] == ["d", "e"]
    assert len(ek.trials.read_ledger(tmp_path)) == 5


def test_an_interrupt_books_what_is_out_and_sends_no_more(server, tmp_path, monkeypatch):
    def interrupted(jobs, *_):
        yield next(iter(jobs))
        raise KeyboardInterrupt

    monkeypatch.setattr("evalkit.models.calls.progress", interrupted)
    server.answer = lambda request: Reply("fine", delay=0.05)
    with pytest.raises(KeyboardInterrupt):
        run(server, pd.DataFrame({"source": ["text"] * 500}), tmp_path, ["m"])
    assert len(ek.trials.read_ledger(tmp_path)) == len(server.requests) < 500


def test_it_works_inside_a_running_event_loop(server, documents, tmp_path):
    async def cell():
        return run(server, documents, tmp_path / "cell")

    assert asyncio.run(cell())["candidate"].equals(run(server, documents, tmp_path / "script")["candidate"])


def test_the_gate_is_scored_apart_and_saves_the_summary_call(server, tmp_path):
    decisions = {"a": {"reusable": True}, "b": {"reusable": False}, "c": {"reusable": True}, "d": "Maybe."}
    server.answer = lambda request: decisions[request.text] if "reusable" in request.system else "A summary."
    documents = pd.DataFrame({"source": list("abcd"), "category": ["long", "long", "Nothing reusable", ""]})
    for _ in range(2):
        samples = run(server, documents, tmp_path, ["m"], gate=True)
    assert [request.text for request in server.requests] == list("abcdac")
    assert samples["status"].tolist() == ["ok", "gated out", "ok", "failed"]
    assert samples["candidate"].isna().tolist() == [False, True, False, True]
    scores = ek.trials.score_gate(samples)
    assert scores["gate_correct"].tolist() == [True, False, False, pd.NA]
    assert scores["wrongly_dropped"].tolist() == [False, True, pd.NA, pd.NA]
    assert scores["wrongly_kept"].tolist() == [pd.NA, pd.NA, True, pd.NA]


def test_replies_are_held_to_the_schema(server, documents, tmp_path):
    replies = ['```json\n{"topic": "盘点"}\n```', '{"topic": 3}', "Sorry."]
    server.answer = lambda request: replies[request.number - 1]
    schema = {"type": "object", "properties": {"topic": {"type": "string"}}}
    samples = run(server, documents, tmp_path, ["m"], schema=schema)
    assert (samples["candidate"][0], samples["reply_topic"][0]) == ('{"topic": "盘点"}', "盘点")
    assert samples["failure"].tolist() == ["", "unreadable reply", "unreadable reply"]


def test_bad_arguments_are_refused_before_anything_is_written(server, documents, tmp_path):
    faults = {
        "No 'source' column": {"documents": documents[["doc_id"]]},
        "Two documents": {"documents": documents.assign(doc_id=1)},
        "'NA' has no source": {"documents": documents.replace("second text", " ")},
        "one or more": {"models": []},
        "Two endpoints": {"models": ["m", "m"]},
        "prompt must be": {"prompt": ""},
        "repeats must be": {"repeats": 0},
        "the limit is": {"repeats": 10**9},
        "not valid JSON Schema": {"schema": {"type": "thing"}},
        "refers to": {"schema": {"$ref": "other.json"}},
        "is not set": {"models": ["m", ek.Endpoint(server.url, "n", api_key_env="EVALKIT_TEST_UNSET")]},
    }
    for message, fault in faults.items():
        with pytest.raises(ValueError, match=message):
            run(server, **{"documents": documents, "folder": tmp_path / "trial"} | fault)
    assert run(server, documents.head(0), tmp_path / "trial").empty
    assert not server.requests and not list(tmp_path.iterdir())


def test_numeric_ids_come_back_as_numbers(server, tmp_path):
    samples = run(
        server, pd.DataFrame({"doc_id": [5, 3], "source": ["a", "b"]}, index=[9, 9]), tmp_path, ["m"]
    )
    assert samples["doc_id"].tolist() == [5, 3]
    assert ek.join(samples, ek.trials.cost(tmp_path, bill={"m": 4}))["cost"].tolist() == [2, 2]


def test_a_freeze_cut_short_is_completed_but_no_other_file_is_replaced(server, documents, tmp_path):
    (tmp_path / "inputs").mkdir()
    (tmp_path / "inputs/0001.txt").write_text("my own notes")
    with pytest.raises(FileExistsError, match=r"0001\.txt"):
        run(server, documents, tmp_path)
    (tmp_path / "inputs/0001.txt").write_text("first t")
    assert run(server, documents, tmp_path)["source"][0] == "first text"

import pandas as pd
import pytest

import evalkit as ek

LOG = """ID,Model,Transcript,Summary,Error,Finish reason,Start time,End time,total_ms,Input tokens,Output tokens,embedding
007,a,text password=hunter2,Fine.,,stop,2025-03-01T09:00:00,2025-03-01T09:00:02.5,9000,"1,000",500,failed
007,b,text password=hunter2,,timed out,,,,30000,,,
NA,a,other,Half,,length,1740819600,1740819601,,10,5,
"""


def test_an_imported_run_is_a_trial_like_any_other(tmp_path):
    (tmp_path / "log.csv").write_text(LOG)
    folder = tmp_path / "trial"
    for _ in range(2):
        samples = ek.trials.import_run(tmp_path / "log.csv", folder)
    assert samples["doc_id"].tolist() == ["007", "007", "NA", "NA"]
    assert samples["status"].tolist() == ["ok", "failed", "failed", "not run"]
    assert samples["failure"].tolist() == ["", "reported error", "truncated reply", ""]
    assert samples["generation_seconds"].fillna(-1).tolist() == [2.5, -1, 1, -1]
    assert samples["end_to_end_seconds"].fillna(-1).tolist() == [9, 30, -1, -1]
    assert samples["embedding"][0] == "failed"  # a later step's failure is not the summary's
    assert not any(b"hunter2" in path.read_bytes() for path in folder.rglob("*.*"))
    assert set(ek.trials.verify(folder)["status"]) == {"ok"}
    table = ek.join(samples, ek.trials.cost(folder, {"a": {"input": 10, "output": 20}}))
    assert table["cost"][0] == pytest.approx(0.02)
    assert ek.trials.choice(table).query("measure == 'failure rate'")["value"].tolist() == [0.5, 1]
    (tmp_path / "log.csv").write_text(LOG.replace("Fine.", "Better."))
    with pytest.raises(ValueError, match="the imported table"):
        ek.trials.import_run(tmp_path / "log.csv", folder)


def test_attempts_gates_and_notes(tmp_path):
    note = {"title": "T", "summary": "S", "key_conclusions": [], "code_snippets": [{"code": "x"}], "tags": []}
    log = pd.DataFrame(
        [
            ("a", 0, 2, "yes", note, ""),
            ("a", 0, 1, "yes", None, "429"),
            ("b", 0, 1, "否", None, ""),
            ("c", 0, 1, "", None, "down"),
        ],
        columns=["doc_id", "run", "attempt", "gate", "output", "error"],
    )
    documents = pd.DataFrame({"doc_id": list("abc"), "source": "x", "reusable": [True, True, False]})
    samples = ek.trials.import_run(log, tmp_path, documents=documents, prompt=ek.trials.NOTE)
    assert samples[["run", "status", "attempts"]].to_numpy().tolist() == [
        [1, "ok", 2],
        [1, "gated out", 1],
        [1, "failed", 1],
    ]
    assert ek.trials.score_gate(samples)["gate_correct"].tolist() == [True, False, pd.NA]
    assert ek.trials.check_notes(samples)["invented_code"][0] == 0
    assert len(ek.trials.read_ledger(tmp_path)) == 4


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"source": ["one", "two"]}, "different inputs"),
        ({"latency": 3}, "model's time or the whole job's"),
        ({"started": "01/02/2025 09:00"}, "year first"),
        ({"started": "2025-01-02 09:00", "ended": "2025-01-02 08:00"}, "ends before it starts"),
        ({"prompt_tokens": "lots"}, "prompt_tokens in data row 1"),
        ({"system": "a", "run": 1}, "Data row 2 repeats"),
        ({"run": 20250301093000}, "Do the runs count"),
        ({"doc_id": ["a", " "]}, "row 2 has no doc_id"),
    ],
)
def test_an_unclear_log_is_refused(tmp_path, change, message):
    log = pd.DataFrame(
        {"doc_id": ["d", "d"], "system": ["a", "b"], "source": "text", "candidate": "out"} | change
    )
    with pytest.raises(ValueError, match=message):
        ek.trials.import_run(log, tmp_path / "trial")
    assert not list(tmp_path.iterdir())

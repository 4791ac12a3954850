"""Speed of trials: calls against a mock that takes 100 ms, a long ledger, redaction, and the analysis.

python -m benchmarks.speed_trials    (from the repository's root)
"""

import multiprocessing
import tempfile
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import pandas as pd

import evalkit as ek
from evalkit.models import ledger
from tests.mock_server import MockServer, Reply

CALLS, CONCURRENCY, DELAY, RECORDS = 1_000, 16, 0.1, 100_000
TRIAL = Path(__file__).resolve().parent.parent / "data" / "trial"


def serve(parent: Connection) -> None:
    """In its own process, so that the mock does not share the client's interpreter lock."""
    with MockServer(lambda request: Reply(request.text[:300], delay=DELAY)) as server:
        parent.send(server.url)
        parent.recv()


def seconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def calls(folder: Path, texts: list[str]) -> None:
    here, there = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(there,), daemon=True).start()
    endpoint = ek.Endpoint(here.recv(), "mock", concurrency=CONCURRENCY)
    documents = pd.DataFrame({"source": [f"{n}. {texts[n % len(texts)]}" for n in range(CALLS)]})
    first = seconds(lambda: ek.run_models(documents.head(1), [endpoint], "Summarise.", folder / "first"))
    print(f"first call in a process, with the SDK's import: {first:.2f} s")
    took = seconds(lambda: ek.run_models(documents, [endpoint], "Summarise.", folder / "trial"))
    assert ek.trials.load_trial(folder / "trial")["candidate"].count() == CALLS
    print(
        f"{CALLS:,} documents frozen, called at concurrency {CONCURRENCY} and read back: {took:.2f} s, "
        f"{CALLS * DELAY / CONCURRENCY / took:.1%} of the ideal rate (target: 90%)"
    )
    booked = ek.trials.read_ledger(folder / "trial")
    span = (pd.to_datetime(booked["ended"]).max() - pd.to_datetime(booked["started"]).min()).total_seconds()
    print(f"from the first request to the last reply: {span:.2f} s, {CALLS * DELAY / CONCURRENCY / span:.1%}")
    here.send("stop")


def reopening(folder: Path) -> None:
    """The recorded trial's own records, repeated, so that their size is realistic."""
    real, path = list(ledger.records(TRIAL / "recorded" / "ledger.jsonl")), folder / "ledger.jsonl"
    path.write_bytes(ledger.encoded(real[n % len(real)] | {"call": str(n)} for n in range(RECORDS)))
    size = f"{RECORDS:,} records, {path.stat().st_size / 1e6:.0f} MB"
    print(f"reopen a ledger to resume ({size}): {seconds(lambda: ledger.history(path)):.2f} s (target: 2 s)")
    print(f"the same ledger as a table: {seconds(lambda: ek.trials.read_ledger(path)):.2f} s")


def analysis(folder: Path, texts: list[str]) -> None:
    text = ("\n".join(texts) * 1_000)[:1_000_000]
    print(f"redact 1,000,000 characters: {seconds(lambda: ek.trials.redact(text)):.2f} s")
    recorded = ek.trials.load_trial(TRIAL / "recorded")
    copies = pd.concat(
        [recorded.assign(doc_id=recorded["doc_id"] + str(n)) for n in range(50)], ignore_index=True
    )
    steps = {
        "check_notes": lambda: ek.trials.check_notes(copies),
        "review_sheets": lambda: ek.trials.review_sheets(
            copies, folder / "sheets", ["a", "b"], folder / "key"
        ),
        "load_reviews": lambda: ek.trials.load_reviews(folder / "sheets"),
        "choice": lambda: ek.trials.choice(copies),
    }
    for name, step in steps.items():
        print(f"{name}, {len(copies):,} samples: {seconds(step):.2f} s")


if __name__ == "__main__":
    transcripts = ek.trials.load_conversations(TRIAL / "conversations")["source"].tolist()
    with tempfile.TemporaryDirectory() as scratch:
        calls(Path(scratch), transcripts)
        reopening(Path(scratch))
        analysis(Path(scratch), transcripts)

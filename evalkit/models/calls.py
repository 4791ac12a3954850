"""Many calls to one endpoint: a few at a time, retried, booked in a ledger, and never made twice."""

import logging
import random
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from evalkit.models import ledger
from evalkit.models.endpoint import Endpoint
from evalkit.models.ledger import Record
from evalkit.models.prompts import Prompt
from evalkit.models.redaction import Redacted
from evalkit.progress import progress

FIRST_WAIT, LONGEST_BACK_OFF, LONGEST_WAIT = 0.5, 8, 120  # seconds
_UNREACHABLE_CALLS = 3  # in a row, each after its retries, before the rest are not tried
_DETAIL_LENGTH = 500


class Call(NamedTuple):
    """A redacted text to send, the id under which the ledger knows it, and more fields for its records."""

    id: str
    text: str
    labels: Mapping[str, Any]


def answered(record: Record) -> bool:
    """Whether the model worked on the call. Asking again would be a second sample, and paid twice."""
    return record.get("status") == 200 and record.get("error") != "not a chat reply"


def make_calls(
    endpoint: Endpoint,
    prompt: Prompt,
    calls: Sequence[Call],
    path: Path,
    clean: Callable[[str], Redacted],
    earlier: Mapping[str, Record],
) -> dict[str, Record]:
    """Make every call, and return each one's last record. `earlier` holds last records from before.

    Threads do the waiting, so this works alike with and without a running event loop.
    """
    if not calls:
        return {}
    from evalkit.models.client import clients

    with clients(endpoint) as client:
        batch = _Batch(endpoint, client, prompt, path, clean)
        pool = ThreadPoolExecutor(endpoint.concurrency)
        try:
            jobs = {pool.submit(batch.call, call, earlier.get(call.id, {})): call.id for call in calls}
            results, synced = {}, time.monotonic()
            for job in progress(as_completed(jobs), endpoint.name, len(jobs)):
                results[jobs[job]] = job.result()
                if time.monotonic() > synced + 1:  # here, so that no request waits for the disk
                    ledger.sync(path)
                    synced = time.monotonic()
        finally:  # after an interrupt, requests that are already out are paid for: wait, and book them
            batch.stopped.set()
            pool.shutdown(cancel_futures=True)
            ledger.sync(path)
    if batch.halted_by:
        logging.getLogger("evalkit").warning("Stopped calling %s (%s).", endpoint.name, batch.halted_by)
    return results


class _Batch:
    """What the threads that call one endpoint share."""

    def __init__(
        self,
        endpoint: Endpoint,
        client: Callable[[], Any],
        prompt: Prompt,
        path: Path,
        clean: Callable[[str], Redacted],
    ) -> None:
        self.endpoint, self.client, self.prompt, self.path, self.clean = endpoint, client, prompt, path, clean
        self.fixed = self._cleaned(
            {"base_url": endpoint.base_url, "model": endpoint.model, **endpoint.conditions}
        )
        self.start, self.stopped, self.halted_by, self.unreachable = endpoint.start, threading.Event(), "", 0

    def call(self, call: Call, earlier: Record) -> Record:
        """One call, with its retries."""
        from evalkit.models.client import send

        body = self.endpoint.request(self.prompt.messages(call.text), self.prompt.schema)
        named = {"call": call.id, "system": self.endpoint.name, **call.labels}
        if self.stopped.is_set():
            return named | {"error": "not sent", "detail": f"an earlier call failed with {self.halted_by}"}
        client, wait = self.client(), 0.0
        for tried in range(self.endpoint.retries + 1):
            before = {"attempt": earlier.get("attempt", 0) + tried + 1, "waited": round(wait, 4)}
            before |= {"start": self.start, "started": _now()}
            clock = time.perf_counter()
            attempt = send(client, self.endpoint, body)
            timing = {"ended": _now(), "seconds": round(time.perf_counter() - clock, 4)}
            record = named | before | timing | self._cleaned(attempt.record) | self.fixed
            ledger.append(self.path, [record])
            back_off = min(FIRST_WAIT * 2**tried, LONGEST_BACK_OFF) * random.uniform(0.75, 1)
            wait = max(attempt.retry_after, back_off)
            last = not attempt.retry or tried == self.endpoint.retries or wait > LONGEST_WAIT
            if last or self.stopped.wait(wait):
                break
        if answered(record) and (self.endpoint.is_local or self.start):
            self.start = "warm"
        self.unreachable = self.unreachable + 1 if record.get("error") == "no connection" else 0
        if attempt.halt or self.unreachable >= _UNREACHABLE_CALLS:
            self.halted_by = f"{record['error']}: {record['detail']}"
            self.stopped.set()
        return record

    def _cleaned(self, record: Record) -> Record:
        """A server may repeat the key in an error, and a model may write one."""
        record = {name: self.clean(v).text if isinstance(v, str) else v for name, v in record.items()}
        if "detail" in record:
            record["detail"] = " ".join(record["detail"].split())[:_DETAIL_LENGTH]
        return record


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")

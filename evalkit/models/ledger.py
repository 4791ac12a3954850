"""The ledger: one line of JSON per attempt, only ever appended to."""

import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import jiter
import pandas as pd

from evalkit.tables.read import PathLike
from evalkit.tables.write import to_json

FORMAT = 1
Record = dict[str, Any]
TOKENS = ["prompt_tokens", "cached_tokens", "completion_tokens", "reasoning_tokens"]
COLUMNS = [
    *[
        "call",
        "step",
        "doc_id",
        "system",
        "run",
        "attempt",
        "input_sha256",
        "base_url",
        "model",
        "served_model",
    ],
    *[
        "started",
        "ended",
        "waited",
        "seconds",
        "server_seconds",
        "status",
        "error",
        "detail",
        "finish_reason",
    ],
    *["output", *TOKENS, "start", "hardware", "quantisation", "region", "network", "concurrency"],
]
_OPENING = b'{"format": '
_writing = threading.Lock()


def encoded(entries: Iterable[Record]) -> bytes:
    """Records as the ledger's lines. A field that is None is left out."""
    kept = ({name: value for name, value in record.items() if value is not None} for record in entries)
    return "".join(to_json({"format": FORMAT} | record) + "\n" for record in kept).encode(errors="replace")


def append(path: Path, entries: Iterable[Record]) -> None:
    """Add records. Once this returns they survive a kill; after `sync`, also a power cut."""
    lines = encoded(entries)
    with _writing, _other_processes(path), path.open("a+b", buffering=0) as file:
        if file.seek(0, os.SEEK_END):
            file.seek(-1, os.SEEK_END)
            lines = lines if file.read(1) == b"\n" else b"\n" + lines  # after a line that a kill cut short
        while lines:
            lines = lines[file.write(lines) :]


def _other_processes(path: Path) -> AbstractContextManager[Any]:
    """Only on Windows can two processes' appends overwrite each other."""
    if os.name != "nt":
        return nullcontext()
    from filelock import FileLock

    return FileLock(path.with_name(f".{path.name}.lock"))


def sync(path: Path) -> None:
    """Wait until what has been appended is on the disk."""
    if path.exists():
        with path.open("ab") as file:
            os.fsync(file.fileno())


def records(path: Path) -> Iterator[Record]:
    """The records in the order written. No file means no attempts yet."""
    if not path.exists():
        return
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                record = jiter.from_json(line)  # several times as fast as the standard parser
            except ValueError:
                if _OPENING.startswith(line.strip(b"\0\r\n \t")[: len(_OPENING)]) or not line.endswith(b"\n"):
                    continue  # a write that never finished; its call is made again
                if line.startswith(b'{"') and not line.rstrip().endswith(b"}"):
                    continue
                record = None
            if not isinstance(record, dict) or "call" not in record:
                raise ValueError(
                    f"{path.name}, line {number}, is not a ledger record. Restore or delete that line."
                )
            if record.get("format") != FORMAT:
                raise ValueError(
                    f"{path.name}, line {number}, has ledger format {record.get('format')!r}, and this version "
                    f"of evalkit reads format {FORMAT}. Upgrade evalkit."
                )
            yield record


def history(path: Path) -> dict[str, list[Record]]:
    """Each call's attempts, by the call's id."""
    attempts: dict[str, list[Record]] = {}
    for record in records(path):
        attempts.setdefault(record["call"], []).append(record)
    return attempts


def is_attempt(record: Record) -> bool:
    """False for attempt 0, which only notes an imported gate decision whose usage is booked with the summary."""
    return record.get("attempt") != 0


def read_ledger(path: PathLike) -> pd.DataFrame:
    """One row per attempt, from a ledger file or a trial's folder. What was not reported is missing."""
    path = Path(path).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"There is no ledger or trial at {str(path)!r} (looked from {Path.cwd()}).")
    if path.is_dir() and not (path / "trial.json").exists():
        raise FileNotFoundError(f"{path.name} is not a trial's folder: it has no trial.json.")
    attempts = filter(is_attempt, records(path / "ledger.jsonl" if path.is_dir() else path))
    table = pd.DataFrame(list(attempts), columns=COLUMNS)
    whole = dict.fromkeys([*TOKENS, "run", "attempt", "status", "concurrency"], "Int64")
    table = table.astype(whole | dict.fromkeys(["waited", "seconds", "server_seconds"], float))
    return table.assign(**{name: table[name].astype("str").fillna("") for name in ("error", "detail")})

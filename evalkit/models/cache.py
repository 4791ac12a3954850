"""Model results on disk, by content and signature. Only hashes and numbers are stored, never text."""

import hashlib
import sqlite3
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import closing
from typing import TypeVar

import numpy as np

from evalkit.models.weights import cache_folder
from evalkit.progress import progress

Item = TypeVar("Item", bound=Hashable)


def cached(
    signature: str,
    items: Sequence[Item],
    compute: Callable[[list[Item]], Iterable[tuple[int, np.ndarray]]],
    label: str | None = None,
) -> list[np.ndarray]:
    """A flat float32 array for each item (a text or a tuple of texts), computing each new one once.

    `compute` gets the new items and yields (position, array) in any order. Each result is stored as it
    arrives, so an interrupted run keeps what it has done.
    """
    if not items:
        return []
    keys = {item: hashlib.sha256(ascii((signature, item)).encode()).digest() for item in items}
    results: dict[Item, np.ndarray] = {}
    cache_folder().mkdir(parents=True, exist_ok=True)
    with closing(
        sqlite3.connect(cache_folder() / "results.sqlite", timeout=60, isolation_level=None)
    ) as store:
        store.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;"
            "CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, value BLOB)"
        )
        for item, key in keys.items():
            if row := store.execute("SELECT value FROM results WHERE key = ?", (key,)).fetchone():
                results[item] = np.frombuffer(row[0], np.float32)
        if new := [item for item in keys if item not in results]:
            for position, value in progress(compute(new), label, len(new)):
                item = new[position]
                results[item] = np.asarray(value, np.float32).ravel()
                store.execute(
                    "INSERT OR REPLACE INTO results VALUES (?, ?)", (keys[item], results[item].tobytes())
                )
    return [results[item] for item in items]

"""Samples, the score tables made from them, and joining the two."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from evalkit.tables.columns import require
from evalkit.tables.write import to_json

KEYS = ["doc_id", "system", "run"]
Key = tuple[str, str, str]
MAX_TEXT = 2_000_000  # characters


def as_samples(frame: pd.DataFrame, needs: Sequence[str] = ("candidate",)) -> pd.DataFrame:
    """`frame` with its three keys filled in. The input is left unchanged.

    Without a `doc_id`, rows that share a source (or else a reference) are one document. Without a `run`,
    the rows of one document and system are numbered in order.
    """
    require(frame, needs, "samples")
    filled: dict[str, Any] = {}
    if "doc_id" not in frame:
        shared = texts(frame, "source") if "source" in frame else map("\n".join, references(frame))
        numbers: dict[object, str] = {}
        filled["doc_id"] = [
            numbers.setdefault(text or row, str(len(numbers) + 1)) for row, text in enumerate(shared)
        ]
    if "system" not in frame:
        filled["system"] = ["system"] * len(frame)
    for key in KEYS[:2]:
        if key in frame and (absent := frame[key].isna().to_numpy()).any():
            raise ValueError(
                f"The row at index {frame.index[absent][0]} has no {key}. Fill it in, or drop the column."
            )
    if "run" not in frame:
        runs: dict[tuple, Iterator[int]] = defaultdict(lambda: count(1))
        pairs = zip(*(filled[key] if key in filled else frame[key].tolist() for key in KEYS[:2]), strict=True)
        filled["run"] = np.array([next(runs[pair]) for pair in pairs], int)
    return frame.assign(**filled)


def id_text(value: object) -> str:
    """An id as text, so that 7, 7.0 and "7" match."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def keys_of(frame: pd.DataFrame) -> list[Key]:
    """Each row's (doc_id, system, run), as text."""
    return list(zip(*(map(id_text, frame[key].tolist()) for key in KEYS), strict=True))


def unique_keys(samples: pd.DataFrame) -> list[Key]:
    """`keys_of`, for work in which a finding must belong to exactly one sample."""
    keys = keys_of(samples)
    if len(set(keys)) < len(keys):
        doc_id, system, run = keys[int(pd.Series(keys).duplicated().argmax())]
        raise ValueError(
            f"Two samples have doc_id {doc_id!r}, system {system!r} and run {run}. "
            "Drop the duplicate, or give it another run number."
        )
    return keys


def as_text(value: Any, column: str) -> str | None:
    """One cell as text, or None where it is absent."""
    if not isinstance(value, str):
        if not pd.api.types.is_scalar(value):
            raise ValueError(
                f"Column {column!r} must hold one text a row, but holds a {type(value).__name__}."
            )
        return None if pd.isna(value) else id_text(value)
    if len(value) > MAX_TEXT:
        raise ValueError(f"A {column} has {len(value):,} characters; the limit is {MAX_TEXT:,}. Split it.")
    return value


def texts(samples: pd.DataFrame, column: str) -> list[str | None]:
    """A column as texts, None where a cell (or the whole column) is absent."""
    return (
        [as_text(v, column) for v in samples[column].tolist()] if column in samples else [None] * len(samples)
    )


def references(samples: pd.DataFrame) -> list[list[str]]:
    """Each sample's references, without the blank ones."""
    cells = samples["reference"].tolist() if "reference" in samples else [None] * len(samples)

    def listed(cell: Any) -> list[str]:
        items = cell if isinstance(cell, (list, tuple, np.ndarray)) else (cell,)
        return [text for item in items if (text := as_text(item, "reference")) and not text.isspace()]

    return [
        [cell] if type(cell) is str and 0 < len(cell) <= MAX_TEXT and not cell.isspace() else listed(cell)
        for cell in cells
    ]


def digest(value: Any) -> str:
    """A short hash of anything that JSON can hold, for signatures."""
    return hashlib.sha256(to_json(value).encode(errors="replace")).hexdigest()[:10]


def signature(method: str, version: int, **settings: object) -> str:
    """The method, its version and its settings: `rouge|v1|tokenizer=mixed-v1|stem=no`."""
    return "|".join([method, f"v{version}", *(f"{name}={value}" for name, value in settings.items())])


def score_table(
    samples: pd.DataFrame, columns: Mapping[str, Any], reason: Any, signature: Any, method: str = ""
) -> pd.DataFrame:
    """One row per sample, with the samples' order and index: keys, `columns`, reason and signature.

    Where `signature` is one per row, `method` names the measure, so that `join` knows it even with no rows.
    """
    named = {**{key: samples[key] for key in KEYS}, **columns, "reason": reason, "signature": signature}
    table = pd.DataFrame(named, index=samples.index)
    table.attrs["method"] = signature if isinstance(signature, str) else method
    return table


def join(samples: pd.DataFrame, *scores: pd.DataFrame, **prefixed: pd.DataFrame) -> pd.DataFrame:
    """One row per sample: its own columns, then those of each score table.

    Each table's `reason` and `signature` take its method's name (`rouge_signature`). A table passed by
    keyword has that word before every column. A sample column with a score's name, such as your own
    `faithful`, is kept as `given_faithful`.
    """
    table = as_samples(samples, needs=())
    keys, added = keys_of(table), set[str]()
    for prefix, score in [*(("", score) for score in scores), *prefixed.items()]:
        require(score, [*KEYS, "signature"], "score table")
        values = score.drop(columns=KEYS)
        if keys_of(score) != keys:
            if "kind" in score:
                raise ValueError("These are findings, with many rows a sample. Score them first, then join.")
            values = values.set_axis(pd.MultiIndex.from_tuples(unique_keys(score))).reindex(keys)
        method = next(iter(score["signature"].dropna()), score.attrs.get("method", "score")).split("|")[0]
        own = {column: f"{method}_{column}" for column in ("reason", "signature")}
        values = values.add_prefix(f"{prefix}_") if prefix else values.rename(columns=own)
        # Two measures may report the same count, such as `sentences`; one copy is enough.
        values = values.set_axis(table.index)
        clashes = [c for c in values if c in added and not values[c].equals(table[c])]
        if clashes:
            raise ValueError(
                f"Two score tables both have {clashes}. Name them: join(samples, first=..., second=...)."
            )
        values = values.drop(columns=[c for c in values if c in added])
        table = table.rename(columns={column: f"given_{column}" for column in values})
        table[list(values)] = values
        added |= set(values)
    return table

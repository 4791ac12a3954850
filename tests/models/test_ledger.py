import json
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from evalkit.models import ledger


def calls(path):
    return [record["call"] for record in ledger.records(path)]


def test_a_write_cut_at_any_byte_loses_only_itself(tmp_path):
    whole, cut = (ledger.encoded([{"call": name, "output": "盘点\u2028{}\n"}]) for name in "ab")
    for length in range(len(cut) - 1):
        path = tmp_path / f"{length}.jsonl"
        path.write_bytes(before := whole + cut[:length])
        assert calls(path) == ["a"]
        ledger.append(path, [{"call": "c"}])
        assert calls(path) == ["a", "c"]
        assert path.read_bytes().startswith(before)


def test_writers_at_once_keep_their_lines_apart(tmp_path):
    path = tmp_path / "ledger.jsonl"
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: ledger.append(path, [{"call": n, "output": "x" * 20_000}]), range(40)))
    assert sorted(calls(path)) == list(range(40))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("notes", "line 2, is not a ledger record"),
        (json.dumps({"format": 2, "call": "b"}), "Upgrade evalkit"),
    ],
)
def test_a_foreign_line_is_named(tmp_path, line, message):
    path = tmp_path / "ledger.jsonl"
    path.write_bytes(ledger.encoded([{"call": "a"}]) + line.encode() + b"\n")
    with pytest.raises(ValueError, match=message):
        ledger.read_ledger(path)


def test_what_was_not_reported_is_missing(tmp_path):
    path = tmp_path / "ledger.jsonl"
    ledger.append(path, [{"call": "a", "prompt_tokens": 7}, {"call": "b", "prompt_tokens": None}])
    assert ledger.read_ledger(path)["prompt_tokens"].tolist() == [7, pd.NA]
    with pytest.raises(FileNotFoundError, match="not a trial"):
        ledger.read_ledger(tmp_path)

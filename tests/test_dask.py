"""The recipe in docs/dask.md, run as it is printed, on a local cluster."""

import re
from pathlib import Path

import pandas as pd
from dask.distributed import Client

import evalkit as ek

ROOT = Path(__file__).parents[1]


def test_partitions_by_document_give_equal_results(tmp_path, monkeypatch):
    data = ROOT / "data" / "summaries"
    samples = ek.load(data / "candidates.csv", sources=data / "documents.csv").groupby("lang").head(8)
    facts = ek.load_facts(data / "facts.csv").groupby("doc_id").head(1)
    recipe = {"samples": samples, "facts": facts}
    monkeypatch.setenv("EVALKIT_CACHE", str(tmp_path / "workers"))
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"):
        exec(
            re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "dask.md").read_text(encoding="utf-8"), re.S)[
                1
            ],
            recipe,
        )
    monkeypatch.setenv("EVALKIT_CACHE", str(tmp_path / "here"))
    pd.testing.assert_frame_equal(
        recipe["table"], recipe["score"](samples), check_dtype=False, check_like=True
    )
    assert len(recipe["table"]) == 16 and recipe["table"]["passed"].nunique() == 2

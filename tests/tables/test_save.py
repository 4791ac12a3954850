import os
import tempfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evalkit as ek
from evalkit.tables.findings import findings_table, record_edit, sample_rows

CELL = st.lists(
    st.sampled_from([*"=+-@'\",;\t\n\r a0仓😀\x07", "_x0041_", "<r>", "</r>", "NA"]), max_size=6
).map("".join)
SAMPLES = pd.DataFrame({"doc_id": ["007", "b", "c"], "system": "s", "run": 1, "candidate": "Boats left."})


@given(
    st.lists(CELL | st.none(), min_size=1, max_size=4),
    st.sampled_from(["csv", "tsv", "xlsx", "json", "jsonl"]),
)
def test_texts_come_back_unchanged(cells, ending):
    samples = pd.DataFrame({"doc_id": [f"00{n}" for n in range(len(cells))], "candidate": cells})
    with tempfile.TemporaryDirectory() as folder:
        ek.save(samples, Path(folder) / f"s.{ending}")
        loaded = ek.load(Path(folder) / f"s.{ending}")
    assert [None if pd.isna(text) else text for text in loaded["candidate"]] == cells
    assert list(loaded["doc_id"]) == list(samples["doc_id"])


def test_no_cell_is_a_formula(tmp_path):
    table = pd.DataFrame({"=head": ["=1+1", "@x"], "number": [-1, 2]})
    ek.save(table, tmp_path / "t.csv")
    ek.save(table, tmp_path / "t.xlsx")
    assert (tmp_path / "t.csv").read_bytes() == b"\xef\xbb\xbf'=head,number\r\n'=1+1,-1\r\n'@x,2\r\n"
    assert [cell.data_type for cell in openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]] == ["s"] * 3


def test_text_too_long_for_a_cell_is_refused(tmp_path):
    with pytest.raises(ValueError, match="Row 1 of 'source'"):
        ek.save(pd.DataFrame({"source": ["😀" * 20_000]}), tmp_path / "t.xlsx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
def test_a_save_keeps_edits_and_never_leaves_half_a_file(tmp_path, monkeypatch, name):
    ek.save(SAMPLES, tmp_path / name)
    ek.save(SAMPLES, tmp_path / name)
    with pytest.raises(FileExistsError, match="overwrite"):
        ek.save(SAMPLES[:1], tmp_path / name)
    monkeypatch.setattr(os, "fsync", None)
    with pytest.raises(TypeError):
        ek.save(SAMPLES[:1], tmp_path / name, overwrite=True)
    assert len(ek.load(tmp_path / name)) == 3 and len(list(tmp_path.iterdir())) == 1


def some_findings():
    row = {"row": 0, "kind": "statement", "text": "Boats left.", "start": 0, "end": 11, "verdict": "added"}
    return findings_table([row], ["verdict"], SAMPLES[:2], by="local", signature="facts|v1")


@pytest.mark.parametrize("ending", ["csv", "xlsx", "jsonl"])
def test_none_found_and_never_looked_stay_apart(tmp_path, ending):
    ek.save(some_findings(), tmp_path / f"f.{ending}")
    loaded = ek.load_findings(tmp_path / f"f.{ending}")
    pd.testing.assert_frame_equal(loaded, some_findings())
    assert sample_rows(SAMPLES, loaded)[1] == ["", "", "the findings do not cover this sample"]


def test_the_latest_edit_wins_even_after_a_crash(tmp_path):
    path, finding = tmp_path / "edits.jsonl", some_findings().iloc[0].to_dict()
    record_edit(path, finding | {"verdict": "contradicted", "by": "person"})
    path.write_bytes(path.read_bytes() + b'\n{"format": 1, "doc')
    record_edit(path, finding | {"verdict": "supported", "by": "person", "note": "=fine"})
    record_edit(path, finding | {"doc_id": "elsewhere"})
    assert ek.corrected(some_findings(), path)[["verdict", "by", "note"]].to_numpy().tolist() == [
        ["supported", "person", "=fine"]
    ]


def test_edits_to_an_earlier_text_do_not_spoil_new_findings(tmp_path):
    path, old = tmp_path / "edits.jsonl", {"text": "Ships left.", "by": "person"}
    for found in (some_findings(), some_findings().assign(kind="metaphor")):
        record_edit(path, found.iloc[0].to_dict() | old)
        kept, reasons = sample_rows(SAMPLES[:2], ek.corrected(found, path))
        assert list(kept["text"]) == ["Boats left."] and reasons == ["", ""]

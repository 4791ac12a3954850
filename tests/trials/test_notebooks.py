"""Notebooks 08 to 10 as a user works with them: on other endpoints, and in the last exercise."""

import shutil
from pathlib import Path

import pandas as pd

from evalkit import trials
from evalkit.views.export import read_notebook, run_notebook
from tests.mock_server import Reply

ROOT = Path(__file__).resolve().parents[2]
NOTE = {"title": "A note", "summary": "It was fixed.", "key_conclusions": [], "code_snippets": [], "tags": []}


def test_one_cell_points_all_three_notebooks_at_other_models(server, tmp_path):
    server.answer = lambda request: Reply(
        {"reusable": True} if "reusable" in request.system else NOTE, usage=False
    )
    shutil.copytree(ROOT / "data/trial/conversations", tmp_path / "data/trial/conversations")
    (folder := tmp_path / "notebooks").mkdir()
    first, second, third = (
        read_notebook(next(ROOT.glob(f"notebooks/{n}_*.ipynb"))) for n in ("08", "09", "10")
    )
    [cell] = [cell for cell in first.cells if "parameters" in cell.metadata.get("tags", [])]
    cell.source += f"\nMY_ENDPOINTS = [ek.Endpoint({server.url!r}, name) for name in ('heron', 'kestrel')]"
    for notebook in (first, second, third):
        run_notebook(notebook, folder)
    assert len(server.requests) == 10 * 2 * 3 * 2
    assert (
        len(pd.read_excel(tmp_path / "trials/mine-review/sheets/first.xlsx", engine="openpyxl"))
        == 8 * 2 * 3 * 5
    )
    assert "kestrel" in str([cell.get("outputs") for cell in third.cells])


def test_the_answer_to_the_last_exercise():
    samples = trials.load_trial(ROOT / "data/trial/recorded")
    runs = [
        trials.choice(samples[samples["run"] == n]).query("measure == 'failure rate'").iloc[0]
        for n in (1, 2, 3)
    ]
    assert [run["value"] for run in runs] == [0, 0.2, 0] and round(runs[0]["high"], 1) == 0.3

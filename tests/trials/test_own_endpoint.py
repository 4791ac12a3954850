"""Notebooks 08 to 10 as a user runs them, after changing the one cell that names the endpoints."""

import shutil
from pathlib import Path

import pandas as pd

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

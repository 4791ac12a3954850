import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import nbformat
import pandas as pd
import pytest

import evalkit as ek
from evalkit import workbook
from evalkit.cli import main
from evalkit.views.export import read_notebook

ROOT = Path(__file__).parents[1]
FILE = "编号,模型,原文,参考摘要,候选摘要\n007,<b>甲</b>,仓库周五盘点。,周五盘点。,仓库周一盘点。\n"
FILE += "008,<b>甲</b>,运费涨了$5和$6。,运费涨了。,\n"


def test_report_writes_an_offline_page_and_keeps_an_edited_table(tmp_path, monkeypatch, capsys, chromium):
    monkeypatch.chdir(tmp_path)
    Path("it's 1.csv").write_bytes(FILE.encode("gbk"))
    Path("page.scores.csv").write_text("my own notes")
    assert main(["report", "it's 1.csv", "-o", "page.html"]) == 0
    assert [path.read_text() for path in tmp_path.glob("*.edited-*.csv")] == ["my own notes"]
    table = ek.load("page.scores.csv")
    assert list(table["doc_id"]) == ["007", "008"] and list(table["faithful"]) == [False, False]
    markup = Path("page.html").read_text(encoding="utf-8")
    assert "<script" not in markup and str(tmp_path) not in markup and "ek.load" not in markup
    page, requests = chromium.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "page.html").as_uri())
    text = page.inner_text("body")
    assert text.strip().startswith("2 of 2 summaries are flagged")
    assert all(part in text for part in ("contradicted: time", "<b>甲</b>", "$5和$6", "empty output"))
    assert all(url.startswith(("file:", "data:")) for url in requests)


def test_report_without_sources_still_scores_rouge_and_replaces_its_own_table(tmp_path):
    (tmp_path / "s.jsonl").write_text('{"mine": "a b", "reference": "a b"}')
    for _ in range(2):
        assert (
            main(
                [
                    "report",
                    str(tmp_path / "s.jsonl"),
                    "--column",
                    "candidate=mine",
                    "-o",
                    str(tmp_path / "p.html"),
                ]
            )
            == 0
        )
    assert "No facts could be checked" in (tmp_path / "p.html").read_text(encoding="utf-8")
    assert pd.read_csv(tmp_path / "p.scores.csv")["rouge1_f"].item() == 1 and not list(
        tmp_path.glob("*edited*")
    )


def test_report_takes_a_folder_of_reports(tmp_path):
    for system, text in {
        "plain": "# Ports\nThe port opened in 1998.",
        "vivid": "The port is a cash cow.",
    }.items():
        (tmp_path / "in" / system).mkdir(parents=True)
        (tmp_path / "in" / system / "ports.md").write_text(text)
    assert main(["report", str(tmp_path / "in"), "-o", str(tmp_path / "p.html")]) == 0
    assert list(pd.read_csv(tmp_path / "p.scores.csv")["metaphors"]) == [0, 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gone.csv"], "no file"),
        (["s.csv"], "--column candidate="),
        (["s.csv", "-o", "s.csv"], ".html"),
        (["s.csv", "--column", "x"], "ROLE=NAME"),
    ],
)
def test_bad_input_gives_one_line(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    Path("s.csv").write_text("id,summary,prediction\n1,a,b\n")
    assert main(["report", *arguments]) == 1
    assert message in capsys.readouterr().err and [path.name for path in tmp_path.iterdir()] == ["s.csv"]


def test_init_overwrites_nothing(tmp_path):
    assert main(["init", str(tmp_path)]) == 0
    (tmp_path / "notebooks/00_start.ipynb").write_text("mine")
    (tmp_path / "data/summaries/facts.csv").unlink()
    assert main(["init", str(tmp_path)]) == 0
    assert (tmp_path / "notebooks/00_start.ipynb").read_text() == "mine"
    assert (
        len(ek.load_facts(tmp_path / "data/summaries/facts.csv")) == 96
        and len(list(tmp_path.glob("notebooks/*.ipynb"))) == 14
    )


def test_the_site_links_its_pages_and_ignores_a_users_settings(tmp_path, monkeypatch):
    paths = []
    for name, other in (("01_a", "02_b"), ("02_b", "01_a")):
        settings = nbformat.v4.new_code_cell(
            "x = 'secret'", metadata={"tags": ["parameters"], "shipped_source": "x = 'public'"}
        )
        cells = [
            nbformat.v4.new_markdown_cell(f"# {name}\n[on]({other}.ipynb)"),
            settings,
            nbformat.v4.new_code_cell("x"),
        ]
        paths.append(tmp_path / "notebooks" / f"{name}.ipynb")
        paths[-1].parent.mkdir(exist_ok=True)
        nbformat.write(nbformat.v4.new_notebook(cells=cells), paths[-1])
    monkeypatch.setattr(workbook, "notebooks", lambda: paths)
    monkeypatch.setattr(workbook, "copy_workbook", lambda folder: (folder / "notebooks").mkdir())
    assert main(["site", "-o", str(tmp_path / "site")]) == 0
    pages = {path.name: path.read_text(encoding="utf-8") for path in (tmp_path / "site").iterdir()}
    assert (
        set(re.findall(r'href="([^"#]+)"', "".join(pages.values())))
        == set(pages)
        == {"index.html", "01_a.html", "02_b.html"}
    )
    assert "secret" not in pages["01_a.html"] and "'public'" in pages["01_a.html"]


@pytest.mark.parametrize("path", workbook.notebooks(), ids=lambda path: path.stem)
def test_committed_notebooks_read_well_without_a_kernel(path):
    notebook = read_notebook(path)
    assert "widgets" not in notebook.metadata
    for cell in notebook.cells:
        if cell.cell_type == "code":
            assert (
                cell.execution_count
                and "widget-view" not in str(cell.outputs)
                and "stderr" not in str(cell.outputs)
            )
        if "parameters" in cell.metadata.get("tags", []):
            assert cell.metadata["shipped_source"] == cell.source
        for link in re.findall(r"\]\((?!http)([^)#]+)", cell.source) if cell.cell_type == "markdown" else []:
            assert (path.parent / link).exists(), link


def test_a_wheel_holds_the_workbook_and_nothing_private(tmp_path):
    for name in ("evalkit", "notebooks", "data"):
        shutil.copytree(ROOT / name, tmp_path / name)
    for name in ("pyproject.toml", ".gitignore", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    for name in (
        "data/secret.csv",
        "data/summaries/secret.csv",
        "data/reports/secret.md",
        "notebooks/secret/ledger.jsonl",
        "notebooks/12_secret.ipynb",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("private")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel"], cwd=tmp_path, check=True)
    names = zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))).namelist()
    shipped = {name.removeprefix("evalkit/_workbook/") for name in names if "/_workbook/" in name}
    copied = workbook.copy_workbook(tmp_path / "copy")[0]
    assert shipped | {".gitignore"} == {path.relative_to(tmp_path / "copy").as_posix() for path in copied}
    assert not [name for name in names if "secret" in name] and "evalkit/models/checker.safetensors" in names

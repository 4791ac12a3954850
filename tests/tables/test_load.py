import json

import openpyxl
import pandas as pd
import pytest

import evalkit as ek
from evalkit.tables import read

CLEAN = 'doc_id,system,candidate,human\n007,NA,"仓库周五盘点，共12箱\n下月不变",yes\n8,NA,"Fees, at last; ""rose""",no\n'
EXPECTED = [
    ["007", "NA", 1, "仓库周五盘点，共12箱\n下月不变", True],
    ["8", "NA", 1, 'Fees, at last; "rose"', False],
]
BODY = CLEAN.partition("\n")[2]


def separated(delimiter):
    return CLEAN.replace(",", delimiter).replace(f"Fees{delimiter}", "Fees,")


def write(folder, content, name="samples.csv", encoding="utf-8"):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(content.encode(encoding))
    return folder / name


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        (CLEAN, "utf-8"),
        (CLEAN, "utf-8-sig"),
        (CLEAN, "gbk"),
        (separated("\t"), "utf-16"),
        ("sep=;\n" + separated(";"), "utf-8"),
        ("Summary\nResults, March\n\n" + CLEAN + "\n,,,\n", "utf-8"),
        (" Doc ID ,Model,Prediction,human\n" + BODY, "utf-8"),
        ("编号,模型,候选摘要,人工结论\n" + BODY.replace("yes", "合格").replace("no", "否"), "gbk"),
        (CLEAN.replace("yes", "TRUE").replace("no\n", "0\n"), "utf-8"),
    ],
)
def test_files_as_people_save_them(tmp_path, content, encoding):
    assert ek.load(write(tmp_path, content, encoding=encoding)).to_numpy().tolist() == EXPECTED


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("Zoë Bâlé-Façsô", "utf-8"), ("The ferry’s captain said that it’s a “café” – not a bar.", "cp1252")],
)
def test_accents_are_not_taken_for_chinese(tmp_path, text, encoding):
    assert (
        ek.load(write(tmp_path, f'id, summary\n1, "{text}"\n', encoding=encoding))["candidate"].item() == text
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk"])
def test_the_smallest_excel_csv(tmp_path, encoding):
    path = write(tmp_path, "编号,摘要\r\n1,仓库盘点\r\n", encoding=encoding)
    assert list(read.read_table(path, {})) == ["编号", "摘要"]
    assert ek.load(path)[["doc_id", "candidate"]].to_numpy().tolist() == [["1", "仓库盘点"]]


def test_a_workbook_with_a_title_and_a_notes_sheet(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Data")
    for row in [["March"], [], ["ID", "Summary", "rating"], ["007", "a", 4], [8, "b", 2.5]]:
        sheet.append(row)
    book.save(tmp_path / "s.xlsx")
    assert ek.load(tmp_path / "s.xlsx")[["doc_id", "rating"]].to_numpy().tolist() == [["007", 4], ["8", 2.5]]
    book.copy_worksheet(sheet)
    book.save(tmp_path / "s.xlsx")
    with pytest.raises(ValueError, match="sheet="):
        ek.load(tmp_path / "s.xlsx")
    assert len(ek.load(tmp_path / "s.xlsx", sheet="Data")) == 2
    sheet["XFD900000"] = "stray"
    book.save(tmp_path / "s.xlsx")
    with pytest.raises(ValueError, match="far from the table"):
        ek.load(tmp_path / "s.xlsx")


RECORDS = [
    {"id": 1, "summary": "a\u2028b", "reference": ["x", "y"]},
    {"id": 2, "summary": None, "reference": "z"},
]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(RECORDS, indent=2),
        json.dumps({"version": 1, "data": RECORDS}),
        "\r\n\r\n".join(json.dumps(record, ensure_ascii=False) for record in RECORDS),
        json.dumps({name: [record[name] for record in RECORDS] for name in RECORDS[0]}),
    ],
)
def test_json_shapes(tmp_path, content):
    samples = ek.load(write(tmp_path, content, "s.json"))
    assert list(samples["doc_id"]) == ["1", "2"] and list(samples["reference"]) == [["x", "y"], "z"]
    assert list(ek.audit(samples)["problem"]) == ["absent output"]


def test_half_an_emoji_does_not_stop_scoring(tmp_path):
    samples = ek.load(write(tmp_path, '{"candidate": "cut \\ud83d", "reference": "cut"}', "s.jsonl"))
    assert ek.rouge(samples)["rouge1_f"].item() == 1


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("s.csv", "id,summary,prediction\n1,a,b\n", r"'summary', 'prediction'.*columns="),
        ("s.csv", "id,mine\n1,a\n", "No column holds the outputs"),
        ("s.csv", "id,summary\n1,a, and b\n", "row 2 has 3 cells"),
        ("s.csv", 'id,summary\n1,"open\n2,b\n', "row 2 has a quotation mark"),
        ("s.csv", "id,summary\n,a\n", "no doc_id"),
        ("s.csv", "id,summary,summary\n1,a,b\n", "more than one column"),
        ("s.csv", "\n\n", "empty"),
        ("s.jsonl", '{"candidate": "a"}\n{"candidate": \n', "line 3"),
        ("s.json", "[" * 200_000, "nested"),
        ("s.json", '{"candidate": ' + "[" * 150 + "]" * 150 + "}", "nested"),
        ("s.xlsx", "not a workbook", "not a readable workbook"),
        ("s.pdf", "x", "Save it as"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_files_name_the_cause(tmp_path, name, content, message):
    with pytest.raises(ValueError, match=message):
        ek.load(write(tmp_path, content, name))


def test_further_columns_are_numbers_only_if_plainly_so(tmp_path):
    samples = ek.load(write(tmp_path, "summary,rating,code\na,n/a,007\nb,２．５,8\nc,4E+00,9\n"))
    assert samples["rating"].fillna(-1).tolist() == [-1, 2.5, 4] and samples["code"].tolist() == [
        "007",
        "8",
        "9",
    ]


def test_size_limits(tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="limit is 2,000,000"):
        ek.load(pd.DataFrame({"candidate": ["x" * 2_000_001]}))
    monkeypatch.setattr(read, "MAX_BYTES", 10)
    with pytest.raises(ValueError, match="Split it"):
        ek.load(write(tmp_path, CLEAN))


def test_choosing_a_column_and_numbered_references(tmp_path):
    path = write(tmp_path, "id,summary,prediction,ref1,ref 2\n1,a,b,x,y\n2,c,d,z,\n")
    samples = ek.load(path, columns={"candidate": "prediction"})
    assert list(samples["candidate"]) == ["b", "d"] and list(samples["reference"]) == [["x", "y"], ["z"]]


def test_separate_tables_drop_nothing():
    candidates = pd.DataFrame({"doc_id": [1, 1, 2, 9], "system": "a", "candidate": ["x", "y", " ", "z"]})
    sources = pd.DataFrame({"doc_id": ["1", "2", "3"], "text": ["one", "two", "three"]})
    references = pd.DataFrame({"doc_id": [1, 1, 2, 3], "summary": ["p", "q", "r", "s"]})
    samples = ek.load(candidates, sources=sources, references=references)
    assert list(samples["doc_id"]) == ["1", "1", "2", "9", "3"] and samples["reference"][0] == ["p", "q"]
    assert set(map(tuple, ek.audit(samples)[["problem", "doc_id"]].to_numpy())) == {
        ("duplicate", "1"),
        ("empty output", "2"),
        ("absent output", "3"),
        ("unmatched id", "3"),
        ("unmatched id", "9"),
        ("no source", "9"),
        ("no reference", "9"),
    }


def test_folders(tmp_path):
    for name, text in {
        "a/1.txt": "x",
        "a/2.md": "y",
        "b/1.txt": "",
        "sources/1.txt": "仓库周五盘点",
        "sources/2.txt": "t",
    }.items():
        write(tmp_path, text, name, "gbk")
    samples = ek.load(tmp_path).fillna("absent")
    assert samples[["doc_id", "system", "candidate", "source"]].to_numpy().tolist() == [
        ["1", "a", "x", "仓库周五盘点"],
        ["2", "a", "y", "t"],
        ["1", "b", "", "仓库周五盘点"],
        ["2", "b", "absent", "t"],
    ]
    assert list(ek.load(tmp_path / "a")["system"]) == ["a", "a"]


def test_join_matches_on_keys_and_keeps_given_columns():
    samples = pd.DataFrame({"doc_id": [1, 2], "candidate": ["a", "b"], "reference": "a", "rouge1_f": "mine"})
    table = ek.join(samples, ek.rouge(samples)[::-1], char=ek.rouge(samples.iloc[:1], "char"))
    assert list(table["rouge1_f"]) == [1, 0] and list(table["given_rouge1_f"]) == ["mine", "mine"]
    assert table["char_rouge1_f"].isna().tolist() == [False, True]
    with pytest.raises(ValueError, match="Name them"):
        ek.join(samples, ek.rouge(samples), ek.rouge(samples, "char"))

import json
import zipfile

import openpyxl
import pandas as pd
import pytest

import evalkit as ek
from evalkit.trials.reviews import Review

SOURCE = "User: 盘点在哪天？ <b>$5</b>\n\nAssistant: On Friday, says Claude."


def read_sheet(path):
    return pd.read_excel(path, engine="openpyxl")


def note(title):
    fields = {
        "summary": "=Friday, says Claude",
        "key_conclusions": ["Friday"],
        "code_snippets": [],
        "tags": ["-a"],
    }
    return json.dumps({"title": title, **fields})


@pytest.fixture
def samples():
    outputs = [
        note("I am heron-7B, by OpenAI"),
        note("Which day"),
        None,
        note("盘点"),
        note("Stock"),
        note("Day"),
    ]
    keys = [(doc, system, 1) for doc in "xyz" for system in ("labs/Heron-7b", "kestrel")]
    return pd.DataFrame(keys, columns=["doc_id", "system", "run"]).assign(source=SOURCE, candidate=outputs)


@pytest.fixture
def place(samples, tmp_path):
    ek.trials.review_sheets(samples, tmp_path / "sheets", ["first", "second"], tmp_path / "key.json")
    return tmp_path / "sheets", tmp_path / "key.json"


def fill(path, entry):
    """Grade a sheet as a person would. `entry` gives (grade, quote) for an output."""
    book = openpyxl.load_workbook(path)
    for row in book.active.iter_rows(min_row=2):
        row[5].value, row[6].value = entry(row[3].value)
    book.save(path)


def test_sheets_are_shuffled_and_hold_no_trace_of_the_model(place):
    folder, key = place
    content = (folder / "items.json").read_bytes()
    for name in ("first.xlsx", "second.xlsx"):
        with zipfile.ZipFile(folder / name) as book:
            content += b"".join(map(book.read, book.namelist()))
    assert not [name for name in (b"heron", b"kestrel", b"openai", b"doc_id") if name in content.lower()]
    first, second = (read_sheet(folder / name) for name in ("first.xlsx", "second.xlsx"))
    assert len(first) == 25 and set(first["item"]) == set(second["item"]) == set(
        json.loads(key.read_bytes())["items"]
    )
    assert first["item"].tolist() != second["item"].tolist()
    assert {"I am [model], by [model]", "=Friday, says Claude"} <= set(first["output"])


def test_writing_again_keeps_grades_and_refuses_other_outputs(samples, place):
    folder, key = place
    fill(folder / "first.xlsx", lambda output: ("meets", "Friday"))
    graded = (folder / "first.xlsx").read_bytes()
    assert ek.trials.review_sheets(samples, folder, ["first", "third"], key)["new"].tolist() == [False, True]
    assert (folder / "first.xlsx").read_bytes() == graded
    for arguments, message in [
        ((samples.head(2), folder, ["first"], key), "other outputs"),
        ((samples.head(2), folder.with_name("new"), ["first"], key), "key to other sheets"),
        ((samples, folder, ["first"], folder / "key.json"), "outside the folder"),
        ((samples, folder, ["../first"], key), "file name"),
        ((samples, folder, ["First"], key), "each reviewer once"),
    ]:
        with pytest.raises((ValueError, FileExistsError), match=message):
            ek.trials.review_sheets(*arguments)


def test_from_grades_through_adjudication_to_scores(samples, place, tmp_path):
    folder, key = place
    fill(
        folder / "first.xlsx", lambda output: ("不符合", "") if output == "Day" else (" Meets", "“on friday”")
    )
    other = {
        "Day": ("Does not meet", ""),
        "Stock": ("部分符合", "盘点"),
        "盘点": ("符合", "Monday"),
        "Which day": ("meets", ""),
    }
    fill(folder / "second.xlsx", lambda output: other.get(output, ("符合", "盘点在哪天")))
    reviews = ek.trials.load_reviews(folder)
    figures = ek.trials.agreement(reviews).set_index("field")
    assert figures.loc["title", ["same", "kappa"]].tolist() == pytest.approx([0.8, 1 - 0.1 / 0.38])
    assert "undefined" in figures.loc["tags", "reason"]
    open_points = ek.trials.disagreements(reviews)
    assert dict(open_points[["output", "why"]].to_numpy()) == {
        "Stock": "grades differ",
        "盘点": "second: quote not in the transcript",
        "Which day": "second: no quote",
    }
    assert len(ek.trials.disagreements(ek.trials.load_reviews(folder, require_quotes=False))) == 2
    assert ek.trials.unblind(samples, reviews, key)["quality"].fillna(-1).tolist() == [1, -1, -1, -1, -1, 0.8]

    quotes = open_points["output"].map({"Stock": "盘点", "盘点": "Friday", "Which day": "Monday"})
    ek.save(open_points.assign(grade="partly meets", quote=quotes), tmp_path / "rulings.xlsx")
    scores = ek.trials.unblind(
        samples.replace(note("Day"), note("New")), reviews, key, tmp_path / "rulings.xlsx"
    )
    assert scores["quality"].fillna(-1).tolist() == [1, -1, -1, 0.9, 0.9, -1]
    assert scores["acceptable"].tolist() == [True, pd.NA, pd.NA, True, True, pd.NA]
    assert scores["reason"][[1, 2, 5]].tolist() == [
        "title: adjudication: quote not in the transcript",
        "absent output",
        "the output has changed since it was reviewed",
    ]


def test_an_ungraded_review_scores_nothing(samples, place):
    reviews = ek.trials.load_reviews(place[0])
    assert ek.trials.disagreements(reviews).empty and ek.trials.agreement(reviews)["kappa"].isna().all()
    assert ek.trials.unblind(samples, reviews, place[1])["quality"].isna().all()
    assert ek.trials.unblind(samples, reviews.head(0), place[1])["quality"].isna().all()


@pytest.mark.parametrize(("encoding", "separator"), [("utf-8-sig", ","), ("gbk", ";"), ("utf-16", "\t")])
def test_a_sheet_may_come_back_as_text(place, encoding, separator):
    sheet = (
        read_sheet(place[0] / "first.xlsx").assign(grade="部分符合", quote="盘点").rename(columns=str.upper)
    )
    (place[0] / "first.csv").write_bytes(
        ("评审表\n\n" + sheet[::-1].to_csv(sep=separator, index=False)).encode(encoding)
    )
    first = ek.trials.load_reviews(place[0]).query("reviewer == 'first'")
    assert first["points"].tolist() == [0.5] * 25 and set(first["problem"]) == {""}


def test_a_faulty_sheet_is_explained(place):
    folder, sheet = place[0], read_sheet(place[0] / "first.xlsx")
    fill(folder / "first.xlsx", lambda output: ("meets", "Friday"))
    for change, message in [
        ({"grade": "1"}, "not a grade"),
        ({"item": "x"}, "not part of"),
        ({"grade": "不符合"}, "elsewhere"),
    ]:
        ek.save(sheet.assign(**{"grade": "meets"} | change), folder / "first.csv", overwrite=True)
        with pytest.raises(ValueError, match=message):
            ek.trials.load_reviews(folder)


def test_the_later_of_widget_and_sheet_counts(place):
    folder, work = place[0], Review(place[0], "first")
    work.save(item := work.order[0], "title", {"grade": "meets", "quote": "Friday", "comment": ""})
    assert Review(folder, "first").entries[item, "title"]["grade"] == "meets"
    fill(folder / "first.xlsx", lambda output: ("不符合", ""))
    work = Review(folder, "first")
    assert work.entries[item, "title"]["grade"] == "does not meet"
    work.save(item, "title", {"grade": "partly meets", "quote": "Friday", "comment": ""})
    assert ek.trials.load_reviews(folder)["points"].sum() == 0.5
    page = ek.review(folder, "first").html
    assert "&lt;b&gt;<span>$</span>5" in page and "partly meets" in page


def test_plain_outputs_get_one_question_and_long_text_is_not_cut(tmp_path):
    source = "很长。" * 20_000 + "The end. password=hunter2"
    ek.trials.review_sheets(
        pd.DataFrame({"source": [source], "candidate": "Long."}), tmp_path / "s", ["r"], tmp_path / "k"
    )
    [row] = read_sheet(tmp_path / "s/r.xlsx").itertuples()
    assert (row.field, row.output) == ("summary", "Long.")
    assert (tmp_path / "s" / row.transcript.split()[-1]).read_text(encoding="utf-8") == ek.trials.redact(
        source
    )
    fill(tmp_path / "s/r.xlsx", lambda output: ("meets", "The end"))
    assert ek.trials.load_reviews(tmp_path / "s")["problem"].tolist() == [""]


def test_a_document_with_nothing_reusable_is_not_reviewed(samples, tmp_path):
    samples = samples.assign(reusable=samples["doc_id"] != "x")
    assert ek.trials.review_sheets(samples, tmp_path / "s", ["r"], tmp_path / "k")["items"][0] == 3
    scores = ek.trials.unblind(samples, ek.trials.load_reviews(tmp_path / "s"), tmp_path / "k")
    assert scores["reason"][0].startswith("nothing reusable")

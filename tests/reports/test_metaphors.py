import json
from collections import Counter

import pandas as pd
import pytest

import evalkit as ek
from evalkit.reports.lexicon import DOMAINS, USES, _form, load_lexicon
from evalkit.reports.similes import similes


def reports(*candidates, **columns):
    return pd.DataFrame({"candidate": candidates, **columns})


def marked(count, **keys):
    return pd.DataFrame(
        {
            "doc_id": "1",
            "system": "system",
            "run": 1,
            "kind": "metaphor",
            "literal": ["plain"] * count,
            **keys,
        }
    )


def test_worked_examples(shared):
    cases = json.loads((shared / "cases/worked_examples.json").read_text("utf-8"))
    table = pd.DataFrame(cases["metaphors"])
    for count, (least, most) in zip(ek.metaphor_rate(table)["metaphors"], table["accepted"], strict=True):
        assert least <= count <= most
    for case in cases["rates"]:
        score = ek.metaphor_rate(reports("It rained. " * case["sentences"]), marked(case["metaphors"]))
        assert round(score["rate"][0], 2) == case["rate"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("专利是这家药企的**护城河**[3]。", ["护城河"]),
        ("城堡四周的护城河已经干涸多年。", []),
        ("The deal paved the way for a merger.", ["paved the way"]),
        ("The castle's moat is ten metres wide.", []),
        ("搜索引擎的瓶颈在于索引。", []),
        ("Cities like Lyon run trams.", []),
        ("# A double-edged sword\n\n| a | b |\n|-|-|\n| silver bullet | 1 |", []),
    ],
)
def test_context_decides(text, expected):
    assert list(ek.find_metaphors(reports(text)).query("verdict == 'counted'")["text"]) == expected


@pytest.mark.parametrize(
    ("text", "words", "literal"),
    [
        ("订单像雪片一样飞来。", "像雪片一样飞来", "飞来"),
        ("Rumours spread like wildfire.", "spread like wildfire", "spread"),
        ("The market is like a casino.", "like a casino", ""),
        ("The rule is as rigid as iron.", "as rigid as iron", "very rigid"),
    ],
)
def test_a_simile_is_replaced_by_leaving_it_out(text, words, literal):
    [simile] = similes(text)
    assert (text[simile.start : simile.end], simile.literal) == (words, literal)


def test_only_a_metaphor_with_a_replacement_counts():
    found = marked(3).assign(literal=["plain", " ", "plain"], verdict=["suspected", "counted", "struck"])
    score = ek.metaphor_rate(reports("It rained. " * 100), found).iloc[0]
    assert (score["metaphors"], score["suspected"], score["rate"]) == (1, 1, 1)
    assert (score["rate_low"], score["rate_high"]) == pytest.approx((0.0253, 5.5716), abs=1e-4)


def test_no_sentences_is_no_rate():
    scores = ek.metaphor_rate(reports("", None))
    assert scores["rate"].isna().all() and scores["metaphors"][0] == 0
    assert list(scores["reason"]) == ["no sentences", "absent output"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "gbk", "utf-16"])
def test_users_lists_overrule_the_shipped_ones(tmp_path, encoding):
    (tmp_path / "dead.txt").write_text("# ours\nPave the way\n护城河，压舱石\n", encoding)
    (tmp_path / "own.csv").write_text("隐喻,替换\n瓶颈,主要限制\n", encoding)
    given = reports("专利是它的护城河，人才是瓶颈。The deal paved the way for a merger.")
    found = ek.find_metaphors(given, dead=tmp_path / "dead.txt", figures=tmp_path / "own.csv")
    assert found[["text", "literal", "domain"]].to_numpy().tolist() == [["瓶颈", "主要限制", "other"]]
    assert found["signature"][0] != ek.find_metaphors(given)["signature"][0]
    with pytest.raises(FileNotFoundError, match="pass a list"):
        ek.find_metaphors(given, dead="moat")


def test_matching_ignores_case_and_hyphens_but_not_word_boundaries():
    def names(text):
        return [hit.figure.name for hit in load_lexicon().find(text)[0]]

    assert names("Low hanging FRUIT") == ["low-hanging fruit"]
    assert names("a search engine") == names("engineering") == names("提高地方收入") == []
    assert names("双引擎") == ["双引擎"]


def test_the_shipped_lists_are_sound():
    table = ek.reports.figure_table()
    live = table[table["use"] != "dead"]
    assert (
        live["domain"].isin(DOMAINS).all()
        and live["use"].isin(USES).all()
        and live["literal"].str.len().min() > 0
    )
    forms = Counter(_form(form) for forms in table["figure"] for form in forms.split("/"))
    assert [form for form, count in forms.items() if count > 1] == []


def test_pooled_rates_weigh_sentences_and_never_claim_certainty():
    scores = pd.DataFrame(
        {"system": [*"aabb"], "metaphors": [1, 0, 0, None], "suspected": 0, "sentences": [10, 90, 100, 5]}
    )
    rates = ek.reports.pooled_rates(scores)
    assert list(rates["rate"]) == [1, 0] and list(rates["scored"]) == [2, 1]
    assert rates["high"][1] == pytest.approx(3.689, abs=1e-3)


def test_style_counts_only_what_is_in_the_rate():
    found = marked(
        4,
        text=["Moats", "moat", "engine", "x"],
        figure=["moat", "moat", "", ""],
        domain=["war", "war", "", "art"],
    )
    style = ek.reports.style(found.assign(verdict=["counted"] * 3 + ["struck"])).iloc[0]
    assert (style["domains"], style["figures"]) == ("war (2), other (1)", "moat (2), engine (1)")

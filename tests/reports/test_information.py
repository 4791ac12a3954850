import json

import pandas as pd
import pytest

import evalkit as ek
from evalkit.models.encoder import Encoder
from evalkit.reports.matching import Statements, claim
from evalkit.text.markdown import read_report

FACTS = "The depot opened in 2019. It holds 40 buses. 车库占地3.2公顷。"


def reports(*candidates, **columns):
    return pd.DataFrame({"candidate": candidates, **columns})


def test_worked_examples(shared):
    cases = pd.DataFrame(
        json.loads((shared / "cases/worked_examples.json").read_text("utf-8"))["information"]
    )
    for facts, (least, most) in zip(ek.information(cases)["facts"], cases["accepted"], strict=True):
        assert least <= facts <= most


def test_findings_point_into_the_markdown():
    markdown = "# 2020\nThis is a remarkable step. The depot holds **40** buses [1].\n\n| Line | Fare |\n|--|--|\n| North | $4.50 |"
    found = ek.find_facts(reports(markdown))
    assert list(found["text"]) == ["The depot holds **40** buses", "$4.50"]
    assert [markdown[start:end] for start, end in zip(found["start"], found["end"], strict=True)] == list(
        found["text"]
    )
    assert found["sentence"][0] == 1 and pd.isna(found["sentence"][1])


def test_padding_cannot_raise_the_count():
    padded = [
        FACTS,
        f"{FACTS}\n\n## Summary\n{FACTS}",
        FACTS + " It is worth noting that the depot opened in 2019. 如前所述，车库占地3.2公顷。",
    ]
    scores = ek.information(reports(*padded))
    assert list(scores["facts"]) == [3, 3, 3] and list(scores["repeats"]) == [0, 3, 2]
    assert scores["redundancy"][1] == 0.5 and scores["density"].idxmax() == 0


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("Revenue rose 12.6% in 2024.", "In 2024, sales grew by 12.6 percent.", True),
        ("公司营收达到1.2万元。", "公司收入为12000元。", True),
        ("The line carried 1.87 million riders.", "Ridership on the line reached 1,870,000.", True),
        ("Revenue rose 12.6% in 2024.", "Revenue fell 12.6% in 2024.", False),
        ("Revenue rose 12.6% in 2024.", "Revenue rose 12.6% in 2023.", False),
        ("Revenue rose 12.6% in 2024.", "Revenue rose 12.7% in 2024.", False),
        ("Revenue rose 12.6% in 2024.", "Profit rose 12.6% in 2024.", False),
        ("北港的客流增长了5%。", "南港的客流增长了5%。", False),
        ("The depot was sold to Acme.", "The depot was sold to Borex.", False),
        ("The app works on older phones.", "The app does not work on older phones.", False),
    ],
)
def test_what_counts_as_the_same_fact(first, second, same):
    earlier, later = read_report(f"{first}\n\n{second}").passages
    index = Statements()
    index.add(earlier, "first")
    assert any(index.stating(claim(later, (0, len(later.text))))) == same


def test_equal_values_of_different_things_are_different_facts():
    table = "| Line | 2023 | 2024 |\n|--|--|--|\n| North | 5% | 5% |\n| South | 5% | 5% |"
    assert list(ek.information(reports(table, f"{table}\n\n{table}"))["facts"]) == [4, 4]


def test_score_is_relative_to_the_topic_and_needs_every_system():
    given = reports(
        FACTS,
        "The depot opened in 2019.",
        FACTS,
        None,
        "",
        FACTS,
        doc_id=[1, 1, 2, 2, 3, 3],
        system=[*"ababab"],
    )
    scores = ek.information(given)
    assert scores["score"].tolist() == pytest.approx(
        [10, 10 / 3, float("nan"), float("nan"), 0, 10], nan_ok=True
    )
    assert scores["facts"][2] == 3 and scores["facts"][4] == 0 and pd.isna(scores["facts"][3])
    assert scores["reason"][3] == "absent output" and "not every system" in scores["reason"][2]


def test_a_repeat_takes_the_place_of_a_struck_fact(tmp_path):
    given = reports("The depot opened in 2019. The depot opened in 2019.", "Splendid.")
    found = ek.find_facts(given)
    assert found["repeats"][1] == found["start"][0]
    found.loc[0, "verdict"] = "struck"
    ek.save(found, tmp_path / "found.xlsx")
    scores = ek.information(given, ek.load_findings(tmp_path / "found.xlsx"))
    assert list(scores["facts"]) == [1, 0] and list(scores["repeats"]) == [0, 0]


def test_each_sentence_is_encoded_once_for_both_measures(monkeypatch):
    encoded, states = [], Encoder.states
    monkeypatch.setattr(Encoder, "states", lambda self, ids: encoded.extend(ids) or states(self, ids))
    given = reports("The tram has 61 seats. The tram has 61 seats. Trams are the backbone of the east side.")
    ek.information(given), ek.metaphor_rate(given)
    assert len(encoded) == 2


def test_a_sentence_longer_than_the_model_is_read_to_its_end():
    text = "，".join(f"{n}号仓库存有{n * 37}箱货物" for n in range(1, 61)) + "。"
    found = ek.find_facts(reports(text))
    assert found["end"].max() == len(text) - 1 and len(found) > 15


def test_empty_tables_and_wrong_findings():
    assert (
        ek.information(reports()).empty
        and ek.metaphor_rate(reports()).empty
        and ek.reports.signals(reports()).empty
    )
    given = reports("Brand is the company's moat.")
    with pytest.raises(ValueError, match="find_facts"):
        ek.information(given, ek.find_metaphors(given))
    assert "changed" in ek.information(reports("Other words."), ek.find_facts(reports(FACTS)))["reason"][0]

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalkit.text.markdown import Reference, read_report, split_sentences


@pytest.mark.parametrize(
    ("markdown", "sentences"),
    [
        ("车开了。人到了吗？还少三位！稍后再等", ["车开了。", "人到了吗？", "还少三位！", "稍后再等"]),
        ("票价降了2.5%，现为6.80元。明年不变。", ["票价降了2.5%，现为6.80元。", "明年不变。"]),
        ("## 3. Rail costs\nFares rose. Delays fell.", ["Fares rose.", "Delays fell."]),
        (
            "Dr. Wu paid $3.50 for it. 他说很好。It was cheap.",
            ["Dr. Wu paid $3.50 for it.", "他说很好。", "It was cheap."],
        ),
        ("Costs\n=====\nFares rose.\n---\nDelays fell.", ["Fares rose.", "Delays fell."]),
        ("**Main findings**\n\n**Fares rose.**", ["Fares rose."]),
        ("一、成本分析\n票价上涨。", ["票价上涨。"]),
        (
            "- **结论：**票价上涨\n    - Delays *fell* by 2 * 3 minutes",
            ["结论：票价上涨", "Delays fell by 2 * 3 minutes"],
        ),
        ("> Fares rose\n> in the spring.", ["Fares rose in the spring."]),
        ("Fares rose.\r\n\r\n1. Delays fell.\r\n", ["Fares rose.", "Delays fell."]),
        ("```python\nx = 1. Not this.\n```\nFares rose.", ["Fares rose."]),
        ("```markdown\n# Title\nFares rose.\n```\nDelays fell.", ["Fares rose.", "Delays fell."]),
        ("$$\nx = y. Z\n$$\n\\[ a = b \\]\nFares rose.", ["Fares rose."]),
        ("a | b\n--|--\nFares | 3\nDelays fell.", ["Delays fell."]),
        ("[A page](https://example.org/a)\n\n- https://example.org/b\n\n![chart](c.png)", []),
        ('<img src="https://example.org/l.png" width="9"/>\n\nFares rose by <5%.', ["Fares rose by <5%."]),
        ("The range is [0, 1] in my_file_name.", ["The range is [0, 1] in my_file_name."]),
        ("It is run by [the port](https://example.org/a).", ["It is run by the port."]),
        ("It closed (October, 2023).", ["It closed (October, 2023)."]),
        ("", []),
    ],
)
def test_sentences(markdown, sentences):
    assert split_sentences(markdown) == sentences


@pytest.mark.parametrize(
    "mark",
    [
        *["[5]", " [5]", "[5][6]", " [5], [6]", "[5, 6]", "[5-7]", "[^5]", "[^1_5]", "【5】", "【5†source】"],
        *[
            "[[5]](https://example.org/a)",
            " ([A title. More](https://example.org/a_(b)))",
            " (Lee et al., 2020)",
        ],
        *[" [A title](https://example.org/a)", " (Source: https://example.org/a)", "（参考：[1][6]）"],
    ],
)
def test_citation_marks_are_not_words_and_stay_with_their_sentence(mark):
    for markdown in (f"Fares rose{mark}. Delays fell.", f"Fares rose.{mark}\n\nDelays fell."):
        first, second = read_report(markdown).sentences
        assert (first.text, second.text) == ("Fares rose.", "Delays fell.")
        assert first.citations and not second.citations


@pytest.mark.parametrize(
    "heading",
    ["## Sources", "### 八、参考文献", "Citations:", "**关键引用：**", "## 8. References / 参考文献"],
)
def test_a_reference_list_may_stand_in_the_middle(heading):
    report = read_report(
        f"Fares rose.\n\n{heading}\n[1] Rail review. Second edition.\n2. Fare table.\n\n# Later\nDelays fell."
    )
    assert [sentence.text for sentence in report.sentences] == ["Fares rose.", "Delays fell."]
    assert [reference.label for reference in report.references] == ["1", "2"]


def test_entries_need_no_heading_and_a_heading_about_sources_is_no_list():
    report = read_report("## Sources of delay\n- Ice closed the pier.\n\n[^2]: https://example.org/a")
    assert [sentence.text for sentence in report.sentences] == ["Ice closed the pier."]
    assert report.references == [Reference("2", "https://example.org/a")]


def test_rows_and_depths():
    markdown = "| Line | Fare |\n|---|---|\n| North | **$4** [1] |\n\n- One fell.\n  - Two fell.\n- Three fell.\n\nFour fell."
    row, *sentences = read_report(markdown).passages
    assert row.text == "North; Fare: $4"
    assert [markdown[slice(*row.span(*cell))] for cell in row.cells] == ["North", "$4"]
    assert row.within(*row.span(*row.cells[1])) == row.cells[1]
    assert [sentence.depth for sentence in sentences] == [1, 2, 1, 0]


PIECES = [
    "Fares rose",
    "票价涨了",
    ". ",
    "。",
    "\n",
    "\r\n",
    "\n\n",
    "- ",
    "# ",
    "**",
    "[1]",
    "|",
    "|---|",
    "```",
    "(",
    ")",
    "[a](b)",
    " ",
    "\0",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=30).map("".join))
def test_every_character_comes_from_its_offset(markdown):
    sentences = read_report(markdown).sentences
    for sentence in sentences:
        assert all(
            markdown[at] == c or c == " " for c, at in zip(sentence.text, sentence.offsets, strict=True)
        )
    offsets = [at for sentence in sentences for at in sentence.offsets]
    assert offsets == sorted(set(offsets))


def test_only_text_is_taken():
    with pytest.raises(TypeError, match="one text"):
        split_sentences(["a"])

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalkit.text.locate import locate
from evalkit.text.sentences import clause_spans, cut_to_length, sentence_spans


@pytest.mark.parametrize(
    "sentences",
    [
        ["船到了。", "货齐了吗？", "还差两箱！", "明天补发"],
        ["运费涨了3.5%，共计12.80元。", "下月不变。"],
        ["他说：“好。”", "Then Dr. Grey left. ", "It rained."],
        ["The crew fixed the\npump at noon.\n", "Next line"],
    ],
)
def test_sentences(sentences):
    text = "".join(sentences)
    assert [text[a:b] for a, b in sentence_spans(text)] == [sentence.strip() for sentence in sentences]


@given(st.text(st.sampled_from('ab A.!?。，"”\n\r仓😀1(')) | st.text())
def test_no_character_is_lost_or_repeated(text):
    pieces = [text[a:b] for span in sentence_spans(text) for a, b in cut_to_length(text, span, 9)]
    assert "".join("".join(pieces).split()) == "".join(text.split())
    assert all(len(piece) <= 9 for piece in pieces)


def test_clauses_keep_numbers_whole_and_short_pieces_attached():
    text = "周五，仓库到货1,200箱，其中两箱破损。"
    assert [text[a:b] for a, b in clause_spans(text, 0, len(text))] == [
        "周五，仓库到货1,200箱",
        "其中两箱破损。",
    ]


@pytest.mark.parametrize(
    ("quote", "found"),
    [
        ("THE  ferry left", "The ferry\nleft"),
        ("共12箱", "共 １２ 箱"),
        ("the ferry stayed", None),
        ("2箱", None),
        ("at 3", None),
        (" ", None),
    ],
)
def test_locate(quote, found):
    text = "The ferry\nleft at 3.5, 共 １２ 箱."
    span = locate(quote, text)
    assert (span and text[slice(*span)]) == found

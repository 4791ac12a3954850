import pytest
from hypothesis import given
from hypothesis import strategies as st
from rouge_score.tokenizers import DefaultTokenizer

from evalkit import tokenize
from evalkit.text.tokens import get_tokenizer, token_spans

TRICKY = st.text(
    st.sampled_from("aAb1 2.,-+'’％%，。仓库𠮷éǅß\u0301\u093f\0\1\n_  ひ５"), max_size=30
) | st.text(max_size=30)


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("仓库用GPU盘点", "仓 库 用 gpu 盘 点"),
        ("ＡＢＣ１２ Straße", "abc12 strasse"),
        ("-3.5% or +2, not 3-5", "-3.5 or +2 not 3 5"),
        ("2020年-2021年降到-3度", "2020 年 2021 年 降 到 -3 度"),
        ("1,200 and 18，200", "1,200 and 18 200"),
        ("Don’t stop.Now", "don't stop now"),
        ("𠮷野", "𠮷 野"),
        ("नमस्ते दुनिया", "नमस्ते दुनिया"),
        ("Привет, мир", "привет мир"),
        ("cafe\u0301", "café"),
        ("...", ""),
    ],
)
def test_mixed(text, tokens):
    assert tokenize(text) == tokens.split()


def test_char_keeps_case_and_splits_decimals():
    assert tokenize("涨3.5%，GPU𠮷", "char") == ["涨", "3", "5", "GPU"]


def test_word_keeps_chinese_words_and_whole_numbers():
    assert tokenize("仓库周五盘点，涨3.5%", "word") == ["仓库", "周五", "盘点", "涨", "3.5"]


@given(TRICKY | st.just("workers painted the walls"), st.booleans())
def test_rouge_score_tokens_are_that_packages(text, stem):
    assert tokenize(text, "rouge-score", stem) == DefaultTokenizer(stem).tokenize(text)


@given(
    st.lists(TRICKY, min_size=1, max_size=4), st.sampled_from(["mixed", "char", "rouge-score"]), st.booleans()
)
def test_numbering_agrees_with_splitting(texts, name, mostly_chinese):
    texts = [*texts, "仓库" * 200 * mostly_chinese]
    ids, counts = get_tokenizer(name).number(texts)
    tokens = [token for text in texts for token in tokenize(text, name)]
    assert list(counts) == [len(tokenize(text, name)) for text in texts]
    assert len(set(zip(ids, tokens, strict=True))) == len(set(ids)) == len(set(tokens))


def test_spans_point_at_the_original():
    text = "Ｔhe… 仓库 3.5%"
    assert [text[start:end] for _, start, end in token_spans(text)] == ["Ｔhe", "仓", "库", "3.5"]


def test_two_lambdas_get_different_names():
    assert get_tokenizer(lambda t: t.split()).name != get_tokenizer(lambda t: t.lower().split()).name


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(ValueError, match="mixed"):
        tokenize("a", "jieba")

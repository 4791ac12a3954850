import cn2an
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalkit.text.quantities import quantities


def values(text):
    return [(quantity.kind, round(quantity.value, 2)) for quantity in quantities(text)]


@pytest.mark.parametrize(
    ("expected", "spellings"),
    [
        ([("number", 12000)], ["1.2万", "12,000", "一万二千", "１２０００", "12k", "twelve thousand"]),
        ([("percent", 30)], ["三成", "30%", "百分之三十", "30 per cent", "thirty percent", "3成"]),
        ([("percent", 25)], ["四分之一", "a quarter of them", "两成半"]),
        ([("number", 2.5e6)], ["$2.5m", "2.5 million", "250万"]),
        ([("clock", 930)], ["下午3点半", "15:30", "3:30 pm", "3.30pm"]),
        ([("weekday", 5)], ["周五", "星期五", "on Friday"]),
        ([("month", 3), ("day", 5)], ["3月5日", "三月五号", "March 5th", "Mar. 5"]),
        ([("year", 2024), ("month", 3), ("day", 5)], ["2024-03-05", "2024年3月5日"]),
        ([], ["统一", "十分重要", "一个问题", "万一", "it may march on holiday", "三明治", "B12"]),
    ],
)
def test_spellings_of_one_value(expected, spellings):
    assert {text: values(text) for text in spellings} == dict.fromkeys(spellings, expected)


@given(st.integers(2, 99_999_999))
def test_chinese_numerals_equal_digits(number):
    assert values(f"共{cn2an.an2cn(number)}箱") == values(f"共{number:,}箱") == [("number", number)]


@given(st.text(st.sampled_from("0129.,:-%万亿十百点分之成半月日年 amk")) | st.text())
def test_any_text_gives_ordered_spans(text):
    edges = [edge for quantity in quantities(text) for edge in quantity[:2]]
    assert edges == sorted(edges) and all(0 <= edge <= len(text) for edge in edges)

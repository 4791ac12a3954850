import pandas as pd
import pytest

import evalkit as ek

PRICES = {"paid": {"input": 10, "cached_input": 2, "output": 20}, "free": {"input": 0, "output": 0}}


def ledger(*rows):
    return pd.DataFrame(
        rows, columns=["doc_id", "system", "prompt_tokens", "cached_tokens", "completion_tokens"]
    )


def test_unknown_cost_is_not_zero():
    attempts = ledger(
        ("a", "paid", 1000, None, 500),
        ("a", "other", 9, 0, 9),
        ("b", "paid", None, None, None),
        ("a", "free", None, None, None),
    )
    costs = ek.trials.cost(attempts, PRICES)
    assert costs["cost"].fillna(-1).tolist() == pytest.approx([0.02, -1, -1, 0])
    assert costs["reason"].tolist() == ["", "no price", "no usage reported", ""]
    assert (costs["known_cost"].sum(), costs["unknown_attempts"].sum()) == pytest.approx((0.02, 2))
    assert ek.trials.cost(attempts)["cost"].isna().all() and ek.trials.cost(attempts.head(0), PRICES).empty


def test_every_attempt_is_paid_and_cached_tokens_are_not_added_again():
    attempts = ledger(
        ("a", "paid", 1000, 600, 100),
        ("a", "paid", 1000, 0, 0),
        ("b", "paid", 100, 0, 0),
        ("b", "paid", None, None, None),
    )
    costs = ek.trials.cost(attempts, PRICES)
    assert costs["known_cost"].tolist() == pytest.approx([(4000 + 1200 + 2000 + 10_000) / 1e6, 0.001])
    assert costs["cost"].isna().tolist() == [False, True]
    assert ek.trials.cost(attempts, PRICES, bill={"paid": 3})["cost"].tolist() == [1.5, 1.5]
    with pytest.raises(ValueError, match="The bill names 'typo'"):
        ek.trials.cost(attempts, bill={"typo": 3})


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        ("model,input,output,currency\n007,0.5,1200,cny\n", "utf-8"),
        ("价格表\n\n模型;输入价格;输出价格\n007;0,5 元;1.200,00 元\n", "gbk"),
        ("model;input;output;currency\n007;0,5;1.200;ＣＮＹ\n", "utf-8"),
        ('Model\tInput Price\tOutput Price\n007\t￥0.50\t"￥1,200.00"\n', "utf-16"),
        ("model,input,output,per,currency\n007,0.0005,1.2,1K tokens,RMB\n", "utf-8-sig"),
    ],
)
def test_prices_as_people_type_them(tmp_path, content, encoding):
    (tmp_path / "prices.csv").write_bytes(content.encode(encoding))
    [row] = ek.trials.load_prices(tmp_path / "prices.csv").itertuples()
    assert (row.model, row.input, row.output, row.currency) == ("007", 0.5, 1200, "CNY")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("a", "1,200", 1)], r"1200 or 1\.200"),
        ([("a", -1, 1)], "0 or more"),
        ([("a", "cheap", 1)], "input price of a"),
        ([("a", "$1", 1), ("b", "€1", 1)], "EUR and USD"),
        ([("a", 1, 1), ("a", 2, 1)], "twice"),
    ],
)
def test_unclear_prices_are_refused(rows, message):
    with pytest.raises(ValueError, match=message):
        ek.trials.load_prices(pd.DataFrame(rows, columns=["model", "input", "output"]))

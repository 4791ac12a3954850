"""What calls cost: reported usage times the user's prices, or the user's bill. Nothing is estimated."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from evalkit.models.ledger import read_ledger
from evalkit.tables.columns import Roles, plain_name, require
from evalkit.tables.read import Table, read_table
from evalkit.tables.samples import KEYS, digest, score_table, signature, texts
from evalkit.trials.amounts import amount, has_decimal_commas

Prices = Table | Mapping[str, Mapping[str, Any]]
_RATES = ["input", "cached_input", "output"]
_ROLES: Roles = {
    "model": ["system", "name", "model name", "model id", "模型", "模型名称"],
    "input": ["input price", "prompt", "prompt price", "输入", "输入价格", "输入单价"],
    "cached_input": [
        "cached",
        "cached input price",
        "cached price",
        "cache hit",
        "缓存命中",
        "缓存输入",
        "缓存价格",
    ],
    "output": ["output price", "completion", "completion price", "输出", "输出价格", "输出单价"],
    "per": ["unit", "per tokens", "单位", "计价单位"],
    "currency": ["币种", "货币"],
}
_UNITS = {"1k": 1e3, "k": 1e3, "千": 1e3, "thousand": 1e3, "1m": 1e6, "m": 1e6, "百万": 1e6, "million": 1e6}
_SIGN = re.compile(r"US\$|[$¥€£元]|\b(?:USD|CNY|RMB|EUR|GBP)\b", re.IGNORECASE)
_CURRENCIES = {"$": "USD", "US$": "USD", "美元": "USD", "€": "EUR", "£": "GBP"}
_CURRENCIES |= dict.fromkeys(["¥", "元", "RMB", "人民币"], "CNY")


def load_prices(prices: Prices) -> pd.DataFrame:
    """One row per model: `input`, `cached_input` and `output` per million tokens, and `currency`.

    It takes a file, a DataFrame or {model: {"input": ..., "output": ...}}. A column `per` (1K, 1M or a number)
    says how many tokens the prices are for, if not a million. A blank price is unknown, not free.
    """
    if isinstance(prices, Mapping):
        if not all(isinstance(rates, Mapping) for rates in prices.values()):
            raise ValueError('Give prices as {model: {"input": ..., "output": ...}}, per million tokens.')
        listed = [{"model": model, **rates} for model, rates in prices.items()]
        prices = pd.DataFrame(listed, dtype=object, columns=None if listed else ["model", "input", "output"])
    table = read_table(prices, _ROLES)
    require(table, ["model", "input", "output"], "prices (per million tokens)")
    rows: dict[str, list[float | None]] = {}
    currencies, commas = set(), has_decimal_commas(table[table.columns.intersection(_RATES)])
    for number, cells in enumerate(zip(*(texts(table, role) for role in _ROLES), strict=True), 1):
        given = {role: (text or "").strip() for role, text in zip(_ROLES, cells, strict=True)}
        if not (model := given["model"]):
            raise ValueError(f"Row {number} of the prices names no model. Fill it in, or remove the row.")
        unit = re.sub(r"^(per|每|/)|tokens?$", "", plain_name(given["per"]))
        per = _UNITS.get(unit) or amount(unit, f"The unit of {model}'s prices", whole=True) or 1e6
        rates = []
        for rate in _RATES:
            typed = unicodedata.normalize("NFKC", given[rate])
            currencies |= {*_SIGN.findall(typed), plain_name(given["currency"]).rstrip(".")}
            value = amount(_SIGN.sub("", typed), f"The {rate} price of {model}", decimal_commas=commas)
            rates.append(None if value is None else value * (1e6 / per))
        if rows.setdefault(model, rates) != rates:
            raise ValueError(f"The prices list {model!r} twice, with different figures. Keep one row.")
    named = sorted({_CURRENCIES.get(name.upper(), name.upper()) for name in currencies if name})
    if len(named) > 1:
        raise ValueError(
            f"The prices are in {' and '.join(named)}, which cannot be compared. Convert them to one."
        )
    result = pd.DataFrame(list(rows.values()), columns=_RATES, dtype=float)
    return result.assign(model=list(rows), currency="".join(named))[["model", *_RATES, "currency"]]


def cost(
    ledger: Table, prices: Prices | None = None, bill: Mapping[str, float] | None = None
) -> pd.DataFrame:
    """One row per sample of a trial (or call of a judge), over all its attempts, failed ones included.

    `cost` is missing unless every attempt's is known; `known_cost` adds up the others, and `unknown_attempts`
    counts the rest. `prices` name a system or a model id. `bill` gives a system's real total, which is
    spread evenly over its samples. `ledger` is a trial's folder, a ledger file or `read_ledger`'s table.
    """
    attempts = (ledger if isinstance(ledger, pd.DataFrame) else read_ledger(ledger)).reset_index(drop=True)
    require(attempts, ["system", "prompt_tokens", "completion_tokens"], "ledger")
    attempts = attempts.reindex(
        columns=list(dict.fromkeys([*attempts, *KEYS, "call", "model", "cached_tokens"]))
    )
    call = attempts["call"].astype(object).fillna(attempts.index.to_series())
    keys = attempts[KEYS].assign(
        doc_id=attempts["doc_id"].astype(object).fillna(call), run=attempts["run"].fillna(1)
    )
    listed = load_prices({} if prices is None else prices).set_index("model")
    name = attempts["system"].where(attempts["system"].isin(listed.index), attempts["model"])
    rates = listed[_RATES].reindex(name).set_axis(attempts.index)
    rates["cached_input"] = rates["cached_input"].fillna(rates["input"])
    prompt, cached, output = (
        attempts[f"{kind}_tokens"].astype(float) for kind in ("prompt", "cached", "completion")
    )
    cached = np.minimum(cached.fillna(0), prompt)  # cached and reasoning tokens lie inside the two totals
    each = (
        (prompt - cached) * rates["input"] + cached * rates["cached_input"] + output * rates["output"]
    ) / 1e6
    each = each.mask((rates == 0).all(axis=1), 0.0)
    why = np.where(each.notna(), "", np.where(rates.isna().any(axis=1), "no price", "no usage reported"))
    groups = keys.assign(each=each, unknown=each.isna(), why=why, prompt=prompt, output=output).groupby(
        KEYS, sort=False
    )
    table = groups.agg(unknown_attempts=("unknown", "sum"), reason=("why", "max"))
    table[["known_cost", "prompt_tokens", "completion_tokens"]] = groups[["each", "prompt", "output"]].sum(
        min_count=1
    )
    table = table.reset_index().assign(cost_basis="usage").astype({"run": int})
    for system, total in (bill or {}).items():
        if not (own := table["system"] == system).any():
            raise ValueError(f"The bill names {system!r}; the ledger has {list(table['system'].unique())}.")
        if (paid := amount(total, f"The bill for {system}")) is not None:
            table.loc[own, ["known_cost", "unknown_attempts", "reason", "cost_basis"]] = (
                paid / own.sum(),
                0,
                "",
                "bill",
            )
    columns = {"cost": table["known_cost"].where(table["unknown_attempts"] == 0)}
    columns |= {name: table[name] for name in ("known_cost", "unknown_attempts", "cost_basis")}
    columns |= {name: table[name].astype("Int64") for name in ("prompt_tokens", "completion_tokens")}
    columns["currency"] = "".join(listed["currency"].unique())
    stated = digest([listed.reset_index().to_numpy(), dict(bill or {})])
    return score_table(table, columns, table["reason"], signature("cost", 1, prices=stated))

"""Weigh the checker's signals on the tune parts, which the adapter never saw: python benchmarks/fit_calibration.py

A summary's label says only that all its sentences hold, so the loss is on the summary's pooled support.
"""

import json

import fact_sets
import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit

from evalkit.models.verifier import Verifier, verifier
from evalkit.summaries.cases import Case, split_statements
from evalkit.summaries.claims import RULES, claims_of, features
from evalkit.summaries.faithfulness import pooled_support
from evalkit.summaries.local import CALIBRATION

# Everyday summaries matter most, and count as much as the public sets together.
SHARES = {"everyday": 5} | dict.fromkeys(fact_sets.MAY_FIT, 1)
SIGNALS = {
    "statement": ["bias", "entailed", *RULES],
    "key_fact": ["bias", "entailed"],
}


def tune_rows() -> pd.DataFrame:
    """The tune parts, weighted so that each set counts by its share and its two classes count alike."""
    sets = {name: fact_sets.public(name).query("part == 'tune'") for name in fact_sets.MAY_FIT}
    rows = pd.concat({"everyday": fact_sets.everyday("tune"), **sets}, names=["set"]).reset_index(level=0)
    sizes = rows.groupby(["set", "faithful"])["set"].transform("size")
    return rows.assign(weight=rows["set"].map(SHARES) / sizes).reset_index(drop=True)


def signals(rows: pd.DataFrame, model: Verifier) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One row per sentence (with its sample's `row`), and one per key fact (with `present`)."""
    listed = [facts if isinstance(facts, list) else [] for facts in rows["key_facts"]]
    cases = [
        Case(source, candidate, split_statements(candidate), tuple(fact["text"] for fact in facts))
        for source, candidate, facts in zip(rows["source"], rows["candidate"], listed, strict=True)
    ]
    sentences, key_facts = [], []
    for row, (own, facts) in enumerate(claims_of(cases, model)):
        sentences += [features(claim) | {"row": row} for claim in own]
        key_facts += [
            features(claim) | {"present": fact["present"]}
            for claim, fact in zip(facts, listed[row], strict=True)
        ]
    return pd.DataFrame(sentences).astype(float), pd.DataFrame(key_facts).astype(float)


def fit(table: pd.DataFrame, groups: pd.Series, good: np.ndarray, weight: np.ndarray) -> dict[str, float]:
    """Logistic regression whose predictions are pooled by group before they meet the labels."""

    def loss(weights: np.ndarray) -> float:
        support = pooled_support(expit(table @ weights), groups).clip(1e-6, 1 - 1e-6).to_numpy()
        return (
            -np.average(np.log(np.where(good, support, 1 - support)), weights=weight)
            + 2e-4 * weights[1:] @ weights[1:]
        )

    bounds = [(None, 0 if name in RULES else None) for name in table]  # an alarm never raises the support
    return dict(
        zip(table, minimize(loss, np.eye(table.shape[1])[1], bounds=bounds).x.round(3).tolist(), strict=True)
    )


def main() -> None:
    rows = tune_rows()
    sentences, facts = signals(rows, verifier())
    present = facts["present"].to_numpy(bool)
    weights = {
        "statement": fit(
            sentences[SIGNALS["statement"]],
            sentences["row"],
            rows["faithful"].to_numpy(bool),
            rows["weight"].to_numpy(),
        ),
        "key_fact": fit(
            facts[SIGNALS["key_fact"]],
            facts.index.to_series(),
            present,
            np.where(present, 1 - present.mean(), present.mean()),
        ),
    }
    CALIBRATION.write_text(json.dumps(weights, indent=2) + "\n", encoding="utf-8")
    print(weights)


if __name__ == "__main__":
    main()

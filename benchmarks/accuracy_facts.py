"""The fact checker's accuracy, beside ROUGE and the peers on the same rows: python benchmarks/accuracy_facts.py

It uses only the test parts, which neither the adapter nor the calibration has seen, and prints the tables of
docs/accuracy.md. Intervals are 95%, from resampling documents.
"""

from collections.abc import Callable

import fact_sets
import numpy as np
import pandas as pd

import evalkit as ek
from evalkit.stats.thresholds import roc_auc

Measure = Callable[[pd.DataFrame, str], float]


def auc(rows: pd.DataFrame, score: str) -> float:
    return roc_auc(rows[score].to_numpy(float), rows["good"].to_numpy(bool))


def balanced(rows: pd.DataFrame, verdict: str) -> float:
    return float((rows[verdict] == rows["good"]).groupby(rows["good"]).mean().mean())


def pairs_right(rows: pd.DataFrame, score: str) -> float:
    pairs = rows.pivot_table(index="pair_id", columns="good", values=score)
    return float((pairs[True] > pairs[False]).mean())


def with_interval(measure: Measure, rows: pd.DataFrame, column: str) -> str:
    documents, draw = list(rows.groupby("doc_id").indices.values()), np.random.default_rng(0)
    values = []
    for _ in range(500):
        drawn = [documents[at] for at in draw.integers(len(documents), size=len(documents))]
        sample = rows.iloc[np.concatenate(drawn)]
        if "pair_id" in sample:  # a document drawn twice gives its pairs twice
            sample = sample.assign(
                pair_id=sample["pair_id"] + np.repeat(range(len(drawn)), list(map(len, drawn))).astype(str)
            )
        values.append(measure(sample, column))
    low, high = 100 * np.nanquantile(values, [0.025, 0.975])
    return f"**{100 * measure(rows, column):.1f}** ({low:.0f}–{high:.0f})"


def scored(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows with the checker's scores, ROUGE-2 precision against the source, and the peers' shipped scores."""
    samples = rows[["doc_id", "system", "source", "candidate"]]
    found = ek.check_facts(samples)
    scores = ek.faithfulness(samples, found=found)
    named = (
        found[found["verdict"] != "supported"]
        .sort_values("support")
        .groupby(["doc_id", "system"])["error_type"]
        .first()
    )
    meta = rows["meta"] if "meta" in rows else pd.Series([{}] * len(rows), rows.index)
    peers = pd.DataFrame([m.get("peers", {}) for m in meta], index=rows.index).add_prefix("peer:")
    return rows.join(named.rename("named"), on=["doc_id", "system"]).assign(
        good=rows["faithful"].astype(bool),
        support=scores["support"],
        verdict=scores["faithful"].astype(bool),
        rouge=ek.rouge(samples.assign(reference=samples["source"]), metrics=["rouge2"])["rouge2_p"],
        group=[m.get("corpus") or m.get("domain") for m in meta],
        **peers,
    )


def key_facts(rows: pd.DataFrame) -> pd.DataFrame:
    """One row per labelled key fact. Each candidate is a document of its own, since its facts are."""
    listed = (
        rows.assign(document=rows["doc_id"], doc_id=rows["doc_id"] + rows["system"])
        .explode("key_facts")
        .dropna(subset="key_facts")
    )
    facts = listed.assign(
        fact=listed["key_facts"].str["text"].str.strip(), good=listed["key_facts"].str["present"].astype(bool)
    )
    found = ek.check_facts(facts[["doc_id", "candidate"]].drop_duplicates(), facts[["doc_id", "fact"]])
    facts = facts.merge(
        found.query("kind == 'key_fact'")[["doc_id", "text", "support"]],
        left_on=["doc_id", "fact"],
        right_on=["doc_id", "text"],
    )
    overlap = ek.rouge(facts[["candidate"]].assign(reference=facts["fact"]), metrics=["rouge1"])["rouge1_r"]
    return facts.assign(doc_id=facts["document"], verdict=facts["support"] >= 0.5, rouge=overlap)


def line(name: str, rows: pd.DataFrame) -> None:
    peers = {
        column[5:]: auc(rows.dropna(subset=column), column) for column in rows if column.startswith("peer:")
    }
    best = max(peers, key=peers.__getitem__, default=None)
    cells = [
        name,
        f"{len(rows):,}",
        with_interval(balanced, rows, "verdict"),
        with_interval(auc, rows, "support"),
    ]
    print(
        "|",
        " | ".join(
            [*cells, f"{100 * auc(rows, 'rouge'):.1f}", f"{best} {100 * peers[best]:.1f}" if best else "–"]
        ),
        "|",
        flush=True,
    )


def main() -> None:
    print(
        "| set | rows | balanced accuracy | ROC AUC | ROUGE, AUC | best shipped peer, AUC |\n|---|--:|---|---|--:|---|"
    )
    everyday = scored(fact_sets.everyday("test"))
    line("Everyday summaries", everyday)
    for language, rows in everyday.groupby("lang"):
        line(f"… {language}", rows)
    line("Everyday key facts", key_facts(fact_sets.everyday("test")))
    sets = {}
    for name in [*fact_sets.MAY_FIT, "zh_diagnostics", "ocnli"]:
        sets[name] = scored(fact_sets.public(name).query("part == 'test'").reset_index(drop=True))
        line(name, sets[name])
        for corpus, rows in sets[name].groupby("group") if name == "frank" else []:
            line(f"… {corpus}", rows)
    line(
        "realsumm key facts (3 systems a document)",
        key_facts(fact_sets.public("realsumm").groupby("doc_id").sample(3, random_state=0)),
    )

    bump = sets["bump"]
    others = {
        column: round(100 * pairs_right(bump, column), 1)
        for column in bump
        if column.startswith(("peer:", "rouge"))
    }
    print("\nBUMP pairs ranked right:", with_interval(pairs_right, bump, "support"), others)
    wrong = everyday[~everyday["good"]].assign(
        caught=lambda rows: ~rows["verdict"], right=lambda rows: rows["named"] == rows["kind"]
    )
    print(
        wrong.groupby("kind").agg(
            errors=("caught", "size"), caught=("caught", "sum"), named_right=("right", "sum")
        )
    )
    print("False alarms:", (~everyday["verdict"][everyday["good"]]).sum(), "of", everyday["good"].sum())
    for name, rows in {
        "everyday": everyday,
        "public": pd.concat([sets[name] for name in fact_sets.MAY_FIT]),
    }.items():
        bins = rows.groupby(pd.cut(rows["support"], np.linspace(0, 1, 6), include_lowest=True))
        print(
            name,
            bins.agg(rows=("good", "size"), support=("support", "mean"), faithful=("good", "mean")).round(2),
            sep="\n",
        )


if __name__ == "__main__":
    main()

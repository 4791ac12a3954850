"""How well the offline report measures agree with labels: python benchmarks/report_accuracy.py

Prints the tables of docs/report-accuracy.md. Every sentence goes through the public functions as a report of
its own. Only topics and people that the tagger and the lexicon never saw are used.
"""

import argparse
import re
from collections.abc import Callable

import numpy as np
import pandas as pd
import report_sets
from report_sets import SHARED, rows
from scipy.stats import bootstrap

import evalkit as ek

SIMILE_MARKERS = re.compile(r"\b(?:like an?|as if|as though)\b|如同|宛如|犹如|好比|仿佛|就像|似的|般")
# The label that is nearest to a live metaphor in each public set.
METAPHOR_SETS = {"fuoli": "live", "vua": "live", "configure": "metaphor"}
METAPHOR_SETS |= dict.fromkeys(
    ["lcc", "munch", "psucmc", "cmre", "simile", "ccl2018", "cmc", "cmdag"], "metaphor"
)
Statistic = Callable[[np.ndarray, np.ndarray], float]


def pearson(found: np.ndarray, given: np.ndarray) -> float:
    return np.corrcoef(found, given)[0, 1]


def f1(found: np.ndarray, given: np.ndarray) -> float:
    return 2 * (found * given).sum() / max(found.sum() + given.sum(), 1)


def estimate(statistic: Statistic, found: pd.Series, given: pd.Series) -> str:
    """The statistic with its 95% bootstrap interval over sentences."""
    pair = found.to_numpy(float), given.to_numpy(float)
    low, high = bootstrap(
        pair, statistic, paired=True, n_resamples=1000, method="percentile", rng=0
    ).confidence_interval
    return f"{statistic(*pair):.2f} ({low:.2f}–{high:.2f})"


def as_reports(table: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({"candidate": table["text"]})


def fact_row(name: str, table: pd.DataFrame) -> list[object]:
    facts, given = ek.information(as_reports(table))["facts"], table["count"]
    length, numerals = table["text"].map(ek.tokenize).str.len(), table["text"].str.count(r"\d+(?:[.,]\d+)*")
    baselines = (f"{pearson(baseline, given):.2f}" for baseline in (length, numerals))
    return [
        name,
        len(table),
        estimate(pearson, facts, given),
        *baselines,
        f"{facts.mean():.2f}",
        f"{given.mean():.2f}",
    ]


def metaphor_row(name: str, table: pd.DataFrame, given: pd.Series) -> list[object]:
    scores = ek.metaphor_rate(as_reports(table))
    found, any_kind = scores["metaphors"] > 0, scores["metaphors"] + scores["suspected"] > 0
    shares = f"{given[found].mean():.2f}", f"{found[given].mean():.2f}"
    others = (f"{f1(other, given):.2f}" for other in (any_kind, table["text"].str.contains(SIMILE_MARKERS)))
    return [name, len(table), given.sum(), found.sum(), *shares, estimate(f1, found, given), *others]


def print_table(header: list[str], lines: list[list[object]]) -> None:
    for line in [header, ["---"] * len(header), *lines]:
        print("|", " | ".join(map(str, line)), "|")
    print(flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--rows", type=int, default=200, help="sentences drawn from each public set; 0 for none"
    )
    parser.add_argument(
        "--live-rows", type=int, default=1000, help="the same, for sets that mark live metaphors"
    )
    options = parser.parse_args()

    def drawn(folder: str, name: str, count: int) -> pd.DataFrame:
        table = pd.DataFrame(rows(SHARED / folder / f"{name}.jsonl"))
        return table.sample(min(count, len(table)), random_state=0)

    labelled = pd.DataFrame(rows(SHARED / "reports" / "sentences.jsonl"))
    unseen = labelled[
        labelled.apply(lambda row: report_sets.part_of(row.doc_id, row.system) == "measure", axis=1)
    ]
    own = [(f"report sentences, {lang}", table) for lang, table in unseen.groupby("lang")]
    people = pd.DataFrame(
        [vars(sentence) for sentence in report_sets.factscore() if sentence.part == "measure"]
    )
    names = ["factcheck", "benchie_en", "benchie_zh", "propsegment", "claimbuster"] if options.rows else []
    sets = [
        *own,
        ("factscore", people),
        *((name, drawn("information", name, options.rows)) for name in names),
    ]
    print_table(
        ["set", "sentences", "r", "r of length", "r of numerals", "mean found", "mean labelled"],
        [fact_row(name, table) for name, table in sets],
    )
    lines = [metaphor_row(name, table, table["live"]) for name, table in own]
    for name, label in METAPHOR_SETS.items() if options.rows else ():
        near = label == "live" or name == "configure"
        table = drawn("metaphor", name, options.live_rows if near else options.rows)
        lines.append(metaphor_row(f"{name} (`{label}`)", table, table[label].astype(bool)))
    print_table(
        [
            "set",
            "sentences",
            "labelled",
            "found",
            "precision",
            "recall",
            "F1",
            "F1 with suspected",
            "F1 of simile markers",
        ],
        lines,
    )


if __name__ == "__main__":
    main()

"""ROUGE against rouge-score and rouge-score-rs, in one run: python benchmarks/speed_rouge.py

The peers get evalkit's tokeniser as one compiled regular expression, and their scores are checked to be equal.
"""

import json
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import fact_sets
import numpy as np
import pandas as pd
import rouge_score_rs
from rouge_score.rouge_scorer import RougeScorer

import evalkit as ek
from evalkit.text.sentences import sentence_spans
from evalkit.text.tokens import get_tokenizer

METRICS = ["rouge1", "rouge2", "rougeL"]
SAME = SimpleNamespace(tokenize=get_tokenizer("mixed").split)


def timed(work: Callable[[], Any], repeats: int = 5) -> tuple[float, Any]:
    """The shortest of several runs, in seconds, and the result."""
    times = []
    for _ in range(repeats):
        began, result = time.perf_counter(), work()
        times.append(time.perf_counter() - began)
    return min(times), result


def compare(name: str, pairs: pd.DataFrame, metrics: list[str], built_in: Any) -> None:
    references, candidates = list(pairs["reference"]), list(pairs["candidate"])
    ours, scores = timed(lambda: ek.rouge(pairs, metrics=metrics))
    scorer = RougeScorer(metrics, tokenizer=SAME)
    google, expected = timed(lambda: list(map(scorer.score, references, candidates)), 1)
    rust, _ = timed(
        lambda: rouge_score_rs.RougeScorer(metrics, tokenizer=SAME).score_batch(references, candidates)
    )
    native, _ = timed(
        lambda: rouge_score_rs.RougeScorer(metrics, tokenizer=built_in).score_batch(references, candidates)
    )
    assert np.array_equal(
        scores.filter(regex="^rouge"), [[x for m in metrics for x in row[m]] for row in expected]
    )
    ratios = " | ".join(f"{other / ours:,.1f}×" for other in (google, rust, native))
    print(f"| {name} | {len(pairs):,} | {1000 * ours:,.1f} ms | {ratios} |", flush=True)


def report_pairs(language: str) -> pd.DataFrame:
    """Two systems' reports on each of a few topics, one sentence a line, since rouge-score needs that for Lsum."""
    reports = pd.DataFrame(
        map(json.loads, (fact_sets.PUBLIC.parent / "reports" / "drb.jsonl").read_bytes().splitlines())
    )
    texts = reports.query("lang == @language").pivot(index="doc_id", columns="system", values="candidate")
    pairs = texts[["odr-gpt-4.1", "claude-3.7-sonnet"]].head(4).set_axis(["candidate", "reference"], axis=1)
    return pairs.map(
        lambda text: "\n".join(text[a:b] for a, b in sentence_spans(text, unwrap=False))
    ).reset_index(drop=True)


def main() -> None:
    characters, words = (
        rouge_score_rs.tokenizers.CharacterTokenizer(),
        rouge_score_rs.tokenizers.UnicodeTokenizer(),
    )
    chinese, english = fact_sets.public("citecheck"), fact_sets.public("realsumm")
    print(
        "| pairs | count | evalkit | against rouge-score | against rouge-score-rs | … with its own tokeniser |"
        "\n|---|--:|--:|--:|--:|--:|"
    )
    compare(
        "Chinese, short",
        chinese[["candidate"]].assign(reference=chinese["source"].str[:100]),
        METRICS,
        characters,
    )
    compare(
        "Chinese, long",
        chinese[["candidate"]]
        .assign(candidate=np.roll(chinese["source"], 1), reference=chinese["source"])
        .head(300),
        METRICS,
        characters,
    )
    compare("English news", english[["candidate", "reference"]], METRICS, words)
    compare(
        "English news, no text repeated",
        english[["candidate"]].assign(reference=english["reference"] + english.index.astype(str)),
        METRICS,
        words,
    )
    compare("Chinese reports, Lsum", report_pairs("zh"), ["rougeLsum"], characters)
    compare("English reports, Lsum", report_pairs("en"), ["rougeLsum"], words)


if __name__ == "__main__":
    main()

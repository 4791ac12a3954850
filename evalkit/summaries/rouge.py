"""ROUGE-N, -L and -Lsum, equal to rouge-score's for the same tokens."""

import re
from collections.abc import Sequence
from itertools import chain

import numpy as np
import pandas as pd

from evalkit.progress import progress
from evalkit.summaries.overlap import Batch, union_lcs_hits
from evalkit.tables.samples import as_samples, references, score_table, signature, texts
from evalkit.text.sentences import has_words, sentence_spans
from evalkit.text.tokens import Split, Tokenizer, get_tokenizer

_METRIC = re.compile(r"rouge([1-9]|L|Lsum)")
_BATCH_CHARACTERS = 400_000


def rouge(
    samples: pd.DataFrame,
    tokenizer: str | Split = "mixed",
    metrics: Sequence[str] = ("rouge1", "rouge2", "rougeL"),
    stem: bool = False,
) -> pd.DataFrame:
    """One row per sample: precision (`_p`), recall (`_r`) and F (`_f`) of `candidate` against `reference`.

    `metrics` are rouge1 to rouge9, rougeL and rougeLsum. With several references, each metric takes the one
    with the best F. An empty candidate scores 0; an absent one, or one with no reference, is missing.
    """
    metrics = [metrics] if isinstance(metrics, str) else list(dict.fromkeys(metrics))
    if not metrics or not all(_METRIC.fullmatch(str(metric)) for metric in metrics):
        raise ValueError(f"metrics must be among rouge1 to rouge9, rougeL and rougeLsum, not {metrics}.")
    splitter, samples = get_tokenizer(tokenizer, stem), as_samples(samples)
    candidates, wanted = texts(samples, "candidate"), references(samples)
    rows = np.repeat(
        np.arange(len(samples)), [0 if c is None else len(r) for c, r in zip(candidates, wanted, strict=True)]
    )
    left = np.array(candidates, object)[rows]
    right = np.fromiter(
        chain.from_iterable(r for c, r in zip(candidates, wanted, strict=True) if c is not None), object
    )

    scores, tokenless = np.zeros((len(rows), len(metrics), 3)), np.zeros(len(rows), bool)
    sizes = np.fromiter(map(len, left), int) + np.fromiter(map(len, right), int) + 10
    batches = np.split(np.arange(len(rows)), np.flatnonzero(np.diff(sizes.cumsum() // _BATCH_CHARACTERS)) + 1)
    for batch in progress(batches, "ROUGE") if len(batches) > 1 else filter(len, batches):
        scores[batch], tokenless[batch] = _score_pairs(left[batch], right[batch], splitter, metrics)

    reasons = np.array(["absent output" if c is None else "no reference" for c in candidates], object)
    reasons[rows[[at for at in np.flatnonzero(tokenless) if has_words(right[at])]]] = (
        "the tokeniser drops the whole reference"
    )
    reasons[rows[~tokenless]] = ""
    columns, unscored = dict[str, np.ndarray](), reasons == "no reference"
    for at, metric in enumerate(metrics):
        best = np.full((len(samples), 3), np.nan)
        order = np.lexsort((-scores[:, at, 2], rows))
        firsts = order[np.diff(rows[order], prepend=-1) > 0]
        best[rows[firsts]] = scores[firsts, at]
        best[unscored] = np.nan
        columns |= {f"{metric}_{part}": values for part, values in zip("prf", best.T, strict=True)}
    settings = {"tokenizer": splitter.name, "stem": "porter" if stem else "no", "references": "best"}
    return score_table(samples, columns, reasons, signature("rouge", 1, **settings))


def _score_pairs(
    candidates: np.ndarray, wanted: np.ndarray, splitter: Tokenizer, metrics: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Scores by pair, metric and (precision, recall, F), and which references have no tokens."""
    numbers, distinct = pd.factorize(np.concatenate([candidates, wanted]))
    batch = Batch(*splitter.number(distinct), *np.split(numbers, 2))
    sizes = np.stack([batch.counts[batch.candidates], batch.counts[batch.references]])
    orders = [int(metric[5:]) for metric in metrics if metric[5:].isdigit()]
    ngrams, scores = batch.shared_ngrams(orders) if orders else {}, []
    for metric in metrics:
        if metric == "rougeL":
            hits, totals = batch.longest_common_subsequences(), sizes
        elif metric == "rougeLsum":
            sentences = _sentences(distinct, splitter)
            pairs = zip(batch.candidates, batch.references, strict=True)
            hits = np.array([union_lcs_hits(sentences[a], sentences[b]) for a, b in pairs])
            totals = np.array([sum(map(len, text)) for text in sentences])[numbers].reshape(2, -1)
        else:
            hits, totals = ngrams[int(metric[5:])], sizes - int(metric[5:]) + 1
        precision, recall = hits / np.maximum(totals, 1)
        scores.append([precision, recall, 2 * precision * recall / np.where(hits > 0, precision + recall, 1)])
    return np.transpose(scores, (2, 0, 1)), sizes[1] == 0


def _sentences(all_texts: Sequence[str], splitter: Tokenizer) -> list[list[list[int]]]:
    """Each text as sentences of token numbers. Every line break ends a sentence, as in rouge-score."""
    split = [[text[start:end] for start, end in sentence_spans(text, unwrap=False)] for text in all_texts]
    ids, counts = splitter.number(list(chain.from_iterable(split)))
    pieces = iter(np.split(ids, counts.cumsum()))
    return [[next(pieces).tolist() for _ in sentences] for sentences in split]

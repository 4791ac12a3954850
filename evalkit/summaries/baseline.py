"""Extractive baselines: summaries made only of the source's own sentences."""

import numpy as np
import pandas as pd

from evalkit.summaries.evidence import Index
from evalkit.tables.samples import as_samples, texts
from evalkit.text.sentences import Span, has_words, sentence_spans


def _sentences(text: str) -> list[Span]:
    return [span for span in sentence_spans(text) if has_words(text[slice(*span)])]


def central_spans(text: str, most: int) -> list[Span]:
    """The sentences most like all the others (summed TF-IDF cosine), in the text's order."""
    from scipy import sparse

    spans = _sentences(text)
    holders = list(Index(text, spans=spans).holders.values())
    if len(spans) <= most or not holders:
        return spans[:most]
    sizes = np.array(list(map(len, holders)))
    weights = np.repeat(np.log(1 + len(spans) / sizes), sizes)
    places = np.concatenate(holders), np.repeat(np.arange(len(holders)), sizes)
    vectors = sparse.csr_array((weights, places), (len(spans), len(holders)))
    vectors = sparse.diags_array(1 / np.sqrt(vectors.power(2).sum(1)).clip(1e-9)) @ vectors
    centrality = (vectors @ vectors.sum(0)).round(9)
    return [spans[at] for at in sorted(np.argsort(-centrality, kind="stable")[:most])]


def extract(samples: pd.DataFrame, method: str = "lead", sentences: int = 2) -> pd.DataFrame:
    """One new sample per document: its first sentences (`lead`) or its most `central` ones.

    `spans` lists where each sentence stands in the source. Without a source, the candidate is missing.
    """
    if method not in ("lead", "central") or sentences < 1:
        raise ValueError(
            f"method must be 'lead' or 'central', and sentences 1 or more; got {method!r}, {sentences}."
        )
    documents = as_samples(samples, needs=["source"]).drop_duplicates("doc_id").reset_index(drop=True)
    candidates, traces = [], []
    for source in texts(documents, "source"):
        text = source or ""
        spans = _sentences(text)[:sentences] if method == "lead" else central_spans(text, sentences)
        candidates.append("\n".join(text[start:end] for start, end in spans) or None)
        traces.append(list(map(list, spans)))
    kept = documents[[column for column in ("source", "reference") if column in documents]]
    made = documents[["doc_id"]].assign(
        system=f"{method}-{sentences}", run=1, candidate=candidates, spans=traces
    )
    return made.join(kept)

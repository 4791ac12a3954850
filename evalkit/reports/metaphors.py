"""Metaphor rate: live metaphors per 100 sentences, and each system's style."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from evalkit.models.endpoint import Endpoint
from evalkit.reports import figurative, llm, reading
from evalkit.reports.lexicon import Dead, Lexicon, dead_phrases, load_lexicon
from evalkit.reports.reading import Finding, Places, Reports
from evalkit.stats.summary import metric_values, ratio_interval
from evalkit.tables.columns import blank, require
from evalkit.tables.findings import findings_table
from evalkit.tables.read import Table
from evalkit.tables.samples import as_samples, id_text, score_table, signature
from evalkit.text import markdown


def _finder_signature(judge: Endpoint | None, lexicon: Lexicon) -> str:
    how = llm.settings(judge, "metaphors") if judge is not None else {"model": reading.local_model()}
    return signature(
        "find_metaphors", figurative.VERSION, **how, lexicon=lexicon.version, sentences=f"v{markdown.VERSION}"
    )


def find_metaphors(
    reports: pd.DataFrame, judge: Endpoint | None = None, *, dead: Dead = None, figures: Table | None = None
) -> pd.DataFrame:
    """One row per live metaphor in each report's prose, with its `literal` replacement and source `domain`.

    One without a replacement is only `suspected`. `dead` adds phrases that never count (a list, or a text file
    with one a line), and `figures` adds a table of your own, with `figure`, `literal` and optionally `domain`.
    Both overrule the shipped lists. `judge=None` is the local model.
    """
    read, phrases = reading.read(reports), dead_phrases(dead)
    lexicon = load_lexicon(phrases or None, figures)
    name = _finder_signature(judge, lexicon)
    each = _local(read, lexicon) if judge is None else llm.metaphors(read, judge, lexicon)
    rows = [
        {"row": row, "verdict": "counted" if finding.get("literal") else "suspected", **finding}
        for row, findings in enumerate(each)
        for finding in findings
    ]
    by = "local" if judge is None else "llm"
    return findings_table(
        rows, reading.COLUMNS["metaphor"], read.samples, kind="metaphor", by=by, signature=name
    )


def _local(read: Reports, lexicon: Lexicon) -> Iterator[list[Finding]]:
    all_tags = reading.tagged([report.sentences for report in read.parts])
    for text, report, tags in zip(read.markdown, read.parts, all_tags, strict=True):
        places = Places(text or "", report)
        yield [
            places.finding(
                *sentence.span(found.start, found.end),
                literal=found.literal,
                domain=found.domain,
                figure=found.figure,
                confidence=round(1 / (1 + math.exp(-found.logit)), 2),
            )
            for sentence, own in zip(report.sentences, tags, strict=True)
            for found in figurative.metaphors_in(sentence.text, own, lexicon)
        ]


def _poisson_interval(count: Any, sentences: Any) -> tuple[np.ndarray, np.ndarray]:
    """The exact 95% interval of a rate per 100 sentences."""
    from scipy.special import gammaincinv

    low = np.where(count == 0, 0, gammaincinv(np.maximum(count, 1), 0.025))
    return 100 * low / sentences, 100 * gammaincinv(count + 1, 0.975) / sentences


def metaphor_rate(reports: pd.DataFrame, found: pd.DataFrame | None = None) -> pd.DataFrame:
    """One row per report: its live `metaphors`, and their `rate` per 100 `sentences` with a 95% interval.

    `suspected` ones have no literal replacement yet and are not in the rate. The interval (`rate_low`,
    `rate_high`) is the exact Poisson one: it allows for a report being short, not for the finder being wrong.
    """
    read = reading.read(reports)
    given = find_metaphors(reports) if found is None else found
    grouped, reasons = reading.by_report(read.samples, given, "metaphor")
    replaced = [[bool(str(f["literal"]).strip()) for f in reading.standing(findings)] for findings in grouped]
    metaphors = reading.counts(map(sum, replaced), reasons)
    sentences = reading.counts(
        (len(r.sentences) for r in read.parts), ["absent" * (t is None) for t in read.markdown]
    )
    some = np.where(sentences > 0, sentences, np.nan)
    low, high = _poisson_interval(metaphors, some)
    columns = {
        "metaphors": metaphors,
        "suspected": reading.counts((own.count(False) for own in replaced), reasons),
        "sentences": sentences,
        "rate": 100 * metaphors / some,
        "rate_low": low,
        "rate_high": high,
    }
    reasons = [reason or ("" if n else "no sentences") for reason, n in zip(reasons, sentences, strict=True)]
    names = reading.finders(grouped, _finder_signature(None, load_lexicon()) if found is None else "given")
    return score_table(
        read.samples,
        columns,
        reasons,
        [signature("metaphor_rate", 1, finder=name) for name in names],
        "metaphor_rate",
    )


def pooled_rates(scores: pd.DataFrame, by: str = "system", seed: int = 0) -> pd.DataFrame:
    """One row per system: all its metaphors per 100 of its sentences, with a 95% interval (`low`, `high`).

    The interval spans both the bootstrap over topics and the Poisson interval, so that neither a single topic
    nor a count of zero passes for certainty. `scored` of `total` reports had a result.
    """
    table = as_samples(scores, needs=["metaphors", "suspected", "sentences"]).reset_index(drop=True)
    require(table, [by], "scores")
    values, rows = metric_values(table, ["metaphors", "suspected", "sentences"]), []
    for name, group in values.groupby(table[by], sort=False, dropna=False):
        scored = group.dropna()
        topics = scored.groupby(table["doc_id"].map(id_text)).sum()
        count, suspected, sentences = scored.sum()
        drawn = (
            100
            * ratio_interval(topics[["metaphors"]].to_numpy(), topics[["sentences"]].to_numpy(), seed)[:, 0]
        )
        low, high = _poisson_interval(count, sentences or np.nan)
        figures = 100 * count / (sentences or np.nan), np.fmin(low, drawn[0]), np.fmax(high, drawn[1])
        rows.append((name, *figures, int(count), int(suspected), int(sentences), len(scored), len(group)))
    names = [by, "rate", "low", "high", "metaphors", "suspected", "sentences", "scored", "total"]
    return pd.DataFrame(rows, columns=names)


def counted_metaphors(found: pd.DataFrame) -> pd.DataFrame:
    """The findings that are in the rate, each with a domain and a figure."""
    require(found, ["system", "kind", "text", "literal"], "metaphor findings")
    found = found.reindex(columns=found.columns.union(["verdict", "domain", "figure"], sort=False))
    kept = found[
        (found["kind"] == "metaphor")
        & ~blank(found["literal"])
        & ~found["verdict"].isin(["struck", "unchecked"])
    ]
    return kept.assign(
        domain=kept["domain"].astype(object).mask(blank(kept["domain"]), "other"),
        figure=kept["figure"].astype(object).mask(blank(kept["figure"]), kept["text"]),
    )


def style(found: pd.DataFrame, top: int = 5) -> pd.DataFrame:
    """One row per system that has any metaphors: its commonest source `domains` and its favourite `figures`."""

    def commonest(values: pd.Series) -> str:
        ranked = sorted(values.value_counts().items(), key=lambda pair: (-pair[1], pair[0]))
        return ", ".join(f"{name} ({count})" for name, count in ranked[:top])

    rows = [
        (system, len(own), commonest(own["domain"]), commonest(own["figure"]))
        for system, own in counted_metaphors(found).groupby("system", sort=False)
    ]
    return pd.DataFrame(rows, columns=["system", "metaphors", "domains", "figures"])

"""Information amount: the concrete facts in a report, each counted once."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np
import pandas as pd

from evalkit.models.endpoint import Endpoint
from evalkit.reports import llm, matching, reading
from evalkit.reports.matching import Claim, Statements, claim
from evalkit.reports.reading import Finding, Places, Reports
from evalkit.reports.spans import fact_spans
from evalkit.tables.findings import findings_table
from evalkit.tables.samples import id_text, score_table, signature
from evalkit.text import markdown
from evalkit.text.markdown import Report
from evalkit.text.tokens import tokenize


def finder_signature(judge: Endpoint | None) -> str:
    """What `find_facts` signs its findings with."""
    how = llm.settings(judge, "facts") if judge is not None else {"model": reading.local_model()}
    return signature("find_facts", 1, **how, sentences=f"v{markdown.VERSION}", repeats=f"v{matching.VERSION}")


def find_facts(reports: pd.DataFrame, judge: Endpoint | None = None) -> pd.DataFrame:
    """One row per concrete fact or data point in each report's prose and tables. Evaluation and filler have none.

    `text` is candidate[start:end], and `sentence` its index in `split_sentences` (missing in a table).
    `repeats` is the `start` of the earlier fact that this one says again. `judge=None` is the local model.
    """
    read = reading.read(reports)
    name, rows = finder_signature(judge), []
    for row, findings in enumerate(_local(read) if judge is None else llm.facts(read, judge)):
        _mark_repeats(Places(read.markdown[row] or "", read.parts[row]), findings)
        rows += [{"row": row, **finding} for finding in findings]
    by = "local" if judge is None else "llm"
    return findings_table(rows, reading.COLUMNS["fact"], read.samples, kind="fact", by=by, signature=name)


def _local(read: Reports) -> Iterator[list[Finding]]:
    all_tags = reading.tagged([report.passages for report in read.parts])
    for text, report, tags in zip(read.markdown, read.parts, all_tags, strict=True):
        places = Places(text or "", report)
        yield [
            places.finding(*passage.span(*span), verdict="counted")
            for passage, own in zip(report.passages, tags, strict=True)
            for span in fact_spans(passage, own)
        ]


def claims(places: Places, findings: list[Finding]) -> list[tuple[int, Claim, Finding]]:
    """For each standing finding that is in a passage, in reading order: that passage's position, and its claim."""
    placed = (f for f in reading.standing(findings) if not pd.isna(f["start"]) and not pd.isna(f["end"]))
    return [
        (place[0], claim(places.passages[place[0]], place[1]), finding)
        for finding in sorted(placed, key=lambda finding: finding["start"])
        if (place := places.find(finding["start"], finding["end"]))
    ]


def _mark_repeats(places: Places, findings: list[Finding]) -> None:
    earlier, stated, seen = (
        Statements[int](),
        dict[int, list[tuple[Claim, Finding]]](),
        set[tuple[str, str]](),
    )
    for at, group in groupby(claims(places, findings), key=lambda placed: placed[0]):
        stated[at] = []
        for _, fact, finding in group:
            # A list may name one thing twice. Two cells of a row may well hold the same value.
            twins = (
                [] if fact.passage.cells else [f for _, f in stated[at][-30:] if f["text"] == finding["text"]]
            )
            if (first := next(earlier.stating(fact), None)) is not None:
                twins = [max(stated[first], key=lambda other: _likeness(fact, other[0]))[1]]
            if twins:
                finding |= {"verdict": "repeated", "repeats": twins[0].get("repeats", twins[0]["start"])}
            stated[at].append((fact, finding))
        if (copy := (places.passages[at].heading, places.passages[at].text)) not in seen:
            seen.add(copy)
            earlier.add(places.passages[at], at)


def _likeness(one: Claim, other: Claim) -> tuple[bool, int, int]:
    shared = set(one.own.terms) & set(other.own.terms)
    return one.lead == other.lead, len(one.own.amounts & other.own.amounts), len(shared)


def distinct(findings: list[Finding]) -> list[Finding]:
    """The facts that count. If a fact was struck, its first repeat takes its place."""
    kept = reading.standing(findings)
    counted = [finding for finding in kept if pd.isna(finding["repeats"])]
    present = {finding["start"] for finding in counted if not pd.isna(finding["start"])}
    for finding in kept:
        if not pd.isna(finding["repeats"]) and finding["repeats"] not in present:
            present.add(finding["repeats"])
            counted.append(finding)
    return counted


def redundancy(findings: list[Finding]) -> float:
    """The share of fact mentions that repeat an earlier one."""
    mentions = len(reading.standing(findings))
    return (mentions - len(distinct(findings))) / max(mentions, 1)


def tokens_in(report: Report) -> int:
    """The `mixed` tokens in a report's sentences and table cells."""
    pieces = (p.text[start:end] for p in report.passages for start, end in p.cells or [(0, len(p.text))])
    return len(tokenize("\n".join(pieces)))


def information(reports: pd.DataFrame, found: pd.DataFrame | None = None) -> pd.DataFrame:
    """One row per report: its distinct `facts`, their `density` per 1,000 tokens, and a 10-point `score`.

    `repeats` counts facts said again, and `redundancy` is their share of all mentions. The score is this
    project's formula: 10 x facts / the highest count on the topic (`doc_id`). It is missing on topics that some
    system lacks, so its mean compares systems on the same topics.
    """
    read = reading.read(reports)
    grouped, reasons = reading.by_report(
        read.samples, find_facts(reports) if found is None else found, "fact"
    )
    facts = reading.counts((len(distinct(findings)) for findings in grouped), reasons)
    mentions = reading.counts((len(reading.standing(findings)) for findings in grouped), reasons)
    absent = ["absent" * (text is None) for text in read.markdown]
    tokens = reading.counts(map(tokens_in, read.parts), absent)
    topics, systems = (read.samples[key].map(id_text).to_numpy() for key in ("doc_id", "system"))
    answered = pd.Series(systems).where(~np.isnan(facts)).groupby(topics).transform("nunique")
    complete = answered.to_numpy() == len(set(systems))
    highest = pd.Series(facts).groupby(topics).transform("max").to_numpy()
    columns = {
        "facts": facts,
        "repeats": mentions - facts,
        "redundancy": np.where(np.isnan(facts), np.nan, list(map(redundancy, grouped))),
        "sentences": reading.counts((len(report.sentences) for report in read.parts), absent),
        "tokens": tokens,
        "density": 1000 * facts / np.maximum(tokens, 1),
        "score": np.where(complete, 10 * facts / np.maximum(highest, 1), np.nan),
    }
    partly = "no score: not every system has a result on this topic"
    reasons = [reason or ("" if whole else partly) for reason, whole in zip(reasons, complete, strict=True)]
    names = reading.finders(grouped, finder_signature(None) if found is None else "given")
    return score_table(
        read.samples,
        columns,
        reasons,
        [signature("information", 1, finder=name) for name in names],
        "information",
    )

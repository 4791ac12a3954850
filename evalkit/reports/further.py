"""Further signals of a report: references, accuracy, thoroughness, nesting, rhythm and redundancy."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from evalkit.reports import matching, reading
from evalkit.reports.citations import citing
from evalkit.reports.facts import claims, distinct, find_facts, redundancy
from evalkit.reports.matching import Claim, Statements
from evalkit.reports.reading import Finding, Places, Reports
from evalkit.tables.columns import require
from evalkit.tables.findings import sample_rows
from evalkit.tables.samples import KEYS, id_text, score_table, signature
from evalkit.text.markdown import Passage
from evalkit.text.sentences import clause_spans, is_chinese
from evalkit.text.tokens import tokenize

SIGNALS = [
    *["cited_share", "sources", "dangling", "accuracy", "thoroughness", "redundancy"],
    *["list_depth", "deepest", "clauses", "sentence_length", "rhythm", "long_share"],
]
LONG_SENTENCE = {True: 80, False: 40}  # tokens, by whether it is Chinese
MOST_MISSED = 200  # facts kept as evidence for one report
Evidence = tuple[str, str, str]  # signal, text, detail


class _Examined:
    """One report's signals, and the places that they come from."""

    def __init__(self, markdown: str, places: Places) -> None:
        self.markdown, self.places = markdown, places
        self.values: dict[str, float] = dict.fromkeys(SIGNALS, math.nan)
        self.evidence: list[Evidence] = []
        self.gaps: list[str] = []

    def references(self, facts: list[Finding] | None) -> None:
        cites = citing(reading.parsed(self.markdown))
        self.values |= {"sources": len(cites.sources), "dangling": len(cites.dangling)}
        for citation in cites.dangling:
            why = f"no reference entry {citation.label}" if citation.label else "the link has no address"
            self.evidence.append(("dangling", self.markdown[citation.start : citation.end], why))
        factual = {at for at, fact, _ in claims(self.places, facts or []) if not fact.passage.cells}
        if factual:
            self.values["cited_share"] = len(factual & cites.cited) / len(factual)
        elif facts is not None:
            self.gaps.append("cited_share: no sentence has a fact")
        for at in sorted(factual - cites.cited):
            self.evidence.append(("cited_share", self.places.passages[at].text, "a fact without a citation"))

    def repeats(self, facts: list[Finding]) -> None:
        mentions, counted = reading.standing(facts), {id(finding) for finding in distinct(facts)}
        self.values["redundancy"] = redundancy(facts)
        first = {finding["start"]: finding["text"] for finding in facts if not pd.isna(finding["start"])}
        for finding in mentions:
            if id(finding) not in counted:
                self.evidence.append(
                    ("redundancy", finding["text"], f"repeats: {first.get(finding['repeats'], '')}")
                )

    def shape(self, sentences: list[Passage]) -> None:
        if not sentences:
            self.gaps.append("no sentences")
            return
        depths = np.array([sentence.depth for sentence in sentences])
        lengths = np.array([len(tokenize(sentence.text)) for sentence in sentences])
        clauses = np.array([len(clause_spans(s.text[:2000], 0, len(s.text[:2000]))) for s in sentences])
        long = lengths > [LONG_SENTENCE[is_chinese(sentence.text)] for sentence in sentences]
        self.values |= {"list_depth": depths.mean(), "deepest": depths.max(), "clauses": clauses.mean()}
        self.values |= {"sentence_length": lengths.mean(), "long_share": long.mean()}
        if len(sentences) > 1:
            self.values["rhythm"] = np.abs(np.diff(lengths)).mean() / max(lengths.mean(), 1)
        else:
            self.gaps.append("rhythm: one sentence")
        for name, values, unit, shown in [
            ("list_depth", depths, "lists deep", depths >= 2),
            ("clauses", clauses, "clauses", clauses >= 4),
            ("long_share", lengths, "tokens", long),
        ]:
            ranked = [at for at in np.argsort(-values, kind="stable") if shown[at]]
            self.evidence += [(name, sentences[at].text, f"{values[at]} {unit}") for at in ranked]

    def accuracy(self, statements: list[Finding], reason: str) -> None:
        # Headings and reference entries claim nothing.
        statements = [s for s in statements if pd.isna(s["start"]) or self.places.find(s["start"], s["end"])]
        unchecked = [s["reason"] or "unchecked" for s in statements if s["verdict"] == "unchecked"]
        if reason or unchecked or not statements:
            self.gaps.append(f"accuracy: {reason or next(iter(unchecked), 'no statements')}")
            return
        faulty = [statement for statement in statements if statement["verdict"] != "supported"]
        self.values["accuracy"] = 1 - len(faulty) / len(statements)
        self.evidence += [
            ("accuracy", s["text"], f"{s['verdict']}: {s.get('evidence', '')}".rstrip(": ")) for s in faulty
        ]


def _thoroughness(reports: dict[int, tuple[_Examined, list[Finding]]], systems: list[str]) -> None:
    """Each report's share of one topic's facts. A fact that k reports state weighs 1/k in each, so 1 in all."""
    index = Statements[int](candidates=200)
    for row, (examined, _) in reports.items():
        for passage in examined.places.passages:
            index.add(passage, row)
    pool: list[tuple[Claim, int, set[int]]] = [
        (fact, row, {row, *index.stating(fact, loosely=True)})
        for row, (examined, facts) in reports.items()
        for _, fact, _ in claims(examined.places, distinct(facts))
    ]
    pool.sort(key=lambda entry: -len(entry[2]))
    total = sum(1 / len(holders) for *_, holders in pool)
    for row, (examined, _) in reports.items():
        if not pool:
            examined.gaps.append("thoroughness: no report on this topic has a fact")
            continue
        examined.values["thoroughness"] = (
            sum(1 / len(holders) for *_, holders in pool if row in holders) / total
        )
        missed = (entry for entry in pool if row not in entry[2])
        examined.evidence += [
            (
                "thoroughness",
                fact.passage.text[slice(*fact.span)],
                f"missed; {systems[owner]} has it ({len(holders)} of {len(reports)} reports do)",
            )
            for fact, owner, holders in islice(missed, MOST_MISSED)
        ]


def _examine(
    read: Reports, found: pd.DataFrame, checked: pd.DataFrame | None
) -> tuple[list[_Examined], list[str]]:
    grouped, reasons = reading.by_report(read.samples, found, "fact")
    statements, unusable = defaultdict(list), [""] * len(reasons)
    if checked is not None:
        require(checked, ["kind", "verdict"], "findings of check_facts")
        own, unusable = sample_rows(read.samples, checked)
        for statement in own[own["kind"] == "statement"].to_dict("records"):
            statements[statement["row"]].append(statement)
    results, topics = [], defaultdict[str, dict[int, Any]](dict)
    for row, (markdown, report, topic) in enumerate(
        zip(read.markdown, read.parts, read.samples["doc_id"], strict=True)
    ):
        results.append(examined := _Examined(markdown or "", Places(markdown or "", report)))
        examined.gaps += [reasons[row]] if reasons[row] else []
        if markdown is None:
            continue
        examined.references(None if reasons[row] else grouped[row])
        examined.shape(report.sentences)
        if checked is not None:
            examined.accuracy(statements[row], unusable[row])
        if not reasons[row]:
            examined.repeats(grouped[row])
            topics[id_text(topic)][row] = examined, grouped[row]
    systems = list(map(id_text, read.samples["system"]))
    for reports in topics.values():
        if len({systems[row] for row in reports}) > 1:
            _thoroughness(reports, systems)
        else:
            for examined, _ in reports.values():
                examined.gaps.append("thoroughness: no other system has this topic")
    return results, reading.finders(grouped, "given")


def signals(
    reports: pd.DataFrame, found: pd.DataFrame | None = None, checked: pd.DataFrame | None = None
) -> pd.DataFrame:
    """One row per report, with the further signals that docs/reports.md defines.

    `found` is the result of `find_facts`. `checked` is that of `check_facts` on the same reports with a
    `source`; without it there is no `accuracy` column. `reason` names each signal that is missing.
    """
    read = reading.read(reports)
    results, finders = _examine(read, find_facts(reports) if found is None else found, checked)
    names = [name for name in SIGNALS if name != "accuracy" or checked is not None]
    columns = {name: np.array([examined.values[name] for examined in results], float) for name in names}
    checker = (
        "none"
        if checked is None
        else "+".join(sorted(set(checked.get("signature", [])) - {""})).replace("|", ",")
    )
    settings = {"matching": f"v{matching.VERSION}", "checker": checker}
    reasons = ["; ".join(examined.gaps) for examined in results]
    return score_table(
        read.samples, columns, reasons, [signature("signals", 1, **settings, finder=f) for f in finders]
    )


def evidence(
    reports: pd.DataFrame,
    found: pd.DataFrame | None = None,
    checked: pd.DataFrame | None = None,
    top: int = 5,
) -> pd.DataFrame:
    """The text behind `signals`: for each report and `signal`, up to `top` rows with a `text` and its `detail`.

    The deepest, longest and most widely stated come first. At most 200 missed facts are kept for a report.
    """
    read = reading.read(reports)
    results, _ = _examine(read, find_facts(reports) if found is None else found, checked)

    def rows() -> Iterator[tuple[Any, ...]]:
        for keys, examined in zip(read.samples[KEYS].to_numpy().tolist(), results, strict=True):
            yield from ((*keys, *row) for row in examined.evidence)

    table = pd.DataFrame(list(rows()), columns=[*KEYS, "signal", "text", "detail"])
    return table.groupby([*KEYS, "signal"], sort=False).head(top).reset_index(drop=True)

"""From the fact check's findings to one row per sample."""

import numpy as np
import pandas as pd

from evalkit.summaries.cases import split_statements
from evalkit.summaries.check import check_facts
from evalkit.summaries.facts import facts_by_document
from evalkit.tables.columns import require
from evalkit.tables.findings import VERDICTS, sample_rows
from evalkit.tables.read import Table
from evalkit.tables.samples import as_samples, id_text, score_table, signature, texts


def faithfulness(
    samples: pd.DataFrame, facts: Table | None = None, found: pd.DataFrame | None = None
) -> pd.DataFrame:
    """One row per sample, from the findings of `check_facts` (which runs if `found` is None).

    `support` is the chance that all its statements are supported, and `faithful` says that each was found so.
    `coverage` is the share of its key facts that are present. `passed` says that it is faithful and omits no
    required fact. One known fault fails a sample; otherwise anything unchecked leaves it missing.
    """
    samples = as_samples(samples)
    found = check_facts(samples, facts) if found is None else found
    require(found, ["kind", "verdict"], "findings")
    by_document, facts_hash = facts_by_document(facts, samples)
    found, unusable = sample_rows(
        samples, found.reindex(columns=found.columns.union(["support", "severity"], sort=False))
    )
    for kind, verdict in found[["kind", "verdict"]].drop_duplicates().to_numpy():
        if verdict not in VERDICTS.get(kind, []):
            raise ValueError(
                f"A finding of kind {kind!r} has the verdict {verdict!r}. The choices are {VERDICTS}."
            )
    statements, key_facts = found[found["kind"] == "statement"], found[found["kind"] == "key_fact"]
    if facts is not None:
        key_facts = _listed_facts(samples, by_document, key_facts)

    def count(findings: pd.DataFrame, *verdicts: str) -> np.ndarray:
        return np.bincount(findings.loc[findings["verdict"].isin(verdicts), "row"], minlength=len(samples))

    supported, contradicted, added, unchecked = (
        count(statements, verdict) for verdict in VERDICTS["statement"]
    )
    present, omitted, facts_unchecked = (count(key_facts, verdict) for verdict in VERDICTS["key_fact"])
    required = key_facts[key_facts["severity"] != "minor"]
    reasons = pd.Series(unusable, dtype=object)
    candidates, empty = texts(samples, "candidate"), np.zeros(len(samples), bool)
    for row in np.flatnonzero((supported + contradicted + added + unchecked == 0) & (reasons == "")):
        empty[row] = not split_statements(candidates[row] or "")
        reasons[row] = "" if empty[row] else "the findings do not cover this sample"
    usable = (reasons == "").to_numpy()

    def verdict_of(failed: np.ndarray, open_: np.ndarray) -> pd.arrays.BooleanArray:
        return pd.arrays.BooleanArray(~failed, ~usable | (~failed & (open_ > 0)))

    def where(known: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.where(usable & known, values, np.nan)

    faithful = verdict_of((contradicted + added > 0) | empty, unchecked)
    complete = verdict_of(count(required, "omitted") > 0, count(required, "unchecked"))
    has_facts = (present + omitted > 0) & (facts_unchecked == 0)
    columns = {
        "support": where(unchecked == 0, np.where(empty, 0, _support(statements, len(samples)))),
        "faithful": faithful,
        "coverage": where(has_facts, present / np.maximum(present + omitted, 1)),
        "passed": faithful & complete,
        "statements": where(usable, supported + contradicted + added + unchecked),
        "contradicted": where(unchecked == 0, contradicted),
        "added": where(unchecked == 0, added),
        "omitted": where(has_facts, count(required, "omitted")),
    }
    columns |= {
        name: pd.array(columns[name], "Int64") for name in ("statements", "contradicted", "added", "omitted")
    }
    open_findings = pd.concat([statements, key_facts]).query("verdict == 'unchecked'").drop_duplicates("row")
    why = open_findings.set_index("row")["reason"].replace("", "unchecked").reindex(reasons.index).fillna("")
    reasons = reasons.where(~usable, why.mask(empty, "empty output"))
    return score_table(
        samples, columns, reasons.to_numpy(), _signatures(found, len(samples), facts_hash), "facts"
    )


def _listed_facts(
    samples: pd.DataFrame, by_document: dict[str, dict[str, str]], checked: pd.DataFrame
) -> pd.DataFrame:
    """The fact table decides which facts count and how much. One that the findings lack is unchecked."""
    listed = [
        (row, fact, severity)
        for row, doc_id in enumerate(samples["doc_id"])
        for fact, severity in by_document.get(id_text(doc_id), {}).items()
    ]
    table = pd.DataFrame(listed, columns=["row", "text", "severity"]).astype({"row": int, "text": str})
    verdicts = checked[["row", "text", "verdict", "reason"]].drop_duplicates(["row", "text"], keep="last")
    lacking = {
        "verdict": "unchecked",
        "reason": "a key fact was not checked; run check_facts with this fact table",
    }
    return table.merge(verdicts, how="left").fillna(lacking)


def pooled_support(support: pd.Series, sample: pd.Series) -> pd.Series:
    """By sample: the weakest statement's support, lowered a little by doubt about the others."""
    return support.groupby(sample).min() ** 0.75 * support.groupby(sample).prod() ** 0.25


def _support(statements: pd.DataFrame, samples: int) -> np.ndarray:
    """A verdict overrides a support that disagrees with it, since a person may have changed only the verdict."""
    holds = statements["verdict"] == "supported"
    trusted = (
        ((statements["support"] >= 0.5) == holds)
        & statements["support"].notna()
        & (statements["by"] != "person")
    )
    support = statements["support"].where(trusted, holds.astype(float))
    return pooled_support(support, statements["row"]).reindex(range(samples)).to_numpy()


def _signatures(found: pd.DataFrame, samples: int, facts_hash: str) -> np.ndarray:
    """The finder's signature for each sample, with the hash of the fact table that was applied."""
    signed = found[found["signature"] != ""].drop_duplicates("row").set_index("row")["signature"]
    usual = signed.iloc[0] if len(signed) else signature("facts", 1, model="person", table="none")
    signatures = signed.reindex(range(samples)).fillna(usual).astype(str)
    if facts_hash != "none":
        signatures = signatures.str.replace(r"(\|table=\w+)?$", f"|table={facts_hash}", n=1, regex=True)
    return signatures.to_numpy()

"""The offline checker: weighing the signals about each claim into verdicts."""

import json
import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from evalkit.models.weights import checker_name
from evalkit.summaries.cases import Case
from evalkit.summaries.claims import Claim, claims_of, features, read_clauses
from evalkit.tables.samples import digest

CALIBRATION = Path(__file__).with_name("calibration.json")
# The model can overlook 25 for 52. About nine in ten misplaced quantities are real errors, so they overrule it.
_VETO = 0.45
_RULE_NUDGE = 2.0  # logits by which a rule steers the choice of clause and of kind
_ALONE = 2.0  # the weight of a clause's own reading in that choice


@cache
def calibration() -> dict[str, dict[str, float]]:
    """For statements and for key facts, the weight of each of `features`."""
    return json.loads(CALIBRATION.read_text(encoding="utf-8"))


def local_settings() -> dict[str, str]:
    """What a signature says about this checker."""
    return {"model": checker_name(), "calibration": digest(calibration())[:7]}


def _support(claim: Claim, kind: str) -> float:
    signals = features(claim)
    support = 1 / (1 + math.exp(-sum(weight * signals[name] for name, weight in calibration()[kind].items())))
    return support * _VETO if signals["misplaced_quantity"] else support


def _shares_of_doubt(claim: Claim) -> np.ndarray:
    """How much of its sentence's doubt each clause carries: all of it for the most suspect one.

    A clause is suspect if it holds the tokens that the model marks, trips a rule, or fails when read alone.
    Another clause shares the blame only if it too fails alone.
    """
    assert claim.reading is not None
    owners = np.searchsorted(claim.clause_starts, claim.reading.token_ends) - 1
    marked = np.array(
        [claim.reading.token_faults[owners == at].max(initial=-20) for at in range(len(claim.clauses))]
    )
    alone = np.array([reading.entailed for reading in claim.alone] or 0.0)
    suspicion = marked - _ALONE * alone + _RULE_NUDGE * np.array(list(map(bool, claim.alarms)))
    shares = np.exp(suspicion - suspicion.max())
    if claim.alone:
        shares = np.where(shares == 1, 1, np.sqrt(np.sqrt(shares)) / (1 + np.exp(alone)))
    return shares


def _statement_rows(claim: Claim) -> list[dict[str, Any]]:
    """One row per clause."""
    from evalkit.models.verifier import KINDS

    if claim.reading is None:
        return [{"verdict": "unchecked", "reason": "too long to read at once"}] * len(claim.clauses)
    doubt, rows = 1 - _support(claim, "statement"), []
    for at, share in enumerate(_shares_of_doubt(claim)):
        row: dict[str, Any] = {"verdict": "supported", "support": 1 - doubt * share}
        if row["support"] < 0.5:
            reading = claim.alone[at] if share < 1 else claim.reading
            kind = KINDS[
                int((reading.kinds + _RULE_NUDGE * np.isin(KINDS, list(claim.alarms[at].values()))).argmax())
            ]
            row["verdict"], row["error_type"] = (
                ("added", "other") if kind == "added" else ("contradicted", kind)
            )
        rows.append(row | dict(zip(("evidence_start", "evidence_end"), claim.evidence[at], strict=True)))
    return rows


def _fact_row(claim: Claim) -> dict[str, Any]:
    if claim.reading is None:
        return {"verdict": "unchecked", "reason": "too long to read at once; split this fact"}
    support = _support(claim, "key_fact")
    start, end = claim.evidence[0] if support >= 0.5 else (None, None)
    return {
        "verdict": "present" if support >= 0.5 else "omitted",
        "support": support,
        "start": start,
        "end": end,
    }


def check_cases(cases: Sequence[Case]) -> list[list[dict[str, Any]]]:
    """For each case, one finding per statement and then one per key fact."""
    if not any(case.sentences or case.facts for case in cases):
        return [[] for _ in cases]  # without loading, or downloading, the model
    from evalkit.models.verifier import verifier

    claims = claims_of(cases, verifier())
    several = (
        claim for sentences, _ in claims for claim in sentences if claim.reading and len(claim.clauses) > 1
    )
    read_clauses([claim for claim in several if _support(claim, "statement") < 0.5], verifier())
    return [
        [row for claim in sentences for row in _statement_rows(claim)] + list(map(_fact_row, facts))
        for sentences, facts in claims
    ]

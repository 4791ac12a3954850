"""Summaries with their findings, arranged for filtering, sorting and correcting. It holds no widget."""

from typing import Any

import numpy as np
import pandas as pd

from evalkit.summaries.faithfulness import faithfulness
from evalkit.summaries.rouge import rouge
from evalkit.tables.columns import verdict_columns
from evalkit.tables.findings import ERROR_TYPES, FACT_CHECK_COLUMNS, corrected, record_edit, sample_rows
from evalkit.tables.read import PathLike
from evalkit.tables.samples import KEYS, as_samples, as_text, references
from evalkit.views.sample_card import sample_card

ANY = "all"
ERROR_FILTERS = [*ERROR_TYPES, "added", "omitted"]
STATUSES = ["failed", "passed", "unchecked"]
ORDERS = {
    "disagreement": "High ROUGE, wrong facts",
    "paraphrase": "Low ROUGE, right facts",
    "uncertain": "Least certain verdict",
    "support": "Lowest support",
    "file": "As in the file",
}


def _statuses(scores: pd.DataFrame) -> np.ndarray:
    return (
        scores["passed"]
        .map({True: "passed", False: "failed"})
        .astype(object)
        .fillna("unchecked")
        .to_numpy(copy=True)
    )


class Catalogue:
    """Rows are positions in `samples`. An edit is written to `edits` before it changes anything here."""

    def __init__(self, samples: pd.DataFrame, found: pd.DataFrame, edits: PathLike | None) -> None:
        self.samples, self.edits = as_samples(samples).reset_index(drop=True), edits
        found = corrected(found, edits) if edits else found
        scores = faithfulness(self.samples, found=found)
        self.status, self.reasons = _statuses(scores), scores["reason"].to_numpy(copy=True)
        self.support = scores["support"].to_numpy(copy=True)
        self.systems = self.samples["system"].astype(str).to_numpy()
        if "rouge1_f" in self.samples:
            self.overlap = self.samples["rouge1_f"].to_numpy(float)
        else:
            self.overlap = rouge(self.samples, metrics=["rouge1"])["rouge1_f"].to_numpy()
        self.has_overlap = not np.isnan(self.overlap).all()
        complete = found.reindex(columns=found.columns.union(FACT_CHECK_COLUMNS, sort=False))
        self.found = sample_rows(self.samples, complete)[0].sort_values(
            "row", kind="stable", ignore_index=True
        )
        # Object columns can be edited in place; pandas' string columns are copied whole at each change.
        self.found = self.found.astype(
            dict.fromkeys(["verdict", "error_type", "by", "reason", "note"], object)
        )
        self._bounds = np.searchsorted(self.found["row"], np.arange(len(self.samples) + 1))
        self._errors = {name: np.zeros(len(self.samples), bool) for name in ERROR_FILTERS}
        self._doubt = np.zeros(len(self.samples))
        self._note_findings(self.found)

    def _note_findings(self, found: pd.DataFrame) -> None:
        wrong = found["verdict"].isin(["contradicted", "added"])
        omitted = (found["verdict"] == "omitted") & (found["severity"] != "minor")
        for name, has in self._errors.items():
            chosen = (
                omitted
                if name == "omitted"
                else wrong & (found["verdict" if name == "added" else "error_type"] == name)
            )
            has[found["row"]] = False
            has[found.loc[chosen, "row"]] = True
        doubt = (
            (0.5 - (found["support"] - 0.5).abs())
            .fillna(0.5)
            .mask(found["by"] == "person", 0)
            .groupby(found["row"])
            .max()
        )
        self._doubt[doubt.index] = doubt

    def select(self, system: str | None, status: str, error: str, order: str) -> np.ndarray:
        """The rows that match, in the order asked for. Ties keep the file's order."""
        for value, choices in (
            (status, [ANY, *STATUSES]),
            (error, [ANY, *ERROR_FILTERS]),
            (order, list(ORDERS)),
        ):
            if value not in choices:
                raise ValueError(f"{value!r} is not one of {choices}.")
        keep = np.ones(len(self.samples), bool) if error == ANY else self._errors[error].copy()
        if system is not None:
            keep &= self.systems == str(system)
        if status != ANY:
            keep &= self.status == status
        rows = np.flatnonzero(keep)
        overlap, support, failed = (
            np.nan_to_num(self.overlap[rows], nan=-1),
            self.support[rows],
            self.status[rows] == "failed",
        )
        keys: dict[str, list[np.ndarray]] = {  # the last key sorts first; without ROUGE, support decides
            "disagreement": [np.where(overlap < 0, support, 0), -overlap, ~failed],
            "paraphrase": [overlap, failed],
            "uncertain": [-self._doubt[rows]],
            "support": [support],
            "file": [rows],
        }
        return rows[np.lexsort(keys[order])]

    def findings(self, row: int) -> list[dict[str, Any]]:
        """A sample's findings, in order."""
        return self.found.iloc[self._bounds[row] : self._bounds[row + 1]].to_dict("records")

    def card(self, row: int, brief: bool = False) -> str:
        """A sample as HTML."""
        one = self.samples.iloc[[row]]
        sample = one.to_dict("records")[0]
        given = [(name, sample[name]) for name in verdict_columns(one) if pd.api.types.is_bool(sample[name])]
        captions = [
            f"run {sample['run']}" if str(sample["run"]) != "1" else "",
            f"ROUGE-1 F {self.overlap[row]:.2f}" if not np.isnan(self.overlap[row]) else "",
            *(f"given verdict: {'good' if value else 'bad'}" for _, value in given[:1]),
            self.reasons[row],
        ]
        shown = {key: sample[key] for key in KEYS} | {"candidate": as_text(sample["candidate"], "candidate")}
        shown |= {"status": self.status[row], "caption": " · ".join(filter(None, captions))}
        return sample_card(
            shown,
            as_text(sample.get("source"), "source") or "",
            references(one)[0],
            self.findings(row),
            brief,
        )

    def edit(self, row: int, number: int, verdict: str, error_type: str, note: str) -> None:
        """Give a person's verdict on a sample's finding, counted from 0, and score that sample again."""
        at = self._bounds[row] + number
        error_type = (error_type or "other") if verdict in ("contradicted", "added") else ""
        support = np.nan if verdict == "unchecked" else float(verdict in ("supported", "present"))
        changes = {
            "verdict": verdict,
            "support": support,
            "error_type": error_type,
            "by": "person",
            "note": note,
        }
        changes["reason"] = "left open by a person" if verdict == "unchecked" else ""
        if self.edits:
            record_edit(self.edits, self.findings(row)[number] | changes)
        for column, value in changes.items():
            self.found.loc[at, column] = value
        own = self.found.iloc[self._bounds[row] : self._bounds[row + 1]]
        scores = faithfulness(self.samples.iloc[[row]], found=own)
        self.status[row], self.reasons[row] = _statuses(scores)[0], scores["reason"].iloc[0]
        self.support[row] = scores["support"].iloc[0]
        self._note_findings(own)

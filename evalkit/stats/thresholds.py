"""Whether a threshold on a score can stand in for human verdicts."""

import numpy as np
import pandas as pd

from evalkit.stats.summary import Metrics, metric_values
from evalkit.tables.columns import as_verdicts, require, verdict_columns
from evalkit.tables.samples import as_samples, id_text

FEWEST = 10  # verdicts of each kind, and documents
_FOLDS = 5


def human_verdicts(table: pd.DataFrame, against: str | None) -> pd.Series:
    """The column `against` as booleans (True: acceptable). None picks the one column named like a verdict."""
    if against is None:
        named = verdict_columns(table)
        if len(named) != 1:
            raise ValueError(
                f"Say which column holds the human verdicts with against=NAME; found {named or list(table)}."
            )
        against = named[0]
    require(table, [against], "table")
    return as_verdicts(table[against])


def roc_auc(scores: np.ndarray, good: np.ndarray) -> float:
    """The chance that a good sample scores above a bad one; a tie counts half."""
    positives, negatives = good.sum(), (~good).sum()
    if not positives or not negatives:
        return np.nan
    ranks = pd.Series(scores).rank().to_numpy()
    return float((ranks[good].sum() - positives * (positives + 1) / 2) / (positives * negatives))


def _best_threshold(scores: np.ndarray, good: np.ndarray) -> float:
    """The cut with the highest balanced accuracy, midway between two observed scores."""
    levels = np.unique(scores)
    cuts = np.concatenate([levels[:1], (levels[1:] + levels[:-1]) / 2])
    failed_good, failed_bad = (np.searchsorted(np.sort(scores[side]), cuts) for side in (good, ~good))
    return float(cuts[np.argmax(failed_bad / max((~good).sum(), 1) - failed_good / max(good.sum(), 1))])


def calibrate(
    table: pd.DataFrame, metrics: Metrics, against: str | None = None, seed: int = 0
) -> pd.DataFrame:
    """One row per metric: the threshold (pass at or above it) that best matches the human verdicts.

    `false_pass` is the share of bad samples that it passes and `false_fail` the share of good ones that it
    fails. Both are cross-validated by document. With too few verdicts there is no threshold, and a reason.
    """
    table = as_samples(table, needs=())
    verdicts, rows = human_verdicts(table, against), []
    for metric, values in metric_values(table, metrics).items():
        usable = (values.notna() & verdicts.notna()).to_numpy()
        scores, good = values.to_numpy()[usable], verdicts[usable].to_numpy(bool)
        documents, names = pd.factorize(table["doc_id"][usable].map(id_text), sort=True)
        row = {"metric": metric, "good": good.sum(), "bad": (~good).sum(), "reason": ""}
        if min(row["good"], row["bad"], len(names)) < FEWEST:
            row["reason"] = (
                f"too few verdicts: {FEWEST} good and {FEWEST} bad, on {FEWEST} documents, are needed"
            )
        else:
            folds = np.random.default_rng(seed).permutation(len(names))[documents] % _FOLDS
            cuts = np.array([_best_threshold(scores[folds != k], good[folds != k]) for k in range(_FOLDS)])
            passed = scores >= cuts[folds]
            false_pass, false_fail = passed[~good].mean(), (~passed[good]).mean()
            row |= {"threshold": _best_threshold(scores, good), "auc": roc_auc(scores, good)}
            row |= {"false_pass": false_pass, "false_fail": false_fail}
            row["balanced_accuracy"] = 1 - (false_pass + false_fail) / 2
        rows.append(row)
    figures = ["threshold", "false_pass", "false_fail", "balanced_accuracy", "auc"]
    return pd.DataFrame(rows, columns=["metric", *figures, "good", "bad", "reason"])

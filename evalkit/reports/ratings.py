"""How far each signal follows a rating of your own."""

import warnings

import numpy as np
import pandas as pd

from evalkit.stats.summary import Metrics, metric_values
from evalkit.tables.samples import as_samples, id_text

_RESAMPLES = 1_000
_FEWEST_TOPICS = 5  # for an interval


def _spearman(columns: np.ndarray) -> np.ndarray:
    from scipy.stats import rankdata

    return np.corrcoef(rankdata(columns, axis=0), rowvar=False)


def _interval(pairs: np.ndarray, topics: list[np.ndarray], seed: int) -> tuple[float, float]:
    from scipy.stats import bootstrap

    def statistic(drawn: np.ndarray) -> float:
        return _spearman(pairs[np.concatenate([topics[at] for at in drawn])])[0, 1]

    drawn = bootstrap(
        (np.arange(len(topics)),), statistic, n_resamples=_RESAMPLES, batch=50, method="percentile", rng=seed
    ).bootstrap_distribution
    low, high = np.nanquantile(drawn, [0.025, 0.975])
    return low, high


def correlate(table: pd.DataFrame, rating: str, metrics: Metrics = None, seed: int = 0) -> pd.DataFrame:
    """One row per signal: Spearman's `rho` with the column `rating`, and its 95% interval over topics.

    `beyond_length` is the same with the column `tokens` held fixed, where the table has it: many signals
    merely grow with length. `rated` reports had both values. By default every numeric column is a signal.
    """
    table = as_samples(table, needs=[rating]).reset_index(drop=True)
    ratings, values = metric_values(table, rating)[rating], metric_values(table, metrics)
    length = metric_values(table, "tokens")["tokens"] if "tokens" in table else pd.Series(np.nan, table.index)
    rows = []
    for name in values.columns.drop(rating, errors="ignore"):
        both = pd.DataFrame({"signal": values[name], "rating": ratings}).dropna()
        topics = list(both.groupby(table["doc_id"].map(id_text)).indices.values())
        rho = low = high = beyond = np.nan
        if len(both) < 3 or both.nunique().min() < 2:
            reason = (
                "fewer than three rated reports" if len(both) < 3 else "the signal or the rating never varies"
            )
        else:
            with warnings.catch_warnings(action="ignore"):  # a resample may hold one value only
                r = _spearman(both.assign(length=length).to_numpy())
                rho, reason = (
                    r[0, 1],
                    "" if len(topics) >= _FEWEST_TOPICS else f"an interval needs {_FEWEST_TOPICS} topics",
                )
                if (spread := (1 - r[0, 2] ** 2) * (1 - r[1, 2] ** 2)) > 1e-9:
                    beyond = (rho - r[0, 2] * r[1, 2]) / np.sqrt(spread)
                if not reason:
                    low, high = _interval(both.to_numpy(), topics, seed)
        rows.append((name, rho, low, high, beyond, len(both), len(topics), reason))
    return pd.DataFrame(
        rows, columns=["signal", "rho", "low", "high", "beyond_length", "rated", "topics", "reason"]
    )

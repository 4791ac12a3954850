"""Agreement between reviewers on ordered grades, beyond what chance would give."""

from itertools import combinations
from typing import Literal

import numpy as np
import pandas as pd


def weighted_kappa(
    first: np.ndarray, second: np.ndarray, weights: Literal["linear", "quadratic"] = "linear"
) -> float:
    """Cohen's weighted kappa on the units that both graded. It is NaN where only one grade was ever given."""
    pairs = np.column_stack([first, second]).astype(float)
    pairs = pairs[~np.isnan(pairs).any(1)]
    levels, codes = np.unique(pairs, return_inverse=True)
    if len(levels) < 2:
        return np.nan
    observed = np.zeros((len(levels), len(levels)))
    np.add.at(observed, tuple(codes.reshape(-1, 2).T), 1)
    distance = np.abs(levels[:, None] - levels) ** {"linear": 1, "quadratic": 2}[weights]
    by_chance = np.outer(observed.sum(1), observed.sum(0)) / len(pairs)
    return float(1 - (distance * observed).sum() / (distance * by_chance).sum())


def krippendorff_alpha(
    grades: np.ndarray, level: Literal["nominal", "ordinal", "interval"] = "ordinal"
) -> float:
    """Krippendorff's alpha for one row per unit and one column per reviewer, NaN where one gave no grade.

    It is NaN where only one grade was ever given.
    """
    grades = np.asarray(grades, float)
    grades = grades[(~np.isnan(grades)).sum(1) >= 2]
    levels = np.unique(grades[~np.isnan(grades)])
    if len(levels) < 2:
        return np.nan
    counts = (grades[:, :, None] == levels).sum(1)
    totals = counts.sum(0)
    places = totals.cumsum() - totals / 2 if level == "ordinal" else levels
    distance = 1 - np.eye(len(levels)) if level == "nominal" else (places[:, None] - places) ** 2
    observed = (counts / (counts.sum(1, keepdims=True) - 1)).T @ counts
    by_chance = np.outer(totals, totals) / (totals.sum() - 1)
    return float(1 - (distance * observed).sum() / (distance * by_chance).sum())


def agreement_figures(grades: pd.DataFrame) -> dict[str, float | str]:
    """For one row per unit and one column per reviewer: how often they agree, kappa and alpha.

    With more than two reviewers, kappa is the mean over the pairs for which it is defined.
    """
    shared = grades[grades.count(axis=1) >= 2]
    kappas = pd.Series(
        [weighted_kappa(shared[a], shared[b]) for a, b in combinations(shared, 2)], dtype=float
    )
    alpha = krippendorff_alpha(shared.to_numpy(float))
    undefined = "undefined: every grade is the same" if len(shared) else "nothing was graded twice"
    return {
        "graded_twice": len(shared),
        "same": (shared.max(axis=1) == shared.min(axis=1)).mean(),
        "kappa": kappas.mean(),
        "alpha": alpha,
        "reason": undefined if np.isnan(alpha) else "",
    }

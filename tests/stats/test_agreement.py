import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from nltk.metrics.agreement import AnnotationTask
from sklearn.metrics import cohen_kappa_score

from evalkit.stats.agreement import agreement_figures, krippendorff_alpha, weighted_kappa

GRADE = st.integers(0, 2)


@given(st.lists(st.tuples(GRADE, GRADE), min_size=2, max_size=30), st.sampled_from(["linear", "quadratic"]))
def test_kappa_matches_scikit_learn(pairs, weights):
    first, second = np.array(pairs).T
    assume(len({*first, *second}) > 1)
    expected = cohen_kappa_score(first, second, labels=[0, 1, 2], weights=weights)
    assert weighted_kappa(first / 2, second / 2, weights) == pytest.approx(expected)


@given(st.lists(st.tuples(GRADE, GRADE, st.none() | GRADE), min_size=2, max_size=20))
def test_alpha_matches_nltk(rows):
    given_grades = [
        (who, unit, g) for unit, row in enumerate(rows) for who, g in enumerate(row) if g is not None
    ]
    grades = [grade for *_, grade in given_grades]
    assume(len(set(grades)) > 1)

    def ordinal(a, b):
        between = sum(min(a, b) <= grade <= max(a, b) for grade in grades)
        return (between - (grades.count(a) + grades.count(b)) / 2) ** 2

    distances = {"nominal": lambda a, b: a != b, "interval": lambda a, b: (a - b) ** 2, "ordinal": ordinal}
    for level, distance in distances.items():
        expected = AnnotationTask(given_grades, distance).alpha()
        assert krippendorff_alpha(np.array(rows, float), level) == pytest.approx(expected)


def test_one_grade_throughout_is_undefined_not_perfect():
    figures = agreement_figures(pd.DataFrame({"a": [1.0, 1, 0], "b": [1, 1, np.nan]}))
    assert (figures["graded_twice"], figures["same"]) == (2, 1)
    assert np.isnan(figures["kappa"]) and np.isnan(figures["alpha"]) and "undefined" in figures["reason"]
    assert agreement_figures(pd.DataFrame({"a": [1.0, 0]}))["reason"] == "nothing was graded twice"

"""The bootstrap over subjects."""

from itertools import combinations

import numpy as np
import pytest

from morphlab.metrics.bootstrap import compute_subject_interval


def test_interval_of_independent_subjects_agrees_with_the_normal_approximation():
    values = np.random.default_rng(0).normal(size=(400, 1))
    interval = compute_subject_interval([[str(index)] for index in range(400)], values, lambda means: means[0])
    assert interval == pytest.approx(values.mean() + np.array([-1.96, 1.96]) * values.std() / 20, abs=0.01)


def test_pairs_that_share_subjects_are_not_treated_as_independent():
    effects, pairs = np.random.default_rng(0).normal(size=30), list(combinations(range(30), 2))
    values = np.array([[effects[a] + effects[b]] for a, b in pairs])
    low, high = compute_subject_interval([list(map(str, pair)) for pair in pairs], values, lambda means: means[0])
    assert high - low == pytest.approx(2 * 1.96 * 2 * effects.std() / np.sqrt(30), rel=0.15)
    assert high - low > 4 * (2 * 1.96 * values.std() / np.sqrt(len(pairs)))


def test_columns_are_resampled_together():
    first = np.random.default_rng(0).normal(size=50)
    subjects, values = [[str(index)] for index in range(50)], np.column_stack([first + 0.01, first])
    assert compute_subject_interval(subjects, values, lambda means: means[0] - means[1]) == pytest.approx((0.01, 0.01))

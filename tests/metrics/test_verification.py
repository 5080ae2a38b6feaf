import numpy as np
import pytest

from morphlab import InputError
from morphlab.metrics.verification import compute_attack_potential, compute_mmpmr, compute_threshold


@pytest.mark.parametrize("fmr", [0.2, 0.25])
def test_threshold_does_not_exceed_fmr(fmr):
    assert compute_threshold(np.arange(1, 11) * 0.05, fmr) == pytest.approx(0.40)


def test_threshold_requires_enough_comparisons():
    with pytest.raises(InputError, match="needs 1000 comparisons"):
        compute_threshold(np.zeros(999), 0.001)


def test_mmpmr_uses_lower_score_and_counts_nan_as_non_match():
    assert compute_mmpmr(np.array([[0.7, 0.5], [0.8, 0.4], [0.9, 0.1], [0.5, 0.2]]), 0.40) == 0.25
    assert compute_mmpmr(np.array([[0.7, 0.5], [np.nan, np.nan]]), 0.40) == 0.5


def test_attack_potential_matches_reference_example():
    scores = np.array([
        [[[.7, .6], [.5, .45]], [[.6, .5], [.5, .3]]], [[[.8, .7], [.4, .2]], [[.5, .6], [.45, .7]]],
        [[[.9, .8], [.1, .3]], [[.2, .3], [.6, .7]]], [[[.5, .1], [.2, .6]], [[.3, .1], [.5, .5]]],
    ])  # fmt: skip
    assert compute_attack_potential((scores > 0.4).sum(-1), 2).tolist() == [[0.75, 0.25], [0.5, 0.0]]

import pytest

from morphlab.metrics.statistics import compute_guessing_p_value, compute_wilson_interval


@pytest.mark.parametrize(
    ("proportion", "trial_count", "expected"),
    [(0.686, 500, (0.644, 0.725)), (0, 10, (0, 0.2775)), (1, 10, (0.7225, 1))],
)
def test_wilson_interval(proportion, trial_count, expected):
    assert compute_wilson_interval(proportion, trial_count) == pytest.approx(expected, abs=5e-4)


@pytest.mark.parametrize(("correct_count", "trial_count", "expected"), [(8, 8, 1 / 256), (7, 8, 9 / 256), (0, 0, 1)])
def test_guessing_p_value_is_binomial_tail(correct_count, trial_count, expected):
    assert compute_guessing_p_value(correct_count, trial_count) == pytest.approx(expected)

import numpy as np
import pytest

from morphlab.metrics.detection import DetectionScores


def test_error_rates_of_overlapping_scores():
    scores = DetectionScores(bona_fide=range(100), morphs=range(80, 180))
    assert scores.eer == pytest.approx(0.1)
    assert [scores.compute_apcer(bpcer) for bpcer in (0.05, 0.01, 0.001)] == [0.15, 0.19, None]


def test_eer_of_separated_and_of_constant_scores():
    assert DetectionScores([0, 1], [2, 3]).eer == 0
    assert DetectionScores([1, 1], [1, 1]).eer == 0.5


def test_det_curve_equals_error_rates_at_every_threshold():
    generator = np.random.default_rng(0)
    scores = DetectionScores(generator.integers(0, 20, 37).tolist(), generator.integers(8, 30, 53).tolist())
    thresholds = sorted({-np.inf, *scores.bona_fide, *scores.morphs})
    assert np.array_equal(scores.compute_det_curve(), [scores.compute_error_rates(value) for value in thresholds])

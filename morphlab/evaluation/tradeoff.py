"""FMR and FNMR against MMPMR at any threshold, from a study's score histograms."""

from collections.abc import Sequence

import numpy as np

from morphlab.evaluation.study_records import Histogram
from morphlab.evaluation.study_results import StudyResults


def compute_tradeoff(
    results: StudyResults, matcher: str, attacks: Sequence[str], thresholds: Sequence[float]
) -> dict[str, list[float]]:
    """Compute the error rates and the attacks' success rates at each threshold.

    Args:
        results: A study's results.
        matcher: One of `results.matchers`.
        attacks: Keys of `results.attacks`.
        thresholds: The thresholds. The rates are exact at multiples of the histograms' bin width.

    Returns:
        One rate per threshold under "FMR", "FNMR" and "MMPMR of ATTACK". FMR and FNMR are omitted if no subject
        was scored.
    """

    def compute_fractions_above(histogram: Histogram, total: int = 0) -> list[float]:
        is_above = np.array([*histogram], float) > np.array(thresholds)[:, None] + 1e-9
        counts = is_above @ np.array([*histogram.values()])
        return [float(count) / max(1, total or sum(histogram.values())) for count in counts]

    curves = {}
    if (photos := results.photos.get(matcher)) and photos.mated:
        curves["FMR"] = compute_fractions_above(photos.non_mated)
        curves["FNMR"] = [1 - fraction for fraction in compute_fractions_above(photos.mated)]
    for name in attacks:
        histogram = results.attacks[name].matchers[matcher].min_scores
        curves[f"MMPMR of {name}"] = compute_fractions_above(histogram, results.pair_count)
    return curves

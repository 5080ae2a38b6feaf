"""Metrics of face verification and of morphing attacks on it. A score matches if it is strictly above the threshold."""

import math

import numpy as np

from morphlab.errors import InputError
from morphlab.faces.frame import Array


def count_allowed_false_matches(comparison_count: int, fmr: float) -> int:
    """Return how many of `comparison_count` non-mated comparisons may match at the false match rate `fmr`.

    Raises:
        InputError: There are fewer than 1 / fmr comparisons.
    """
    allowed_count = math.floor(fmr * comparison_count + 1e-9)
    if allowed_count < 1:
        raise InputError(
            f"A false match rate (FMR) of {fmr * 100:g}% needs {math.ceil(1 / fmr)} comparisons between different "
            f"subjects with two photos each; these photos give {comparison_count}."
        )
    return allowed_count


def compute_threshold(non_mated_scores: Array, fmr: float) -> float:
    """Return the lowest threshold that at most the fraction `fmr` of `non_mated_scores` exceeds.

    Raises:
        InputError: There are fewer than 1 / fmr scores.
    """
    return float(np.sort(non_mated_scores)[-count_allowed_false_matches(len(non_mated_scores), fmr) - 1])


def compute_mmpmr(scores: Array, threshold: float) -> float:
    """Return the mated morph presentation match rate: the fraction of morphs that match all their subjects.

    Args:
        scores: Similarities of shape (morphs, subjects). NaN, for an undetected face, is a non-match.
        threshold: The matcher's threshold.
    """
    return float((scores > threshold).all(axis=1).mean())


def compute_attack_potential(match_counts: Array, probe_count: int) -> Array:
    """Compute the morphing attack potential (MAP) matrix.

    Args:
        match_counts: The number of matched probes, of shape (morphs, matchers, subjects).
        probe_count: The number of rows to compute.

    Returns:
        At [r - 1, c - 1], the fraction of morphs that match at least r probes of each subject on at least c matchers.
    """
    min_counts = match_counts.min(axis=2)
    matcher_counts = np.stack([(min_counts > row).sum(axis=1) for row in range(probe_count)])
    potential: Array = (matcher_counts[..., None] > np.arange(match_counts.shape[1])).mean(axis=1)
    return potential

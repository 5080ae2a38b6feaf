"""A percentile bootstrap that resamples subjects, because samples that share a subject are not independent."""

from collections.abc import Callable, Sequence

import numpy as np

from morphlab.faces.frame import Array

RESAMPLE_COUNT = 2000


def compute_subject_interval(
    subjects: Sequence[Sequence[str]], values: Array, statistic: Callable[[Array], float]
) -> tuple[float, float]:
    """Compute the 95% interval of a function of column means. The result is deterministic.

    Each resample draws subjects with replacement, and weights a sample by the product of its subjects' counts. For
    pairs this is Owen's pigeonhole bootstrap, whose intervals are conservative.

    Args:
        subjects: The names of the one or two subjects of each sample.
        values: Shape (samples, columns). The columns of a row are resampled together, which makes them paired.
        statistic: Maps the column means to the estimate.

    Returns:
        The 2.5th and 97.5th percentiles of `statistic`.
    """
    names, indices = np.unique(np.array(subjects), return_inverse=True)
    generator, estimates = np.random.default_rng(0), list[float]()
    while len(estimates) < RESAMPLE_COUNT:
        counts = np.bincount(generator.integers(len(names), size=len(names)), minlength=len(names))
        if (weights := counts[indices].prod(axis=1)).any():
            estimates.append(statistic(weights @ values / weights.sum()))
    low, high = np.quantile(estimates, [0.025, 0.975])
    return float(low), float(high)

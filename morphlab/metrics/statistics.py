"""Binomial statistics. scipy.stats is imported on first use, because importing it takes about a second."""


def compute_wilson_interval(proportion: float, trial_count: int) -> tuple[float, float]:
    """Return the 95% Wilson score interval of a `proportion` of `trial_count` independent trials."""
    from scipy.stats import binomtest

    low, high = binomtest(round(proportion * trial_count), trial_count).proportion_ci(method="wilson")
    return float(low), float(high)


def compute_guessing_p_value(correct_count: int, trial_count: int) -> float:
    """Return the probability of at least `correct_count` correct answers in `trial_count` random binary guesses."""
    from scipy.stats import binom

    return float(binom.sf(correct_count - 1, trial_count, 0.5))

"""Assigns a de-morpher's two unordered outputs to the two true subjects."""

from collections.abc import Sequence


def is_swapped(similarities: Sequence[Sequence[float | None]]) -> bool:
    """Return whether the outputs match the truths better in reverse order.

    Args:
        similarities: Indexed by output, then by truth. None, for an undetected face, counts as 0.
    """
    (first_a, first_b), (second_a, second_b) = ([value or 0 for value in row] for row in similarities)
    return first_b + second_a > first_a + second_b

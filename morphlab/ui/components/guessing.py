"""The state of the quiz, a two-choice guessing game."""

from morphlab.metrics.statistics import compute_guessing_p_value
from morphlab.validation import FrozenModel


class Tally(FrozenModel):
    """The number of correct guesses in `round_count` rounds."""

    correct_count: int = 0
    round_count: int = 0

    def add_round(self, is_correct: bool) -> Tally:
        """Return the tally after one more round."""
        return Tally(correct_count=self.correct_count + is_correct, round_count=self.round_count + 1)

    def __str__(self) -> str:
        if not self.round_count:
            return ""
        p_value = compute_guessing_p_value(self.correct_count, self.round_count)
        return f"{self.correct_count} of {self.round_count} correct. Guessing does as well {p_value:.1%} of the time."

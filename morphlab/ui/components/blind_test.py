"""The ABX test: is X the morph A or the morph B? Each round uses a new pair of example subjects."""

import random
from dataclasses import dataclass
from itertools import combinations
from typing import Self

from PIL import Image, ImageFilter

from morphlab.experiments.generation import generate_morph
from morphlab.experiments.requests import CompareRequest, MorphRequest, PairInput
from morphlab.metrics.statistics import compute_guessing_p_value
from morphlab.morphing.settings import Settings
from morphlab.tasks import Task
from morphlab.ui.visitor import Visitor
from morphlab.validation import FrozenModel

# The count is fixed, because a p-value is invalid if the visitor may stop after a lucky run.
ROUND_COUNT = 10
# In these rounds B is a blurred copy of A. They check the screen and the visitor's attention, and are counted apart.
CONTROL_ROUND_INDICES = (0, 6)
SIGNIFICANCE_LEVEL = 0.05
_CONTROL_BLUR_SIGMA = 3
_CHOICES = ("A", "B")


@dataclass(frozen=True)
class RoundRequest:
    """One round: its pair's `subjects`, the `settings` of A and B, and which of the two, by index, is shown as X."""

    model: str
    settings: tuple[Settings, Settings]
    round_index: int
    subjects: tuple[str, str]
    x_index: int


class BlindTest(FrozenModel):
    """A visitor's progress through the rounds that `seed` determines. `outcomes` is True for each correct answer."""

    seed: int = 0
    outcomes: tuple[bool, ...] = ()

    @property
    def is_finished(self) -> bool:
        """Whether every round has been answered."""
        return len(self.outcomes) == ROUND_COUNT

    def create_round(self, model: str, settings: tuple[Settings, Settings], subject_names: list[str]) -> RoundRequest:
        """Return the current round, or the last one if the test is finished. No pair of `subject_names` recurs."""
        generator, index = random.Random(self.seed), min(len(self.outcomes), ROUND_COUNT - 1)
        pairs = generator.sample(list(combinations(subject_names, 2)), ROUND_COUNT)
        return RoundRequest(model, settings, index, pairs[index], generator.choices((0, 1), k=ROUND_COUNT)[index])

    def record_answer(self, current_round: RoundRequest, answer: object) -> Self:
        """Return the test after `answer` = [round index, "A" or "B"]. An answer to another round is ignored."""
        answers = [[len(self.outcomes), choice] for choice in _CHOICES]
        if self.is_finished or answer not in answers:
            return self
        return self.replace(outcomes=(*self.outcomes, answer == answers[current_round.x_index]))

    def describe_outcome(self) -> list[str]:
        """Return the conclusion of a finished test, then its score and one-sided binomial p-value, then the control."""
        control_correct_count = sum(self.outcomes[index] for index in CONTROL_ROUND_INDICES)
        correct_count = sum(self.outcomes) - control_correct_count
        trial_count = ROUND_COUNT - len(CONTROL_ROUND_INDICES)
        p_value = compute_guessing_p_value(correct_count, trial_count)
        if p_value < SIGNIFICANCE_LEVEL:
            conclusion = "You can tell the two settings apart."
        elif control_correct_count < len(CONTROL_ROUND_INDICES):
            conclusion = "No conclusion: you missed an easy control."
        else:
            conclusion = "No evidence that you can tell the two settings apart."
        return [
            conclusion,
            f"{correct_count} of {trial_count} correct, p = {p_value:.3f}.",
            f"Easy control: {control_correct_count} of {len(CONTROL_ROUND_INDICES)}.",
        ]


def run_round(visitor: Visitor, request: RoundRequest) -> Task[list[Image.Image]]:
    """Return the images A, B and X of a round."""
    pair, images = _load_pair(visitor, request), []
    is_control = request.round_index in CONTROL_ROUND_INDICES
    for settings in request.settings[: 1 if is_control else 2]:
        morph_request = MorphRequest(model=request.model, pair=pair, settings=settings)
        morph = yield from generate_morph(morph_request, visitor.lab.get_morpher(request.model), visitor.lab.scorer)
        images.append(morph.image)
    if is_control:
        images.append(images[0].filter(ImageFilter.GaussianBlur(_CONTROL_BLUR_SIGMA)))
    # Equal images share a URL unless their `info` differs, and a shared URL would reveal X.
    x = images[request.x_index].copy()
    x.info["role"] = "X"
    return [*images, x]


def estimate_round_seconds(visitor: Visitor, request: RoundRequest) -> float | None:
    """Return the duration of a round if its model is slow on this device, and otherwise None."""
    pair = _load_pair(visitor, request)
    return visitor.lab.estimate_seconds(CompareRequest(model=request.model, pair=pair, settings=request.settings))


def _load_pair(visitor: Visitor, request: RoundRequest) -> PairInput:
    a, b = (visitor.services.subjects.load_subject(name).create_inputs("A")[0] for name in request.subjects)
    return PairInput(a=a, b=b)

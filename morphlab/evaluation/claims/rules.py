"""A claim and its rule. Every bound derives from the paper's figures and these constants, never from our results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from morphlab.evaluation.claims.measures import Calculation, Evidence, Statistic
from morphlab.morphing.settings import Settings

# The largest change that counts as "about the same": in percentage points for a rate, and as a factor otherwise.
MARGIN_POINTS, MARGIN_FACTOR = 5, 1.25
MIN_SUBJECT_COUNT = 20

# Returns the reason why a study cannot test a claim, or None if it can.
type Precondition = Callable[[Evidence], str | None]


@dataclass(frozen=True)
class Bound:
    """The claim is that the statistic is at least `value`, or at most if `is_upper`."""

    value: float
    is_upper: bool = False

    def contains(self, number: float) -> bool:
        """Return whether `number` is on the claim's side of the bound."""
        return number <= self.value if self.is_upper else number >= self.value


def create_effect_bound(paper_values: Sequence[float], no_effect: float) -> Bound:
    """Create the bound of a claimed effect: halfway between `no_effect` and the weakest of `paper_values`."""
    weakest = min(paper_values, key=lambda value: abs(value - no_effect))
    return Bound((weakest + no_effect) / 2, weakest < no_effect)


@dataclass(frozen=True)
class Demonstration:
    """The page's `tab` that shows a claim, the `settings` of the morphs on it, and the de-morphing `method`."""

    tab: Literal["morph", "compare", "noise", "reconstruction", "demorph", "detect"]
    settings: tuple[Settings, ...] = ()
    method: str | None = None


@dataclass(frozen=True)
class Claim:
    """One claim of a paper.

    Attributes:
        name: Its key in results.json.
        source: The paper, and the table or section.
        statement: The claim, in our words.
        paper_figure: The paper's values in the unit of `ours`, or a text where it gives no such value.
        demonstration: Where the page shows it.
        ours: The statistic that decides it, or None if no study measures it.
        bound: The values of `ours` that support the claim.
        control: A statistic to compare `ours` with.
        control_bound: If set, the claim is testable only if the control's whole interval is within it.
        precondition: What the claim needs of the model or the study.
        missing_reason: The reason that is given if the study did not measure `ours`.
        refutation: What follows if the claim is not reproduced. It is shown only then.
    """

    name: str
    source: str
    statement: str
    paper_figure: tuple[float, ...] | str
    demonstration: Demonstration
    ours: Statistic | Calculation | None = None
    bound: Bound = Bound(0)
    control: Statistic | Calculation | None = None
    control_bound: Bound | None = None
    precondition: Precondition | None = None
    missing_reason: str = "The study has no records of this. Run `morphlab study --paper` with a calibrated matcher."
    refutation: str = ""

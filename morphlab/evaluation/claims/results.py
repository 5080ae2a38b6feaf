"""The stored verdict on one claim."""

from enum import StrEnum

from morphlab.evaluation.store import StoredModel
from morphlab.evaluation.study_records import Tally, Text


class Verdict(StrEnum):
    """The outcome of a claim's rule."""

    REPRODUCED = "reproduced"
    NOT_REPRODUCED = "not reproduced"
    UNTESTABLE = "cannot be tested with this model"


class Estimate(StoredModel):
    """A statistic with its 95% interval over subjects.

    Attributes:
        value: The statistic. Rates are in percent, and their differences in percentage points.
        interval: None for a value that is calculated exactly.
        means: The mean of each measure that the statistic compares.
        sample_count: The number of pairs or faces.
        subject_count: The number of distinct subjects in them.
        typical_subjects: The subjects of the sample whose scores are nearest to the medians.
    """

    value: float
    interval: tuple[float, float] | None = None
    means: tuple[float, ...] = ()
    sample_count: Tally = 0
    subject_count: Tally = 0
    typical_subjects: tuple[Text, ...] = ()


class ClaimResult(StoredModel):
    """The verdict on the claim `name`, and its `reason`. An estimate is None if the study did not measure it."""

    name: str
    verdict: Verdict
    reason: Text
    ours: Estimate | None
    control: Estimate | None

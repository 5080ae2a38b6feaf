"""Turns a detector's score into a decision. Calibration subjects set the limits; test subjects measure the errors."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from morphlab.detection.degradations import CLEAN

BONA_FIDE = "genuine"  # The key of the bona fide scores in weights files and study results.
OTHER_SOURCE = "other source"
BONA_FIDE_KINDS = (BONA_FIDE, OTHER_SOURCE)
DEFAULT_BPCER, MIN_BPCER, MAX_BPCER = 0.02, 0.01, 0.2
# The condition "100 px face" is the smallest that is calibrated; the measured width varies by about a tenth.
MIN_FACE_WIDTH = 90
_TARGET_APCER = 0.05
# The calibrated ranges are widened by these margins, so that the extremes of a small sample are not the limits.
_SCORE_MARGIN, _SHARPNESS_FACTOR = 0.15, 1.25


class Decision(StrEnum):
    """A detector's decision on one image."""

    MORPH = "morph"
    BONA_FIDE = "bona fide"
    INCONCLUSIVE = "inconclusive"


class Reason(StrEnum):
    """Why a decision is inconclusive."""

    UNCALIBRATED = "uncalibrated"
    TOO_SMALL = "too small"
    TOO_SOFT = "too soft"
    TOO_NOISY = "too noisy"
    OUT_OF_RANGE = "out of range"
    AMBIGUOUS = "ambiguous"


class Measurement(NamedTuple):
    """A detector's score for an image, and the image's sharpness as its Laplacian energy, if that was recorded."""

    score: float
    sharpness: float | None


# By condition, then by kind of image. Every kind that is not in `BONA_FIDE_KINDS` is a morph.
type MeasurementTable = dict[str, dict[str, Annotated[list[Measurement], Field(min_length=1)]]]


@dataclass(frozen=True)
class DecisionRule:
    """Scores above `morph_threshold` are morphs, and those up to `bona_fide_threshold` are bona fide.

    The decision is inconclusive between the thresholds, and outside `score_range` or `sharpness_range`. The latter is
    None if the sharpness of the calibration images was not recorded.
    """

    bona_fide_threshold: float
    morph_threshold: float
    score_range: tuple[float, float]
    sharpness_range: tuple[float, float] | None

    def classify(self, measurement: Measurement, face_width: float = math.inf) -> tuple[Decision, Reason | None]:
        """Return the decision, and the reason if it is inconclusive. `face_width` is in the photo's pixels."""
        score, sharpness = measurement
        min_sharpness, max_sharpness = self.sharpness_range or (0, math.inf)
        reasons = {
            Reason.TOO_SMALL: face_width < MIN_FACE_WIDTH,
            Reason.TOO_SOFT: sharpness is not None and sharpness < min_sharpness,
            Reason.TOO_NOISY: sharpness is not None and sharpness > max_sharpness,
            Reason.OUT_OF_RANGE: not self.score_range[0] <= score <= self.score_range[1],
            Reason.AMBIGUOUS: self.bona_fide_threshold < score <= self.morph_threshold,
        }
        if reason := next((reason for reason, applies in reasons.items() if applies), None):
            return Decision.INCONCLUSIVE, reason
        return Decision.MORPH if score > self.morph_threshold else Decision.BONA_FIDE, None

    def compute_decision_rates(self, measurements: list[Measurement]) -> dict[Decision, float]:
        """Return the fraction of `measurements` that gets each decision."""
        counts = Counter(self.classify(measurement)[0] for measurement in measurements)
        return {decision: counts[decision] / len(measurements) for decision in Decision}


@dataclass(frozen=True)
class ErrorRates:
    """The fractions of a rule's decisions on the test subjects, over all conditions.

    Attributes:
        target_bpcer: The BPCER for which the rule was made.
        bpcer: Bona fide images that were classified as morphs.
        apcer: Morphs that were classified as bona fide.
        detection_rate: Morphs that were classified as morphs.
        inconclusive_rate: The mean of the two classes' fractions of inconclusive decisions.
        bona_fide_count: The number of bona fide photos, without their degraded copies.
        morph_count: The number of morphs, without their degraded copies.
        includes_degraded: Whether any condition other than the clean one was tested.
    """

    target_bpcer: float
    bpcer: float
    apcer: float
    detection_rate: float
    inconclusive_rate: float
    bona_fide_count: int
    morph_count: int
    includes_degraded: bool = True

    @property
    def alarm_rate(self) -> float:
        """The higher of `bpcer` and `target_bpcer`, because a few dozen photos cannot establish a lower rate."""
        return max(self.bpcer, self.target_bpcer)

    def compute_true_alarm_fraction(self, prevalence: float) -> float:
        """Return the fraction of "morph" decisions that are correct, given the `prevalence` of morphs."""
        true_alarms = prevalence * self.detection_rate
        return true_alarms and true_alarms / (true_alarms + (1 - prevalence) * self.alarm_rate)


class DetectorCalibration(BaseModel):
    """One detector's measurements on two disjoint sets of subjects, neither of which it was trained on."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    calibration: MeasurementTable
    test: MeasurementTable

    @model_validator(mode="after")
    def _check_both_classes(self) -> Self:
        if not (has_both_classes(self.calibration) and has_both_classes(self.test)):
            raise ValueError("calibration and test must each hold clean bona fide photos and clean morphs")
        return self

    def create_rule(self, bpcer: float = DEFAULT_BPCER) -> DecisionRule:
        """Derive a rule from the calibration subjects alone.

        Args:
            bpcer: The highest fraction of bona fide photos, of any one source in any one condition, that may be
                classified as morphs. Likewise, at most 5% of any one condition's morphs are classified as bona fide.
        """
        conditions = self.calibration.values()
        morph_threshold = max(
            sorted(score for score, _ in group)[-int(bpcer * len(group) + 1e-9) - 1]
            for kinds in conditions
            for kind, group in kinds.items()
            if kind in BONA_FIDE_KINDS
        )
        morph_scores = [sorted(score for score, _ in select_morphs([kinds])) for kinds in conditions]
        lowest_morph_score = min(scores[int(_TARGET_APCER * len(scores))] for scores in morph_scores if scores)
        measurements = [item for kinds in conditions for group in kinds.values() for item in group]
        min_score, max_score = min(item.score for item in measurements), max(item.score for item in measurements)
        sharpness = [item.sharpness for item in measurements if item.sharpness is not None]
        margin = _SCORE_MARGIN * (max_score - min_score)
        return DecisionRule(
            min(math.nextafter(lowest_morph_score, -math.inf), morph_threshold),
            morph_threshold,
            (min_score - margin, max_score + margin),
            (min(sharpness) / _SHARPNESS_FACTOR, max(sharpness) * _SHARPNESS_FACTOR) if sharpness else None,
        )

    def compute_error_rates(self, bpcer: float = DEFAULT_BPCER) -> ErrorRates:
        """Measure `create_rule(bpcer)` on the test subjects. The second source of bona fide photos is not counted."""
        rule, conditions = self.create_rule(bpcer), self.test.values()
        bona_fide = rule.compute_decision_rates([item for kinds in conditions for item in kinds.get(BONA_FIDE, [])])
        morphs = rule.compute_decision_rates(select_morphs(conditions))
        return ErrorRates(
            target_bpcer=bpcer,
            bpcer=bona_fide[Decision.MORPH],
            apcer=morphs[Decision.BONA_FIDE],
            detection_rate=morphs[Decision.MORPH],
            inconclusive_rate=(bona_fide[Decision.INCONCLUSIVE] + morphs[Decision.INCONCLUSIVE]) / 2,
            bona_fide_count=len(self.test[CLEAN][BONA_FIDE]),
            morph_count=len(select_morphs([self.test[CLEAN]])),
            includes_degraded=len(self.test) > 1,
        )


def select_morphs(conditions: Iterable[dict[str, list[Measurement]]]) -> list[Measurement]:
    """Return the measurements of every kind of morph in `conditions`."""
    return [
        item for kinds in conditions for kind, group in kinds.items() if kind not in BONA_FIDE_KINDS for item in group
    ]


def has_both_classes(table: MeasurementTable) -> bool:
    """Return whether `table` holds clean bona fide photos and clean morphs."""
    return BONA_FIDE in table.get(CLEAN, {}) and bool(select_morphs([table[CLEAN]]))

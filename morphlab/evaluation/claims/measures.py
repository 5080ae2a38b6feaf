"""The quantities that claims are about, read from a study's records, and their paired comparison."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from morphlab.evaluation.claims.results import Estimate
from morphlab.evaluation.demorphing_trials import TRAINING_SUBJECTS, DemorphingCondition, DemorphingTrial
from morphlab.evaluation.study_records import FaceRecord, MorphRecord, PairRecord
from morphlab.evaluation.study_results import StudyResults
from morphlab.faces.frame import Array
from morphlab.metrics.bootstrap import compute_subject_interval
from morphlab.metrics.detection import DetectionScores
from morphlab.morphing.settings import Settings

type Unit = Literal["percent", "points", "ratio", "error"]


@dataclass(frozen=True)
class Evidence:
    """A vulnerability study's results and records, and the `conditions` of a de-morphing evaluation, if any."""

    results: StudyResults
    pairs: Sequence[PairRecord] = ()
    faces: Sequence[FaceRecord] = ()
    conditions: Sequence[DemorphingCondition] = ()

    @property
    def thresholds(self) -> dict[str, float]:
        """The threshold of each calibrated matcher."""
        return {name: threshold for name, threshold in self.results.matchers.items() if threshold is not None}

    def list_morphs(self, settings: Settings) -> list[tuple[SampleKey, MorphRecord]]:
        """Return each pair's morph with `settings`, or nothing if the study has no such attack."""
        name = self.results.find_attack(settings)
        return [
            (SampleKey(index, tuple(pair.subjects)), pair.morphs[name])
            for index, pair in enumerate(self.pairs)
            if name in pair.morphs
        ]

    def list_trials(self, group: str, attack: str | None, method: str) -> list[DemorphingTrial]:
        """Return the de-morphing trials of one condition, or nothing if it was not evaluated."""
        key = group, attack, method
        return next((item.trials for item in self.conditions if (item.group, item.attack, item.method) == key), [])


class SampleKey(NamedTuple):
    """Identifies a pair or a face across measures."""

    record_index: int
    subjects: tuple[str, ...]


class Sample(NamedTuple):
    """The `value` that is averaged, and a continuous `score` by which the typical sample is selected."""

    value: float
    score: float


type Measure = Callable[[Evidence], dict[SampleKey, Sample]]


def create_match_measure(settings: Settings, needs_all_matchers: bool = False) -> Measure:
    """Create the measure whose mean is the MMPMR in percent: for the first calibrated matcher, or for all at once."""

    def compute_margin(morph: MorphRecord, matcher: str, threshold: float) -> float:
        best = (max((s for s in probes if s is not None), default=-math.inf) for probes in morph.scores[matcher])
        return min(best) - threshold

    def measure(evidence: Evidence) -> dict[SampleKey, Sample]:
        thresholds = list(evidence.thresholds.items())[: None if needs_all_matchers else 1]
        margins = {
            key: min(compute_margin(morph, *item) for item in thresholds)
            for key, morph in evidence.list_morphs(settings)
            if thresholds
        }
        return {key: Sample(100 * (margin > 0), max(margin, -2)) for key, margin in margins.items()}

    return measure


def create_sharpness_measure(settings: Settings) -> Measure:
    """Create the measure of a morph's Laplacian energy, relative to that of its source photos."""
    return lambda evidence: {
        key: Sample(ratio, ratio)
        for key, morph in evidence.list_morphs(settings)
        if (ratio := morph.laplacian_energy_ratio)
    }


def create_mse_measure(solver: str, steps: int) -> Measure:
    """Create the measure of a face's reconstruction error with the forward `solver` at N_F = `steps`."""
    return lambda evidence: {
        SampleKey(index, (face.location,)): Sample(error.mse, error.mse)
        for index, face in enumerate(evidence.faces)
        for error in face.reconstructions
        if (error.solver, error.steps) == (solver, steps)
    }


def create_restoration_measure(method: str, attack: str | None, group: str = TRAINING_SUBJECTS) -> Measure:
    """Create the measure of `DemorphingTrial.success_rate` in percent. `attack` is None for bona fide photos."""
    return lambda evidence: {
        SampleKey(index, tuple(trial.subjects)): Sample(100 * trial.success_rate, trial.output_similarity)
        for index, trial in enumerate(evidence.list_trials(group, attack, method))
    }


def create_apcer_measure(method: str, attack: str) -> Measure:
    """Create the measure whose mean is the APCER in percent. The threshold, at 5% BPCER, is not resampled."""

    def measure(evidence: Evidence) -> dict[SampleKey, Sample]:
        bona_fide = [-trial.output_similarity for trial in evidence.list_trials(TRAINING_SUBJECTS, None, method)]
        if (threshold := DetectionScores(bona_fide, ()).compute_threshold(0.05)) is None:
            return {}
        samples = create_restoration_measure(method, attack)(evidence)
        return {key: Sample(100 * (-score <= threshold), score) for key, (_, score) in samples.items()}

    return measure


@dataclass(frozen=True)
class Statistic:
    """The mean of one measure, or the difference ("points") or ratio of the means of two on the same samples."""

    label: str
    unit: Unit
    measures: tuple[Measure, ...]

    def estimate(self, evidence: Evidence) -> Estimate | None:
        """Return the statistic with its interval, or None if `evidence` has no samples for which it is defined."""
        columns = [measure(evidence) for measure in self.measures]
        if not (keys := [key for key in columns[0] if all(key in column for column in columns)]):
            return None
        values, scores = np.array([[column[key] for column in columns] for key in keys], float).transpose(2, 0, 1)
        if self.unit == "ratio" and not values[:, 1].any():
            return None
        value, subjects = self._combine_means(values.mean(0)), [key.subjects for key in keys]
        low, high = compute_subject_interval(subjects, values, self._combine_means)
        # Identical outcomes give an interval of zero width. The rule of three bounds the rate of unobserved outcomes.
        if math.isclose(low, high, abs_tol=1e-9) and self.unit in ("percent", "points"):
            low, high = max(value - 300 / len(keys), -100 * (self.unit == "points")), min(value + 300 / len(keys), 100)
        return Estimate(
            value=value,
            interval=(low, high),
            means=tuple(values.mean(0)),
            sample_count=len(keys),
            subject_count=len({name for names in subjects for name in names}),
            typical_subjects=subjects[_find_typical_index(scores)],
        )

    def _combine_means(self, means: Array) -> float:
        if self.unit == "ratio":
            # A resample can have a denominator of 0. The floor keeps its ratio finite, and so valid in JSON.
            return float(means[0] / max(means[1], 1e-12))
        return float(means[0] - means[1] if self.unit == "points" else means[0])


@dataclass(frozen=True)
class Calculation:
    """A value that follows from the paper's own formulas or settings, whatever the model."""

    label: str
    unit: Unit
    compute: Callable[[], float]

    def estimate(self, evidence: Evidence) -> Estimate:
        """Return the exact value. `evidence` is not needed."""
        return Estimate(value=self.compute())


def _find_typical_index(scores: Array) -> int:
    """Return the row of `scores` whose last column and first-minus-last difference are nearest to their medians."""
    features = np.column_stack([scores[:, -1], scores[:, 0] - scores[:, -1]])
    deviations = np.abs(features - np.median(features, axis=0)) / (features.std(axis=0) + 1e-12)
    return int(deviations.sum(axis=1).argmin())

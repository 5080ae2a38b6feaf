"""The results of a vulnerability study (results.json), and how they are computed from its records."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from morphlab.evaluation.claims.results import ClaimResult
from morphlab.evaluation.store import StoredModel
from morphlab.evaluation.study_records import (
    BonaFideScores,
    DatasetRecord,
    FaceRecord,
    Histogram,
    PairRecord,
    ReconstructionError,
    Tally,
    Text,
    count_bins,
    create_histogram,
)
from morphlab.faces.frame import Array
from morphlab.io.documents import DocumentFormat
from morphlab.io.paths import ASSETS_DIRECTORY
from morphlab.metrics.statistics import compute_wilson_interval
from morphlab.metrics.verification import compute_attack_potential, compute_mmpmr
from morphlab.morphing.settings import Settings

STUDY_RESULTS_FORMAT = DocumentFormat("study-results", 1)
SHIPPED_STUDIES_DIRECTORY = ASSETS_DIRECTORY / "studies"
REPORT_FILE_NAMES = ("report.html", "scores.csv", "results.json")

Proportion = Annotated[float, Field(ge=0, le=1)]


class MatchRate(StoredModel):
    """An MMPMR with its 95% Wilson interval. All fields are unset if the matcher is not calibrated."""

    mmpmr: Proportion | None = None
    interval: tuple[Proportion, Proportion] | None = None
    morph_count: Annotated[Tally, Field(alias="morphs")] = 0


class MatcherResult(MatchRate):
    """One attack against one matcher.

    `pair_scores` is each morph's lower similarity to its two subjects, to four decimals and in the order of
    `StudyResults.pair_subjects`, or None without a detected face. `min_scores` is its histogram.
    """

    no_face_count: Annotated[Tally, Field(alias="no_face")]
    min_scores: Annotated[Histogram, Field(alias="worse_scores")]
    groups: dict[str, MatchRate] = Field(default_factory=dict)
    pair_scores: tuple[float | None, ...] = ()


class AttackResult(StoredModel):
    """One attack. `settings` and `nfe` are None for another tool's morphs; `attack_potential` is MAP[r, c]."""

    settings: dict[str, Any] | None
    nfe: Tally | None
    laplacian_energy_ratio: Annotated[float | None, Field(alias="detail")]
    matchers: dict[str, MatcherResult]
    attack_potential: Annotated[list[list[Proportion]], Field(alias="map")]


class ModelRecord(StoredModel):
    """The model of a study, and the hash of its weights."""

    name: Text
    sha256: str
    is_compact: bool


class StudyOptions(StoredModel):
    """The fields of the `StudyRequest`, with file names in place of paths. `architecture` names a `ModelSpec`."""

    architecture: str
    model: Text
    subjects: Text
    settings: list[dict[str, Any]]
    pairs: Text | None
    closest: int | None
    morphs: Text | None
    by: Text | None
    table: Text | None
    every: int
    paper: bool


class StudyResults(StoredModel):
    """The content of results.json. The keys from `dataset` on are optional, and `claims` needs `--paper`."""

    model: ModelRecord
    precision: str
    matchers: Annotated[dict[str, float | None], Field(min_length=1)]
    by: Text | None
    pair_count: Annotated[Tally, Field(alias="pairs")]
    problems: list[tuple[str, str]]
    attacks: dict[str, AttackResult]
    photos: dict[str, BonaFideScores]
    reconstructions: Annotated[list[ReconstructionError], Field(alias="round_trips")]
    dataset: DatasetRecord | None = None
    options: StudyOptions | None = None
    pair_subjects: tuple[tuple[Text, Text], ...] = ()
    claims: tuple[ClaimResult, ...] = ()

    @model_validator(mode="after")
    def _check_matchers_agree(self) -> Self:
        for name, attack in self.attacks.items():
            if attack.matchers.keys() != self.matchers.keys():
                raise ValueError(f"attacks.{name}.matchers must have the same keys as matchers")
            if any(len(result.pair_scores) != len(self.pair_subjects) for result in attack.matchers.values()):
                raise ValueError(f"pair_scores of attacks.{name} must have the same length as pair_subjects")
        return self

    def find_attack(self, settings: Settings) -> str | None:
        """Return the name of the attack that used `settings`, with or without registration."""
        expected = [settings.replace(register=register).get_effective_values() for register in (False, True)]
        return next((name for name, attack in self.attacks.items() if attack.settings in expected), None)


def list_shipped_studies() -> dict[str, Path]:
    """Return the results file of each shipped London study, by the name of its model."""
    return {path.stem: path for path in sorted(SHIPPED_STUDIES_DIRECTORY.glob("*.json"))}


def read_study_results(path: Path) -> StudyResults:
    """Read a results.json, or the one in the directory `path`.

    Raises:
        InputError: The file is unreadable or invalid. The message names the field.
    """
    return STUDY_RESULTS_FORMAT.read(path / "results.json" if path.is_dir() else path, StudyResults)


def aggregate_pairs(
    records: Sequence[PairRecord], settings: Mapping[str, dict[str, Any] | None], thresholds: Mapping[str, float | None]
) -> dict[str, Any]:
    """Compute the fields of `StudyResults` that derive from the pairs' records.

    Args:
        records: The pairs. Skipped pairs are omitted.
        settings: The settings of each attack, by name.
        thresholds: Each matcher's threshold, or None if it is not calibrated.
    """
    scored = [record for record in records if record.morphs]
    names = scored[0].morphs if scored else ()
    return {
        "pair_count": len(scored),
        "attacks": {name: _aggregate_attack(name, settings.get(name), scored, thresholds) for name in names},
        "pair_subjects": tuple(tuple(record.subjects) for record in scored),
    }


def _aggregate_attack(
    name: str, settings: dict[str, Any] | None, records: Sequence[PairRecord], thresholds: Mapping[str, float | None]
) -> AttackResult:
    morphs, groups = [record.morphs[name] for record in records], np.array([record.group for record in records])
    matchers, match_counts = {}, []
    for matcher, threshold in thresholds.items():
        scores = [[np.array(probes, float) for probes in morph.scores[matcher]] for morph in morphs]
        best = np.array([[np.fmax.reduce(probes) for probes in morph] for morph in scores])
        rates: dict[str, Any] = {}
        if threshold is not None:
            match_counts.append([[(probes > threshold).sum() for probes in morph] for morph in scores])
            by_group = {group: _compute_rate(best[groups == group], threshold) for group in sorted(set(groups))}
            rates = {**dict(_compute_rate(best, threshold)), "groups": by_group}
        matchers[matcher] = MatcherResult(
            no_face_count=int(np.isnan(best).any(1).sum()),
            min_scores=create_histogram(count_bins(best.min(1))),
            pair_scores=tuple(None if np.isnan(score) else round(float(score), 4) for score in best.min(1)),
            **rates,
        )
    probe_count = min(len(probes) for morph in morphs for subjects in morph.scores.values() for probes in subjects)
    ratios = [morph.laplacian_energy_ratio for morph in morphs if morph.laplacian_energy_ratio is not None]
    return AttackResult(
        settings=settings,
        nfe=morphs[0].nfe,
        laplacian_energy_ratio=fmean(ratios) if ratios else None,
        matchers=matchers,
        attack_potential=(
            compute_attack_potential(np.array(match_counts).swapaxes(0, 1), probe_count).tolist()
            if match_counts
            else []
        ),
    )


def _compute_rate(best_scores: Array, threshold: float) -> MatchRate:
    mmpmr = compute_mmpmr(best_scores, threshold)
    interval = compute_wilson_interval(mmpmr, len(best_scores))
    return MatchRate(mmpmr=mmpmr, interval=interval, morph_count=len(best_scores))


def aggregate_reconstructions(records: Sequence[FaceRecord]) -> list[ReconstructionError]:
    """Return the mean errors over all faces, for each forward solver and N_F."""
    errors_by_cell = defaultdict(list)
    for error in (error for record in records for error in record.reconstructions):
        errors_by_cell[error.solver, error.steps].append(error)
    return [
        ReconstructionError(
            solver=solver,
            steps=steps,
            face_count=len(errors),
            mse=fmean(error.mse for error in errors),
            lpips=None if errors[0].lpips is None else fmean(error.lpips or 0 for error in errors),
        )
        for (solver, steps), errors in errors_by_cell.items()
    ]

"""Measures the matchers' thresholds on a directory of subjects, on request or after a download."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from morphlab.artifacts.fetch import fetch_artifact
from morphlab.catalog import get_artifact
from morphlab.datasets.london import LONDON
from morphlab.datasets.subjects import Subject, scan_directory
from morphlab.errors import InputError
from morphlab.evaluation.workers import WorkerPool
from morphlab.faces.frame import Array
from morphlab.io.paths import to_printable
from morphlab.metrics.verification import count_allowed_false_matches
from morphlab.recognition.calibration import (
    Calibration,
    compute_calibration,
    get_user_calibration_path,
    remove_calibrations,
    save_calibrations,
)
from morphlab.recognition.matchers import Matcher
from morphlab.recognition.registry import DEFAULT_CROP
from morphlab.recognition.scorer import Scorer
from morphlab.tasks import Progress, Task
from morphlab.validation import check_number


@dataclass(frozen=True)
class CalibrationResult:
    """The calibrations by matcher, and the reason for each skipped subject or image."""

    calibrations: dict[str, Calibration]
    skipped: list[str]


@dataclass(frozen=True)
class FetchResult:
    """The outcome of `fetch_and_calibrate`.

    Attributes:
        name: The artifact's name.
        is_new: False if it was installed already.
        calibration: The calibrations that were measured afterwards, if any.
        uncalibrated_matchers: The matchers that cannot be calibrated until the London set is fetched.
    """

    name: str
    is_new: bool
    calibration: CalibrationResult | None
    uncalibrated_matchers: list[str]


def calibrate_matchers(
    directory: Path, matchers: Sequence[Matcher], false_match_rate: float = 0.001
) -> Task[CalibrationResult]:
    """Compare each subject's photo with every subject's first probe, and find each matcher's threshold.

    Args:
        directory: A directory of subjects with two photos each.
        matchers: The matchers to calibrate.
        false_match_rate: The FMR at the threshold.

    Raises:
        InputError: `false_match_rate` is out of range, or there are too few usable subjects to measure it.
    """
    check_number("false_match_rate", false_match_rate, 1e-6, 0.5)
    scan, pool = scan_directory(directory), WorkerPool(matchers)
    # Reject a directory that is too small before reading it.
    complete_count = sum(subject.probe is not None for subject in scan.subjects)
    count_allowed_false_matches(complete_count * (complete_count - 1), false_match_rate)

    embeddings, skipped = [], [f"{file.path}: {file.reason}" for file in scan.skipped]
    for done, subject in enumerate(scan.subjects):
        yield Progress("Reading subjects", done, len(scan.subjects))
        try:
            embeddings.append(_embed_subject(subject, pool))
        except InputError as error:
            skipped.append(str(error))
    count_allowed_false_matches(len(embeddings) * (len(embeddings) - 1), false_match_rate)

    calibrations, source = {}, to_printable(directory.resolve().name)
    for matcher in matchers:
        references, probes = np.stack([by_matcher[matcher.name] for by_matcher in embeddings], axis=1)
        calibrations[matcher.name] = compute_calibration(matcher, references, probes, false_match_rate, source)
    return CalibrationResult(calibrations, skipped)


def _embed_subject(subject: Subject, pool: WorkerPool) -> dict[str, Array]:
    """Return the stacked embeddings of the subject's photo and first probe, by matcher."""
    if subject.probe is None:
        raise InputError(f"{subject.name} has only one photo.")
    photo, probe = (pool.submit_photo(path, subject.name).value.embeddings for path in (subject.photo, subject.probe))
    embeddings = {}
    for name in photo:
        if (first := photo[name]) is None or (second := probe[name]) is None:
            raise InputError(f"{name} detects no face in a photo of {subject.name}.")
        embeddings[name] = np.stack([first, second])
    return embeddings


def fetch_and_calibrate(
    name: str, device: torch.device, source: Path | None = None, crop: str = DEFAULT_CROP
) -> Task[FetchResult]:
    """Install an artifact; then, if the London set is installed, calibrate every uncalibrated matcher on it.

    Args:
        name: The artifact's name.
        device: The device that runs the matchers.
        source: A local file or directory to install instead of downloading.
        crop: The crop that the matchers are calibrated for.

    Raises:
        MorphlabError: The artifact is unknown or invalid, or it could not be downloaded or stored.
    """
    is_new = yield from fetch_artifact(get_artifact(name), source)
    if is_new:
        # A threshold that was measured with the previous weights would give wrong verdicts.
        remove_calibrations(get_user_calibration_path(), name)
    matchers = Scorer(device, crop).uncalibrated_matchers
    if not (matchers and LONDON.is_installed):
        return FetchResult(name, is_new, None, [matcher.name for matcher in matchers])
    result = yield from calibrate_matchers(LONDON.path, matchers)
    save_calibrations(get_user_calibration_path(), result.calibrations)
    return FetchResult(name, is_new, result, [])

"""A matcher's decision threshold, measured on subjects with two photos each, and the file that stores it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, TypedDict

import numpy as np
from pydantic import Field

from morphlab.faces.frame import Array
from morphlab.io.documents import DocumentFormat
from morphlab.io.paths import ASSETS_DIRECTORY, get_data_directory, to_printable
from morphlab.metrics.verification import compute_threshold
from morphlab.recognition.matchers import Matcher
from morphlab.validation import FrozenModel, Range

CALIBRATION_FORMAT = DocumentFormat("calibration", 1)


class Calibration(FrozenModel):
    """A matcher's operating point. The field names are the keys of the calibration file.

    Attributes:
        threshold: A similarity above it is a match.
        false_match_rate: The FMR that the threshold was chosen for.
        false_rejection_rate: The FNMR at the threshold.
        people: The number of subjects.
        source: The name of their directory.
        weights_sha256: The digest of the weights, for a matcher that was loaded from a user's file.
    """

    threshold: Annotated[float, Field(strict=True, allow_inf_nan=False)]
    false_match_rate: Annotated[float, Range(0, 1)]
    false_rejection_rate: Annotated[float, Range(0, 1)]
    people: Annotated[int, Field(strict=True, ge=0)]
    source: str
    weights_sha256: str | None = None


class _CalibrationFile(TypedDict):
    matchers: dict[str, Calibration]


def compute_calibration(
    matcher: Matcher, references: Array, probes: Array, false_match_rate: float, source: str
) -> Calibration:
    """Find the lowest threshold that at most `false_match_rate` of the non-mated scores exceed.

    Args:
        matcher: The matcher that computed the embeddings.
        references: One embedding per subject, of shape (subjects, dimensions).
        probes: The embedding of another photo of each subject, in the same order.
        false_match_rate: The target FMR.
        source: The name of the data set.

    Returns:
        The calibration.

    Raises:
        InputError: There are too few subjects to measure `false_match_rate`.
    """
    scores = np.stack([matcher.compute_similarity(reference, probes) for reference in references])
    threshold = compute_threshold(scores[~np.eye(len(scores), dtype=bool)], false_match_rate)
    return Calibration(
        threshold=float(threshold),
        false_match_rate=false_match_rate,
        false_rejection_rate=(scores.diagonal() <= threshold).mean(),
        people=len(scores),
        source=to_printable(source),
        weights_sha256=matcher.weights_sha256,
    )


def get_user_calibration_path() -> Path:
    """Return the calibration file that applies unless another is given."""
    return get_data_directory() / "calibration.json"


def load_calibrations(path: Path | None = None) -> dict[str, Calibration]:
    """Return the shipped calibrations by matcher name, overridden by those in `path` or else in the user's file.

    Raises:
        InputError: `path` is missing, or a file is invalid. The message names the field.
    """
    overrides = _read_calibrations(path) if path else _read_if_exists(get_user_calibration_path())
    return _read_calibrations(ASSETS_DIRECTORY / "calibration.json") | overrides


def save_calibrations(path: Path, calibrations: Mapping[str, Calibration]) -> None:
    """Add `calibrations` to the file at `path`, keeping its entries for other matchers."""
    _write_calibrations(path, {**_read_if_exists(path), **calibrations})


def remove_calibrations(path: Path, matcher_name: str) -> None:
    """Remove one matcher's calibrations, for every crop, from the file at `path`."""
    calibrations = _read_if_exists(path)
    remaining = {name: entry for name, entry in calibrations.items() if name.partition(" (")[0] != matcher_name}
    if remaining != calibrations:
        _write_calibrations(path, remaining)


def _read_calibrations(path: Path) -> dict[str, Calibration]:
    return CALIBRATION_FORMAT.read(path, _CalibrationFile)["matchers"]


def _read_if_exists(path: Path) -> dict[str, Calibration]:
    return _read_calibrations(path) if path.exists() else {}


def _write_calibrations(path: Path, calibrations: Mapping[str, Calibration]) -> None:
    entries = {name: calibration.model_dump(exclude_none=True) for name, calibration in calibrations.items()}
    CALIBRATION_FORMAT.write(path, {"matchers": entries})

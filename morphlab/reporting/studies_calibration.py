"""Describes calibrations and downloads, one sentence per line."""

from morphlab.evaluation.calibration import CalibrationResult, FetchResult


def format_calibration_result(result: CalibrationResult) -> list[str]:
    """Return one line per matcher, with its threshold and error rates."""
    return [
        f"{name}: threshold {calibration.threshold:.4f} at a false match rate (FMR) of "
        f"{calibration.false_match_rate * 100:g}%, with a false non-match rate (FNMR) of "
        f"{calibration.false_rejection_rate:.1%} ({calibration.people} subjects, {len(result.skipped)} skipped)."
        for name, calibration in result.calibrations.items()
    ]


def format_fetch_result(result: FetchResult) -> list[str]:
    """Return the artifact's status, followed by the matchers that were or could not be calibrated."""
    lines = [f"{result.name} is {'ready' if result.is_new else 'already installed'}."]
    if result.calibration:
        lines += format_calibration_result(result.calibration)
    if result.uncalibrated_matchers:
        lines.append(f"{', '.join(result.uncalibrated_matchers)}: no verdicts until london is fetched.")
    return lines

"""The `calibrate` command."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from morphlab.cli.arguments import Number, SubjectDirectory
from morphlab.cli.console import print_skipped, run_with_progress
from morphlab.cli.options import CropOption, DeviceOption, MatchersOption
from morphlab.recognition.registry import DEFAULT_CROP


def calibrate(
    subjects: SubjectDirectory,
    /,
    *,
    false_match_rate: Number = 0.001,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    matchers: MatchersOption = None,
    crop: CropOption = DEFAULT_CROP,
    device: DeviceOption = None,
) -> None:
    """Set the matchers' thresholds from a directory of subjects with two photos each.

    Args:
        subjects: A directory of subjects, or london.
        false_match_rate: The false match rate (FMR) at the threshold.
        output: The calibration file to update. Default: the file that every command reads.
    """
    from morphlab.evaluation.calibration import calibrate_matchers
    from morphlab.models.device import select_device
    from morphlab.recognition.calibration import get_user_calibration_path, load_calibrations, save_calibrations
    from morphlab.recognition.loading import load_matchers
    from morphlab.reporting.studies_calibration import format_calibration_result

    output = output or get_user_calibration_path()
    if output.exists():
        load_calibrations(output)  # Reject a file in another format before the photos are read.
    loaded_matchers = load_matchers(matchers, select_device(device), crop)
    result = run_with_progress(calibrate_matchers(subjects, loaded_matchers, false_match_rate))
    print_skipped(result.skipped)
    save_calibrations(output, result.calibrations)
    print(*format_calibration_result(result), f"Wrote {output}", sep="\n")

"""The `fetch` command."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from morphlab.artifacts.registry import Artifact
from morphlab.catalog import get_artifact, list_artifacts
from morphlab.cli.console import run_with_progress
from morphlab.cli.options import DeviceOption
from morphlab.io.paths import get_data_directory


def fetch(
    artifact: str | None = None,
    /,
    *,
    source: Annotated[Path | None, Parameter(name="--from")] = None,
    device: DeviceOption = None,
) -> None:
    """Download an optional model or the London set. With no name, list them.

    Args:
        artifact: The name of the model or data set.
        source: Install from this file or directory instead of downloading.
    """
    if artifact is None:
        print(*map(_describe_artifact, list_artifacts()), f"They are stored in {get_data_directory()}", sep="\n")
        return
    print(_describe_artifact(get_artifact(artifact)), flush=True)

    from morphlab.evaluation.calibration import fetch_and_calibrate
    from morphlab.models.device import select_device
    from morphlab.reporting.studies_calibration import format_fetch_result

    result = run_with_progress(fetch_and_calibrate(artifact, select_device(device), source))
    print(*format_fetch_result(result), sep="\n")


def _describe_artifact(artifact: Artifact) -> str:
    status = "present" if artifact.is_installed else "absent"
    terms = f"About {artifact.size_megabytes} MB. Licence: {artifact.license}."
    return f"{artifact.name:13} {status:8} {artifact.description}\n{'':23}{terms}"

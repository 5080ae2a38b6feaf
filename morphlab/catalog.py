"""The complete list of downloads. Importing this module imports, without torch, every module that registers one."""

import morphlab.datasets.london
import morphlab.models.backbones
import morphlab.models.registry
import morphlab.recognition.registry  # noqa: F401
from morphlab.artifacts.registry import ARTIFACTS, Artifact


def list_artifacts() -> list[Artifact]:
    """Return every artifact, sorted by name."""
    return sorted(ARTIFACTS, key=lambda artifact: artifact.name)


def get_artifact(name: str) -> Artifact:
    """Return the artifact called `name`.

    Raises:
        InputError: There is none. The message lists the valid names.
    """
    return ARTIFACTS.get(name)

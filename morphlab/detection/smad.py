"""Single-image morphing attack detection (S-MAD) with a trained network."""

from pathlib import Path

import torch
from pydantic import BaseModel, ValidationError

from morphlab.detection.decisions import DetectorCalibration
from morphlab.detection.preprocessing import crop_face_region
from morphlab.errors import InputError
from morphlab.faces.frame import Array
from morphlab.io.paths import ASSETS_DIRECTORY
from morphlab.models.detector import load_detector
from morphlab.models.device import translate_memory_errors
from morphlab.models.tensors import to_tensor


class DetectorMetadata(BaseModel):
    """The metadata of a `detector-weights` file.

    Attributes:
        backbone: A name in `BACKBONES`.
        trained_on: The kinds of morph that the network was trained on.
        source: The name of the data set.
        people: The training subjects.
        scores: The scores of held-out clean images, by detector name and then by kind of image.
        calibrations: By detector name. Files of morphlab 0.1 have none, and so give scores but no decisions.
        matcher: The matcher with which the D-MAD detectors were calibrated.
    """

    backbone: str
    trained_on: str
    source: str
    people: list[str]
    scores: dict[str, dict[str, list[float]]]
    calibrations: dict[str, DetectorCalibration] = {}
    matcher: str | None = None


class SingleImageDetector:
    """A trained network and its `metadata`.

    Args:
        path: A `detector-weights` file, or None for the shipped one.
        device: Where the network runs.

    Raises:
        InputError: The file does not hold a detector.
    """

    @translate_memory_errors()
    def __init__(self, path: Path | None, device: torch.device) -> None:
        path = path or ASSETS_DIRECTORY / "detector.safetensors"
        network, metadata = load_detector(path)
        self._network, self._device = network.to(device), device
        try:
            self.metadata = DetectorMetadata.model_validate(metadata)
        except ValidationError as error:
            problem = error.errors()[0]
            field = ".".join(map(str, problem["loc"]))
            raise InputError(f"{path} has invalid metadata: {field}: {problem['msg']}.") from error

    @property
    def subjects(self) -> list[str]:
        """The names of the training subjects."""
        return self.metadata.people

    @translate_memory_errors()
    def compute_logit_map(self, pixels: Array) -> Array:
        """Return the log-odds for "morph" at each location of the face region of the aligned `pixels`."""
        logits: Array = self._network(to_tensor([crop_face_region(pixels)]).to(self._device))[0, 0].cpu().numpy()
        return logits

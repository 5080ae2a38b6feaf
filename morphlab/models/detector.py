"""The S-MAD network: a timm backbone with a morph logit at every spatial position."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from morphlab.artifacts.files import CHECKPOINT_PATTERNS, find_file
from morphlab.io.tensor_files import TensorFormat
from morphlab.models.backbones import BACKBONES
from morphlab.models.checkpoints import load_strictly, read_checkpoint

DETECTOR_WEIGHTS = TensorFormat("detector-weights", 1)
BACKBONE_WEIGHTS = TensorFormat("backbone-weights", 1)


def _create_backbone(name: str) -> Any:
    import timm

    spec = BACKBONES.get(name)
    return timm.create_model(spec.architecture, features_only=True, out_indices=(spec.last_stage,))


class DetectorNetwork(nn.Module):
    """A fully convolutional classifier. `features` and `vote` are tensor names of the weights format.

    Args:
        backbone: A name in `BACKBONES`.
    """

    def __init__(self, backbone: str) -> None:
        super().__init__()
        self.features = _create_backbone(backbone)
        self.vote = nn.Conv2d(self.features.feature_info.channels()[0], 1, 1)

    def forward(self, images: Tensor) -> Tensor:
        """Return a map of logits for "morph". The image's score is the map's mean."""
        # A high-pass filter with compressed edges keeps the network from memorizing the few training subjects.
        texture = torch.asinh(40 * (images - F.avg_pool2d(images, 7, 1, 3, count_include_pad=False)))
        logits: Tensor = self.vote(self.features(texture)[0]).float()
        return logits


def install_backbone(name: str, source: Path, target: Path) -> None:
    """Write to `target` those stages of the timm checkpoint at or in `source` that the backbone `name` uses."""
    path, backbone = find_file(source, *CHECKPOINT_PATTERNS), _create_backbone(name)
    tensors = read_checkpoint(path)
    state_dict = {key: tensors[key] for key in backbone.state_dict() if key in tensors}
    load_strictly(lambda: backbone, state_dict, path, BACKBONES.get(name).architecture)
    BACKBONE_WEIGHTS.write(target, backbone.state_dict(), {})


def create_pretrained_detector(backbone: str) -> DetectorNetwork:
    """Return an untrained detector whose `backbone` has its ImageNet weights.

    Raises:
        InputError: The backbone is unknown or has not been fetched.
    """
    network = DetectorNetwork(backbone)
    network.features.load_state_dict(BACKBONE_WEIGHTS.read(BACKBONES.get(backbone).artifact.require_path())[0])
    return network


def load_detector(path: Path) -> tuple[DetectorNetwork, dict[str, Any]]:
    """Return a trained detector and its metadata.

    Raises:
        InputError: The file is not a complete detector.
    """
    tensors, metadata = DETECTOR_WEIGHTS.read(path)
    return load_strictly(lambda: DetectorNetwork(metadata.get("backbone", "")), tensors, path, "a detector"), metadata

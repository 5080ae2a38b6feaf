"""The matchers that run IResNet-100 in torch, and their installation."""

import re
from collections.abc import Collection
from pathlib import Path

import torch

from morphlab.artifacts.files import CHECKPOINT_PATTERNS, find_file
from morphlab.errors import InputError
from morphlab.faces.frame import Array
from morphlab.io.tensor_files import TensorFormat
from morphlab.models.checkpoints import read_checkpoint
from morphlab.models.device import translate_memory_errors
from morphlab.models.iresnet import load_iresnet
from morphlab.recognition.calibration import get_user_calibration_path, remove_calibrations
from morphlab.recognition.crops import to_network_input

IRESNET_WEIGHTS = TensorFormat("iresnet-weights", 1)
_COLOR_ORDER_KEY = "colour_order"


class IResNetEmbedder:
    """Implements `Embedder` for a file written by `install_iresnet`."""

    @translate_memory_errors()
    def __init__(self, path: Path, device: torch.device) -> None:
        tensors, metadata = IRESNET_WEIGHTS.read(path)
        self._network = load_iresnet(tensors, path).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._device, self._expects_bgr = device, metadata.get(_COLOR_ORDER_KEY) == "BGR"
        self.runtime = str(device)

    @translate_memory_errors()
    def embed_crop(self, crop: Array) -> Array:
        rgb = torch.from_numpy(to_network_input(crop)).to(self._device)
        embedding: Array = self._network(rgb.flip(1) if self._expects_bgr else rgb)[0].cpu().numpy()
        return embedding


def install_iresnet(name: str, is_adaface_variant: bool, source: Path, target: Path) -> None:
    """Convert a published checkpoint to a safetensors file, and remove the calibrations of the previous weights.

    Args:
        name: The matcher's name.
        is_adaface_variant: The architecture that this matcher's checkpoints have.
        source: The checkpoint, or the directory that contains it.
        target: The file to write.

    Raises:
        InputError: The checkpoint is not an IResNet-100, or is the other architecture.
    """
    path = find_file(source, *CHECKPOINT_PATTERNS)
    tensors = read_checkpoint(path)
    network = load_iresnet(tensors, path)
    if network.is_adaface_variant != is_adaface_variant:
        architecture = "AdaFace's" if network.is_adaface_variant else "ArcFace's or ElasticFace's"
        raise InputError(f"{path.name} is not {name}: it has {architecture} architecture.")
    IRESNET_WEIGHTS.write(target, network.state_dict(), {_COLOR_ORDER_KEY: _detect_color_order(path, tensors)})
    remove_calibrations(get_user_calibration_path(), name)


def _detect_color_order(path: Path, tensor_names: Collection[str]) -> str:
    if IRESNET_WEIGHTS.matches(path):
        return str(IRESNET_WEIGHTS.read(path)[1].get(_COLOR_ORDER_KEY, "RGB"))
    # A CVLface repository has model.safetensors at its root, and model.pt and model.yaml in pretrained_model/.
    for config_path in (path.with_name("model.yaml"), path.parent / "pretrained_model/model.yaml"):
        if config_path.is_file() and (match := re.search(rb"color_space:\W*(RGB|BGR)", config_path.read_bytes())):
            return match[1].decode()
    # Only AdaFace's original checkpoints have this prefix, and they expect BGR.
    return "BGR" if "model.input_layer.0.weight" in tensor_names else "RGB"

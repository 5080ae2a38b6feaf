"""LPIPS with the VGG-16 backbone, as Fast-DiM reports it."""

import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from morphlab.artifacts.files import find_file, verify_sha256
from morphlab.errors import InputError
from morphlab.io.tensor_files import TensorFormat
from morphlab.models.checkpoints import read_checkpoint, select_prefix
from morphlab.models.device import translate_memory_errors
from morphlab.recognition import registry

VGG_FEATURES = TensorFormat("vgg16-features", 1)


class Lpips:
    """The learned perceptual image patch similarity.

    Args:
        features: VGG-16's convolutions, named as in torchvision's `features`: "0.weight" and so on.
        source: The file that they came from, for the error message.
        device: The device to run on.

    Raises:
        InputError: `features` is incomplete.
    """

    @translate_memory_errors()
    def __init__(self, features: Mapping[str, Tensor], source: Path, device: torch.device) -> None:
        import lpips

        # lpips would download the backbone itself, so it is built with random weights and then loaded strictly.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            network = lpips.LPIPS(net="vgg", pretrained=False, pnet_rand=True, verbose=False)
        # The heads' legacy format needs weights_only=False. The file is part of the lpips package, like its code.
        heads = torch.load(Path(lpips.__file__).with_name("weights") / "v0.1/vgg.pth", "cpu", weights_only=False)
        for index, head in enumerate(network.lins):
            head.load_state_dict(select_prefix(heads, f"lin{index}."))
        try:
            network.net.load_state_dict({key: features[key.partition(".")[2]] for key in network.net.state_dict()})
        except (KeyError, RuntimeError) as error:
            raise InputError(f"{source.name} does not contain the weights of VGG-16.") from error
        self._network = network.requires_grad_(False).to(device, memory_format=torch.channels_last)
        self._device = device

    @translate_memory_errors()
    def compute_distance(self, first: Image.Image, second: Image.Image) -> float:
        """Return the distance between two RGB images of the same size."""
        pair = torch.from_numpy(np.array([first, second])).permute(0, 3, 1, 2).to(self._device) / 127.5 - 1
        return float(self._network(pair[:1], pair[1:]))


def load_lpips(device: torch.device) -> Lpips:
    """Load LPIPS on `device`.

    Raises:
        InputError: Its backbone has not been fetched.
    """
    path = registry.LPIPS_ARTIFACT.require_path()
    return Lpips(VGG_FEATURES.read(path)[0], path, device)


def install_lpips(source: Path, target: Path) -> None:
    """Write to `target` the convolutions of timm's VGG-16 file, which is at or in `source`.

    Raises:
        InputError: The file is not the published one.
    """
    path = find_file(source, "*.safetensors")
    verify_sha256(path, registry.VGG16_SHA256, "lpips")
    VGG_FEATURES.write(target, select_prefix(read_checkpoint(path), "features."), {})

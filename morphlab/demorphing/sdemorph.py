"""SDeMorph inference: the outputs are those of the network's two decoders, only resized."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from morphlab.demorphing.base import Demorpher, Separation
from morphlab.faces.face import Face
from morphlab.faces.frame import FRAME_SIZE, Array
from morphlab.models.device import translate_memory_errors
from morphlab.models.sdemorph import SHIPPED_WEIGHTS, TIMESTEPS, add_noise, load_sdemorph
from morphlab.models.tensors import to_pixel_arrays, to_tensor


class SDeMorph(Demorpher):
    """A trained branched U-Net.

    Args:
        weights: A file from `morphlab train --network demorpher`, or None for the shipped weights.
        device: The inference device.

    Raises:
        InputError: `weights` is not a complete SDeMorph file.
    """

    noise_levels = (TIMESTEPS, 200, 100, 50, 20, 0)

    def __init__(self, weights: Path | None, device: torch.device) -> None:
        self.network, metadata = load_sdemorph(weights or SHIPPED_WEIGHTS)
        with translate_memory_errors():
            self.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._device, self.name, self.subjects = device, weights.name if weights else "shipped", metadata["people"]
        self.held_out_pairs = [(a, b) for a, b in metadata["held_out"]]
        self.subject_embeddings = {name: np.array(rows) for name, rows in metadata["embeddings"].items()}

    def separate(self, face: Face) -> Separation:
        """Return the network's outputs at t = 0."""
        return Separation(self.separate_at_level(face, 0)[1:])

    def separate_at_level(self, face: Face, t: int) -> tuple[Array, ...]:
        """Return the input at noise level `t`, with seeded noise, and the network's two outputs for it."""
        image, level = _resize(to_tensor([face.pixels]), self.network.image_size), torch.tensor([t])
        x_t = add_noise(image, level, torch.randn(image.shape, generator=torch.Generator().manual_seed(0)))
        with translate_memory_errors():
            x_t = x_t.to(self._device)
            return tuple(
                to_pixel_arrays(_resize(torch.cat([x_t, *self.network(x_t, level.to(self._device))]), FRAME_SIZE))
            )


def _resize(images: Tensor, size: int) -> Tensor:
    return F.interpolate(images, size, mode="bicubic", antialias=True)

"""Layers shared by `diffae-small` and SDeMorph, which both operate on square patches of pixels."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def initialize_to_zero[Module: nn.Module](module: Module) -> Module:
    """Set every parameter of `module` to zero, and return it."""
    for parameter in module.parameters():
        nn.init.zeros_(parameter)
    return module


def embed_sinusoidally(values: Tensor, frequencies: Tensor) -> Tensor:
    """Return the cosines and sines of `values` (N,) at each of `frequencies` (K,), shaped (N, 2 K)."""
    angles = values[:, None] * frequencies
    return torch.cat([angles.cos(), angles.sin()], dim=1)


def to_patches(images: Tensor, patch_size: int) -> Tensor:
    """Rearrange (N, 3, H, W) images so that each patch is one channels-last pixel."""
    return F.pixel_unshuffle(images, patch_size).contiguous(memory_format=torch.channels_last)


class GatedOutput(nn.Conv2d):
    """The last layer: predicts an offset and a gain on the input for each pixel, and returns a float32 image."""

    def __init__(self, channels: int, patch_size: int, kernel_size: int) -> None:
        super().__init__(channels, 2 * 3 * patch_size**2, kernel_size, padding=kernel_size // 2)
        self._patch_size = patch_size

    def forward(self, features: Tensor, patches: Tensor) -> Tensor:  # type: ignore[override]
        offset, gain = super().forward(features).float().chunk(2, dim=1)
        return F.pixel_shuffle(torch.addcmul(offset, gain, patches), self._patch_size).contiguous()

"""Conversion between pixel arrays, float (H, W, 3) in [0, 255], and image tensors, (N, 3, H, W) in [-1, 1]."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


def to_tensor(pixel_arrays: Sequence[NDArray[Any]]) -> Tensor:
    """Stack pixel arrays into a float32 image tensor on the CPU."""
    return torch.from_numpy(np.stack(pixel_arrays)).permute(0, 3, 1, 2).contiguous().float() / 127.5 - 1


def to_pixel_arrays(images: Tensor) -> NDArray[Any]:
    """Convert an image tensor to a float array of shape (N, H, W, 3), clamped to [0, 255]."""
    return to_channels_last_arrays((images.clamp(-1, 1) + 1) * 127.5)


def to_channels_last_arrays(images: Tensor) -> NDArray[Any]:
    """Convert a tensor of shape (N, C, H, W) to an array of shape (N, H, W, C) with the same values."""
    return images.permute(0, 2, 3, 1).contiguous().cpu().numpy()

"""SDeMorph's branched U-Net (Shukla 2023, arXiv 2308.11442)."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from morphlab.errors import InputError
from morphlab.io.paths import ASSETS_DIRECTORY
from morphlab.io.tensor_files import TensorFormat
from morphlab.models.checkpoints import load_strictly
from morphlab.models.layers import GatedOutput, embed_sinusoidally, to_patches

SDEMORPH_WEIGHTS = TensorFormat("sdemorph-weights", 1)
SHIPPED_WEIGHTS = ASSETS_DIRECTORY / "sdemorph.safetensors"
TIMESTEPS = 300
# By image size: the channel count at each resolution, from a quarter of the image down to 8 px.
WIDTHS = {128: (48, 64, 96), 256: (64, 96, 128, 160)}
_PATCH_SIZE = 4
_GRID_SHAPE = (24, 8, 8)  # of the feature map from which the latent is read
_MAP_SHAPE = (12, 32, 32)  # of the feature map to which each decoder expands the latent
_LATENT_SIZE = 128
_EMBEDDING_SIZE = 64


def add_noise(images: Tensor, t: Tensor, noise: Tensor) -> Tensor:
    """Apply the forward process, whose betas rise linearly from 1e-4 to 0.02.

    Args:
        images: Clean images.
        t: Each image's integer noise level, from 0 (no noise) to `TIMESTEPS`.
        noise: Standard Gaussian noise, shaped like `images`.
    """
    betas = F.pad(torch.linspace(1e-4, 0.02, TIMESTEPS, device=t.device), (1, 0))
    alpha_bar = (1 - betas).cumprod(0)[t].view(-1, 1, 1, 1)
    return alpha_bar.sqrt() * images + (1 - alpha_bar).sqrt() * noise


class _ResidualBlock(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv1, self.norm1 = nn.Conv2d(channels, channels, 3, padding=1, bias=False), nn.BatchNorm2d(channels)
        self.conv2, self.norm2 = nn.Conv2d(channels, channels, 3, padding=1, bias=False), nn.BatchNorm2d(channels)
        self.time_modulation = nn.Linear(_EMBEDDING_SIZE, channels)
        nn.init.constant_(self.norm2.weight, 0.3)

    def forward(self, x: Tensor, embedding: Tensor) -> Tensor:
        hidden = F.silu(self.norm1(self.conv1(x)) + self.time_modulation(embedding)[:, :, None, None])
        output: Tensor = x + self.norm2(self.conv2(hidden))
        return output


class _Decoder(nn.Module):
    def __init__(self, widths: Sequence[int]) -> None:
        """`widths` run from 8 px upward."""
        super().__init__()
        self.coarse_expansion = _create_expansion(_GRID_SHAPE, widths[0])
        # A direct path from the latent to 32 px learns to draw the training subjects in a fraction of the steps.
        self.fine_expansion = _create_expansion(_MAP_SHAPE, widths[2])
        self.upsamplers = nn.ModuleList(nn.ConvTranspose2d(coarse, fine, 2, 2) for coarse, fine in pairwise(widths))
        # The decoders start from the latent alone: copying through the skips delays learning the subjects.
        self.skip_gains = nn.ParameterList(torch.zeros(width, 1, 1) for width in widths)
        self.blocks = nn.ModuleList(_ResidualBlock(width) for width in widths)
        self.head = GatedOutput(widths[-1], _PATCH_SIZE, 1)
        self.head.weight.data.mul_(0.1)

    def forward(self, latent: Tensor, skips: list[Tensor], patches: Tensor, embedding: Tensor) -> Tensor:
        hidden = self.coarse_expansion(latent)
        for level, (gain, block, skip) in enumerate(zip(self.skip_gains, self.blocks, skips[::-1], strict=True)):
            hidden = gain.to(skip.dtype) * skip + (self.upsamplers[level - 1](hidden) if level else hidden)
            hidden = block(hidden + self.fine_expansion(latent) if level == 2 else hidden, embedding)
        output: Tensor = self.head(hidden, patches)
        return output


def _create_expansion(shape: tuple[int, int, int], channels: int) -> nn.Module:
    linear = nn.Linear(_LATENT_SIZE, torch.Size(shape).numel())
    return nn.Sequential(linear, nn.Unflatten(1, shape), nn.Conv2d(shape[0], channels, 1))


class BranchedUNet(nn.Module):
    """One encoder, and two decoders that share its latent and its skip connections.

    Args:
        image_size: A key of `WIDTHS`. Images are (N, 3, `image_size`, `image_size`) in [-1, 1].
    """

    def __init__(self, image_size: int) -> None:
        super().__init__()
        self.image_size, widths = image_size, WIDTHS[image_size]
        self.time_embedding = nn.Sequential(nn.Linear(32, _EMBEDDING_SIZE), nn.SiLU())
        self.downsamplers = nn.ModuleList([nn.Conv2d(3 * _PATCH_SIZE**2, widths[0], 1)])
        self.downsamplers.extend(nn.Conv2d(fine, coarse, 2, 2) for fine, coarse in pairwise(widths))
        self.blocks = nn.ModuleList(_ResidualBlock(width) for width in widths)
        self.bottleneck = nn.Sequential(nn.Conv2d(widths[-1], _GRID_SHAPE[0], 1), nn.Flatten())
        for before, after in pairwise((torch.Size(_GRID_SHAPE).numel(), 384, 384, 384, _LATENT_SIZE)):
            self.bottleneck.extend([nn.SiLU(), nn.Linear(before, after, bias=False), nn.BatchNorm1d(after)])
        self.decoders = nn.ModuleList(_Decoder(widths[::-1]) for _ in range(2))

    def forward(self, x_t: Tensor, t: Tensor) -> tuple[Tensor, Tensor]:
        """Map a morph at noise level `t` (N,) to its two subjects at the same level, in no particular order."""
        embedding = self.time_embedding(embed_sinusoidally(t.float(), torch.logspace(0, -2.8, 16, device=t.device)))
        patches = to_patches(x_t, _PATCH_SIZE)
        hidden, skips = patches, []
        for downsample, block in zip(self.downsamplers, self.blocks, strict=True):
            hidden = block(downsample(hidden), embedding)
            skips.append(hidden)
        latent = self.bottleneck(hidden)
        first, second = (decoder(latent, skips, patches, embedding) for decoder in self.decoders)
        return first, second


def load_sdemorph(path: Path) -> tuple[BranchedUNet, dict[str, Any]]:
    """Read an `sdemorph-weights` file, and return the network and the metadata.

    Raises:
        InputError: The file has another format, or its tensors do not match the network.
    """
    tensors, metadata = SDEMORPH_WEIGHTS.read(path)
    if (image_size := metadata.get("image_size")) not in tuple(WIDTHS):
        raise InputError(f"{path.name}: image_size must be one of {', '.join(map(str, WIDTHS))}; got {image_size!r}.")
    return load_strictly(lambda: BranchedUNet(image_size), tensors, path, "SDeMorph"), metadata

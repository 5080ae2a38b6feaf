"""The learned part of the compact model. It has no normalization layers, so a crop and the full image agree."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

PATCH_SIZE = 4
_PATCH_CHANNELS = 3 * PATCH_SIZE**2
_EMBEDDING_SIZE = 64
_FREQUENCY_COUNT = 8


class ResidualBlock(nn.Module):
    """Two convolutions, with a scale and shift from the noise embedding between them."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1, bias=False)
        self.modulation = nn.Linear(_EMBEDDING_SIZE, 2 * width)
        self.second = nn.Conv2d(width, width, 3, padding=1, bias=False)
        nn.init.zeros_(self.second.weight)

    def forward(self, x: Tensor, embedding: Tensor) -> Tensor:
        scale, shift = self.modulation(embedding)[:, :, None, None].chunk(2, dim=1)
        hidden = F.silu(torch.addcmul(shift, self.first(x), 1 + scale))
        output: Tensor = x + self.second(hidden)
        return output


class UNet(nn.Module):
    """Maps 4 x 4 patches of the Wiener estimate to a correction of it, in units of its expected error."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        fine, middle, coarse = widths
        self.embed = nn.Sequential(
            nn.Linear(2 * _FREQUENCY_COUNT, _EMBEDDING_SIZE),
            nn.SiLU(),
            nn.Linear(_EMBEDDING_SIZE, _EMBEDDING_SIZE),
            nn.SiLU(),
        )
        self.stem = nn.Conv2d(3 * _PATCH_CHANNELS + 2, fine, 1)
        self.blocks = nn.ModuleList(
            ResidualBlock(width) for width in (fine, middle, coarse, coarse, middle, fine, fine)
        )
        self.down = nn.ModuleList([nn.Conv2d(fine, middle, 2, stride=2), nn.Conv2d(middle, coarse, 2, stride=2)])
        self.up = nn.ModuleList([nn.Conv2d(coarse, middle, 1), nn.Conv2d(middle, fine, 1)])
        self.head = nn.Conv2d(fine, 3 * _PATCH_CHANNELS, 1)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)

    def forward(self, patches: Tensor, log_noise: Tensor) -> Tensor:
        """`patches` stacks the detail, the transition band, the upsampled thumbnail and two coordinates as channels."""
        angles = log_noise[:, None] * torch.linspace(0.2, 1.6, _FREQUENCY_COUNT, device=patches.device)
        embedding = self.embed(torch.cat([angles.cos(), angles.sin()], dim=1).to(patches.dtype))

        fine = self.blocks[0](self.stem(patches), embedding)
        middle = self.blocks[1](self.down[0](fine), embedding)
        x = self.blocks[3](self.blocks[2](self.down[1](middle), embedding), embedding)
        x = self.blocks[4](middle + F.interpolate(self.up[0](x), scale_factor=2), embedding)
        x = self.blocks[5](fine + F.interpolate(self.up[1](x), scale_factor=2), embedding)
        x = self.blocks[6](x, embedding)

        # The correction is mostly a local rescaling of two of the inputs, so they are added through learned gates.
        offset, detail_gate, band_gate = self.head(x).chunk(3, dim=1)
        detail, transition_band = patches[:, : 2 * _PATCH_CHANNELS].chunk(2, dim=1)
        return torch.addcmul(torch.addcmul(offset, detail_gate, detail), band_gate, transition_band)

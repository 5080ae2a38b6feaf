"""The learned core of `diffae-small`: a diffusion autoencoder of 64 px images in [-1, 1].

The denoiser is a U-Net with the preconditioning of Karras et al. (2022, "EDM").
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from morphlab.models.layers import GatedOutput, embed_sinusoidally, initialize_to_zero, to_patches

COARSE_SIZE = 64
LATENT_SIZE = 256
SIGMA_DATA = 0.5
_PATCH_SIZE = 2
_WIDTHS = (32, 64, 128, 128)  # at 32, 16, 8 and 4 px
_EMBEDDING_SIZE = 128
_FREQUENCY_COUNT = 16
_HEAD_SIZE = 64
_GRID_SHAPE = (32, 4, 4)  # of the feature map from which z is read, and to which it is expanded


def _normalize_channels(x: Tensor) -> Tensor:
    return F.rms_norm(x.permute(0, 2, 3, 1), (x.shape[1],), eps=1e-4).permute(0, 3, 1, 2)


class _ResidualBlock(nn.Module):
    def __init__(self, channels: int, conditioned: bool = True) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(channels, channels, 3, padding=1)
        self.conv2 = initialize_to_zero(nn.Conv2d(channels, channels, 3, padding=1))
        if conditioned:
            self.modulation = initialize_to_zero(nn.Linear(_EMBEDDING_SIZE, 2 * channels))

    def forward(self, x: Tensor, embedding: Tensor | None = None) -> Tensor:
        hidden = self.conv1(F.silu(_normalize_channels(x)))
        if embedding is not None:
            scale, shift = self.modulation(embedding)[:, :, None, None].chunk(2, dim=1)
            hidden = torch.addcmul(shift, hidden, 1 + scale)
        output: Tensor = x + self.conv2(F.silu(hidden))
        return output


class _SelfAttention(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.qkv = nn.Linear(channels, 3 * channels)
        self.projection = initialize_to_zero(nn.Linear(channels, channels))

    def forward(self, x: Tensor, embedding: Tensor) -> Tensor:
        tokens = self.qkv(_normalize_channels(x).flatten(2).mT)
        query, key, value = tokens.unflatten(2, (3, -1, _HEAD_SIZE)).permute(2, 0, 3, 1, 4)
        query, key = (F.rms_norm(part, (_HEAD_SIZE,), eps=1e-4).to(value.dtype) for part in (query, key))
        attended = F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        output: Tensor = x + self.projection(attended).mT.unflatten(2, x.shape[2:])
        return output


class _Stage(nn.ModuleList):
    """Residual blocks at one resolution, optionally with self-attention after the first."""

    def __init__(self, channels: int, depth: int, attention: bool = False) -> None:
        super().__init__(_ResidualBlock(channels) for _ in range(depth))
        if attention:
            self.insert(1, _SelfAttention(channels))

    def forward(self, x: Tensor, embedding: Tensor) -> Tensor:
        for layer in self:
            x = layer(x, embedding)
        return x


class SemanticEncoder(nn.Module):
    """Maps an image to z, which has unit variance in each dimension over the training set."""

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(3, _WIDTHS[0], 2, 2), nn.SiLU())
        for before, after in pairwise((_WIDTHS[0], 64, 96)):
            self.features.extend([nn.Conv2d(before, after, 2, 2), _ResidualBlock(after, conditioned=False)])
        self.features.append(nn.Conv2d(96, 128, 2, 2))
        self.reduction = nn.Conv2d(128, _GRID_SHAPE[0], 1)
        self.projection = nn.Linear(torch.Size(_GRID_SHAPE).numel(), LATENT_SIZE, bias=False)
        self.norm = nn.BatchNorm1d(LATENT_SIZE, affine=False, momentum=0.02)

    def forward(self, images: Tensor) -> Tensor:
        features = self.features((images / SIGMA_DATA).contiguous(memory_format=torch.channels_last))
        z: Tensor = self.norm(self.projection(self.reduction(F.silu(_normalize_channels(features))).flatten(1)).float())
        return z


class Denoiser(nn.Module):
    """EDM's raw network F. z modulates every block, and is also expanded into the 4 px feature map."""

    def __init__(self) -> None:
        super().__init__()
        self.noise_embedding = nn.Sequential(
            nn.Linear(2 * _FREQUENCY_COUNT, _EMBEDDING_SIZE), nn.SiLU(), nn.Linear(_EMBEDDING_SIZE, _EMBEDDING_SIZE)
        )
        self.latent_embedding = nn.Linear(LATENT_SIZE, _EMBEDDING_SIZE)
        self.latent_expansion = nn.Sequential(
            nn.Linear(LATENT_SIZE, torch.Size(_GRID_SHAPE).numel()),
            nn.Unflatten(1, _GRID_SHAPE),
            nn.Conv2d(_GRID_SHAPE[0], _WIDTHS[-1], 1),
        )
        self.position_embedding = nn.Parameter(0.1 * torch.randn(_WIDTHS[2], 8, 8))
        self.stem = nn.Conv2d(3 * _PATCH_SIZE**2, _WIDTHS[0], 3, padding=1)
        self.down_stages = nn.ModuleList(_Stage(width, 1) for width in _WIDTHS[:-1])
        self.downsamplers = nn.ModuleList(nn.Conv2d(fine, coarse, 2, 2) for fine, coarse in pairwise(_WIDTHS))
        self.middle_stage = _Stage(_WIDTHS[-1], 1, attention=True)
        self.upsamplers = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for coarse, fine in pairwise(_WIDTHS[::-1]))
        self.skip_modulations = nn.ModuleList(
            initialize_to_zero(nn.Linear(_EMBEDDING_SIZE, width)) for width in _WIDTHS[-2::-1]
        )
        self.up_stages = nn.ModuleList(map(_Stage, _WIDTHS[-2::-1], (1, 2, 1), strict=True))
        self.head = initialize_to_zero(GatedOutput(_WIDTHS[0], _PATCH_SIZE, 3))

    def forward(self, x: Tensor, log_sigma: Tensor, z: Tensor) -> Tensor:
        dtype = self.stem.weight.dtype
        z, patches = z.to(dtype), to_patches(x, _PATCH_SIZE)
        angles = embed_sinusoidally(log_sigma, torch.linspace(0.15, 2.4, _FREQUENCY_COUNT, device=x.device))
        embedding = F.silu(self.noise_embedding(angles.to(dtype)) + self.latent_embedding(z))
        hidden, skips = self.stem(patches.to(dtype)), []
        for stage, downsample in zip(self.down_stages, self.downsamplers, strict=True):
            if stage is self.down_stages[-1]:
                hidden = hidden + self.position_embedding.to(hidden.dtype)
            skips.append(stage(hidden, embedding))
            hidden = downsample(skips[-1])
        hidden = self.middle_stage(hidden + self.latent_expansion(z), embedding)
        for upsample, modulation, stage in zip(self.upsamplers, self.skip_modulations, self.up_stages, strict=True):
            skip = skips.pop() * (1 + modulation(embedding)[:, :, None, None])
            hidden = stage(skip + F.interpolate(upsample(hidden), scale_factor=2).to(skip.dtype), embedding)
        output: Tensor = self.head(hidden, patches)
        return output


class CoarseAutoencoder(nn.Module):
    """The semantic encoder and the denoiser that it conditions."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder, self.denoiser = SemanticEncoder(), Denoiser()

    def predict_x0(self, noisy: Tensor, sigma: Tensor, z: Tensor) -> Tensor:
        """Predict x0 in EDM's parameterization.

        Args:
            noisy: x0 plus white noise of standard deviation `sigma`, that is x_t / alpha_t.
            sigma: sigma_t / alpha_t, shaped (N,) or (1,).
            z: The semantic codes, shaped (N, `LATENT_SIZE`).
        """
        scale = sigma.view(-1, 1, 1, 1)
        c_in = (scale**2 + SIGMA_DATA**2).rsqrt()
        output: Tensor = self.denoiser(c_in * noisy, sigma.log(), z)
        return (SIGMA_DATA * c_in) ** 2 * noisy + scale * SIGMA_DATA * c_in * output

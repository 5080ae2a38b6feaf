"""The detector's data augmentation: random processing, on the device, that is the same for both classes.

Images are (N, 3, S, S) in [0, 1], and S is a multiple of 16.
"""

import io
from functools import cache

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from morphlab.detection.degradations import SCREEN_ANGLES, SCREEN_PERIOD
from morphlab.training.distortions import jitter_color, sample_bernoulli, sample_uniform


def degrade_randomly(images: Tensor) -> Tensor:
    """Vary each image's color; then give four in five a random subset of the degradations, at random strengths."""
    images = jitter_color(images, 1.0)
    images = images.lerp(images.mean(1, keepdim=True), sample_bernoulli(0.04, images))
    clean = images = images.lerp(images.mean((2, 3), keepdim=True), sample_uniform(-0.25, 0.2, images)).clamp(0, 1)
    for probability, degrade in (
        (0.2, _rescale),
        (0.35, lambda batch: apply_blur(batch, sample_uniform(0.3, 1.3, batch))),
        (0.35, _sharpen),
        (0.1, _simulate_print_scan),
        (0.4, _add_noise),
        (0.45, lambda batch: compress_jpeg(batch, sample_uniform(35, 98, batch), subsample=True)),
    ):
        images = images.lerp(degrade(images).clamp(0, 1), sample_bernoulli(probability, images))
    return clean.lerp(images, sample_bernoulli(0.8, images))


def apply_blur(images: Tensor, sigmas: Tensor) -> Tensor:
    """Blur each image with its own standard deviation in `sigmas`, shaped (N, 1, 1, 1)."""
    positions = torch.arange(images.shape[-1], device=images.device)
    # Without the cutoff the tails are denormal numbers, which are slow on a CPU.
    distances = (positions[:, None] - positions) / sigmas
    kernels = F.normalize(torch.exp(-0.5 * distances.clamp(-5, 5) ** 2) * (distances.abs() < 5), p=1, dim=-1)
    return kernels @ images @ kernels.mT


def compress_jpeg(images: Tensor, qualities: Tensor, subsample: bool) -> Tensor:
    """Quantize as libjpeg does, with each image's quality in `qualities`, shaped (N, 1, 1, 1).

    The detector amplifies differences of one level, so `distortions.simulate_jpeg` is too coarse a model for it.
    """
    tables, dct, to_ycbcr, to_rgb = _get_jpeg_constants(images.device)
    scales = torch.where(qualities < 50, 50 / qualities, 2 - qualities / 50)
    steps = (tables * scales).round().clamp(1, 255)[:, :, None, None]

    def quantize(planes: Tensor, steps: Tensor) -> Tensor:
        coefficients = torch.einsum("ui,ncyxij,vj->ncyxuv", dct, planes.unfold(2, 8, 8).unfold(3, 8, 8), dct)
        blocks = torch.einsum("ui,ncyxuv,vj->ncyixj", dct, (coefficients / steps).round() * steps, dct)
        return blocks.reshape(planes.shape)

    ycbcr = torch.einsum("dc,nchw->ndhw", to_ycbcr, (255 * images).round() - 128).round()
    luma, chroma = ycbcr[:, :1], ycbcr[:, 1:]
    chroma = quantize(F.avg_pool2d(chroma, 2) if subsample else chroma, steps[:, 1:])
    planes = torch.cat([quantize(luma, steps[:, :1]), F.interpolate(chroma, luma.shape[-1], mode="bilinear")], 1)
    return (torch.einsum("cd,ndhw->nchw", to_rgb, planes.round()) + 128).round().clamp(0, 255) / 255


@cache
def _get_jpeg_constants(device: torch.device) -> tuple[Tensor, ...]:
    """Return the luma and chroma tables at quality 50, the DCT matrix, and the color conversion in both directions."""
    buffer = io.BytesIO()
    Image.new("RGB", (8, 8)).save(buffer, "JPEG", quality=50)
    tables = torch.tensor(list(Image.open(buffer).quantization.values())).view(2, 8, 8)  # type: ignore[attr-defined]
    index = torch.arange(8.0)
    dct = F.normalize(torch.cos(torch.pi * index[:, None] * (index + 0.5) / 8), dim=1)
    to_ycbcr = torch.tensor([[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]])
    return tuple(constant.to(device) for constant in (tables, dct, to_ycbcr, to_ycbcr.inverse()))


def _rescale(images: Tensor) -> Tensor:
    size = images.shape[-1]
    small = F.interpolate(images, int(torch.randint(size // 2, size, ())), mode="bicubic", antialias=True)
    return F.interpolate(small, size, mode="bicubic")


def _sharpen(images: Tensor) -> Tensor:
    return images.lerp(apply_blur(images, sample_uniform(0.6, 2.2, images)), -sample_uniform(0.2, 1.8, images))


def _add_noise(images: Tensor) -> Tensor:
    """Add gray to fully colored noise. Half of it is spatially correlated, as after demosaicing or resampling."""
    noise = torch.randn_like(images)
    noise = noise.lerp(noise[:, :1], sample_uniform(-0.5, 1.5, images).clamp(0, 1))
    noise = apply_blur(noise, sample_uniform(-0.4, 1, images).clamp(min=0.1))
    return images + noise / noise.std((1, 2, 3), keepdim=True) * sample_uniform(0.5, 8, images) / 255


def _simulate_print_scan(images: Tensor) -> Tensor:
    printed = apply_blur(images, sample_uniform(0.3, 1, images)).clamp(min=1e-4) ** sample_uniform(0.9, 1.25, images)
    printed = sample_uniform(0, 0.1, images) + sample_uniform(0.82, 0.92, images) * printed
    x = torch.arange(images.shape[-1], device=images.device) * 2 * torch.pi / SCREEN_PERIOD
    x = x * sample_uniform(0.7, 1.3, images)
    rotation = sample_uniform(-0.3, 0.3, images)
    angles = torch.cat([rotation + angle for angle in SCREEN_ANGLES], 1)
    screens = torch.cos(x * angles.cos() + x.mT * angles.sin()) + torch.cos(x.mT * angles.cos() - x * angles.sin())
    noise = torch.randn_like(images[:, :1]) * sample_uniform(0, 4, images)
    return printed + (screens * sample_uniform(0, 4, images) + noise) / 255

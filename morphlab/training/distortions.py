"""Random photometric distortions of image batches in [0, 1], on the training device, from torch's generators."""

import torch
from torch import Tensor
from torch.nn import functional as F

from morphlab.training.warping import FIELD_SIZE, blur, upsample


def sample_uniform(low: float, high: float, batch: Tensor, channels: int = 1) -> Tensor:
    """Return uniform values shaped (N, channels, 1, 1), for the N items of `batch`."""
    return torch.empty(len(batch), channels, 1, 1, device=batch.device).uniform_(low, high)


def sample_bernoulli(probability: float, batch: Tensor) -> Tensor:
    """Return ones and zeros shaped (N, 1, 1, 1), for the N items of `batch`."""
    return (sample_uniform(0, 1, batch) < probability).float()


def match_color(images: Tensor, references: Tensor, mask: Tensor | float = 1.0) -> Tensor:
    """Give `images` the low-frequency color of `references`, as measured under `mask` (N, 1, 64, 64)."""
    own, reference = (
        blur(F.avg_pool2d(F.adaptive_avg_pool2d(batch, FIELD_SIZE) * (mask + 1e-3), 4), 1.6) + 1e-5
        for batch in (images, references)
    )
    return (images * upsample((reference / own).clamp(0.25, 4), images.shape[-1])).clamp(0, 1)


def jitter_color(images: Tensor, strength: float) -> Tensor:
    """Vary saturation, gamma, exposure and white balance; a `strength` of 1 spans different cameras and lighting."""
    saturation = 1 + strength * sample_uniform(-0.3, 0.15, images)
    gamma = 1 + strength * sample_uniform(-0.2, 0.4, images)
    gain = 1 + strength * (sample_uniform(-0.2, 0.1, images) + sample_uniform(-0.045, 0.045, images, 3))
    return (images.mean(1, keepdim=True).lerp(images, saturation).clamp(1e-4, 1) ** gamma * gain).clamp(0, 1)


def jitter_texture(images: Tensor, max_softening: float, max_grain: float) -> Tensor:
    """Sharpen or soften `images`, and add gray Gaussian noise with a standard deviation of up to `max_grain`."""
    smoothed = F.avg_pool2d(images, 3, stride=1, padding=1, count_include_pad=False)
    grain = torch.randn_like(images[:, :1]) * sample_uniform(0, max_grain, images)
    return (images.lerp(smoothed, sample_uniform(-0.9, max_softening, images)) + grain).clamp(0, 1)


def simulate_jpeg(images: Tensor, max_step: float) -> Tensor:
    """Subsample the chroma and quantize 8 x 8 DCT blocks, as JPEG does. A `max_step` of 20 is about quality 30."""
    index = torch.arange(8.0, device=images.device)
    dct = F.normalize(torch.cos(torch.pi * index[:, None] * (index + 0.5) / 8), dim=1)
    steps = sample_uniform(1, max_step, images)[..., None, None] * (1 + 0.55 * (index[:, None] + index)) / 255

    def quantize(planes: Tensor) -> Tensor:
        blocks = planes.unfold(2, 8, 8).unfold(3, 8, 8)
        return (dct.T @ ((dct @ blocks @ dct.T / steps).round() * steps) @ dct).transpose(3, 4).reshape(planes.shape)

    luma = 0.299 * images[:, :1] + 0.587 * images[:, 1:2] + 0.114 * images[:, 2:]
    chroma = 2 * quantize(F.avg_pool2d(images - luma, 2) / 2)
    return (quantize(luma) + upsample(chroma, images.shape[-1])).clamp(0, 1)

"""The compact model's data augmentation, a batch at a time on the training device."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn import functional as F

from morphlab.models.compact import IMAGE_SIZE


def resize_faces(faces: Tensor) -> Tensor:
    """Convert uint8 (N, H, W, 3) to float (N, 3, 256, 256), on the scale 0 to 255."""
    return F.interpolate(faces.permute(0, 3, 1, 2).float().contiguous(), IMAGE_SIZE, mode="bicubic", antialias=True)


def broadcast_per_image(values: ArrayLike, images: Tensor) -> Tensor:
    """Return `values`, one per image or per image and channel, as a tensor that broadcasts over `images`."""
    return images.new_tensor(values).view(len(images), -1, 1, 1)


class FaceSampler:
    """Samples augmented `faces`, uint8 (N, H, H, 3), with a higher probability for rare skin tones."""

    def __init__(self, faces: Tensor, device: torch.device) -> None:
        self.faces = faces.to(device)
        size = faces.shape[1]
        cheeks = faces[:, size * 17 // 32 : size * 20 // 32 : 2, size * 11 // 32 : size * 21 // 32 : 2]
        tone = cheeks.float().mean((1, 2, 3)).numpy()
        density = np.exp(-0.5 * ((tone[:, None] - tone) / 12) ** 2).sum(1).astype(np.float64)
        self.probabilities = density**-0.5 / (density**-0.5).sum()

    def sample_images(self, count: int, rng: np.random.Generator) -> Tensor:
        """Return `count` images, shaped (N, 3, 256, 256) in [-1, 1]."""
        indices = rng.choice(len(self.faces), count, p=self.probabilities)
        images = torch.cat([resize_faces(_crop_randomly(self.faces[index], rng)) for index in indices]) / 255
        images = torch.where(broadcast_per_image(rng.random(count), images) < 0.5, images.flip(3), images)
        # Real photos range from soft webcam frames to sharpened studio shots.
        softness = broadcast_per_image(rng.normal(-0.15, 0.4, count).clip(-0.8, 0.9), images)
        images = images.lerp(F.avg_pool2d(images, 3, stride=1, padding=1, count_include_pad=False), softness)
        return _replace_backgrounds(_jitter_color(images, rng), rng).clamp(0, 1) * 2 - 1


def _crop_randomly(face: Tensor, rng: np.random.Generator) -> Tensor:
    size = round(len(face) * rng.uniform(0.85, 1))
    top, left = rng.integers(0, len(face) - size + 1, 2)
    return face[None, top : top + size, left : left + size]


def _jitter_color(images: Tensor, rng: np.random.Generator) -> Tensor:
    count = len(images)
    saturation = rng.uniform(0.75, 1.15, count) * (rng.random(count) > 0.03)
    images = images.mean(1, keepdim=True).lerp(images, broadcast_per_image(saturation, images)).clamp(1e-4, 1)
    gains = rng.uniform(0.75, 1.1, (count, 1)) * rng.uniform(0.95, 1.05, (count, 3))
    return images ** broadcast_per_image(rng.uniform(0.8, 1.5, count), images) * broadcast_per_image(gains, images)


def _replace_backgrounds(images: Tensor, rng: np.random.Generator) -> Tensor:
    """Give 30% of the images a plain background, as studio and passport photos have."""

    def sample_uniform(low: float, high: float, channels: int = 1) -> Tensor:
        return broadcast_per_image(rng.uniform(low, high, (len(images), channels)), images)

    axis = torch.linspace(-1, 1, IMAGE_SIZE, device=images.device)
    radius = torch.hypot(axis / sample_uniform(0.6, 0.85), (axis[:, None] - 0.1) / sample_uniform(0.95, 1.2))
    mask = ((radius - 1) * sample_uniform(15, 80)).clamp(0, 1) * (sample_uniform(0, 1) < 0.3)
    return images.lerp(sample_uniform(0.55, 0.97) + sample_uniform(-0.03, 0.03, 3), mask)

"""Synthesizes new identities and landmark morphs from a small set of aligned faces, on the training device."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from morphlab.training.distortions import jitter_color, jitter_texture, match_color, sample_bernoulli, sample_uniform
from morphlab.training.warping import (
    compute_spline_flow,
    create_face_mask,
    create_grid,
    create_proximity_mask,
    find_outline_points,
    sample_outline_flow,
    upsample,
    warp,
)

# dlib's landmarks as (first index, count) of runs that a mirror reverses, in the mirrored face's order.
_MIRROR_RUNS = ((16, 17), (26, 10), (27, 1), (28, 1), (29, 1), (30, 1), (35, 5), (45, 4), (47, 2), (39, 4), (41, 2))
_MIRROR_ORDER = [
    start - offset for start, count in (*_MIRROR_RUNS, (54, 7), (59, 5), (64, 5), (67, 3)) for offset in range(count)
]
_OUTER_LANDMARKS = slice(0, 60)  # the inner lips coincide in a closed mouth, and would tear a spline
# Landmark indices and mask radius of each part that a donor can supply: brows and eyes; nose and mouth.
_PARTS = (([*range(17, 29), *range(36, 48)], 0.1), ([*range(29, 36), *range(48, 60)], 0.13))


@dataclass(frozen=True)
class FaceBatch:
    """Aligned faces.

    Attributes:
        images: (N, 3, H, W) in [0, 1].
        landmarks: (N, 68, 2) in [-1, 1].
        masks: (N, 1, H, W) in [0, 1], with 1 on the subject and 0 on the background; all ones where it is unknown.
    """

    images: Tensor
    landmarks: Tensor
    masks: Tensor

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: Tensor | slice) -> FaceBatch:
        return FaceBatch(self.images[index], self.landmarks[index], self.masks[index])

    def __add__(self, other: FaceBatch) -> FaceBatch:
        return FaceBatch(*map(torch.cat, zip(vars(self).values(), vars(other).values(), strict=True)))

    def to(self, device: torch.device) -> FaceBatch:
        """Return the batch on `device`."""
        return FaceBatch(self.images.to(device), self.landmarks.to(device), self.masks.to(device))

    def mirror(self) -> FaceBatch:
        """Return the faces flipped horizontally."""
        landmarks = self.landmarks[:, _MIRROR_ORDER] * self.landmarks.new_tensor([-1, 1])
        return FaceBatch(self.images.flip(3), landmarks, self.masks.flip(3))


def jitter_pose(landmarks: Tensor, strength: float) -> Tensor:
    """Scale, rotate and translate each face's `landmarks` by up to `strength` (as a fraction, or in radians)."""
    scale, angle, x, y = sample_uniform(-strength, strength, landmarks, 4)[..., 0].unbind(1)
    points = torch.view_as_complex(landmarks.contiguous()) * torch.polar(1 + scale, angle) + 0.7 * torch.complex(x, y)
    return torch.view_as_real(points)


def _compute_landmark_flow(target: Tensor, source: Tensor, size: int) -> Tensor:
    return compute_spline_flow(target[:, _OUTER_LANDMARKS], source[:, _OUTER_LANDMARKS], size)


class IdentitySynthesizer:
    """Makes a new identity by warping one of `faces` to a new shape, and taking its eyes and mouth from two others.

    Args:
        faces: The source faces.
        size: The side of the new faces, in pixels.
        donor_probability: The probability that each of the two parts is replaced.
    """

    def __init__(self, faces: FaceBatch, size: int, donor_probability: float = 0.7) -> None:
        self._faces, self._size, self._donor_probability = faces + faces.mirror(), size, donor_probability
        landmarks = self._faces.landmarks
        yaw = landmarks[:, 30, 0] - landmarks[:, :17, 0].mean(1)
        mouth_opening = (landmarks[:, 65:68, 1] - landmarks[:, 61:64, 1]).mean(1)
        pose = torch.stack([yaw / 0.03, mouth_opening / 0.012], dim=1)
        self._neighbors = torch.cdist(pose, pose).argsort()[:, : max(12, len(pose) // 12)]
        tone = F.adaptive_avg_pool2d(self._faces.images, 32)[:, :, 17:20, 11:21].mean((1, 2, 3))
        tone_density = torch.exp(-0.5 * ((tone[:, None] - tone) / 0.05) ** 2).sum(1)
        # Identity photos are frontal with a closed mouth, and every skin tone must be drawn equally well.
        self._weights = tone_density**-0.5 * (1 + 2 * (mouth_opening < 0.015)) * (1 + (yaw.abs() < 0.04).float())

    def sample_faces(self, count: int) -> FaceBatch:
        """Return `count` new identities."""
        return self._synthesize(torch.multinomial(self._weights, count, replacement=True))

    def sample_pairs(self, count: int) -> tuple[FaceBatch, FaceBatch]:
        """Return `count` pairs of new identities, with a similar pose within each pair."""
        indices = torch.multinomial(self._weights, count, replacement=True)
        faces = self._synthesize(torch.cat([indices, self._sample_neighbors(indices)]))
        return faces[:count], faces[count:]

    def _sample_neighbors(self, indices: Tensor) -> Tensor:
        return self._neighbors[indices, torch.randint_like(indices, self._neighbors.shape[1])]

    def _synthesize(self, indices: Tensor) -> FaceBatch:
        base, landmarks, size = self._faces[indices], self._faces.landmarks, self._size
        eye_donor, mouth_donor, first, second = (self._sample_neighbors(indices) for _ in range(4))
        mouth_donor = torch.where(sample_bernoulli(0.4, indices).flatten() > 0, eye_donor, mouth_donor)
        shape = base.landmarks.lerp(landmarks[eye_donor], sample_uniform(0, 0.7, indices)[..., 0])
        shape = shape + sample_uniform(-0.5, 0.5, indices)[..., 0] * (landmarks[first] - landmarks[second])
        shape = jitter_pose(shape, 0.035)
        flow = _compute_landmark_flow(shape, base.landmarks, size) + sample_outline_flow(shape, 0.032)
        images, masks = warp(base.images, flow, size), (2.5 * warp(base.masks, flow, size) - 1).clamp(0, 1)
        for donor, (part, radius) in zip((eye_donor, mouth_donor), _PARTS, strict=True):
            mask = create_proximity_mask(shape[:, part], radius)
            donated = warp(self._faces.images[donor], _compute_landmark_flow(shape, landmarks[donor], size), size)
            weight = sample_bernoulli(self._donor_probability, indices) * sample_uniform(0.6, 2, indices).clamp(max=1)
            images = images.lerp(match_color(donated, images, mask), upsample(mask, size) * weight)
        images = jitter_color(images, 0.8)
        images = images.lerp(_sample_backgrounds(images), (1 - masks) * sample_bernoulli(0.7, indices))
        return FaceBatch(jitter_texture(images, 0.4, 0.008), shape, masks)


def _sample_backgrounds(images: Tensor) -> Tensor:
    """Return plain backgrounds with a slight gradient, most of them light, as in studio photos."""
    level = sample_uniform(0.7, 0.97, images).lerp(sample_uniform(0.1, 0.9, images), sample_bernoulli(0.2, images))
    grid = create_grid(images.shape[-1], images.device).permute(2, 0, 1)
    gradient = (grid * sample_uniform(-0.04, 0.04, images, 2)).sum(1, keepdim=True)
    return (level + gradient + sample_uniform(-0.025, 0.025, images, 3)).clamp(0, 1)


def create_morphs(a: FaceBatch, b: FaceBatch, blend: Tensor, splice_probability: float, jitter: float = 0.0) -> Tensor:
    """Warp each pair to its blended shape, and cross-dissolve it.

    Args:
        a: The first face of each pair.
        b: The second face of each pair.
        blend: The weight of `b`, shaped (N, 1, 1, 1).
        splice_probability: The probability that only the face is blended, and the rest is `a`, tinted.
        jitter: The size of random errors in pose, landmarks and outline, as other morphing tools make them.
            At 0 the outlines of the foreground masks are registered too.

    Returns:
        The morphs, shaped like `a.images`.
    """
    shape, size = jitter_pose(a.landmarks.lerp(b.landmarks, blend[..., 0]), jitter), a.images.shape[-1]
    if jitter:
        flows = [
            _compute_landmark_flow(shape, face.landmarks + jitter / 4 * torch.randn_like(shape), size)
            + sample_outline_flow(shape, 1.5 * jitter)
            for face in (a, b)
        ]
    else:
        points = [
            torch.cat([face.landmarks[:, _OUTER_LANDMARKS], find_outline_points(face.masks)], 1) for face in (a, b)
        ]
        flows = [compute_spline_flow(points[0].lerp(points[1], blend[..., 0]), source, size) for source in points]
    first, second = warp(a.images, flows[0], size), warp(b.images, flows[1], size)
    dissolved = first.lerp(second, blend)
    surround = first.lerp(match_color(first, dissolved), sample_uniform(0.3, 1, first) if jitter else 1.0)
    spliced = surround.lerp(dissolved, upsample(create_face_mask(shape), size))
    return dissolved.lerp(spliced, sample_bernoulli(splice_probability, first))


def create_face_weights(size: int, device: torch.device) -> Tensor:
    """Return per-pixel loss weights with a mean of 1, six times as high in the face as outside it."""
    x, y = create_grid(size, device).unbind(-1)
    weights = 1 + 5 * torch.exp(-(((x / 0.45) ** 2 + ((y - 0.2) / 0.55) ** 2) ** 2))
    return weights / weights.mean()

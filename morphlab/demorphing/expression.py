"""A linear model of how a smile changes a face's shape and shading, which de-morphing excludes from identity."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import cv2
import numpy as np
import torch

from morphlab.faces.face import Face
from morphlab.faces.frame import (
    FRAME_SIZE,
    Array,
    blur_image,
    get_pixel_centers,
    render_frame,
    resize_image,
    sample_image,
)
from morphlab.faces.masks import create_hull_mask
from morphlab.faces.warps import compute_frame_warp
from morphlab.io.paths import ASSETS_DIRECTORY
from morphlab.io.tensor_files import TensorFormat

SHIPPED_BASIS = ASSETS_DIRECTORY / "expression.safetensors"
LOG_OFFSET = 24  # gray levels added before the logarithm, which would otherwise amplify noise in shadows
_FORMAT = TensorFormat("expression-basis", 1)
_COMPONENT_COUNT, _SHADING_SIZE = 3, 128
_INNER_LIPS = slice(60, 68)


def to_log_gray(pixels: Array) -> Array:
    """Return the logarithm of the gray level plus `LOG_OFFSET`."""
    shading: Array = np.log(pixels.mean(-1) + LOG_OFFSET)
    return shading


def create_non_mouth_mask(landmarks: Array, margin: float) -> Array:
    """Return a mask that is 0 within `margin` of the mouth opening, and 1 elsewhere."""
    return 1 - create_hull_mask(landmarks[_INNER_LIPS], margin, margin + 0.06, FRAME_SIZE, 1.0)


def compute_shape_difference(landmarks: Array, other: Array) -> Array:
    """Return `landmarks` minus `other`, after a Procrustes alignment of `other` to `landmarks`."""
    target, source = ((points - points.mean(0)) @ np.array([1, 1j]) for points in (landmarks, other))
    residual = target - source * (source.conj() @ target) / (source.conj() @ source)
    return np.stack([residual.real, residual.imag], axis=-1)


def _compute_principal_components(samples: Sequence[Array]) -> Array:
    components: Array = np.linalg.svd(np.reshape(samples, (len(samples), -1)), full_matrices=False)[2]
    return components[:_COMPONENT_COUNT].reshape(-1, *samples[0].shape).astype(np.float32)


def _project(values: Array, components: Array, weight: Array | float = 1.0) -> Array:
    coefficients = np.linalg.lstsq((components * weight).reshape(len(components), -1).T, (values * weight).ravel())[0]
    return np.tensordot(coefficients, components, 1).astype(np.float32)


@dataclass(frozen=True)
class ExpressionBasis:
    """Principal components of the difference between a neutral and a smiling photo.

    Attributes:
        mean_shape: The mean neutral landmarks.
        shapes: The components of the landmarks.
        shadings: The components of the log-gray image, in `mean_shape`.
    """

    mean_shape: Array
    shapes: Array
    shadings: Array

    @classmethod
    def fit(cls, subjects: Sequence[tuple[Face, Face]]) -> ExpressionBasis:
        """Fit the basis to each subject's (neutral, smiling) faces."""
        shape = np.mean([neutral.landmarks for neutral, _ in subjects], axis=0)
        mask = create_hull_mask(shape, 0, 0.08, FRAME_SIZE, 1.0) * create_non_mouth_mask(shape, 0)

        def compute_shading(face: Face) -> Array:
            warped = render_frame(face.canvas, compute_frame_warp(shape, face.landmarks))
            return resize_image(to_log_gray(warped) * mask, _SHADING_SIZE)

        shapes = [compute_shape_difference(neutral.landmarks, smiling.landmarks) for neutral, smiling in subjects]
        shadings = [
            blur_image(compute_shading(neutral) - compute_shading(smiling), 0.6) for neutral, smiling in subjects
        ]
        return cls(shape, _compute_principal_components(shapes), _compute_principal_components(shadings))

    @classmethod
    def load(cls, path: Path = SHIPPED_BASIS) -> ExpressionBasis:
        """Read a basis that `save` wrote."""
        return cls(**{name: tensor.numpy() for name, tensor in _FORMAT.read(path)[0].items()})

    def save(self, path: Path) -> None:
        """Write the basis as an `expression-basis` file."""
        _FORMAT.write(path, {name: torch.from_numpy(value) for name, value in asdict(self).items()}, {})

    def project_shape(self, difference: Array) -> Array:
        """Return the part of a landmark `difference` that expression explains."""
        return _project(difference, self.shapes)

    def project_shading(self, difference: Array, landmarks: Array, weight: Array) -> Array:
        """Return the part of a log-gray `difference`, between two images with these `landmarks`, that it explains."""
        points = get_pixel_centers(FRAME_SIZE) + compute_frame_warp(landmarks, self.mean_shape)
        components = [sample_image(shading, points, 1.0, cv2.INTER_LINEAR) for shading in self.shadings]
        return _project(difference, np.stack(components), weight)

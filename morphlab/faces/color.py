"""Contrast and color matching of two registered images."""

from functools import reduce

import numpy as np
from scipy.linalg import solveh_banded

from morphlab.faces.frame import Array, blur_image, lerp, resize_image, to_gray

# Keeps the logits of 0 and 255 finite.
_LOGIT_MARGIN = 16.0
_LOCAL_MEAN_SIGMA = 16.0
_SMOOTHING_RADIUS = 30.0
_EDGE_SCALE = 0.06


def compute_contrast_offsets(pixels_a: Array, pixels_b: Array, face_mask: Array) -> tuple[Array, Array]:
    """Return the offsets to add to the two images so that both have their mean contrast inside `face_mask`.

    Without them, the face with the higher contrast dominates a blend of 0.5.
    """
    mask = face_mask[..., None]
    coverage = _compute_local_mean(face_mask)[..., None] + 1e-4
    details = [(pixels - _compute_local_mean(pixels * mask) / coverage) * mask for pixels in (pixels_a, pixels_b)]
    contrast_a, contrast_b = (float(blur_image(to_gray(detail), 1).std()) + 0.1 for detail in details)
    ratio = min(max(contrast_b / contrast_a, 0.5), 2.0)
    return details[0] * (ratio - 1) / 2, details[1] * (1 / ratio - 1) / 2


def compute_color_gain(source: Array, target: Array, confidence: Array) -> Array:
    """Return the per-pixel logit offset that gives `source` the colors of `target` where `confidence` is high.

    The offset is smooth except at the edges of `source`, so it transfers none of the edges of `target`.
    """
    guide = _to_logits(source)
    weights = confidence[..., None]
    smoothed = _smooth_within_edges(np.concatenate([(_to_logits(target) - guide) * weights, weights], axis=-1), guide)
    gain: Array = smoothed[..., :3] / (smoothed[..., 3:] + 0.02)
    return gain


def apply_color_gain(pixels: Array, gain: Array, strength: float) -> Array:
    """Apply a `gain` from `compute_color_gain` to `pixels`, with a `strength` from 0 (none) to 1 (all)."""
    recolored = (255 + 2 * _LOGIT_MARGIN) / (1 + np.exp(-_to_logits(pixels) - gain)) - _LOGIT_MARGIN
    return lerp(pixels, recolored, strength)


def _compute_local_mean(image: Array) -> Array:
    return resize_image(blur_image(resize_image(image, len(image) // 4), _LOCAL_MEAN_SIGMA / 4), len(image))


def _to_logits(pixels: Array) -> Array:
    """An offset in logits scales dark colors as exposure does, without clipping highlights."""
    logits: Array = np.log((pixels + _LOGIT_MARGIN) / (255 + _LOGIT_MARGIN - pixels))
    return logits


def _smooth_within_edges(values: Array, guide: Array) -> Array:
    """Weighted least squares along rows and columns alternately (Min et al. 2014, "Fast global image smoothing")."""
    guide = blur_image(guide, 0.7)
    affinities = []
    for oriented in (guide, guide.swapaxes(0, 1)):
        contrast = reduce(np.maximum, np.moveaxis(np.abs(np.diff(oriented, axis=1)), -1, 0))
        affinities.append(np.pad(np.exp(-contrast / _EDGE_SCALE) + 1e-4, ((0, 0), (0, 1))).ravel())
    for strength in _SMOOTHING_RADIUS**2 * np.array([1, 1 / 4, 1 / 16], np.float32):
        for affinity in affinities:
            bands = np.stack([1 + strength * (affinity + np.roll(affinity, 1)), -strength * affinity])
            rows = solveh_banded(bands, values.reshape(len(affinity), -1), lower=True, check_finite=False)
            values = rows.reshape(values.shape).swapaxes(0, 1)
    return np.ascontiguousarray(values, dtype=np.float32)

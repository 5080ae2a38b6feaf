"""Soft masks of face, skin and background on the canvas, from the landmarks and each photo's colors."""

from dataclasses import dataclass

import cv2
import numpy as np

from morphlab.faces.frame import CANVAS_EXTENT, Array, blur_image, get_pixel_centers, resize_image, to_pixels
from morphlab.faces.landmarks import BROWS, JAW
from morphlab.faces.warps import FIELD_SIZE

# Landmark triangles on the cheeks and the nose, which show skin even on a bearded face.
_SKIN_TRIANGLES = ([2, 31, 40], [14, 35, 47], [27, 31, 35])
_FOREHEAD_HEIGHT = 0.42


@dataclass(frozen=True)
class RegionMasks:
    """A soft segmentation of a canvas, at FIELD_SIZE.

    Attributes:
        skin: 1 where the color is that of the subject's skin.
        background: 1 where the color is that of the background.
        background_uniformity: 1 for a studio background; 0 for a cluttered scene, where `background` is unreliable.
    """

    skin: Array
    background: Array
    background_uniformity: float


def segment_regions(canvas: Array, landmarks: Array) -> RegionMasks:
    """Segment a uint8 `canvas` into skin and background by color, given its `landmarks` in frame coordinates."""
    cielab = cv2.cvtColor(resize_image(canvas, FIELD_SIZE).astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    # Far from the face, a skin color is more likely a brown wall or blond hair.
    head_and_neck = np.concatenate([add_forehead(landmarks) * 1.3, landmarks[JAW][3:-3] + np.array([0, 0.6])])
    # Inside the face, a highlight is skin even if it has the background's color.
    face_mask = create_hull_mask(add_forehead(landmarks), -0.16, -0.08)
    skin, highlight = _segment_skin(cielab, landmarks)
    background, uniformity = _segment_background(cielab)
    skin = np.maximum(skin * create_hull_mask(head_and_neck, -0.1, 0.1), highlight * face_mask)
    return RegionMasks(skin, background * (1 - face_mask), uniformity)


def create_hull_mask(
    points: Array, inner: float, outer: float, size: int = FIELD_SIZE, extent: float = CANVAS_EXTENT
) -> Array:
    """Create a feathered mask of the convex hull of `points`.

    Args:
        points: Points in frame coordinates.
        inner: The signed distance from the hull (negative inside) up to which the mask is 1.
        outer: The signed distance at which the mask reaches 0.
        size: The mask's side in pixels.
        extent: The mask spans [-extent, extent].
    """
    mask = np.zeros((size, size), np.uint8)
    vertices = cv2.convexHull((to_pixels(points, size, extent) * 16).round().astype(np.int32))
    cv2.fillConvexPoly(mask, vertices, (1,), shift=4)
    outside, inside = (cv2.distanceTransform(region, cv2.DIST_L2, 5) for region in (1 - mask, mask))
    distance = blur_image(outside - inside, 1) * (2 * extent / size)
    return ((outer - distance) / (outer - inner)).clip(0, 1)


def add_forehead(landmarks: Array) -> Array:
    """Return `landmarks` followed by 13 points on an elliptical arc at a high hairline."""
    left, right = landmarks[JAW][[0, -1]]
    angles = np.linspace(0, np.pi, 13)[:, None]
    top = landmarks[BROWS][:, 1].min() - _FOREHEAD_HEIGHT
    center = (left + right) / 2
    arc = center + np.cos(angles) * (right - center) + np.sin(angles) * np.array([0, top - center[1]])
    return np.concatenate([landmarks, arc])


def _segment_skin(cielab: Array, landmarks: Array) -> tuple[Array, Array]:
    """Return a mask of the cheeks' color, and a mask of the pixels that are lighter than the cheeks."""
    is_sample = (
        np.maximum.reduce([create_hull_mask(landmarks[indices], -0.01, 0.01) for indices in _SKIN_TRIANGLES]) > 0.2
    )
    # Shading scales lightness and chroma together, so chroma is divided by lightness.
    lightness = cielab[..., :1] + 16
    features = np.concatenate([np.log(lightness), cielab[..., 1:] / lightness], axis=-1)
    offset = features - np.median(features[is_sample], axis=0)
    scale = np.array([0.3, 0.075, 0.1]) + 0.5 * offset[is_sample].std(0)
    distance = np.square(offset / scale).sum(-1)
    return (1 / (1 + (distance / 1.7) ** 3)).astype(np.float32), (offset[..., 0] / 0.05).clip(0, 1)


def _segment_background(cielab: Array) -> tuple[Array, float]:
    """Fit a polynomial to the colors beside the head by reweighted least squares, which rejects hair as outliers."""
    x, y = np.moveaxis(get_pixel_centers(FIELD_SIZE, CANVAS_EXTENT), -1, 0)
    basis = np.stack([np.ones_like(x), x, y, x * x], axis=-1)
    is_sample = (np.hypot(x / 0.95, (y + 0.1) / 1.25) > 1) & (y < 0.6) & (np.maximum(abs(x), abs(y)) < 1.2)
    design_matrix, colors = basis[is_sample], cielab[is_sample]
    residuals = np.linalg.norm(colors - np.median(colors, axis=0), axis=-1)
    for _ in range(3):
        weights = 1 / (1 + (residuals[:, None] / 6) ** 2)
        coefficients = np.linalg.lstsq(design_matrix * weights, colors * weights)[0]
        residuals = np.linalg.norm(colors - design_matrix @ coefficients, axis=-1)
    mask = 1 / (1 + (np.linalg.norm(cielab - basis @ coefficients, axis=-1) / 14) ** 4)
    return blur_image(mask.astype(np.float32), 0.5), float(np.interp(np.quantile(residuals, 0.7), (3, 7), (1, 0)))

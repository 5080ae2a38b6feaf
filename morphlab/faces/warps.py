"""Landmark warps. A warp is a displacement field: the output at p is sampled at p + displacement(p)."""

import numpy as np
from scipy.interpolate import LinearNDInterpolator, RBFInterpolator

from morphlab.faces.frame import CANVAS_EXTENT, FRAME_SIZE, Array, get_pixel_centers, sample_image

FIELD_SIZE = 144
# Regularizes the spline at the inner lips, whose landmarks coincide when the mouth is closed.
_SPLINE_SMOOTHING = 5e-3
_COARSE_EXTENT = 1.1 * CANVAS_EXTENT


def compute_spline_warp(target: Array, source: Array) -> Array:
    """Return the thin-plate warp over the canvas, at FIELD_SIZE, that moves the landmarks `source` to `target`."""
    control_points = _create_control_points(target, source, CANVAS_EXTENT)
    spline = RBFInterpolator(*control_points, kernel="thin_plate_spline", smoothing=_SPLINE_SMOOTHING)

    def evaluate_spline(points: Array) -> Array:
        values: Array = spline(points.reshape(-1, 2)).reshape(points.shape).astype(np.float32)
        return values

    # Evaluation is slow and the curvature is high only among the landmarks, so a coarse grid serves elsewhere.
    points = get_pixel_centers(FIELD_SIZE, CANVAS_EXTENT)
    coarse_field = evaluate_spline(get_pixel_centers(FIELD_SIZE // 4, _COARSE_EXTENT))
    displacement = sample_image(coarse_field, points, _COARSE_EXTENT)
    is_near = ((points > target.min(0) - 0.05) & (points < target.max(0) + 0.05)).all(-1)
    displacement[is_near] = evaluate_spline(points[is_near])
    return displacement


def compute_frame_warp(target: Array, source: Array) -> Array:
    """Return `compute_spline_warp(target, source)` over the frame only, at FRAME_SIZE."""
    return sample_image(compute_spline_warp(target, source), get_pixel_centers(FRAME_SIZE))


def compute_triangle_warp(target: Array, source: Array) -> Array:
    """Return the warp over the frame that moves `source` to `target` and is affine in each Delaunay triangle."""
    mesh = LinearNDInterpolator(*_create_control_points(target, source, 1.0), fill_value=0.0)
    displacement: Array = mesh(get_pixel_centers(FRAME_SIZE)).astype(np.float32)
    return displacement


def _create_control_points(target: Array, source: Array, extent: float) -> tuple[Array, Array]:
    """Return the positions and displacements of the landmarks and of eight fixed points on the border."""
    coordinates = (-extent, 0.0, extent)
    border = np.array([(x, y) for x in coordinates for y in coordinates if x or y])
    return np.concatenate([target, border]), np.concatenate([source - target, np.zeros_like(border)])

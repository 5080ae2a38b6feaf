"""Symmetric optical flow: a smooth displacement field that warps two images to their midpoint.

Gradients are analytic and fields are (2, H, W), because autograd with channels-last arrays is five times slower.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from morphlab.faces.frame import CANVAS_EXTENT, Array, blur_image, get_pixel_centers, resize_image, to_pixels

# A larger strain would stretch hair into streaks or fold the image.
_STRAIN_LIMIT = 0.3
# Blurring the gradient moves neighboring points of a contour together.
_GRADIENT_SIGMA = 1.5


@dataclass(frozen=True)
class FlowStage:
    """One level of the coarse-to-fine optimization.

    Attributes:
        size: The side of the grid that covers the canvas.
        steps: The number of gradient steps.
        learning_rate: The largest update from one gradient, in frame coordinates.
        stiffness: The weight of the strain penalty.
    """

    size: int
    steps: int
    learning_rate: float
    stiffness: float


def refine_symmetric_flow(
    features_a: Array, features_b: Array, displacement: Array, mask: Array, stages: list[FlowStage]
) -> Array:
    """Optimize `displacement` so that features_a(p + displacement) matches features_b(p - displacement).

    Args:
        features_a: Face A's feature map over the canvas.
        features_b: Face B's feature map over the canvas.
        displacement: The initial field, of shape (H, W, 2).
        mask: Scales the update. The field is unchanged where it is 0.
        stages: The levels, coarsest first.

    Returns:
        The refined field.
    """
    flow = np.zeros_like(displacement)
    for stage in stages:
        planes_a, planes_b = (
            _stack_gradients(blur_image(resize_image(features, stage.size), 0.6))
            for features in (features_a, features_b)
        )
        initial, flow, weight = (
            resize_image(field, stage.size) for field in (displacement, flow, mask.astype(np.float32))
        )
        left, top, width, height = cv2.boundingRect((blur_image(weight, _GRADIENT_SIGMA) > 0).astype(np.uint8))
        region = np.s_[top : top + height, left : left + width]
        centers = to_pixels(get_pixel_centers(stage.size, CANVAS_EXTENT), stage.size, CANVAS_EXTENT)
        fields = (np.moveaxis(field[region], -1, 0).copy() for field in (centers, initial, flow))
        flow[region] = np.moveaxis(_optimize_flow(stage, planes_a, planes_b, weight[region], *fields), 0, -1)
    update = blur_image(resize_image(flow, len(displacement)), 0.5 * len(displacement) / len(flow))
    refined: Array = displacement + update * mask[..., None]
    return refined


def _optimize_flow(
    stage: FlowStage, planes_a: Array, planes_b: Array, weight: Array, centers: Array, initial: Array, flow: Array
) -> Array:
    """Run normalized gradient descent with momentum and a linearly decaying learning rate."""
    spacing = 2 * CANVAS_EXTENT / stage.size
    velocity = np.zeros_like(flow)
    for step in range(stage.steps):
        masked_flow = flow * weight
        offset = (initial + masked_flow) / spacing
        gradient = _compute_data_gradient(
            _sample_planes(planes_a, centers + offset), _sample_planes(planes_b, centers - offset)
        )
        gradient += _compute_strain_gradient(masked_flow / spacing, stage.stiffness)
        smoothed = np.stack([blur_image(plane, _GRADIENT_SIGMA) for plane in gradient * (weight / spacing)])
        # Adding 1 keeps rounding noise from being normalized to a full step when the images already match.
        velocity = 0.7 * velocity + smoothed / (np.abs(smoothed).max() + 1)
        flow = flow - stage.learning_rate * (1 - step / stage.steps) * velocity
    return flow


def _stack_gradients(features: Array) -> Array:
    """Return (channels, H, W, 3): each value with its derivatives along x and y."""
    planes = np.moveaxis(np.atleast_3d(features), -1, 0)
    return np.stack([planes, *np.gradient(planes, axis=(2, 1))], axis=-1, dtype=np.float32)


def _sample_planes(planes: Array, coordinates: Array) -> Array:
    """Return (3, channels, H, W): the output of `_stack_gradients`, interpolated at pixel `coordinates`."""
    x, y = coordinates
    samples = [cv2.remap(plane, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE) for plane in planes]
    return np.moveaxis(np.stack(samples), -1, 0).copy()


def _compute_data_gradient(a: Array, b: Array) -> Array:
    """Differentiate the Charbonnier loss sqrt(|a - b|² + 0.01), which is robust to outliers."""
    difference = a[0] - b[0]
    gradient: Array = ((a[1:] + b[1:]) * difference).sum(1) / np.sqrt(np.square(difference).sum(0) + 0.01)
    return gradient


def _compute_strain_gradient(flow: Array, stiffness: float) -> Array:
    """Differentiate stiffness * s + 20 * max(s - _STRAIN_LIMIT², 0)², where s is the squared strain."""
    origin = flow[:, :-1, :-1]
    dx, dy = flow[:, :-1, 1:] - origin, flow[:, 1:, :-1] - origin
    squared_strain = (np.square(dx) + np.square(dy)).sum(0)
    weight = 2 * stiffness + 80 * np.maximum(squared_strain - _STRAIN_LIMIT**2, 0)
    gradient = np.zeros_like(flow)
    gradient[:, :-1, :-1] = -weight * (dx + dy)
    gradient[:, :-1, 1:] += weight * dx
    gradient[:, 1:, :-1] += weight * dy
    return gradient

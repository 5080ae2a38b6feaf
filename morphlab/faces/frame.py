"""The coordinate system of aligned faces, and resampling in it.

The frame is the FFHQ crop. It spans [-1, 1], with x to the right and y down. The canvas is the frame plus a margin,
so that a warp can sample hair and shoulders outside the frame. Pixel arrays are float32 RGB in [0, 255].
"""

import hashlib
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

type Array = NDArray[Any]

FRAME_SIZE = 256
CANVAS_EXTENT = 1.5
# At twice the frame's resolution, a warp can shrink a region without aliasing or loss of sharpness.
OVERSAMPLED_SIZE = 2 * FRAME_SIZE
CANVAS_SIZE = round(CANVAS_EXTENT * OVERSAMPLED_SIZE)


@cache
def get_pixel_centers(size: int, extent: float = 1.0) -> Array:
    """Return the read-only (size, size, 2) array of (x, y) for a square image that spans [-extent, extent]."""
    axis = ((np.arange(size) + 0.5) * 2 / size - 1) * extent
    centers = np.stack(np.meshgrid(axis, axis), axis=-1).astype(np.float32)
    centers.flags.writeable = False
    return centers


def to_pixels(points: Array, size: int, extent: float = 1.0) -> Array:
    """Convert frame coordinates to pixel coordinates in a square image of `size` that spans [-extent, extent]."""
    pixels: Array = points * (size / (2 * extent)) + (size - 1) / 2
    return pixels


def sample_image(
    image: Array, points: Array, extent: float = CANVAS_EXTENT, interpolation: int = cv2.INTER_CUBIC
) -> Array:
    """Interpolate `image`, which spans [-extent, extent], at an (H, W, 2) grid of `points` in frame coordinates."""
    coordinates = to_pixels(points, len(image), extent).astype(np.float32, copy=False)
    return cv2.remap(image, coordinates, None, interpolation, borderMode=cv2.BORDER_REFLECT)


def resize_image(image: Array, size: int) -> Array:
    """Resize a square array by area or bilinear interpolation, which suits masks, fields and coarse copies."""
    return cv2.resize(image, (size, size), interpolation=cv2.INTER_AREA if size < len(image) else cv2.INTER_LINEAR)


def blur_image(image: Array, sigma: float) -> Array:
    """Apply a Gaussian blur with a standard deviation of `sigma` pixels."""
    return cv2.GaussianBlur(image, (0, 0), sigma, borderType=cv2.BORDER_REFLECT)


def to_gray(image: Array) -> Array:
    """Return the mean of the three channels. `cv2.transform` is ten times as fast as `mean(axis=-1)`."""
    return cv2.transform(image.astype(np.float32, copy=False), np.full((1, 3), 1 / 3))


def crop_frame(canvas: Array) -> Array:
    """Return the frame of `canvas`, at OVERSAMPLED_SIZE."""
    margin = (CANVAS_SIZE - OVERSAMPLED_SIZE) // 2
    return canvas[margin:-margin, margin:-margin]


def render_frame(canvas: Array, displacement: Array | None = None) -> Array:
    """Return the frame of `canvas` at FRAME_SIZE. The pixel at p is sampled at p + displacement(p)."""
    if displacement is None:
        frame = crop_frame(canvas)
    else:
        frame = sample_image(canvas, get_pixel_centers(OVERSAMPLED_SIZE) + resize_image(displacement, OVERSAMPLED_SIZE))
    return np.asarray(Image.fromarray(frame).resize((FRAME_SIZE,) * 2, Image.Resampling.LANCZOS), dtype=np.float32)


def lerp(start: Array, end: Array, weight: float | Array) -> Array:
    """Interpolate linearly from `start` (weight 0) to `end` (weight 1)."""
    interpolated: Array = start + (end - start) * weight
    return interpolated


def hash_pixels(image: Array | Image.Image) -> bytes:
    """Return the SHA-256 digest of the pixel buffer."""
    return hashlib.sha256(image.tobytes()).digest()


def to_image(pixels: Array) -> Image.Image:
    """Round and clip a pixel array to an 8-bit PIL image."""
    return Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8))

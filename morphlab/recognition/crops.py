"""Conversion of an aligned 256 px face to the 112 px input of the ArcFace family."""

import cv2
import numpy as np
from PIL import Image

from morphlab.faces.frame import Array, resize_image
from morphlab.faces.landmarks import LEFT_EYE, MOUTH_CORNERS, NOSE_TIP, RIGHT_EYE, detect_shape_in_crop, to_points
from morphlab.recognition.registry import CROP_NAMES

CROP_SIZE = 112
# The positions at which these networks expect the eyes, the tip of the nose and the corners of the mouth.
FIVE_POINT_TEMPLATE = np.array(
    [(38.2946, 51.6963), (73.5318, 51.5014), (56.0252, 71.7366), (41.5493, 92.3655), (70.7299, 92.2041)]
)


def get_five_points(landmarks: Array) -> Array:
    """Reduce dlib's 68 landmarks to the five of `FIVE_POINT_TEMPLATE`."""
    eye_centers = landmarks[LEFT_EYE].mean(0), landmarks[RIGHT_EYE].mean(0)
    return np.array([*eye_centers, landmarks[NOSE_TIP], *landmarks[MOUTH_CORNERS]])


def crop_by_five_points(image: Image.Image) -> Array | None:
    """Align the face in `image` to `FIVE_POINT_TEMPLATE`. Return None if no face is detected."""
    pixels = np.array(image)
    shape = detect_shape_in_crop(pixels)
    if shape is None:
        return None
    # With points as complex numbers, the least-squares similarity transform is a linear fit.
    source = get_five_points(to_points(shape)) @ (1, 1j)
    # warpAffine does not antialias, so it renders at twice the size, which is then downsampled.
    slope, offset = np.polyfit(source, (2 * FIVE_POINT_TEMPLATE + 0.5) @ (1, 1j), 1)
    affine = np.array([(slope.real, -slope.imag, offset.real), (slope.imag, slope.real, offset.imag)])
    return resize_image(cv2.warpAffine(pixels, affine, (2 * CROP_SIZE, 2 * CROP_SIZE)), CROP_SIZE)


def crop_by_resizing(image: Image.Image) -> Array:
    """Resize the whole frame, as Fast-DiM's evaluation does."""
    return np.array(image.resize((CROP_SIZE, CROP_SIZE), Image.Resampling.BILINEAR))


CROPS = dict(zip(CROP_NAMES, (crop_by_five_points, crop_by_resizing), strict=True))


def to_network_input(crop: Array) -> Array:
    """Convert a uint8 RGB crop to a float32 array of shape (1, 3, 112, 112) in [-1, 1]."""
    return np.ascontiguousarray(crop.transpose(2, 0, 1)[None], np.float32) / 127.5 - 1

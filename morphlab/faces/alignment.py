"""FFHQ alignment: the similarity transform that the eyes and mouth define, and cropping with it."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from morphlab.faces.frame import Array, blur_image, get_pixel_centers, lerp, resize_image
from morphlab.faces.landmarks import LEFT_EYE, MOUTH_CORNERS, RIGHT_EYE
from morphlab.io.photos import Photo

_PADDING_GRID_SIZE = 96


@dataclass(frozen=True)
class AlignmentTransform:
    """Maps frame coordinates to a photo's pixel coordinates.

    Attributes:
        center: The frame's center in the photo.
        axes: The frame's x and y unit vectors in the photo, as rows.
    """

    center: Array
    axes: Array

    @classmethod
    def from_landmarks(cls, landmarks: Array) -> Self:
        """Compute the FFHQ transform from 68 landmarks in the photo's pixel coordinates."""
        left_eye, right_eye = landmarks[LEFT_EYE].mean(0), landmarks[RIGHT_EYE].mean(0)
        eye_center, eye_to_eye = (left_eye + right_eye) / 2, right_eye - left_eye
        eye_to_mouth = landmarks[MOUTH_CORNERS].mean(0) - eye_center
        x_axis = eye_to_eye + np.array([eye_to_mouth[1], -eye_to_mouth[0]])
        x_axis *= max(2 * np.hypot(*eye_to_eye), 1.8 * np.hypot(*eye_to_mouth)) / np.hypot(*x_axis)
        return cls(eye_center + 0.1 * eye_to_mouth, np.array([x_axis, [-x_axis[1], x_axis[0]]]))

    @property
    def side_length(self) -> float:
        """The frame's side in the photo's pixels."""
        return 2 * float(np.hypot(*self.axes[0]))

    @property
    def roll(self) -> float:
        """The clockwise angle of the frame in the photo, in degrees from -180 to 180."""
        return float(np.degrees(np.arctan2(self.axes[0, 1], self.axes[0, 0])))

    def to_photo(self, points: Array) -> Array:
        """Convert frame coordinates to the photo's pixel coordinates."""
        mapped: Array = points @ self.axes + self.center
        return mapped

    def to_frame(self, points: Array) -> Array:
        """Convert the photo's pixel coordinates to frame coordinates."""
        mapped: Array = (points - self.center) @ np.linalg.inv(self.axes)
        return mapped


def crop_photo(photo: Photo, transform: AlignmentTransform, size: int, extent: float = 1.0) -> Array:
    """Resample the region [-extent, extent] of the frame from `photo`.

    Returns:
        A uint8 array of shape (size, size, 3). Regions outside the photo are padded with its blurred reflection.
    """
    corners = transform.to_photo(extent * np.array([(-1, -1), (1, -1), (-1, 1), (1, 1)]))
    bounds = np.array(photo.pixels.size)
    low = np.floor(corners.min(0) - 4).clip(0, bounds - 1).astype(int)
    high = np.ceil(corners.max(0) + 4).clip(low + 1, bounds).astype(int)
    # warpAffine does not antialias, so a larger photo is first downsampled to about the output's scale.
    region_size = np.ceil((high - low) * min(1.0, size / (extent * transform.side_length))).astype(int)
    region = np.asarray(photo.render((region_size[0], region_size[1]), (low[0], low[1], high[0], high[1])))

    corner_pixels = transform.to_photo(get_pixel_centers(size, extent)[[0, 0, -1], [0, -1, 0]])
    source = (corner_pixels - low + 0.5) * region_size / (high - low) - 0.5
    target = np.array([(0, 0), (size - 1, 0), (0, size - 1)])
    affine = cv2.getAffineTransform(source.astype(np.float32), target.astype(np.float32))
    crop = cv2.warpAffine(region, affine, (size, size), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)

    grid = transform.to_photo(get_pixel_centers(_PADDING_GRID_SIZE, extent))
    distance = np.maximum(-0.5 - grid, grid - bounds + 0.5).max(-1) / transform.side_length
    return _fade_padding(crop, distance.astype(np.float32), extent) if distance.max() > 0 else crop


def _fade_padding(crop: Array, distance: Array, extent: float) -> Array:
    """Blur the reflected padding, then fade it to the median color as `distance` from the photo's edge increases."""
    coarse = resize_image(crop, _PADDING_GRID_SIZE).astype(np.float32)
    fade = (distance / 0.3).clip(0, 1)[..., None]
    padding = lerp(blur_image(coarse, 0.02 * _PADDING_GRID_SIZE / extent), np.median(coarse, axis=(0, 1)), fade)
    weight = (resize_image(distance, len(crop)) / 0.025).clip(0, 1)
    return cv2.blendLinear(crop, resize_image(padding.astype(np.uint8), len(crop)), 1 - weight, weight)

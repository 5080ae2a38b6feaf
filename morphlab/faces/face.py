"""An aligned face, and its extraction from a photo."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from PIL import Image

from morphlab.errors import NoFaceError
from morphlab.faces.alignment import AlignmentTransform, crop_photo
from morphlab.faces.frame import CANVAS_EXTENT, CANVAS_SIZE, FRAME_SIZE, Array, hash_pixels, render_frame, to_image
from morphlab.faces.landmarks import detect_faces, refine_landmarks
from morphlab.io.photos import Photo

_SMALL_FACE_WIDTH = 100
_REFINEMENT_SIZE = 384
_IDENTITY_TRANSFORM = AlignmentTransform(np.full(2, (FRAME_SIZE - 1) / 2), np.eye(2) * FRAME_SIZE / 2)


@dataclass(frozen=True, eq=False)
class Face:
    """The pixels and landmarks of one aligned face. It holds neither the photo's name nor its metadata.

    Attributes:
        canvas: The uint8 frame with its margin, at CANVAS_SIZE.
        landmarks: The 68 landmarks in frame coordinates.
        photo_corners: The photo's corners in frame coordinates. Outside them the canvas is padding.
        width_in_photo: The face's width in the photo's pixels.
        face_count: The number of faces detected in the photo.
        original_crop: The photo's own pixels, if it was an aligned crop of FRAME_SIZE already.
        roll: The clockwise angle of the face in the photo, in degrees from -180 to 180.
    """

    canvas: Array
    landmarks: Array
    photo_corners: Array
    width_in_photo: float
    face_count: int
    original_crop: Array | None = None
    roll: float = 0.0

    @cached_property
    def key(self) -> bytes:
        """A digest of the canvas: a cache key that holds no reference to the pixels."""
        return hash_pixels(self.canvas)

    @cached_property
    def pixels(self) -> Array:
        """The frame as a float32 array of FRAME_SIZE."""
        return render_frame(self.canvas) if self.original_crop is None else self.original_crop.astype(np.float32)

    @property
    def image(self) -> Image.Image:
        """The frame as a PIL image."""
        return to_image(self.pixels)

    def get_notes(self, role: str) -> list[str]:
        """Return warnings about the photo for the user. Each starts with `role`, such as "Photo A"."""
        notes = []
        if self.face_count > 1:
            notes.append(f"{role} shows {self.face_count} faces; the largest was used.")
        if self.width_in_photo < _SMALL_FACE_WIDTH:
            notes.append(f"{role} has a small face, {self.width_in_photo:.0f} px wide, so it will look blurred.")
        if quarter_turns := abs(round(self.roll / 90)):
            notes.append(f"{role} was {'sideways' if quarter_turns == 1 else 'upside down'}; it was rotated upright.")
        return notes


@dataclass(frozen=True, eq=False)
class FaceLocation:
    """The largest face in a photo: its 68 refined landmarks in pixels, and `Face.width_in_photo` and `face_count`."""

    landmarks: Array
    width: float
    face_count: int


def align_face(photo: Photo) -> Face:
    """Detect the largest face in `photo` and align it.

    Raises:
        NoFaceError: No face was detected.
    """
    return crop_face(*locate_face(photo))


def locate_face(photo: Photo) -> tuple[Photo, FaceLocation]:
    """Return `photo`, downsampled if its face is much larger than the canvas, and the face's location in that copy.

    Raises:
        NoFaceError: No face was detected.
    """
    detections = detect_faces(photo)
    if not detections:
        raise NoFaceError(f"{photo.name} shows no face that could be detected. Use a frontal portrait.")
    largest = detections[0]
    # Downsample a large photo once, instead of once for each of the three crops.
    factor = max(1, int(AlignmentTransform.from_landmarks(largest.landmarks).side_length // CANVAS_SIZE))
    photo = replace(photo, pixels=photo.pixels.reduce(factor)) if factor > 1 else photo
    transform = AlignmentTransform.from_landmarks((largest.landmarks + 0.5) / factor - 0.5)
    # Predicting again on the upright crop makes the result independent of roll, scale and the detector's box.
    for _ in range(2):
        landmarks = transform.to_photo(refine_landmarks(crop_photo(photo, transform, _REFINEMENT_SIZE)))
        transform = AlignmentTransform.from_landmarks(landmarks)
    return photo, FaceLocation(landmarks, largest.width, len(detections))


def crop_face(photo: Photo, location: FaceLocation) -> Face:
    """Align the face at `location` in `photo`."""
    transform = AlignmentTransform.from_landmarks(location.landmarks)
    # An aligned crop, such as a morph, is not resampled: that would blur the artifacts that S-MAD detects.
    original_crop = None
    if photo.pixels.size == (FRAME_SIZE, FRAME_SIZE) and _is_near_identity(transform):
        transform, original_crop = _IDENTITY_TRANSFORM, np.asarray(photo.render(photo.pixels.size))
    canvas = crop_photo(photo, transform, CANVAS_SIZE, CANVAS_EXTENT)
    corners = transform.to_frame(np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * photo.pixels.size - 0.5)
    landmarks = transform.to_frame(location.landmarks)
    return Face(canvas, landmarks, corners, location.width, location.face_count, original_crop, transform.roll)


def _is_near_identity(transform: AlignmentTransform) -> bool:
    offsets = np.vstack([transform.center - _IDENTITY_TRANSFORM.center, transform.axes - _IDENTITY_TRANSFORM.axes])
    return bool(np.abs(offsets).max() < 0.025 * FRAME_SIZE)

"""The lookup baseline. It meets SDeMorph's evaluation protocol by returning stored photos, without de-morphing."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from scipy.optimize import nnls

from morphlab.datasets.examples import EXAMPLES_DIRECTORY, SIMILAR_PAIRS
from morphlab.datasets.subjects import find_subjects
from morphlab.demorphing.base import Demorpher, Separation
from morphlab.demorphing.expression import to_log_gray
from morphlab.errors import InputError
from morphlab.faces.face import Face, align_face
from morphlab.faces.frame import FRAME_SIZE, Array, blur_image, get_pixel_centers, sample_image
from morphlab.faces.landmarks import refine_landmarks
from morphlab.faces.masks import create_hull_mask
from morphlab.faces.warps import compute_frame_warp
from morphlab.io.photos import read_photo
from morphlab.io.tensor_files import TensorFormat
from morphlab.models.tensors import to_pixel_arrays

GALLERY_WEIGHTS = TensorFormat("demorpher-weights", 1)
# Limits on the residual of the best two photos over that of the best one. Any face explains much of another, but a
# second adds little unless its skin texture is in the input. Between the limits the lookup declines.
_TWO_SUBJECTS_BELOW, _COPY_ABOVE = 0.33, 0.6
_CANDIDATE_COUNT = 4


class GalleryLookup(Demorpher):
    """Finds the two stored photos whose blend best explains the input's skin texture.

    Args:
        name: Identifies the gallery.
        photos: Each subject's aligned photo, as float (256, 256, 3) in [0, 255].
        held_out_pairs: Pairs to offer as examples. A lookup has no training, so every pair is unseen.
    """

    def __init__(self, name: str, photos: Mapping[str, Array], held_out_pairs: Sequence[tuple[str, str]] = ()) -> None:
        self.name, self.subjects, self.held_out_pairs = name, list(photos), held_out_pairs
        self.photos = list(photos.values())
        self._landmarks = [refine_landmarks(photo.astype(np.uint8)) for photo in self.photos]
        self._mean_shape = np.mean(self._landmarks, axis=0)
        self._features = np.stack(
            [self._compute_features(*face) for face in zip(self.photos, self._landmarks, strict=True)], axis=1
        )

    def separate(self, face: Face) -> Separation:
        """Return two stored photos; the input twice if one photo explains it as well; nothing if that is unclear."""
        shape, shading = refine_landmarks(face.pixels.astype(np.uint8)), to_log_gray(face.pixels)
        coefficients = nnls(self._features, self._compute_features(face.pixels, shape))[0]
        candidates = np.argsort(-coefficients)[:_CANDIDATE_COUNT]
        registered = [_register(self.photos[index], self._landmarks[index], shading, shape) for index in candidates]
        target, *columns = _extract_texture([shading, *registered], shape)
        textures = np.stack(columns, axis=1)
        best = np.argsort(-nnls(textures, target)[0])[:2]
        both, *single = (nnls(textures[:, indices], target)[1] ** 2 for indices in (best, best[:1], best[1:]))
        metadata = {"explained": round(1 - both / float(np.square(target).sum() + 1e-9), 3)}
        if both >= _COPY_ABOVE * min(single):
            return Separation((face.pixels, face.pixels), is_copy=True, metadata=metadata)
        selected = candidates[best] if both < _TWO_SUBJECTS_BELOW * min(single) else ()
        return Separation(tuple(self.photos[index] for index in selected), metadata=metadata)

    def _compute_features(self, pixels: Array, landmarks: Array) -> Array:
        """Return the texture of a face in the gallery's mean shape, for the coarse search."""
        points = get_pixel_centers(FRAME_SIZE) + compute_frame_warp(self._mean_shape, landmarks)
        return _extract_texture([sample_image(to_log_gray(pixels), points, 1.0)], self._mean_shape)[0]


def load_gallery(weights: Path | None, device: torch.device) -> GalleryLookup:
    """Build the lookup over the examples, or over the photos that a `demorpher-weights` file stores.

    Such a file holds each subject's photo as coefficients (`people`) of principal `components` around a `mean`.

    Raises:
        InputError: `weights` lacks one of those tensors.
    """
    if weights is None:
        subjects = find_subjects(EXAMPLES_DIRECTORY)
        photos = {subject.name: align_face(read_photo(subject.photo)).pixels for subject in subjects}
        return GalleryLookup("examples", photos, SIMILAR_PAIRS)
    tensors, metadata = GALLERY_WEIGHTS.read(weights)
    if missing := {"mean", "components", "people"} - tensors.keys():
        raise InputError(f"{weights.name} lacks the tensors {', '.join(sorted(missing))}.")
    images = tensors["mean"] + torch.tensordot(tensors["people"].float(), tensors["components"].float(), dims=1)
    names = metadata["people"]
    photos = dict(zip(names, to_pixel_arrays(images), strict=True))
    return GalleryLookup(weights.name, photos, [(names[a], names[b]) for a, b in metadata["held_out"]])


def _extract_texture(shadings: Sequence[Array], shape: Array) -> list[Array]:
    """Return the 1 to 3 px band of each image within the face, divided by the first image's local power.

    Coarser structure is common to all faces, finer structure is lost to JPEG, and without the normalization the eyes
    and the mouth would outweigh the skin.
    """
    mask = create_hull_mask(shape, -0.06, -0.04, FRAME_SIZE, 1.0) > 0.5
    bands = [blur_image(shading, 1) - blur_image(shading, 3) for shading in shadings]
    power = np.square(bands[0])
    weight = (blur_image(power, 4) + 0.1 * power[mask].mean() + 1e-9) ** -0.5
    return [(band * weight)[mask] for band in bands]


def _register(photo: Array, landmarks: Array, target: Array, target_shape: Array) -> Array:
    """Warp the log-gray `photo` onto `target`, by landmarks and then by optical flow, which texture needs."""
    shading, displacement = to_log_gray(photo), compute_frame_warp(target_shape, landmarks)
    optical_flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    optical_flow.setFinestScale(0)
    optical_flow.setPatchSize(16)
    optical_flow.setPatchStride(4)
    coarse = sample_image(shading, get_pixel_centers(FRAME_SIZE) + displacement, 1.0)
    flow = optical_flow.calc(_normalize_contrast(target), _normalize_contrast(coarse), np.zeros_like(displacement))
    points = get_pixel_centers(FRAME_SIZE) + blur_image(flow, 3) * (2 / FRAME_SIZE)
    return sample_image(shading, points + sample_image(displacement, points, 1.0), 1.0)


def _normalize_contrast(shading: Array) -> Array:
    contrast = shading - blur_image(shading, 4)
    levels: Array = 128 + 45 * contrast / np.sqrt(blur_image(contrast**2, 6) + 6e-4)
    return levels.clip(0, 255).astype(np.uint8)

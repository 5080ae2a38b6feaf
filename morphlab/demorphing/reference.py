"""Reference-based de-morphing.

Landmarks, z and x_T are extrapolated: output = morph + k / (1 - k) * (morph - reference), where k is `strength`.
"""

from dataclasses import replace
from threading import Lock

import cv2
import numpy as np
from cachetools import LRUCache
from torch import Tensor
from torch.nn import functional as F

from morphlab.demorphing.base import DEFAULT_STRENGTH, MAX_STRENGTH
from morphlab.demorphing.expression import (
    LOG_OFFSET,
    ExpressionBasis,
    compute_shape_difference,
    create_non_mouth_mask,
    to_log_gray,
)
from morphlab.faces.face import Face
from morphlab.faces.frame import FRAME_SIZE, OVERSAMPLED_SIZE, Array, blur_image, render_frame
from morphlab.faces.landmarks import JAW, RIGHT_EYE
from morphlab.faces.masks import create_hull_mask
from morphlab.faces.warps import compute_frame_warp
from morphlab.models.model import Model
from morphlab.models.tensors import to_pixel_arrays, to_tensor
from morphlab.morphing import dim
from morphlab.morphing.presets import create_settings
from morphlab.tasks import Task
from morphlab.validation import check_number

_DIFFERENCE_LIMIT = 30.0  # gray levels; larger differences are mostly shadows and misregistered edges


class ReferenceDemorpher:
    """Removes a known subject from a morph, with the default preset of `model`."""

    def __init__(self, model: Model) -> None:
        self._model, self._settings, self._basis = model, create_settings(model.spec), ExpressionBasis.load()
        self._latents: LRUCache[tuple[bytes, bytes], dim.LatentState] = LRUCache(16)
        self._lock = Lock()

    def recover(self, morph: Face, reference: Face, strength: float = DEFAULT_STRENGTH) -> Task[Array]:
        """Estimate the other subject of `morph`.

        Args:
            morph: The suspected morph.
            reference: Another photo of one contributing subject.
            strength: The assumed weight of that subject in the morph.

        Returns:
            The estimate, as float (256, 256, 3) in [0, 255].

        Raises:
            InputError: `strength` is outside 0 to `MAX_STRENGTH`.
        """
        strength = check_number("strength", strength, 0, MAX_STRENGTH)
        factor = strength / (1 - strength)
        latents = yield from self._encode(morph, reference)
        start = dim.blend_latents(latents, -factor, "lerp")
        # Preserving the local power of x_T, where slerp preserves only its total, prevents ringing.
        start = replace(start, x=start.x * (_compute_local_power(latents.x[:1]) / _compute_local_power(start.x)).sqrt())
        end = yield from dim.decode(self._model, start, self._settings)
        decoded = to_pixel_arrays(end.x)[0].round().astype(np.uint8)
        enlarged = cv2.resize(decoded, None, fx=2, fy=2, interpolation=cv2.INTER_LANCZOS4)
        canvas = np.pad(enlarged, ((OVERSAMPLED_SIZE // 4,) * 2,) * 2 + ((0, 0),), "edge")
        difference = compute_shape_difference(morph.landmarks, reference.landmarks)
        shape = morph.landmarks + factor * (difference - self._basis.project_shape(difference))
        return render_frame(canvas, compute_frame_warp(shape, morph.landmarks))

    def count_passes(self, morph: Face, reference: Face) -> int:
        """Return the number of single-image model passes that `recover` needs, given the cached encodings."""
        is_cached = (morph.key, reference.key) in self._latents
        return self._settings.steps + (0 if is_cached else 2 * self._settings.forward_steps)

    def _encode(self, morph: Face, reference: Face) -> Task[dim.LatentState]:
        key = morph.key, reference.key
        with self._lock:
            latents = self._latents.get(key)
        if latents is None:
            images = to_tensor([morph.pixels, self._normalize_reference(reference, morph)]).to(self._model.device)
            latents = yield from dim.encode(self._model, images, self._settings)
            with self._lock:
                self._latents[key] = latents
        return latents

    def _normalize_reference(self, reference: Face, morph: Face) -> Array:
        """Give `reference` the shape, expression and background of `morph`, so that only identity differs."""
        shape = morph.landmarks
        warped = render_frame(reference.canvas, compute_frame_warp(shape, reference.landmarks))
        brows = create_hull_mask(shape[JAW.stop : RIGHT_EYE.stop], 0.03, 0.16, FRAME_SIZE, 1.0)
        brows *= create_hull_mask(shape - np.array([0, 0.2]), -0.1, 0, FRAME_SIZE, 1.0)
        face = create_hull_mask(shape, -0.06, 0.04, FRAME_SIZE, 1.0) * create_non_mouth_mask(shape, 0.04)
        mask = np.maximum(face, brows)
        smile = self._basis.project_shading(to_log_gray(morph.pixels) - to_log_gray(warped), shape, mask)
        difference = morph.pixels + LOG_OFFSET - (warped + LOG_OFFSET) * np.exp(smile)[..., None]
        # Half of the low-frequency difference is attributed to lighting, and half of that near the mouth to expression.
        lighting = blur_image(difference * mask[..., None], 24) / (blur_image(mask, 24)[..., None] + 1e-3)
        weight = mask * (0.5 + 0.5 * blur_image(create_non_mouth_mask(shape, 0.16), 6))
        difference = _DIFFERENCE_LIMIT * np.tanh(blur_image(difference - lighting / 2, 1.3) / _DIFFERENCE_LIMIT)
        normalized: Array = (morph.pixels - difference * weight[..., None]).clip(0, 255)
        return normalized


def _compute_local_power(x: Tensor) -> Tensor:
    return F.avg_pool2d(x.square().mean(1, keepdim=True), 9, 1, 4) + 1e-4

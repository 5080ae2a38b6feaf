"""Registration of two faces to their mean shape, and compositing of a blend made in that shape.

Cross-dissolving hair with skin or background leaves ghosting that no warp removes, so only the face region is blended.
The periphery (hair, clothes, background) comes from one photo, the dominant one, recolored toward the other.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import cv2
import numpy as np

from morphlab.faces.color import apply_color_gain, compute_color_gain, compute_contrast_offsets
from morphlab.faces.face import Face
from morphlab.faces.flow import FlowStage, refine_symmetric_flow
from morphlab.faces.frame import (
    FRAME_SIZE,
    Array,
    blur_image,
    get_pixel_centers,
    lerp,
    render_frame,
    resize_image,
    sample_image,
    to_gray,
)
from morphlab.faces.landmarks import JAW, LEFT_EYE
from morphlab.faces.masks import RegionMasks, add_forehead, create_hull_mask, segment_regions
from morphlab.faces.warps import compute_spline_warp

LOCAL_CONTRAST_SIZE = 192
_FEATURE_STAGES = [FlowStage(LOCAL_CONTRAST_SIZE, 15, 0.001, 1.0)]
_OUTLINE_STAGES = [FlowStage(24, 25, 0.012, 0.25), FlowStage(48, 25, 0.006, 0.25), FlowStage(72, 20, 0.003, 0.25)]
# The periphery cross-fades to the non-dominant face over this range of that face's weight, which excludes 0.5.
_CROSSFADE_RANGE = (0.52, 0.62)

_sample_bilinear = partial(sample_image, interpolation=cv2.INTER_LINEAR)
_create_frame_mask = partial(create_hull_mask, size=FRAME_SIZE, extent=1.0)


@dataclass(frozen=True, eq=False)
class RegisteredPair:
    """Two faces warped to their mean shape. `displacement` covers the canvas; the other arrays cover the frame.

    Attributes:
        face_a: Face A, unwarped.
        face_b: Face B, unwarped.
        displacement: The symmetric warp.
        pixels_a: Face A sampled at p + displacement(p), with its contrast matched to B's.
        pixels_b: Face B sampled at p - displacement(p), with its contrast matched to A's.
        contrast_offset: The change that contrast matching made to the mean of `pixels_a` and `pixels_b`.
        color_gains: Lazy gains from A to B and from B to A. Most blends need only one.
        blend_mask: 1 where both faces are blended; 0 in the periphery.
        is_a_dominant: Whether face A supplies the periphery at a blend of 0.5.
    """

    face_a: Face
    face_b: Face
    displacement: Array
    pixels_a: Array
    pixels_b: Array
    contrast_offset: Array
    color_gains: tuple[Callable[[], Array], ...]
    blend_mask: Array
    is_a_dominant: bool

    def compose(self, blend: float, blended: Array | None = None) -> Array:
        """Warp a blend from the mean shape to the shape at `blend`, and composite it with the periphery.

        Only the residual of `blended` over the linear blend is warped. The rest is resampled from each canvas,
        so blends of 0 and 1 reproduce the faces even where the mean shape compressed them.

        Args:
            blend: The weight of face B, from 0 to 1.
            blended: A blend of `pixels_a` and `pixels_b`, such as a model's output. Default: their linear blend.

        Returns:
            The morph's pixels.
        """
        residual = 4 * blend * (1 - blend) * self.contrast_offset
        if blended is not None:
            residual = residual + blended - lerp(self.pixels_a, self.pixels_b, blend)
        displacement = self._invert_displacement(blend)
        warped_a = render_frame(self.face_a.canvas, 2 * blend * displacement)
        warped_b = render_frame(self.face_b.canvas, 2 * (blend - 1) * displacement)
        points = get_pixel_centers(FRAME_SIZE) + (2 * blend - 1) * displacement
        interior = lerp(warped_a, warped_b, blend) + sample_image(residual, points, 1.0, cv2.INTER_LANCZOS4)
        crossfade = float(np.interp(blend if self.is_a_dominant else 1 - blend, _CROSSFADE_RANGE, (0, 1)))
        weight_b = crossfade if self.is_a_dominant else 1 - crossfade
        layers = zip((warped_a, warped_b), self.color_gains, (blend, 1 - blend), (1 - weight_b, weight_b), strict=True)
        peripheries = [
            weight * apply_color_gain(pixels, _sample_bilinear(get_gain(), points, 1.0), strength)
            for pixels, get_gain, strength, weight in layers
            if weight
        ]
        return lerp(np.sum(peripheries, axis=0), interior, _sample_bilinear(self.blend_mask, points, 1.0)[..., None])

    def _invert_displacement(self, blend: float) -> Array:
        """Solve q = p + (1 - 2 * blend) * displacement(p) by fixed-point iteration. Return displacement(p) per q."""
        points = get_pixel_centers(FRAME_SIZE // 2)
        estimate = _sample_bilinear(self.displacement, points)
        for _ in range(11):
            estimate = lerp(estimate, _sample_bilinear(self.displacement, points + (2 * blend - 1) * estimate), 0.7)
        offsets = (2 * blend - 1) * resize_image(estimate, FRAME_SIZE)
        return sample_image(self.displacement, get_pixel_centers(FRAME_SIZE) + offsets)


@dataclass(frozen=True)
class _WarpedFace:
    """One face's pixels and masks in the mean shape."""

    pixels: Array
    skin: Array
    background: Array
    padding: Array

    @property
    def hair(self) -> Array:
        hair: Array = 1 - np.maximum(self.skin, self.background)
        return hair


def register_faces(face_a: Face, face_b: Face) -> RegisteredPair:
    """Warp two faces to their mean shape and match their contrast."""
    shape = (face_a.landmarks + face_b.landmarks) / 2
    masks_a, masks_b = (segment_regions(face.canvas, face.landmarks) for face in (face_a, face_b))
    uniformity = min(masks_a.background_uniformity, masks_b.background_uniformity)

    # Match the landmarks; refine brows, eyelids and nostrils; then match hair, ears and neck with the face fixed.
    displacement = compute_spline_warp(shape, face_a.landmarks)
    contrast_a, contrast_b = (compute_local_contrast(face.canvas) for face in (face_a, face_b))
    interior = create_hull_mask(shape, 0, 0.1)
    displacement = refine_symmetric_flow(contrast_a, contrast_b, displacement, interior, _FEATURE_STAGES)
    outline_a, outline_b = (
        np.stack([0.6 * masks.skin, uniformity * masks.background], axis=-1) for masks in (masks_a, masks_b)
    )
    periphery = 1 - create_hull_mask(shape, 0.02, 0.2)
    displacement = refine_symmetric_flow(outline_a, outline_b, displacement, periphery, _OUTLINE_STAGES)

    frame_displacement = sample_image(displacement, get_pixel_centers(FRAME_SIZE))
    a, b = _warp_face(face_a, masks_a, frame_displacement), _warp_face(face_b, masks_b, -frame_displacement)
    blend_mask = _create_blend_mask(shape, a.skin, b.skin)
    agreement = a.skin * b.skin + uniformity * (a.background * b.background + 0.3 * (a.hair * b.hair) ** 2)
    confidence = np.maximum(blend_mask**2, agreement).clip(0, 1)
    offset_a, offset_b = compute_contrast_offsets(a.pixels, b.pixels, _create_frame_mask(shape, -0.15, -0.03))
    return RegisteredPair(
        face_a,
        face_b,
        displacement,
        (a.pixels + offset_a).clip(0, 255),
        (b.pixels + offset_b).clip(0, 255),
        contrast_offset=(offset_a + offset_b) / 2,
        color_gains=tuple(
            cache(partial(compute_color_gain, source.pixels, target.pixels, confidence))
            for source, target in ((a, b), (b, a))
        ),
        blend_mask=blend_mask,
        is_a_dominant=_compute_periphery_cost(a, shape) <= _compute_periphery_cost(b, shape),
    )


def compute_local_contrast(canvas: Array) -> Array:
    """Return high-pass log luminance at LOCAL_CONTRAST_SIZE, normalized so that it is independent of skin tone."""
    log_gray = np.log(to_gray(resize_image(canvas, LOCAL_CONTRAST_SIZE)) + 16)
    contrast = log_gray - blur_image(log_gray, 3)
    normalized: Array = 0.35 * contrast / np.sqrt(blur_image(contrast**2, 4.5) + 0.003)
    return normalized


def _warp_face(face: Face, masks: RegionMasks, displacement: Array) -> _WarpedFace:
    points = get_pixel_centers(FRAME_SIZE) + displacement
    padding = 1 - create_hull_mask(face.photo_corners, 0, 0.05)
    warped_masks = (_sample_bilinear(mask, points) for mask in (masks.skin, masks.background, padding))
    return _WarpedFace(render_frame(face.canvas, displacement), *warped_masks)


def _create_blend_mask(shape: Array, skin_a: Array, skin_b: Array) -> Array:
    """Mask the face below the brows, and the parts of the forehead and temples that are skin in both photos."""
    # Erosion excludes single strands of hair.
    eroded_skin = cv2.erode(np.minimum(skin_a, skin_b), np.ones((5, 5), np.uint8))
    common_skin = (2 * blur_image(eroded_skin, 3) - 0.5).clip(0, 1)
    below_eyes = ((get_pixel_centers(FRAME_SIZE)[..., 1] - float(shape[LEFT_EYE, 1].mean())) / 0.2).clip(0, 1)
    masks = [
        _create_frame_mask(shape[JAW.stop :], 0, 0.06),
        _create_frame_mask(shape, -0.02, 0.05) * below_eyes,
        _create_frame_mask(add_forehead(shape), -0.08, 0.03) * common_skin,
    ]
    return blur_image(np.maximum.reduce(masks), 2.5)


def _compute_periphery_cost(face: _WarpedFace, shape: Array) -> float:
    """Penalize padding and a bare forehead: hair can be composited over skin cleanly, but not skin over hair."""
    forehead = _create_frame_mask(add_forehead(shape), -0.1, 0) * (get_pixel_centers(FRAME_SIZE)[..., 1] < -0.2)
    return float((forehead * face.skin).sum() + 0.5 * (face.padding * (1 - face.background)).sum())

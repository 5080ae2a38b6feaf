"""The morphing methods that use no model."""

from morphlab.faces.face import Face
from morphlab.faces.frame import Array, lerp, render_frame
from morphlab.faces.registration import RegisteredPair, register_faces
from morphlab.faces.warps import compute_triangle_warp
from morphlab.morphing.settings import Settings


def create_landmark_morph(face_a: Face, face_b: Face, blend: float) -> Array:
    """Warp both faces piecewise-affinely to the interpolated landmarks and cross-dissolve. `blend` is B's weight."""
    landmarks = lerp(face_a.landmarks, face_b.landmarks, blend)
    a, b = (render_frame(face.canvas, compute_triangle_warp(landmarks, face.landmarks)) for face in (face_a, face_b))
    return lerp(a, b, blend)


def create_baseline_morph(
    face_a: Face, face_b: Face, settings: Settings, registered: RegisteredPair | None = None
) -> Array:
    """Morph by the method "landmark", "registered" or "average".

    Args:
        face_a: The face at blend 0.
        face_b: The face at blend 1.
        settings: Supplies `method` and `blend`.
        registered: The registration of the two faces, if it has been computed already.

    Returns:
        Float pixels of shape (256, 256, 3) in [0, 255].
    """
    if settings.method == "landmark":
        return create_landmark_morph(face_a, face_b, settings.blend)
    if settings.method == "registered":
        return (registered or register_faces(face_a, face_b)).compose(settings.blend)
    return lerp(face_a.pixels, face_b.pixels, settings.blend)

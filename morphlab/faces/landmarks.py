"""dlib's HOG face detector and 68-point landmark predictor."""

import math
import threading
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import cv2
import dlib
import face_recognition_models
import numpy as np

from morphlab.faces.frame import Array, to_pixels
from morphlab.io.photos import Photo

JAW, BROWS, LEFT_EYE, RIGHT_EYE = slice(0, 17), slice(17, 27), slice(36, 42), slice(42, 48)
NOSE_TIP, MOUTH_CORNERS = 30, [48, 54]

# dlib's detector is not thread-safe: concurrent calls crash the process.
_DETECTOR_LOCK = threading.Lock()

# Each pass lists (longer side in pixels, rotation in degrees). The detector needs a face of about 70 px and tolerates
# about 20 degrees of roll. Later passes are slower, and run only if the earlier ones detect nothing.
_SEARCH_PASSES = ([(800, 0), (300, -30), (300, 30)], [(2048, 0), (1024, -30), (1024, 30)], [(4096, 0)])
_MAX_UPSCALE = 2.5
# Rotated views triple the chance of a false positive, so they need a higher confidence.
_MIN_ROTATED_CONFIDENCE = 0.3
# On London and StyleGAN photos, upright faces score above 0.7, and upside-down faces up to 0.6. Below this confidence,
# quarter turns and a brightened copy are searched too, and are used if they score higher by _FALLBACK_MARGIN.
_RELIABLE_CONFIDENCE, _FALLBACK_MARGIN = 0.9, 0.3
# Each fallback is (rotation in degrees, additional gain). The gain is for a dark face against a bright background.
_FALLBACKS = ((0, 1.0), (90, 1.0), (180, 1.0), (270, 1.0), (0, 4.0))
# A photo or face whose highlights are below _DIM_LEVEL is scaled to bring them to _TARGET_LEVEL, for the search only.
_DIM_LEVEL, _TARGET_LEVEL = 100, 220
# The detector's typical box on an aligned face, in frame coordinates. The predictor was trained on such boxes.
_BOX_CENTER, _BOX_HALF_SIDE = np.array([0.0, 0.2]), 0.56


@dataclass(frozen=True)
class FaceDetection:
    """A detected face: its 68 landmarks in pixel coordinates, and the detector's score."""

    landmarks: Array
    confidence: float

    @property
    def width(self) -> float:
        """The distance between the ends of the jaw line, in pixels."""
        return float(np.linalg.norm(self.landmarks[0] - self.landmarks[16]))

    def overlaps(self, other: Self) -> bool:
        """Return whether the two detections' centers are closer than half of the larger width."""
        distance = np.linalg.norm(self.landmarks.mean(0) - other.landmarks.mean(0))
        return bool(distance < 0.5 * max(self.width, other.width))


@cache
def _load_detector() -> Any:
    return dlib.get_frontal_face_detector()


@cache
def _load_predictor() -> Any:
    return dlib.shape_predictor(face_recognition_models.pose_predictor_model_location())


def detect_faces(photo: Photo) -> list[FaceDetection]:
    """Return the faces in `photo`, largest first, with landmarks in the photo's pixel coordinates."""
    for views in _SEARCH_PASSES:
        scale = min(views[0][0] / max(photo.pixels.size), _MAX_UPSCALE)
        size = math.ceil(photo.pixels.width * scale), math.ceil(photo.pixels.height * scale)
        image = np.asarray(photo.render(size))
        candidates = _search_views(image, views)
        # The last pass is too slow to repeat for each fallback.
        if _get_best_confidence(candidates) < _RELIABLE_CONFIDENCE and views is not _SEARCH_PASSES[-1]:
            candidates = _search_fallbacks(_brighten_if_dim(image, image), views, candidates)
        if candidates:
            break
    faces: list[FaceDetection] = []
    for candidate in sorted(candidates, key=lambda candidate: -candidate.confidence):
        face = FaceDetection(
            (candidate.landmarks + 0.5) * np.divide(photo.pixels.size, size) - 0.5, candidate.confidence
        )
        if not any(map(face.overlaps, faces)):
            faces.append(face)
    return sorted(faces, key=lambda face: -face.width)


def refine_landmarks(aligned: Array) -> Array:
    """Predict the landmarks of an approximately aligned uint8 frame, in frame coordinates.

    One prediction varies by 1 to 2 px with the box and with compression noise, so 12 jittered boxes are averaged.
    """
    size, predictions = len(aligned), []
    left, top, right, bottom = _get_box_corners(_BOX_CENTER, _BOX_HALF_SIDE, size)
    aligned = _brighten_if_dim(aligned, aligned[top:bottom, left:right])
    for index, angle in enumerate(np.linspace(0, 2 * np.pi, 12, endpoint=False)):
        center = _BOX_CENTER + 0.04 * np.array([np.cos(angle), np.sin(angle)])
        half_side = _BOX_HALF_SIDE * (0.95, 1.0, 1.05)[index % 3]
        predictions.append(_predict_landmarks(aligned, dlib.rectangle(*_get_box_corners(center, half_side, size))))
    mean: Array = (np.mean(predictions, axis=0) + 0.5) * 2 / size - 1
    return mean


def detect_shape_in_crop(aligned: Array) -> Any | None:
    """Return dlib's `full_object_detection` for the most confident face in a uint8 crop, or None if it has no face."""
    boxes, _ = _detect_boxes(aligned)
    return _load_predictor()(aligned, boxes[0]) if boxes else None


def to_points(shape: Any) -> Array:
    """Convert dlib's `full_object_detection` to an array of (x, y)."""
    return np.array([(point.x, point.y) for point in shape.parts()], dtype=np.float64)


def _get_box_corners(center: Array, half_side: float, size: int) -> list[int]:
    return [round(value) for value in to_pixels(np.concatenate([center - half_side, center + half_side]), size)]


def _brighten_if_dim(image: Array, region: Array) -> Array:
    """Scale `image` if `region` is dim. The landmark predictor compares differences of gray levels with constants."""
    highlight_level = float(np.percentile(region[::4, ::4], 97)) if region.size else _DIM_LEVEL
    is_dim = highlight_level < _DIM_LEVEL
    return cv2.convertScaleAbs(image, alpha=_TARGET_LEVEL / max(highlight_level, 1)) if is_dim else image


def _get_best_confidence(detections: list[FaceDetection]) -> float:
    return max((detection.confidence for detection in detections), default=0.0)


def _search_views(image: Array, views: list[tuple[int, int]], rotation: int = 0) -> list[FaceDetection]:
    return [face for side, angle in views for face in _detect_at_rotation(image, side, rotation + angle)]


def _search_fallbacks(image: Array, views: list[tuple[int, int]], upright: list[FaceDetection]) -> list[FaceDetection]:
    """Return the detections of the best of _FALLBACKS, or `upright` unless those are clearly more confident."""
    results = [_search_views(cv2.convertScaleAbs(image, alpha=gain), views, rotation) for rotation, gain in _FALLBACKS]
    best = max(results, key=_get_best_confidence)
    return best if _get_best_confidence(best) > _get_best_confidence(upright) + _FALLBACK_MARGIN else upright


def _detect_at_rotation(image: Array, max_side: int, angle: float) -> list[FaceDetection]:
    height, width = image.shape[:2]
    scale = min(1.0, max_side / max(width, height))
    resized = cv2.resize(image, (math.ceil(width * scale), math.ceil(height * scale)), interpolation=cv2.INTER_AREA)
    size = np.array(resized.shape[1::-1])
    affine = cv2.getRotationMatrix2D((size / 2).tolist(), angle, 1.0)
    # The margin lets the detector find a face that fills the photo or is cropped by its edge.
    padded_size = (np.abs(affine[:, :2]) @ size + 0.15 * size.min()).astype(int) + 1
    affine[:, 2] += (padded_size - size) // 2
    gray = cv2.cvtColor(resized, cv2.COLOR_RGB2GRAY)
    view = cv2.warpAffine(gray, affine, padded_size.tolist(), borderMode=cv2.BORDER_REPLICATE)
    detections = []
    for box, confidence in zip(*_detect_boxes(view, _MIN_ROTATED_CONFIDENCE if angle else 0.0), strict=True):
        region = view[max(0, box.top()) : box.bottom(), max(0, box.left()) : box.right()]
        landmarks = (_predict_landmarks(_brighten_if_dim(view, region), box) - affine[:, 2]) @ affine[:, :2]
        detections.append(FaceDetection((landmarks + 0.5) * (width, height) / size - 0.5, confidence))
    return detections


def _detect_boxes(image: Array, min_confidence: float = 0.0) -> tuple[Any, list[float]]:
    with _DETECTOR_LOCK:
        boxes, confidences, _ = _load_detector().run(image, 0, min_confidence)
    return boxes, confidences


def _predict_landmarks(image: Array, box: Any) -> Array:
    return to_points(_load_predictor()(image, box))

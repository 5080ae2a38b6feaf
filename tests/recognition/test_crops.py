import numpy as np
from PIL import Image

from morphlab.faces.landmarks import detect_shape_in_crop, to_points
from morphlab.recognition.crops import FIVE_POINT_TEMPLATE, crop_by_five_points, get_five_points


def test_five_point_crop_aligns_landmarks_to_the_template(face_a):
    crop = crop_by_five_points(face_a.image.rotate(12, Image.Resampling.BICUBIC, translate=(10, -6)))
    assert (crop.shape, crop.dtype) == ((112, 112, 3), np.uint8)
    upsampled = np.pad(np.asarray(Image.fromarray(crop).resize((224, 224))), ((40, 40), (40, 40), (0, 0)), "edge")
    residuals = (get_five_points(to_points(detect_shape_in_crop(upsampled))) - 40.5) / 2 - FIVE_POINT_TEMPLATE
    assert np.abs(residuals).max() < 4
    assert np.abs(residuals.mean(0)).max() < 1


def test_five_point_crop_is_none_without_a_face():
    assert crop_by_five_points(Image.new("RGB", (256, 256))) is None

import numpy as np
import pytest

from morphlab.faces.alignment import AlignmentTransform


@pytest.mark.parametrize(
    ("left_eye", "right_eye", "mouth", "expected_corners"),
    [
        ((100, 120), (160, 120), (130, 180), [(10, 6), (250, 246)]),
        ((100, 100), (160, 110), (120, 180), [(14.235, -42.183), (243.765, 267.183)]),
    ],
)
def test_transform_matches_ffhq_reference(left_eye, right_eye, mouth, expected_corners):
    landmarks = np.zeros((68, 2))
    landmarks[36:42], landmarks[42:48], landmarks[[48, 54]] = left_eye, right_eye, mouth
    transform, corners = AlignmentTransform.from_landmarks(landmarks), np.array([(-1, -1), (1, 1)])
    assert transform.to_photo(corners) == pytest.approx(np.array(expected_corners), abs=1e-3)
    assert transform.to_frame(np.array(expected_corners)) == pytest.approx(corners, abs=1e-4)

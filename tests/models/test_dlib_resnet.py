import dlib
import face_recognition_models
import numpy as np
import pytest

from morphlab.faces.landmarks import detect_shape_in_crop
from morphlab.recognition.matchers import DlibMatcher

from helpers import PHOTO_A, PROBE_B


@pytest.mark.parametrize("photo", [PHOTO_A, PROBE_B])
def test_embedding_equals_that_of_dlib(lab, photo):
    image = lab.load_face(photo).image
    network = dlib.face_recognition_model_v1(face_recognition_models.face_recognition_model_location())
    expected = network.compute_face_descriptor(np.array(image), detect_shape_in_crop(np.array(image)))
    np.testing.assert_allclose(DlibMatcher().compute_embedding(image), expected, atol=2e-6, rtol=0)

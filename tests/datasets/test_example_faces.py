import numpy as np
import pytest

from morphlab.datasets.example_faces import read_face
from morphlab.datasets.subjects import find_photos
from morphlab.faces.face import align_face
from morphlab.io.photos import read_photo

from helpers import EXAMPLES_DIRECTORY, compute_psnr

PATHS = find_photos(EXAMPLES_DIRECTORY, recursive=True)


def test_examples_need_no_detection(monkeypatch):
    monkeypatch.setattr("morphlab.faces.face.detect_faces", lambda photo: pytest.fail(f"{photo.name} is not shipped"))
    assert len({read_face(path).key for path in PATHS}) == 28


@pytest.mark.parametrize("path", PATHS[::9])
def test_shipped_location_equals_recomputed_one(path):
    shipped, computed = read_face(path), align_face(read_photo(path))
    assert np.abs(shipped.landmarks - computed.landmarks).max() < 1e-3
    assert compute_psnr(shipped.pixels, computed.pixels) > 55

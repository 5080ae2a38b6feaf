import pytest

from morphlab.faces.face import align_face
from morphlab.io.photos import read_photo

from helpers import PHOTO_A, PHOTO_B, PROBE_A


@pytest.fixture(scope="session")
def face_a():
    return align_face(read_photo(PHOTO_A))


@pytest.fixture(scope="session")
def face_b():
    return align_face(read_photo(PHOTO_B))


@pytest.fixture(scope="session")
def probe_face_a():
    return align_face(read_photo(PROBE_A))

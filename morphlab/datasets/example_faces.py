"""Reads a face from a photo. The bundled examples' landmarks are shipped, so that they need no face detection."""

import json
from functools import cache

import numpy as np

from morphlab.datasets.examples import EXAMPLES_DIRECTORY
from morphlab.datasets.subjects import find_photos
from morphlab.faces.face import Face, FaceLocation, align_face, crop_face, locate_face
from morphlab.io.paths import PRECOMPUTED_DIRECTORY
from morphlab.io.photos import PhotoSource, hash_photo, read_photo

_LOCATIONS_PATH = PRECOMPUTED_DIRECTORY / "example-locations.json"


def read_face(source: PhotoSource, role: str = "Photo") -> Face:
    """Return the aligned face in `source`. Errors name the photo by its `role`."""
    photo, location = read_photo(source, role), _read_example_locations().get(hash_photo(source, role).hex())
    return crop_face(photo, location) if location else align_face(photo)


def write_example_locations() -> None:
    """Locate the face in each example, and store it under the SHA-256 of the file."""
    locations = {
        hash_photo(path).hex(): vars(locate_face(read_photo(path))[1])
        for path in find_photos(EXAMPLES_DIRECTORY, recursive=True)
    }
    _LOCATIONS_PATH.write_text(json.dumps(locations, default=np.ndarray.tolist) + "\n")


@cache
def _read_example_locations() -> dict[str, FaceLocation]:
    return {
        digest: FaceLocation(np.array(fields["landmarks"]), fields["width"], fields["face_count"])
        for digest, fields in json.loads(_LOCATIONS_PATH.read_text()).items()
    }

import numpy as np
import pytest

from morphlab.datasets.subjects import find_photos
from morphlab.demorphing import gallery

from helpers import PHOTO_A, PHOTO_B, PROBE_B, SHARED_DIRECTORY, get_example_path, requires_shared_data

pytestmark = pytest.mark.slow


def separate(lab, image):
    return lab.get_demorpher("gallery").separate(lab.load_face(image))


@pytest.mark.parametrize("preset", ["landmark", "turbo"])
def test_lookup_returns_stored_photos_of_both_subjects(lab, preset):
    result = lab.demorph(lab.morph(PHOTO_A, PHOTO_B, preset).image, method="gallery", truths=[PHOTO_A, PHOTO_B])
    for image, photo in zip(result.images, (PHOTO_A, PHOTO_B), strict=True):
        assert np.array_equal(image, lab.load_face(photo).image)


@pytest.mark.parametrize("photo", [PHOTO_A, PROBE_B])
def test_bona_fide_photo_is_copied(lab, photo):
    assert separate(lab, photo).is_copy


@requires_shared_data
def test_unseen_partner_is_not_replaced_by_stored_subject(lab):
    for number, photo in enumerate(find_photos(SHARED_DIRECTORY / "data/london/neutral")[-4:], 1):
        separation = separate(lab, lab.morph(get_example_path(f"Man {number}"), photo, "landmark").image)
        assert separation.is_copy or not separation.outputs


def test_lookup_declines_between_its_limits(lab, monkeypatch):
    monkeypatch.setattr(gallery, "_TWO_SUBJECTS_BELOW", 0.001)
    assert separate(lab, lab.morph(PHOTO_A, PHOTO_B, "landmark").image).outputs == ()

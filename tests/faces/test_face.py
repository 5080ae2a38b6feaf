"""Detection and alignment of faces at any position, size and rotation."""

import numpy as np
import pytest
from PIL import Image

from morphlab.errors import NoFaceError
from morphlab.faces.face import align_face
from morphlab.faces.frame import to_image
from morphlab.faces.registration import register_faces
from morphlab.io.photos import read_photo

from helpers import PHOTO_A, PHOTO_B, SHARED_DIRECTORY, compute_psnr, get_example_path, load_image, requires_shared_data

IMAGE = load_image(PHOTO_A)
FACE_REGION = np.s_[40:216, 60:196]


def load_face(source):
    return align_face(read_photo(source))


@pytest.fixture(scope="module")
def expected():
    return load_face(PHOTO_A)


@pytest.mark.parametrize(
    "box",
    [(175, 200, 465, 520), (0, 0, 640, 480), (0, 215, 640, 640), (190, 0, 640, 640)],
    ids=["fills photo", "no chin", "no hair", "no ear"],
)
def test_cropped_face_is_padded_without_black(expected, box):
    face = load_face(IMAGE.crop(box))
    assert compute_psnr(face.pixels[100:190, 85:170], expected.pixels[100:190, 85:170]) > 23
    assert (face.pixels.max(-1) < 8).mean() < 0.002


def test_aligned_morph_keeps_its_pixels(expected):
    morph = to_image(register_faces(expected, load_face(PHOTO_B)).compose(0.5))
    assert np.array_equal(load_face(morph).image, morph)


@pytest.mark.parametrize("angle", [-30, 30])
def test_tilted_head_is_leveled(expected, angle):
    face = load_face(IMAGE.rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor=(210, 210, 210)))
    assert compute_psnr(face.pixels[FACE_REGION], expected.pixels[FACE_REGION]) > 30
    assert face.get_notes("Photo") == []


def test_small_face_in_wide_shot_is_reported(expected):
    scene = Image.new("RGB", (3000, 2000), (200, 205, 210))
    scene.paste(IMAGE.resize((200, 200)), (2100, 700))
    face = load_face(scene)
    assert compute_psnr(face.pixels[FACE_REGION], expected.pixels[FACE_REGION]) > 25
    assert [note.split(",")[0] for note in face.get_notes("Photo B")] == ["Photo B has a small face"]


def test_morph_uses_largest_face_and_reports_face_count(lab, expected):
    group = Image.new("RGB", (1500, 640), (200, 205, 210))
    group.paste(IMAGE, (430, 0))
    for left in (0, 1070):
        group.paste(load_image(PHOTO_B).resize((430, 430)), (left, 100))
    result = lab.morph(group, PHOTO_B, "average")
    assert compute_psnr(result.face_a, expected.pixels) > 33
    assert result.notes == ("Photo A shows 3 faces; the largest was used.",)


@pytest.mark.parametrize("size", [(300, 300), (1, 1), (5000, 2)])
def test_no_face_error_names_photo(tmp_path, size):
    Image.new("RGB", size, "gray").save(tmp_path / "wall.png")
    with pytest.raises(NoFaceError, match=r"Photo B \(wall.png\) shows no face"):
        align_face(read_photo(tmp_path / "wall.png", "Photo B"))


@requires_shared_data
@pytest.mark.parametrize("name", ["001_03.jpg", "002_03.jpg"])
def test_full_size_and_downsampled_london_photos_agree(name):
    full, downsampled = (
        load_face(SHARED_DIRECTORY / "data" / path / name) for path in ("london-full", "london/neutral")
    )
    assert compute_psnr(full.pixels, downsampled.pixels) > 30


@pytest.mark.parametrize(
    ("angle", "orientation"), [(90, "sideways"), (180, "upside down"), (270, "sideways"), (205, "upside down")]
)
def test_rotated_photo_is_made_upright_and_reported(expected, angle, orientation):
    face = load_face(IMAGE.rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor=(210, 210, 210)))
    assert compute_psnr(face.pixels[FACE_REGION], expected.pixels[FACE_REGION]) > 30
    assert face.get_notes("Photo A") == [f"Photo A was {orientation}; it was rotated upright."]


@pytest.mark.parametrize("subject", ["Man 3", "Woman 4"])
@pytest.mark.parametrize("lighting", ["dim", "dim and sideways", "backlit"])
def test_dark_face_is_detected_and_level(subject, lighting):
    image = load_image(get_example_path(subject))
    pixels = np.asarray(image, float)
    dimmed = 0.12 * pixels + np.random.default_rng(0).normal(0, 1, pixels.shape)
    if lighting == "backlit":
        dimmed[:, :120] = dimmed[:, -120:] = 250
    rotation = 90 if lighting == "dim and sideways" else 0
    face, original = load_face(to_image(dimmed).rotate(rotation)), load_face(image)
    assert face.roll + rotation == pytest.approx(original.roll, abs=2)
    # The search is brightened, but the result is not.
    assert compute_psnr(face.pixels[FACE_REGION] / 0.12, original.pixels[FACE_REGION]) > 22


def test_well_lit_face_in_dark_scene_is_not_overexposed_by_search(expected):
    scene = Image.new("RGB", (2400, 1800), (8, 8, 8))
    scene.paste(IMAGE.crop((160, 140, 480, 540)), (900, 500))
    assert compute_psnr(load_face(scene).pixels[100:190, 85:170], expected.pixels[100:190, 85:170]) > 30

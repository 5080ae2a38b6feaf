"""The shipped weights, on the examples, which they were not trained on."""

import pytest
import torch

from morphlab import Lab
from morphlab.diffusion.schedule import LAST_T
from morphlab.models.diffae_small import LowBand
from morphlab.models.tensors import to_tensor

from helpers import PHOTO_A, PHOTO_B, get_example_path


@pytest.fixture(scope="module")
def small_lab():
    return Lab("diffae-small")


def test_low_band_keeps_noise_white_and_survives_round_trip():
    band, noise = LowBand(), torch.randn(8, 3, 256, 256, generator=torch.Generator().manual_seed(0))
    low = band.downsample(noise)
    assert float(low.std()) == pytest.approx(1 / 4, rel=0.02)
    assert abs(float((low[..., 1:] * low[..., :-1]).mean() / low.var())) < 0.02
    assert torch.allclose(band.downsample(band.upsample(low)), low, atol=1e-4)


def test_z_alone_draws_its_own_face(small_lab):
    photos = [get_example_path(name) for name in ("Man 1", "Man 3", "Man 5", "Woman 1", "Woman 2", "Woman 4")]
    images, model = to_tensor([small_lab.load_face(photo).pixels for photo in photos]), small_lab.get_model()
    z = model.encode(images)
    errors = torch.cdist(model.denoise(torch.zeros_like(images), LAST_T, z).flatten(1), images.flatten(1))
    assert z.shape == (6, 256)
    assert errors.argmin(1).tolist() == list(range(6))
    assert errors.diag().mean() < 0.7 * (images - images.mean(0)).flatten(1).norm(dim=1).mean()


def test_default_morph_is_unregistered_and_matches_both_source_photos(small_lab):
    morph = small_lab.morph(PHOTO_A, PHOTO_B)
    assert not morph.settings.register
    assert [score.match for score in morph.scores if score.matcher == "dlib"] == [True, True]


def test_white_noise_gives_face_that_is_less_similar_than_encoded_one(small_lab):
    encoded, from_noise = small_lab.morph(PHOTO_A, PHOTO_B), small_lab.inject_noise(PHOTO_A, PHOTO_B, 1.0)
    for first, second in zip(encoded.scores, from_noise.scores, strict=True):
        assert 0 < second.similarity < first.similarity - 0.05


def test_registered_morph_matches_both_subjects(small_lab):
    assert all(score.match for score in small_lab.morph(PHOTO_A, PHOTO_B, register=True).scores)

import numpy as np
import pytest
import torch

from morphlab.detection.degradations import apply_jpeg
from morphlab.faces.frame import blur_image, to_image
from morphlab.metrics.image_quality import compute_mse
from morphlab.models.detector import DetectorNetwork
from morphlab.tasks import run_to_completion
from morphlab.training import detector
from morphlab.training.degradations import apply_blur, compress_jpeg
from morphlab.training.loop import seed_torch

from helpers import PHOTO_A, PHOTO_B

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def faces(lab):
    return [lab.load_face(photo) for photo in (PHOTO_A, PHOTO_B)]


def apply_to_pixels(function, pixels, value, *arguments):
    images = torch.from_numpy(pixels).movedim(2, 0)[None] / 255
    return 255 * function(images, torch.full((1, 1, 1, 1), float(value)), *arguments)[0].movedim(0, 2).numpy()


@pytest.mark.parametrize(("quality", "subsampling"), [(35, "4:2:0"), (75, "4:2:0"), (95, "4:4:4")])
def test_jpeg_reproduces_most_of_the_error_of_libjpeg(faces, quality, subsampling):
    pixels = faces[0].pixels
    expected = apply_jpeg(to_image(pixels), quality, subsampling)
    actual = apply_to_pixels(compress_jpeg, pixels, quality, subsampling == "4:2:0")
    assert compute_mse(actual, expected) < 0.3 * compute_mse(pixels, expected)


def test_blur_matches_opencv(faces):
    pixels = faces[0].pixels
    assert np.abs(apply_to_pixels(apply_blur, pixels, 1.2) - blur_image(pixels, 1.2))[6:-6, 6:-6].max() < 0.1


def test_patches_are_seeded_and_vary_widely_in_sharpness(faces):
    regions = detector.crop_regions([faces[0].pixels.astype(np.uint8)] * 24, CPU)
    with seed_torch(0, CPU):
        patches = detector.sample_patches(regions)
    with seed_torch(0, CPU):
        assert torch.equal(detector.sample_patches(regions), patches)
    assert patches.shape == (24, 3, 112, 112)
    assert patches.abs().max() <= 1
    energies = patches.diff(n=2).square().mean((1, 2, 3))
    assert energies.max() > 10 * energies.min()


def test_synthesized_regions_differ_from_the_faces_and_from_each_other(faces):
    warped, morphs = detector.synthesize_regions(faces, 2, CPU)
    originals = detector.crop_regions([face.pixels.astype(np.uint8) for face in faces], CPU)
    assert [group.shape for group in (warped, *morphs)] == [originals.shape] * 4
    assert len(torch.cat([originals, warped, *morphs]).unique(dim=0)) == 10


@pytest.mark.slow
def test_training_scores_the_morph_class_higher(monkeypatch):
    monkeypatch.setattr(detector, "create_pretrained_detector", DetectorNetwork)
    flat = torch.full((1, 3, 176, 176), 128, dtype=torch.uint8)
    striped = flat + 80 * (torch.arange(176) // 6 % 2).byte()
    network = run_to_completion(detector.train_detector("resnet18", [flat], [[striped]], 25, 4))
    bona_fide_score, morph_score = network(torch.cat([flat, striped]) / 127.5 - 1).mean((1, 2, 3))
    assert bona_fide_score < 0 < morph_score

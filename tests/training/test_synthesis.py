import io

import numpy as np
import pytest
import torch
from PIL import Image

from morphlab.faces.landmarks import refine_landmarks
from morphlab.training.distortions import simulate_jpeg
from morphlab.training.loop import SamplePool, seed_torch
from morphlab.training.synthesis import IdentitySynthesizer, create_morphs

from helpers import compute_psnr

CPU = torch.device("cpu")


def to_pixels(image):
    return (image.permute(1, 2, 0) * 255).round().byte().contiguous().numpy()


def measure_landmark_error(image, expected_landmarks):
    """Return the mean distance in pixels between `expected_landmarks` and those that dlib finds in `image`."""
    return 128 * np.linalg.norm(refine_landmarks(to_pixels(image)) - expected_landmarks.numpy(), axis=1).mean()


def test_mirrored_landmarks_match_mirrored_image(face_batch):
    mirrored = face_batch.mirror()
    assert measure_landmark_error(mirrored.images[0], mirrored.landmarks[0]) < 1.5
    assert torch.equal(mirrored.mirror().landmarks, face_batch.landmarks)


def test_synthesized_identity_has_its_stated_landmarks_and_differs_from_every_source(face_batch):
    with seed_torch(0, CPU):
        faces = IdentitySynthesizer(face_batch, 256).sample_faces(3)
    for image, landmarks in zip(faces.images, faces.landmarks, strict=True):
        assert measure_landmark_error(image, landmarks) < 2.5
        assert max(compute_psnr(to_pixels(image), to_pixels(source)) for source in face_batch.images) < 28


@pytest.mark.parametrize(("blend", "index"), [(0.0, 0), (1.0, 1)])
def test_morph_at_end_of_blend_range_is_that_face(face_batch, blend, index):
    (morph,) = create_morphs(face_batch[:1], face_batch[1:2], torch.full((1, 1, 1, 1), blend), splice_probability=0)
    assert compute_psnr(to_pixels(morph), to_pixels(face_batch.images[index])) > 45


def test_simulated_jpeg_error_is_within_range_of_real_jpeg(face_batch):
    pixels, psnrs = to_pixels(face_batch.images[0]), []
    for quality in (20, 100):
        Image.fromarray(pixels).save(buffer := io.BytesIO(), "JPEG", quality=quality)
        psnrs.append(compute_psnr(Image.open(buffer), pixels))
    with seed_torch(0, CPU):
        simulated = simulate_jpeg(face_batch.images[:1].expand(8, -1, -1, -1), 20)
    assert all(psnrs[0] < compute_psnr(to_pixels(image), pixels) < psnrs[1] for image in simulated)


def test_pool_batch_depends_only_on_seed_and_step():
    uninterrupted, resumed = (SamplePool(lambda: torch.rand(4), 0, CPU) for _ in range(2))
    batches = [uninterrupted.get_batch(step) for step in range(64)]
    assert torch.equal(resumed.get_batch(45), batches[45])
    assert len({tuple(batch.tolist()) for batch in batches}) == 16

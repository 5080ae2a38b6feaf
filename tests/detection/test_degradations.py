import numpy as np
import pytest

from morphlab.detection.degradations import CLEAN, CONDITIONS, Degradation
from morphlab.faces.frame import render_frame
from morphlab.metrics.image_quality import compute_laplacian_energy, compute_psnr

from helpers import PHOTO_A


@pytest.fixture(scope="module")
def face(lab):
    return lab.load_face(PHOTO_A)


def test_default_degradation_changes_nothing(face):
    assert np.array_equal(CONDITIONS[CLEAN].apply(face.pixels), face.pixels)
    assert Degradation().apply_to_face(face) is face


@pytest.mark.parametrize("condition", [name for name in CONDITIONS if name != CLEAN])
def test_condition_is_deterministic_and_moderate(face, condition):
    degraded = CONDITIONS[condition].apply(face.pixels)
    assert np.array_equal(degraded, CONDITIONS[condition].apply(face.pixels))
    assert 22 < compute_psnr(degraded, face.pixels) < 50


def test_conditions_change_sharpness_in_the_expected_direction(face):
    names = ["blur 1 px", "blur 0.6 px", "100 px face", CLEAN, "grain"]
    energies = [compute_laplacian_energy(CONDITIONS[name].apply(face.pixels)) for name in names]
    assert energies[0] < energies[1] < energies[3] < energies[4]
    assert energies[2] < energies[3] < compute_laplacian_energy(CONDITIONS["sharpened"].apply(face.pixels))


def test_degraded_face_has_a_degraded_canvas(face):
    original_canvas, degraded = face.canvas.copy(), Degradation(blur=2).apply_to_face(face)
    assert np.array_equal(degraded.pixels, Degradation(blur=2).apply(face.pixels))
    assert compute_psnr(render_frame(degraded.canvas), degraded.pixels) > 45
    assert np.array_equal(face.canvas, original_canvas)

import numpy as np
import pytest

from morphlab.datasets.subjects import find_photos
from morphlab.experiments.requests import ReconstructionTableRequest
from morphlab.morphing.settings import QUIRKS
from morphlab.reporting.views import create_figure, create_table
from morphlab.tasks import run_to_completion

from helpers import PHOTO_A, PHOTO_B, SHARED_DIRECTORY, load_image, requires_shared_data


def test_reconstruction_is_measured_against_the_aligned_photo(lab):
    result = lab.reconstruct(
        PHOTO_A, forward_solver="ddim", forward_steps=20, solver="dpm++2m", steps=10, register=True
    )
    assert result.face.tobytes() == lab.load_face(PHOTO_A).image.tobytes()
    error = (np.asarray(result.image, float) - np.asarray(result.face)) / 255
    assert result.mse == pytest.approx(np.square(error).mean())
    assert (result.nfe, result.settings.register) == (30, False)
    assert 0 < result.mse < lab.reconstruct(PHOTO_A, forward_solver="ddim", forward_steps=3, steps=10).mse


@pytest.mark.slow
@requires_shared_data
def test_ten_log_snr_steps_reconstruct_real_faces(lab):
    photos = find_photos(SHARED_DIRECTORY / "data/london/neutral")[::25]
    assert np.mean([lab.reconstruct(photo, forward_steps=10, steps=10, grid="log-snr").mse for photo in photos]) < 5e-5


def test_each_quirk_changes_x_T_and_diffae_without_quirks_equals_ddim(lab):
    # Saturated highlights make the clamp take effect.
    bright = load_image(PHOTO_A).point(lambda value: min(255, 2 * value))

    def compute_x_T(**changes):
        return lab.reconstruct(bright, preset="dim-a", forward_steps=7, steps=1, **changes).x_T

    for quirk in QUIRKS:
        assert not np.array_equal(compute_x_T(), compute_x_T(**{quirk: False}))
    assert np.array_equal(compute_x_T(**dict.fromkeys(QUIRKS, False)), compute_x_T(forward_solver="ddim"))


@pytest.mark.slow
def test_table_lists_the_published_values_and_the_control(lab):
    result = lab.reconstruction_table(PHOTO_A, [20, 2], steps=2)
    table = result.table()
    assert [row[0] for row in table.rows[:2]] == ["DiffAE, N_F = 2", "DiffAE, N_F = 20"]
    assert [row[-2:] for row in table.rows[:2]] == [["none", "none"], ["3.7e-03", "0.2370"]]
    assert table.rows[-1][:2] == ["No diffusion: z alone", f"{result.control.mse:.1e}"]
    assert 0 < result.control.mse < 0.01
    assert "cannot settle" in table.note


def test_labels_name_the_face_and_disabled_quirks_and_the_original_is_shown(lab):
    face, settings = lab.load_input(PHOTO_B, name="Man 7"), lab.create_settings("dim-a", steps=1, clamp=False)
    request, previews = ReconstructionTableRequest(model="compact", face=face, settings=settings, counts=(2,)), []
    result = run_to_completion(lab.run(request), lambda progress: previews.append(progress.preview))
    assert [len(preview.reconstructions) for preview in previews if preview] == [1, 2]
    first_row = create_table(result).rows[0]
    assert first_row[0] == "DiffAE without clamp, N_F = 2"
    assert first_row[3].startswith("dlib: Man 7 ")
    original = create_figure(result).rows[0][0]
    assert (original.label, original.image.tobytes()) == ("Original: Man 7", face.face.image.tobytes())

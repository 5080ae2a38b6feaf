import shutil

import pytest

from morphlab import Lab
from morphlab.datasets.subjects import find_photos
from morphlab.models.diffae_small import DIFFAE_SMALL_WEIGHTS

from helpers import EXAMPLES_DIRECTORY, PHOTO_A, PHOTO_B, run_cli


@pytest.mark.slow
def test_train_command_reduces_loss_and_resumes(tmp_path, capsys):
    for index, photo in enumerate(find_photos(EXAMPLES_DIRECTORY, recursive=True)[:10]):
        shutil.copy(photo, tmp_path / f"{index}.jpg")

    def train(name, *options):
        arguments = "--network", "diffae-small", "--aligned", "--batch", 3, *options
        assert run_cli("train", tmp_path, "-o", tmp_path / name, *arguments) == 0
        return DIFFAE_SMALL_WEIGHTS.read(tmp_path / name / "diffae-small.safetensors")[1]["training"]["training_loss"]

    assert train("run", "--steps", 1) == pytest.approx(1)
    assert train("run", "--steps", 4) < 0.95
    assert "Starting at step 1 of 4" in capsys.readouterr().out
    lab = Lab(tmp_path / "run" / "diffae-small.safetensors")
    assert (
        lab.morph(PHOTO_A, PHOTO_B, steps=1, forward_steps=1).record["model"]
        == "diffae-small (diffae-small.safetensors)"
    )

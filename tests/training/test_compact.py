import shutil

import pytest
import torch
from safetensors.torch import load_file

from morphlab import InputError, Lab
from morphlab.datasets.subjects import find_photos
from morphlab.io.paths import ASSETS_DIRECTORY
from morphlab.models.compact import COMPACT_WEIGHTS, load_compact
from morphlab.training.augmentation import FaceSampler
from morphlab.training.compact import CompactTrainer

from helpers import EXAMPLES_DIRECTORY, PHOTO_A, PHOTO_B, run_cli

CPU = torch.device("cpu")


@pytest.mark.slow
def test_resumed_run_equals_uninterrupted_run(frames, tmp_path):
    faces = torch.from_numpy(frames)
    list(CompactTrainer(faces, tmp_path / "uninterrupted", CPU, 2).run(4))
    next(filter(None, CompactTrainer(faces, tmp_path / "resumed", CPU, 2).run(4, save_every=2)))
    trainer = CompactTrainer(faces, tmp_path / "resumed", CPU, 2)
    assert trainer.step == 2
    list(trainer.run(4))
    expected, actual = (load_file(tmp_path / run / "checkpoint.safetensors") for run in ("uninterrupted", "resumed"))
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)
    with pytest.raises(InputError, match="differs in checksum"):
        CompactTrainer(faces.flip(0), tmp_path / "resumed", CPU, 2)


@pytest.mark.slow
def test_train_command_reduces_held_out_loss_and_its_weights_load(tmp_path, capsys):
    for index, photo in enumerate(find_photos(EXAMPLES_DIRECTORY, recursive=True)[:10]):
        shutil.copy(photo, tmp_path / f"{index}.jpg")
    (tmp_path / "broken.jpg").write_text("no")
    assert run_cli("train", tmp_path, "-o", tmp_path / "run", "--steps", 20, "--batch", 2) == 0
    output = capsys.readouterr()
    assert output.out.index("This will take about") < output.out.index("step 20/20")
    assert "broken.jpg" in output.err
    weights = tmp_path / "run" / "compact.safetensors"
    # An untrained network scores exactly 1.
    assert COMPACT_WEIGHTS.read(weights)[1]["training"]["held_out_loss"] < 0.98
    assert (
        Lab(weights).morph(PHOTO_A, PHOTO_B, steps=2, forward_steps=2).record["model"]
        == "compact (compact.safetensors)"
    )


@pytest.mark.slow
def test_training_starts_from_given_weights(frames, tmp_path):
    (untrained,), (pretrained,) = (
        CompactTrainer(torch.from_numpy(frames), tmp_path / name, CPU, 2, initial_model=model).run(1)
        for name, model in (("untrained", None), ("pretrained", load_compact(ASSETS_DIRECTORY / "compact.safetensors")))
    )
    assert pretrained.held_out_loss < 0.8 < untrained.held_out_loss


def test_rare_skin_tones_are_sampled_more_often():
    tones = torch.tensor([60] + [200] * 25, dtype=torch.uint8)
    probabilities = FaceSampler(tones.view(-1, 1, 1, 1).expand(-1, 64, 64, 3), CPU).probabilities
    assert probabilities[0] / probabilities[1] == pytest.approx(5)

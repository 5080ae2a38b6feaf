import shutil

import pytest
import torch

from morphlab import InputError, Lab
from morphlab.models.sdemorph import SDEMORPH_WEIGHTS, BranchedUNet
from morphlab.training.demorpher import DemorpherTrainer, compute_cross_road_loss, select_held_out_pairs

from helpers import EXAMPLES_DIRECTORY, run_cli


def test_cross_road_loss_takes_better_pairing_per_sample():
    def create_images(*values):
        return torch.tensor(values).view(-1, 1, 1, 1).expand(-1, 3, 4, 4)

    outputs, targets = (
        (create_images(1.0, 9.0), create_images(7.0, 2.0)),
        (create_images(0.0, 0.0), create_images(9.0, 9.0)),
    )
    assert compute_cross_road_loss(outputs, targets, torch.ones(4, 4)).tolist() == [3.0, 2.0]


def test_held_out_pairs_start_with_required_pairs():
    pairs = select_held_out_pairs(list("abcdefgh"), {frozenset("hc")}, seed=0)
    assert (pairs[0], len(pairs)) == (["c", "h"], 4)
    with pytest.raises(InputError, match="at least 4 subjects; found 3"):
        select_held_out_pairs(list("abc"), set(), seed=0)


def test_held_out_pairs_are_never_sampled(face_batch, tmp_path):
    held_out = [["a", "b"], ["a", "c"], ["d", "a"]]
    trainer = DemorpherTrainer(
        face_batch[:4], list("abcd"), face_batch[4:], held_out, tmp_path, torch.device("cpu"), 12, 0, BranchedUNet(256)
    )
    _, *targets = (trainer._synthesize_samples() + 1) / 2
    distances = torch.cdist(torch.stack(targets).flatten(2), face_batch.images[:4].flatten(1))
    pairs = {frozenset(indices) for indices in distances.argmin(2).T[(distances.amin(2) < 1).all(0)].tolist()}
    morph_pairs = {pair for pair in pairs if len(pair) == 2}
    assert morph_pairs
    assert all(0 not in pair for pair in morph_pairs)


@pytest.mark.slow
def test_train_command_reduces_loss_and_resumes(tmp_path, capsys):
    for name in ("Man 1", "Man 3", "Woman 1", "Woman 4"):
        shutil.copytree(EXAMPLES_DIRECTORY / name, tmp_path / "class" / name)
    (tmp_path / "held-out.csv").write_text("Man 1,Woman 4\n")

    def train(name, *options):
        shared = "--hold-out", tmp_path / "held-out.csv", "--first-photos", "--others", tmp_path / "class/Man 1"
        return run_cli("train", tmp_path / "class", "-o", tmp_path / name, "--network", "demorpher", *shared, *options)

    def read_training_loss(name="run"):
        return SDEMORPH_WEIGHTS.read(tmp_path / name / "demorpher.safetensors")[1]["training"]["training_loss"]

    assert train("run", "--batch", 4, "--steps", 1, "--from-scratch", 128) == 0
    initial_loss = read_training_loss()
    assert train("run", "--batch", 4, "--steps", 20, "--from-scratch", 128, "--save-every", 16) == 0
    assert "Starting at step 1 of 20" in capsys.readouterr().out
    assert read_training_loss() < 0.75 * initial_loss
    assert train("fine-tuned", "--batch", 4, "--steps", 1) == 0
    assert read_training_loss("fine-tuned") < 0.5 * initial_loss  # it starts from the shipped weights
    demorpher = Lab("compact", demorpher=tmp_path / "run/demorpher.safetensors").get_demorpher()
    assert ("Man 1", "Woman 4") in demorpher.held_out_pairs
    assert {name: value.shape for name, value in demorpher.subject_embeddings.items()} == dict.fromkeys(
        demorpher.subjects, (1, 128)
    )

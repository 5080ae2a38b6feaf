"""Weights and checkpoints that the released commit wrote can be loaded, and give the released results."""

import shutil
import subprocess
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import scenarios
from helpers import PROJECT_ROOT, load_image, run_cli
from scenarios import ARTIFACT_COMMANDS, FIXTURES_DIRECTORY, read_fixture, run_command, run_json_command
from tensor_headers import read_header
from tolerances import assert_compatible, assert_same_pixels

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", ARTIFACT_COMMANDS)
def test_fetched_weights_give_released_output(name, data_directory):
    path = scenarios.build_from_header(name, data_directory / f"{name}.safetensors")
    output = run_json_command(f"{ARTIFACT_COMMANDS[name]} -o output.png")
    path.unlink()  # Up to 640 MB, which pytest would keep with its temporary directory.
    assert_compatible(output, read_fixture(f"output/{name}.json"))
    if name == "diffae":
        assert_same_pixels(load_image("output.png"), name)


def test_fetch_writes_the_released_backbone_format(data_directory):
    scenarios.build_from_header("resnet18", Path("model.safetensors").absolute())
    run_command("fetch resnet18 --from model.safetensors")
    assert_compatible(read_header(data_directory / "resnet18.safetensors"), read_fixture("headers/resnet18.json"))


def test_shipped_expression_basis_has_the_released_format():
    header = read_header(PROJECT_ROOT / "assets/expression.safetensors")
    assert_compatible(header, read_fixture("headers/expression-basis.json"))


def test_trained_detector_gives_released_score():
    scenarios.build_from_header("detector-weights", Path("detector.safetensors"))
    output = run_json_command("detect morph.png --detector detector.safetensors")
    assert_compatible(output, read_fixture("output/own-detector.json"))


def test_trained_compact_model_gives_released_pixels():
    shutil.copytree(FIXTURES_DIRECTORY / "compact-run", "run")
    output = run_json_command("morph a.jpg b.jpg --model run/compact.safetensors -o output.png")
    assert_same_pixels(load_image("output.png"), "own-compact")
    assert_compatible(output, read_fixture("output/own-compact.json"))


def test_compact_checkpoint_resumes_with_its_optimizer_state():
    scenarios.create_training_inputs(Path())
    shutil.copytree(FIXTURES_DIRECTORY / "compact-run", "run")
    shutil.copy("run/compact.safetensors", "start.safetensors")
    run_command(f"{scenarios.COMPACT_TRAINING_COMMAND} -o run --steps 7")

    for name in ("checkpoint", "compact"):
        actual, expected = (
            read_header(run / f"{name}.safetensors") for run in (Path("run"), FIXTURES_DIRECTORY / "compact-run")
        )
        assert actual["tensors"] == expected["tensors"]
        assert expected["metadata"].keys() <= actual["metadata"].keys()
    assert read_header(Path("run/checkpoint.safetensors"))["metadata"]["step"] == 7

    released = load_file(FIXTURES_DIRECTORY / "compact-resumed.safetensors")
    checkpoints = [FIXTURES_DIRECTORY / "compact-run/checkpoint.safetensors", "run/checkpoint.safetensors"]
    start, actual, expected = (
        torch.cat([tensors[name].flatten() for name in released])
        for tensors in (*map(load_file, checkpoints), released)
    )
    # Muon and, on some CPUs, the forward pass run in bfloat16, so the update is compared within a tolerance.
    assert (actual - expected).norm() / (expected - start).norm() < 0.15


def assert_released_answer(weights_path, name, input_name):
    """The gallery method draws no learned residual, so its similarities differ slightly from the released ones."""
    photo = scenarios.DEMORPHER_INPUTS[input_name]
    actual = run_json_command(f"demorph {photo} --truths a.jpg b.jpg --demorpher {weights_path} -o output.png")
    expected = read_fixture(f"output/demorph-{name}-{input_name}.json")
    assert expected.keys() <= actual.keys()
    assert (actual["method"], actual["declined"]) == ("gallery", expected["declined"])
    for output_name, similarities in expected["similarities"].items():
        assert_compatible(actual["similarities"][output_name], similarities, output_name, {"abs": 0.08})
    assert [load_image(f"output-{index}.png").size for index in (1, 2)] == [(256, 256)] * 2


@pytest.mark.parametrize("input_name", scenarios.DEMORPHER_INPUTS)
def test_trained_demorpher_opens_as_gallery_with_released_answer(input_name):
    assert_released_answer(scenarios.build_demorpher_weights(Path("weights.safetensors")), "trained", input_name)


@pytest.mark.parametrize("input_name", scenarios.DEMORPHER_INPUTS)
def test_shipped_demorpher_of_the_release_opens_as_gallery_with_released_answer(input_name):
    command = ["git", "show", f"{scenarios.RELEASED_COMMIT}:assets/demorpher.safetensors"]
    if (
        not shutil.which("git")
        or (process := subprocess.run(command, cwd=PROJECT_ROOT, capture_output=True)).returncode
    ):
        pytest.skip("the released commit is not in this checkout's history")
    Path("weights.safetensors").write_bytes(process.stdout)
    assert_released_answer("weights.safetensors", "shipped", input_name)


def test_released_demorpher_run_is_kept_and_its_weights_are_named(capsys):
    """Its network no longer exists, and the gallery method needs no training, so there is nothing to resume."""
    scenarios.create_training_inputs(Path())
    scenarios.build_demorpher_weights(Path("run/demorpher.safetensors"))
    for name in ("checkpoint", "morphs"):
        scenarios.build_from_header(f"demorpher-{name}", Path(f"run/{name}.safetensors"))
    contents = {path: path.read_bytes() for path in Path("run").iterdir()}
    run_cli(*scenarios.DEMORPHER_TRAINING_COMMAND.split(), "-o", "run", "--steps", 2)
    assert "--demorpher run/demorpher.safetensors" in "".join(capsys.readouterr())
    assert {path: path.read_bytes() for path in Path("run").iterdir()} == contents

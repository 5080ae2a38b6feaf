"""The commands, flags, `--json` keys, pixels and environment variables of the released commit."""

import re
import shlex
from pathlib import Path

import pytest
from PIL import Image

from helpers import load_image, read_png_record, run_cli
from scenarios import (
    DEVICE_OPTIONS,
    FIXTURES_DIRECTORY,
    IMAGE_COMMANDS,
    TABLE_COMMANDS,
    read_fixture,
    run_command,
    run_json_command,
)
from tolerances import assert_compatible, assert_same_pixels

RELEASED_FLAGS = read_fixture("flags.json")
FILE_SIGNATURES = {"figure.pdf": b"%PDF", "figure.png": b"\x89PNG", "animation.gif": b"GIF8"}


def assert_figures_written(command):
    for name in FILE_SIGNATURES.keys() & command.split():
        assert Path(name).read_bytes().startswith(FILE_SIGNATURES[name])


@pytest.mark.parametrize("command", RELEASED_FLAGS)
def test_help_lists_every_released_flag(command, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    try:
        status = run_cli(*command.split(), "--help")
    except SystemExit as system_exit:
        status = system_exit.code
    assert status == 0
    assert set(RELEASED_FLAGS[command]) - set(re.findall(r"-[\w-]+", capsys.readouterr().out)) == set()


@pytest.mark.slow
@pytest.mark.parametrize("name", IMAGE_COMMANDS)
def test_image_command_gives_released_pixels_record_and_json(name):
    output = run_json_command(f"{IMAGE_COMMANDS[name]} -o output.png")
    assert_same_pixels(load_image("output.png"), name)
    assert_compatible(output, read_fixture(f"output/{name}.json"))
    assert_compatible(read_png_record("output.png"), read_png_record(FIXTURES_DIRECTORY / f"images/{name}.png"))
    with Image.open("output.png") as image:
        assert "morphlab" in image.text["Software"]
        assert "synthetic" in image.text["Description"].lower()
    assert_figures_written(IMAGE_COMMANDS[name])


@pytest.mark.slow
@pytest.mark.parametrize("name", TABLE_COMMANDS)
def test_table_command_gives_released_json(name):
    # The shipped weights have other calibration scores, so the released rates come from the released weights.
    weights = f" --detector {shlex.quote(str(FIXTURES_DIRECTORY / 'detector.safetensors'))}" if name == "detect" else ""
    assert_compatible(run_json_command(TABLE_COMMANDS[name] + weights), read_fixture(f"output/{name}.json"))
    assert_figures_written(TABLE_COMMANDS[name])


@pytest.mark.parametrize(
    ("name", "change"), [("landmark", "--blend 0.31"), ("turbo", "--steps 5"), ("turbo", "--interpolation lerp")]
)
@pytest.mark.slow
def test_pixel_tolerance_rejects_a_small_change_of_settings(name, change):
    run_command(f"morph a.jpg b.jpg --preset {name} {change} -o output.png {DEVICE_OPTIONS}")
    with pytest.raises(AssertionError, match="PSNR"):
        assert_same_pixels(load_image("output.png"), name)


def test_like_reproduces_a_released_png():
    png_path = shlex.quote(str(FIXTURES_DIRECTORY / "images/landmark.png"))
    run_command(f"morph a.jpg b.jpg --like {png_path} -o output.png {DEVICE_OPTIONS}")
    assert_same_pixels(load_image("output.png"), "landmark")


@pytest.mark.parametrize(
    "command",
    [
        "morph a.jpg missing.jpg -o output.png",
        "morph a.jpg b.jpg -o output.png --blend 2",
        "morph a.jpg b.jpg -o a.jpg",
        "compare a.jpg b.jpg --paper-figure 3",
        "study class -o study",
        "fetch unknown",
        "serve --port 0",
        "bench --only unknown",
    ],
)
def test_mistake_prints_one_line_and_exits_with_status_2(command, capsys):
    assert run_cli(*command.split()) == 2
    assert len(capsys.readouterr().err.splitlines()) == 1


def test_fetch_lists_released_items_and_morphlab_home(data_directory, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    output = run_command("fetch")
    names = "diffae arcface arcface-r100 adaface elasticface lpips resnet18 seresnext101 london"
    assert set(names.split()) <= set(re.findall(r"[\w-]+", output))
    assert str(data_directory) in output


@pytest.mark.parametrize(
    ("name", "repository"), [("resnet18", "timm/resnet18.a1_in1k"), ("arcface", "deepinsight/insightface")]
)
def test_hf_endpoint_and_morphlab_github_select_a_mirror(name, repository, download_server):
    assert run_cli("fetch", name) == 2
    assert any(repository in path for path in download_server.requests)

"""Error reporting, help, and what each layer imports."""

import socket
import subprocess
import sys
from dataclasses import replace

import pytest

from morphlab.cli.app import create_app
from morphlab.demorphing.registry import DEMORPHERS
from morphlab.recognition.registry import DLIB, MATCHERS

from helpers import PHOTO_A, PHOTO_B, PROJECT_ROOT, run_cli

PAIR = [PHOTO_A, PHOTO_B]
MORPH = ["morph", *PAIR, "-o", "m.png"]
COMMANDS = [
    "serve",
    "morph",
    "compare",
    "sweep",
    "noise",
    "identity",
    "reconstruct",
    "demorph",
    "detect",
    "study",
    "claims",
    "assess",
    "fetch",
    "calibrate",
    "train",
    "bench",
]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([*MORPH, "--steps", "many"], "steps must be a whole number from 1 to 1000"),
        ([*MORPH, "--blend", "nan"], "blend must be a number from 0 to 1"),
        ([*MORPH, "--blend", "-1"], "blend must be a number from 0 to 1"),
        ([*MORPH, "--z-blend", "2"], "z_blend must be a number from 0 to 1"),
        ([*MORPH, "--preset", "best"], "preset must be one of"),
        ([*MORPH, "--model", "huge"], "model must be"),
        ([*MORPH, "--model", PHOTO_A], "1-neutral.jpg"),
        ([*MORPH, "--model", "diffae"], "morphlab fetch diffae"),
        ([*MORPH, "--lpips"], "morphlab fetch lpips"),
        ([*MORPH, "--device", "tpu"], "device must be one of"),
        ([*MORPH, "--crop", "oval"], "crop must be one of five-point, resize"),
        ([*MORPH, "--matcher", "oracle"], "'oracle'"),
        ([*MORPH, "--like", PHOTO_A], "records no settings"),
        ([*MORPH, "--like", PHOTO_A, "--preset", "turbo"], "mutually exclusive"),
        ([*MORPH, "--figure", "m.png"], "same path"),
        ([*MORPH, "--level", "0.5"], "--level"),
        (["fetch", "everything"], "must be one of"),
        (["fetch", "elasticface"], "--from PATH"),
        (["morph", PHOTO_A, "missing.jpg", "-o", "m.png"], "Photo B (missing.jpg)"),
        (["morph", *PAIR, "-o", "m.jpg"], "must be a .png"),
        (["morph", *PAIR, "-o", PHOTO_A / "m.png", "--preset", "average"], "Cannot write"),
        (["morph", PHOTO_A], "required"),
        (["morph", "example:Nobody", PHOTO_B, "-o", "m.png"], "An example must be one of Man 1"),
        (["serve", "--faces", "nowhere"], "nowhere is not a directory"),
        (["serve", "--port", "70000"], "port must be"),
        (["serve", "--tls", *PAIR], "PEM certificate"),
        (["serve", "--detector", "missing"], "missing"),
        (["train", ".", "-o", "run"], "Training needs"),
        (["calibrate", "."], "contains no photos"),
        (["calibrate", "examples", "--false-match-rate", "2"], "false_match_rate must be a number from"),
        (["noise", *PAIR, "--level", "2"], "level must be a number from 0 to 1"),
        (["compare", *PAIR, "--settings", "turbo,steps=0", "turbo"], "steps must be a whole number from 1 to 1000"),
        (["compare", *PAIR, "--settings", "turbo"], "two settings or more"),
        (["compare", *PAIR, "--settings", "turbo,dim-a", "turbo"], "Settings must be a preset and any changes"),
        (["compare", *PAIR, "--settings", "turbo", "dim-a", "--paper-figure", "2"], "mutually exclusive"),
        (["compare", *PAIR, "-o", "f.docx"], ".pdf"),
        (["sweep", "blend", *PAIR, "--frames", "1"], "frames must be a whole number from 2 to 101"),
        (["sweep", "n", *PAIR, "--preset", "landmark"], "diffusion morph"),
        (["sweep", "n", *PAIR, "--animation", "a.gif"], "--animation requires"),
        (["reconstruct", PHOTO_A, "--table", "5", "x"], "must be a whole number from 1 to 1000"),
        (["reconstruct", PHOTO_A, "--table", "-o", "m.png"], "--figure instead of -o"),
        (["demorph", PHOTO_A, "--reference", PHOTO_B, "--strength", "1"], "strength must be a number from 0 to 0.6"),
        (["demorph", PHOTO_A, "--demorpher", PHOTO_A], "1-neutral.jpg"),
        (["demorph", PHOTO_A, "--method", "magic"], "must be one of sdemorph, gallery"),
        (["detect", PHOTO_A, "--detector", "missing"], "missing"),
        (["study", "london", "--closest", "1", "-o", "s"], "morphlab fetch london"),
        (["study", "examples", "-o", "s"], "Exactly one of pairs, closest and morphs"),
        (["study", "examples", "--closest", "0", "-o", "s"], "closest must be a whole number from 1"),
        (["study", "examples", "--pairs", "missing.csv", "-o", "s"], "Cannot read missing.csv"),
        (["assess", "detector", "examples", "-o", "s"], "morphlab fetch resnet18"),
        (["assess", "reference", "examples", "--pairs", "p.csv", "-o", PHOTO_A.parent], "holds other files"),
        (["assess"], "required"),
        (["transmogrify"], "Unknown command"),
        ([], "required"),
    ],
)
def test_invalid_input_gives_one_line_and_status_2(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert run_cli(*arguments) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("threshold", ['"high"', "NaN"])
def test_invalid_calibration_threshold_is_named(threshold, tmp_path, capsys):
    fields = (
        f'"threshold": {threshold}, "false_match_rate": 0.001, "false_rejection_rate": 0, "people": 9, "source": ""'
    )
    (tmp_path / "c.json").write_text(f'{{"format": "calibration", "version": 1, "matchers": {{"dlib": {{{fields}}}}}}}')
    assert run_cli("morph", *PAIR, "-o", tmp_path / "m.png", "--calibration", tmp_path / "c.json") == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "matchers.dlib.threshold" in line


def test_every_command_has_help(capsys):
    assert {name for name in create_app() if not name.startswith("-")} == set(COMMANDS)
    for command in [*COMMANDS, "assess detector", "assess demorpher", "assess reference"]:
        assert run_cli(*command.split(), "--help") == 0
        assert f"Usage: morphlab {command}" in capsys.readouterr().out


def test_help_lists_the_current_registry_entries(monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "400")
    monkeypatch.setattr(MATCHERS, "_entries", {**MATCHERS._entries})
    MATCHERS.register(replace(DLIB, name="registered-later"))
    assert run_cli("demorph", "--help") == run_cli("sweep", "--help") == run_cli("fetch", "--help") == 0
    text = capsys.readouterr().out
    for choices in (", ".join(DEMORPHERS.names), "registered-later", "dim, noise", "unipc", "london"):
        assert choices in text


@pytest.mark.slow
def test_busy_port_is_reported():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, PROJECT_ROOT / "app.py", "--no-browser", "--port", str(listener.getsockname()[1])]
        process = subprocess.run(command, capture_output=True, text=True, timeout=180)
    assert process.returncode == 2
    (line,) = process.stderr.splitlines()
    assert "--port" in line


@pytest.mark.parametrize(
    ("statement", "absent_modules"),
    [
        ("from morphlab.cli import main; main(['demorph', '--help'])", {"torch", "dlib", "cv2", "gradio"}),
        pytest.param("import morphlab.lab", {"gradio", "torchvision"}, marks=pytest.mark.slow),
        pytest.param(
            "import morphlab.training.compact, morphlab.training.demorpher, "
            "morphlab.morphing.dim, benchmarks.model_pass",
            {"gradio", "dlib", "cv2"},
            marks=pytest.mark.slow,
        ),
    ],
)
def test_heavy_libraries_are_imported_only_where_needed(statement, absent_modules):
    command = [sys.executable, "-c", f"import sys; {statement}; print(*sys.modules)"]
    modules = subprocess.check_output(command, text=True, cwd=PROJECT_ROOT).splitlines()[-1].split()
    assert "morphlab" in modules
    assert not absent_modules & set(modules)

"""The commands that process one pair or one image."""

import json
import shlex
import shutil

import pytest
from PIL import Image

from helpers import PHOTO_A, PHOTO_B, PROBE_A, PROBE_B, load_image, read_png_record, run_cli

FEW_STEPS = "--steps 2 --forward-steps 2 --no-register"


def test_morph_reproduces_the_library_pixels(lab, tmp_path, capsys):
    output = tmp_path / "new directory" / "m.png"
    flags = shlex.split("--solver ddim --steps 4 --forward-solver diffae --forward-steps 5 --blend 0.3 --z-blend 0.6")
    assert (
        run_cli("morph", PHOTO_A, PHOTO_B, "-o", output, "--second-a", PROBE_A, "--no-register", "--json", *flags) == 0
    )
    report = json.loads(capsys.readouterr().out)
    settings = {"solver": "ddim", "steps": 4, "forward_solver": "diffae", "forward_steps": 5, "register": False}
    expected = lab.morph(PHOTO_A, PHOTO_B, blend=0.3, z_blend=0.6, **settings)
    assert load_image(output).tobytes() == expected.image.tobytes()
    assert report["settings"] == read_png_record(output)["settings"]
    assert (report["nfe"], report["model"], report["output"]) == (9, "compact", str(output))
    assert [(score["matcher"], score["probe"]) for score in report["scores"]] == [
        ("dlib", "second photo"),
        ("dlib", "source photo"),
    ]


def test_plain_report_scores_an_example_against_its_probe(tmp_path, capsys):
    assert run_cli("morph", "example:Man 1", PHOTO_B, "-o", tmp_path / "m.png", "--preset", "landmark") == 0
    text = capsys.readouterr().out
    for expected in ("landmark, no model, 0 NFE", "at 0.1% FMR", f"Wrote {tmp_path / 'm.png'}"):
        assert expected in text
    assert text.count("similarity") == 2


@pytest.mark.slow
def test_like_restores_the_recorded_settings(lab, tmp_path):
    first, second = tmp_path / "first.png", tmp_path / "second.png"
    lab.morph(PHOTO_A, PHOTO_B, "dim-a", blend=0.3, forward_steps=4, steps=3, jump=False, solver="unipc").save(first)
    assert run_cli("morph", PHOTO_A, PHOTO_B, "-o", second, "--like", first) == 0
    assert load_image(second).tobytes() == load_image(first).tobytes()
    assert lab.settings_of(first) == read_png_record(second)["settings"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "key"),
    [
        ("morph A B -o m.png --figure f.svg --preset average", "scores"),
        ("compare A B --settings landmark average turbo,steps=2,forward_steps=2 -o f.pdf", "against_first"),
        (f"sweep blend A B --frames 2 -o f.png --animation m.gif {FEW_STEPS}", "both_match"),
        (f"sweep time A B -o f.png {FEW_STEPS}", "frames"),
        (f"noise A B -o m.png --figure f.png {FEW_STEPS}", "scores"),
        ("reconstruct A -o m.png --figure f.png --steps 2 --forward-steps 2", "mse"),
        ("reconstruct A --table 1 2 --figure f.png --steps 1", "results"),
        ("demorph A --reference B --truths A -o m.png --figure f.png", "similarities"),
        ("detect A -o f.png", "readings"),
    ],
    ids=lambda value: value.split(" A")[0],
)
def test_command_writes_exactly_its_files(line, key, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    arguments = [{"A": "example:Man 1", "B": PROBE_B}.get(word, word) for word in line.split()]
    assert run_cli(*arguments, "--json") == 0
    assert key in json.loads(capsys.readouterr().out)
    assert {path.name for path in tmp_path.iterdir()} == {word for word in line.split() if word[:2] in ("f.", "m.")}
    assert b"Synthetic image" in next(tmp_path.glob("f.*")).read_bytes()


def test_input_is_never_overwritten(tmp_path):
    photo = shutil.copy(PHOTO_A, tmp_path / "a.png")
    assert run_cli("morph", photo, PHOTO_B, "-o", photo, "--overwrite") == 2
    assert photo.read_bytes() == PHOTO_A.read_bytes()


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("morph A A -o holiday.png", "holiday.png"),
        ("morph A A -o m.png --figure thesis.pdf", "thesis.pdf"),
        ("sweep blend A A --animation cat.gif", "cat.gif"),
        ("demorph A -o holiday.png", "holiday-2.png"),
    ],
)
def test_foreign_file_is_not_replaced(line, name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (8, 8)).save(name)
    content = (tmp_path / name).read_bytes()
    assert run_cli(*(PHOTO_A if word == "A" else word for word in line.split())) == 2
    assert f"{name} exists and was not written by morphlab" in capsys.readouterr().err
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [(name, content)]


@pytest.mark.slow
def test_own_outputs_are_replaced_and_foreign_ones_only_with_overwrite(tmp_path):
    image, figure = tmp_path / "m.png", tmp_path / "f.pdf"
    figure.write_text("thesis")
    command = ["morph", PHOTO_A, PHOTO_B, "--preset", "average", "-o", image, "--figure", figure]
    assert run_cli(*command, "--overwrite") == 0
    assert figure.read_bytes().startswith(b"%PDF")
    assert run_cli(*command, "--blend", 0.2) == 0
    assert read_png_record(image)["settings"]["blend"] == 0.2


@pytest.mark.slow
def test_bench_times_the_library(monkeypatch, capsys):
    from morphlab.cli import benchmark

    monkeypatch.setattr(benchmark, "_LARGE_SIZE", (800, 600))
    monkeypatch.setattr(benchmark, "_FEATURES", {"average": (lambda lab, a, b, _: lab.morph(a, b, "average"), "")})
    assert run_cli("bench", "--only", "library") == 0
    (row,) = (line.split() for line in capsys.readouterr().out.splitlines() if line.startswith("average"))
    assert len(row) == 3
    assert min(map(float, row[1:])) > 0

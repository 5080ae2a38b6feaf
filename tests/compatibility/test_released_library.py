"""The library examples of the released README.md and docs/usage.md."""

from dataclasses import asdict
from pathlib import Path

import pytest
from PIL import Image

import morphlab

from helpers import load_image, read_png_record
from scenarios import FIXTURES_DIRECTORY, IMAGE_COMMANDS, read_fixture
from tolerances import assert_compatible, assert_same_pixels

PAIR = {"a": "a.jpg", "b": "b.jpg", "second_a": "a2.jpg", "second_b": "b2.jpg"}
FEW_STEPS = {"forward_steps": 4, "steps": 3}


@pytest.fixture(scope="module")
def lab():
    return morphlab.Lab("compact", device="cpu", precision="float32", crop="five-point")


def assert_released_summary(result, name):
    expected = read_fixture(f"output/{name}.json")
    expected.pop("output", None)
    assert_compatible(result.summary(), expected)


def assert_has_views(result):
    result.figure().save("figure.pdf")
    assert Path("figure.pdf").read_bytes().startswith(b"%PDF")
    assert len(str(result.table()).splitlines()) > 1


def test_morph_has_documented_attributes(lab):
    result = lab.morph(**PAIR, preset="turbo")
    expected = read_fixture("output/turbo.json")
    assert_same_pixels(result.image, "turbo")
    assert_released_summary(result, "turbo")
    assert_compatible({"scores": [asdict(score) for score in result.scores]}, {"scores": expected["scores"]})
    assert {name: getattr(result.settings, name) for name in expected["settings"]} == expected["settings"]
    assert (result.nfe, list(result.notes)) == (12, [])
    assert result.seconds >= 0
    assert result.face_a.tobytes() != result.face_b.tobytes()
    assert [image.size for image in (result.face_a, result.face_b)] == [(256, 256)] * 2
    result.save("saved.png")
    assert read_png_record("saved.png")["preset"] == "turbo"
    result.image.save("saved.jpg")
    with Image.open("saved.jpg") as image:
        assert b'"image-record"' in image.info["comment"]


def test_morph_accepts_pil_images_and_works_after_forget(lab):
    lab.forget()
    assert_same_pixels(lab.morph(load_image("a.jpg"), load_image("b.jpg"), "landmark", blend=0.3).image, "landmark")


@pytest.mark.parametrize("name", [name for name, command in IMAGE_COMMANDS.items() if command.startswith("morph")])
def test_settings_of_reads_released_record(lab, name):
    path = FIXTURES_DIRECTORY / f"images/{name}.png"
    assert_compatible(lab.settings_of(path), read_png_record(path)["settings"])


@pytest.mark.slow
def test_noise_matches_release(lab):
    assert_same_pixels(lab.inject_noise(**PAIR, level=0.3, seed=7, steps=3).image, "noise")
    assert_same_pixels(lab.morph(**PAIR, **lab.settings_of(FIXTURES_DIRECTORY / "images/noise.png")).image, "noise")
    lab.noise_figure("a.jpg", "b.jpg", forward_steps=1, steps=1).save("figure.pdf")
    assert Path("figure.pdf").read_bytes().startswith(b"%PDF")


def test_reconstruction_has_documented_attributes(lab):
    result = lab.reconstruct("a.jpg", forward_solver="diffae", clamp=False, stride=False, **FEW_STEPS)
    assert_same_pixels(result.image, "reconstruction")
    assert_released_summary(result, "reconstruction")
    assert result.mse == pytest.approx(read_fixture("output/reconstruction.json")["mse"], rel=0.01)
    assert (result.face.size, result.lpips) == ((256, 256), None)


EXPERIMENTS = {
    "compare": lambda lab: lab.compare(
        "a.jpg",
        "b.jpg",
        "turbo",
        {"preset": "dim-a", "solver": "unipc", **FEW_STEPS},
        second_a="a2.jpg",
        second_b="b2.jpg",
    ),
    "sweep-blend": lambda lab: lab.sweep_blend(**PAIR, frames=3, **FEW_STEPS),
    "sweep-time": lambda lab: lab.trace(**PAIR, **FEW_STEPS),
    "reconstruction-table": lambda lab: lab.reconstruction_table("a.jpg", counts=[2, 4], steps=2),
    # The shipped weights have other calibration scores, so the released rates come from the released weights.
    "detect": lambda _: morphlab.Lab("compact", detector=FIXTURES_DIRECTORY / "detector.safetensors").detect(
        "morph.png", live="a2.jpg"
    ),
    "reference": lambda lab: lab.demorph("morph.png", reference="a2.jpg", strength=0.35, truths=["a.jpg", "b.jpg"]),
    "sweep-n": lambda lab: lab.sweep_steps(**PAIR, counts=[2], **FEW_STEPS),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", EXPERIMENTS)
def test_experiment_has_released_summary_figure_and_table(lab, name):
    result = EXPERIMENTS[name](lab)
    assert_released_summary(result, name)
    assert_has_views(result)


@pytest.mark.slow
def test_demorph_images_and_detect_readings(lab):
    (image,) = lab.demorph("morph.png", reference="a2.jpg", strength=0.35).images
    assert_same_pixels(image, "reference")
    assert [image.size for image in lab.demorph("morph.png").images] == [(256, 256)] * 2
    result = morphlab.Lab("compact", detector=FIXTURES_DIRECTORY / "detector.safetensors").detect("morph.png")
    assert result.decision == "inconclusive"
    readings = [{"detector": reading.detector, "score": reading.score} for reading in result.readings]
    expected = read_fixture("output/detect.json")["readings"][0]
    assert_compatible(readings, [{"detector": expected["detector"], "score": expected["score"]}])


@pytest.mark.slow
def test_study_writes_documented_files(lab):
    lab.study("class", "out", ["landmark"], pairs="pairs.csv", by="gender")
    names = {"report.html", "results.json", "scores.csv", "study.json", "pairs", "photos"}
    assert names <= {path.name for path in Path("out").iterdir()}


@pytest.mark.parametrize(
    "arguments", [{"a": "missing.jpg"}, {"blend": 2}, {"preset": "unknown"}, {"solver": "diffae"}, {"steps": 1001}]
)
def test_mistake_raises_input_error(lab, arguments):
    with pytest.raises(morphlab.InputError):
        lab.morph(**PAIR | arguments)

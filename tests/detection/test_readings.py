"""Decisions and their views, with the shipped network and a calibration that the tests control."""

import json

import numpy as np
import pytest
from PIL import Image

from morphlab import InputError, Lab
from morphlab.detection.registry import DMAD, DMAD_BASELINE, SMAD
from morphlab.io.paths import ASSETS_DIRECTORY
from morphlab.models.detector import DETECTOR_WEIGHTS
from morphlab.reporting.commands import format_command
from morphlab.reporting.detection import DMAD_CAVEAT, describe_decision, describe_error_rates, describe_true_alarms

from helpers import PHOTO_A, PROBE_A, run_cli


def create_calibration(bona_fide_scores, morph_scores):
    kinds = {"genuine": bona_fide_scores, "landmark": morph_scores}
    table = {
        "clean": {
            kind: [(score, sharpness) for score in scores for sharpness in (10, 500)] for kind, scores in kinds.items()
        }
    }
    return {"calibration": table, "test": table}


def write_detector(path, **changes):
    """Write weights for which S-MAD calls every image a morph, and D-MAD calls it bona fide."""
    tensors, metadata = DETECTOR_WEIGHTS.read(ASSETS_DIRECTORY / "detector.safetensors")
    calibrations = {SMAD.name: create_calibration([-99], [99]), DMAD.name: create_calibration([0, 2], [3])}
    DETECTOR_WEIGHTS.write(path, tensors, metadata | {"calibrations": calibrations, "matcher": "dlib"} | changes)
    return path


@pytest.fixture(scope="module")
def calibrated_lab(tmp_path_factory):
    return Lab("compact", detector=write_detector(tmp_path_factory.mktemp("weights") / "detector.safetensors"))


@pytest.mark.slow
def test_dmad_leads_where_there_is_a_live_photo(calibrated_lab):
    assert calibrated_lab.detect(PHOTO_A).decision == "morph"
    result = calibrated_lab.detect(PHOTO_A, PROBE_A)
    assert [(reading.decision, reading.reason) for reading in result.readings] == [
        ("morph", None),
        ("bona fide", None),
        ("inconclusive", "uncalibrated"),
    ]
    assert result.decision == result.summary()["decision"] == "bona fide"
    assert [row[0] for row in result.table().rows] == [DMAD.label, SMAD.label, DMAD_BASELINE.label]
    assert DMAD_CAVEAT in result.table().note
    assert "agrees with the live photo" in result.figure().caption
    assert describe_error_rates(result.readings[2]) == describe_true_alarms(result.readings[2]) == ""


@pytest.mark.slow
def test_dmad_is_inconclusive_without_its_calibrated_matcher(tmp_path):
    lab = Lab("compact", detector=write_detector(tmp_path / "detector.safetensors", matcher="arcface"))
    assert [reading.reason for reading in lab.detect(PHOTO_A, PROBE_A).readings] == [None, *["uncalibrated"] * 2]


@pytest.mark.slow
def test_detector_without_recorded_sharpness_has_the_limits_of_smad(tmp_path):
    table = {"clean": {"genuine": [(0, None), (2, None)], "landmark": [(3, None)]}}
    calibrations = {SMAD.name: create_calibration([-99], [99]), DMAD.name: {"calibration": table, "test": table}}
    lab = Lab("compact", detector=write_detector(tmp_path / "detector.safetensors", calibrations=calibrations))
    reading = lab.detect(PHOTO_A, PROBE_A, blur=3).leading_reading
    assert reading.reason == "too soft"
    assert "all clean" in describe_error_rates(reading)


def test_soft_and_small_images_are_inconclusive(calibrated_lab):
    (soft,) = calibrated_lab.detect(PHOTO_A, blur=3).readings
    assert describe_decision(soft).startswith("Inconclusive: the image is softer")
    with Image.open(PHOTO_A) as photo:
        factor = 80 / calibrated_lab.load_face(PHOTO_A).width_in_photo
        small = photo.resize([round(factor * side) for side in photo.size])
    assert calibrated_lab.detect(small).readings[0].reason == "too small"


def test_options_change_the_image_the_rates_and_the_command(calibrated_lab):
    clean = calibrated_lab.detect(PHOTO_A)
    for option in ({"blur": 1}, {"jpeg_quality": 30}, {"print_scan": 0.5}):
        degraded = calibrated_lab.detect(PHOTO_A, **option)
        assert not np.array_equal(degraded.image, clean.image)
        assert degraded.score != clean.score
    result = calibrated_lab.detect(PHOTO_A, bpcer=0.1, jpeg_quality=30)
    assert "--bpcer 0.1 --jpeg-quality 30 --figure" in format_command(result.request)
    assert "BPCER of 10%" in describe_error_rates(result.readings[0])
    assert (
        describe_true_alarms(result.readings[0]) == "At one morph in 100,000 images, about 1 alarm in 10,000 is true."
    )
    assert describe_true_alarms(result.readings[0], 0.5) == "At one morph in 2 images, 91% of the alarms are true."


def test_command_prints_the_decision(calibrated_lab, capsys):
    command = ["detect", PHOTO_A, "--detector", calibrated_lab.options.detector, "--bpcer", 0.05]
    assert run_cli(*command) == 0
    assert capsys.readouterr().out.startswith("Morph: ")
    assert run_cli(*command, "--blur", 3, "--json") == 0
    (reading,) = json.loads(capsys.readouterr().out)["readings"]
    assert (reading["decision"], reading["reason"]) == ("inconclusive", "too soft")
    assert reading["error_rates"]["target_bpcer"] == 0.05


@pytest.mark.parametrize(("name", "value"), [("bpcer", 0), ("blur", 4), ("jpeg_quality", 5), ("print_scan", "x")])
def test_invalid_option_is_rejected(lab, name, value):
    with pytest.raises(InputError, match=f"^{name} must be"):
        lab.detect(PHOTO_A, **{name: value})


def test_invalid_calibration_is_rejected(tmp_path):
    path = write_detector(tmp_path / "detector.safetensors", calibrations={SMAD.name: create_calibration([], [1])})
    with pytest.raises(InputError, match=r"detector\.safetensors has invalid metadata: calibrations\.Single image"):
        Lab("compact", detector=path).get_detector()

"""Calibrations and studies that the released commit wrote can be read and resumed, and are written the same way."""

import csv
import json
import shutil
from pathlib import Path

import pytest

import scenarios
from helpers import run_cli
from scenarios import DEVICE_OPTIONS, FIXTURES_DIRECTORY, STUDY_COMMANDS, read_fixture, run_command, run_json_command
from tolerances import assert_compatible

pytestmark = pytest.mark.slow


def copy_study(name):
    """Copy a released study to `out`, without the files that are derived from its records."""
    shutil.copytree(FIXTURES_DIRECTORY / "studies" / name, "out", ignore=shutil.ignore_patterns("results.*", "*.csv"))


def read_json(path):
    return json.loads(Path(path).read_text())


def read_records():
    """Return the inode and content of each record of a pair, face or fold. A rewritten file has a new inode."""
    paths = (path for name in ("pairs", "faces", "folds", "differential") for path in Path("out", name).glob("*.json"))
    return {path: (path.stat().st_ino, path.read_bytes()) for path in paths}


def read_scores(path):
    """Return the rows of a scores.csv, with each row's two scores as floats under the key `scores`."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [
            {"scores": [float(row.pop(column) or 0) for column in ("score_a", "score_b")], **row}
            for row in csv.DictReader(file)
        ]


def assert_released_results(name):
    assert_compatible(read_json("out/results.json"), read_fixture(f"studies/{name}/results.json"))
    assert "<table" in Path("out/report.html").read_text()


@pytest.mark.parametrize("location", ["option", "data directory"])
def test_released_calibration_sets_the_threshold(location, data_directory):
    scenarios.copy_file(FIXTURES_DIRECTORY / "calibration.json", Path("calibration.json").absolute())
    if location == "data directory":
        scenarios.copy_file("calibration.json", data_directory / "calibration.json")
    option = "--calibration calibration.json" if location == "option" else ""
    score = run_json_command(f"morph a.jpg b.jpg --preset average -o output.png {option}")["scores"][0]
    expected = read_fixture("calibration.json")["matchers"]["dlib"]
    assert (score["threshold"], score["false_match_rate"]) == (expected["threshold"], 0.1)


def test_calibrate_writes_the_released_file():
    run_command("calibrate class --false-match-rate 0.1 -o calibration.json --device cpu")
    actual, expected = read_json("calibration.json"), read_fixture("calibration.json")
    threshold = expected["matchers"]["dlib"].pop("threshold")
    assert actual["matchers"]["dlib"]["threshold"] == pytest.approx(threshold, abs=0.01)
    assert_compatible(actual, expected)


@pytest.mark.parametrize(
    ("fixture_name", "name"), [("pairs", "pairs"), ("half-finished", "pairs"), ("paper", "paper"), ("morphs", "morphs")]
)
def test_released_study_resumes_without_redoing_its_records(fixture_name, name):
    copy_study(fixture_name)
    records = read_records()
    run_command(f"{STUDY_COMMANDS[name]} -o out {DEVICE_OPTIONS}")
    assert records.items() <= read_records().items()
    assert (len(read_records()) > len(records)) == (fixture_name == "half-finished")
    assert_released_results(name)
    assert_compatible(
        read_scores(Path("out/scores.csv")), read_scores(FIXTURES_DIRECTORY / f"studies/{name}/scores.csv")
    )


def test_released_study_refuses_other_settings():
    copy_study("half-finished")
    assert run_cli(*STUDY_COMMANDS["pairs"].replace("steps=2", "steps=3").split(), "-o", "out") == 2


def test_two_ranks_write_the_released_files(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    for rank in "01":
        assert not Path("out/results.json").exists()
        monkeypatch.setenv("RANK", rank)
        run_command(f"{STUDY_COMMANDS['pairs']} -o out {DEVICE_OPTIONS}")
    released_directory = FIXTURES_DIRECTORY / "studies/pairs"
    for path in released_directory.rglob("*.json"):
        relative_path = path.relative_to(released_directory)
        tolerance = {"abs": 0.01} if relative_path.parts[0] == "photos" else {"rel": 1e-6}
        assert_compatible(read_json("out" / relative_path), read_json(path), str(relative_path), tolerance)


def test_released_five_fold_detection_study_is_refused_and_left_intact(data_directory, capsys):
    copy_study("detection")
    scenarios.build_from_header("resnet18", data_directory / "resnet18.safetensors")
    records = read_records()
    assert run_cli(*f"{scenarios.DETECTION_STUDY_COMMAND} -o out {DEVICE_OPTIONS}".split()) == 2
    assert "Cannot resume the study" in capsys.readouterr().err
    assert read_records() == records


def test_reference_study_writes_the_released_rates():
    run_command(f"{scenarios.REFERENCE_STUDY_COMMAND} -o out {DEVICE_OPTIONS}")
    actual, expected = read_json("out/results.json"), read_fixture("studies/reference/results.json")
    assert (actual["format"], actual["version"]) == (expected["format"], expected["version"])
    assert expected["tables"][0].keys() <= actual["tables"][0].keys()
    assert [row[1:] for row in actual["tables"][0]["rows"]] == [row[1:] for row in expected["tables"][0]["rows"]]


def test_demorpher_study_writes_the_released_keys():
    scenarios.create_training_inputs(Path())
    scenarios.build_demorpher_weights(Path("weights.safetensors"))
    run_command(f"assess demorpher gallery --demorpher weights.safetensors -o out {DEVICE_OPTIONS}")
    actual, expected = read_json("out/results.json"), read_fixture("studies/demorphing/results.json")
    assert (actual["format"], actual["version"]) == (expected["format"], expected["version"])
    assert expected["tables"][0].keys() <= actual["tables"][0].keys()

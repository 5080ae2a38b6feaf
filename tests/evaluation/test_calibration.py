"""Calibration, on request and after a download."""

import shutil

import pytest
import torch

from morphlab import Lab
from morphlab.errors import DeviceMemoryError
from morphlab.evaluation import calibration, workers
from morphlab.evaluation.calibration import calibrate_matchers, fetch_and_calibrate
from morphlab.recognition.calibration import load_calibrations
from morphlab.recognition.matchers import DlibMatcher
from morphlab.reporting.studies_calibration import format_fetch_result
from morphlab.tasks import run_to_completion

from fakes import create_onnx_recognizer, publish_arcface
from helpers import EXAMPLES_DIRECTORY, PHOTO_A, PHOTO_B, SHARED_DIRECTORY, requires_shared_data, run_cli


@pytest.fixture
def class_directory(tmp_path):
    for name in ("Man 1", "Man 2", "Man 3", "Woman 1", "Woman 2"):
        shutil.copytree(EXAMPLES_DIRECTORY / name, tmp_path / "class" / name)
    return tmp_path / "class"


@pytest.mark.slow
def test_calibrate_skips_unusable_subjects_and_takes_effect(class_directory, data_directory, tmp_path, capsys):
    (class_directory / "Man 2" / "2-smiling.jpg").write_bytes(b"")
    (tmp_path / "mine.onnx").write_bytes(create_onnx_recognizer())
    assert run_cli("calibrate", class_directory) == 2
    matchers = ["--matcher", "dlib", "--matcher", tmp_path / "mine.onnx"]
    assert run_cli("calibrate", class_directory, "--false-match-rate", "0.2", *matchers) == 0
    assert "Skipped: Man 2 (2-smiling.jpg) is an empty file." in capsys.readouterr().err
    calibrations = load_calibrations()
    assert [(calibrations[name].people, calibrations[name].source) for name in ("dlib", "mine")] == [(4, "class")] * 2
    assert Lab().morph(PHOTO_A, PHOTO_B, "average").scores[0].false_match_rate == 0.2


def test_calibrate_does_not_replace_a_foreign_file(class_directory, tmp_path):
    (tmp_path / "notes.json").write_text("{}")
    assert run_cli("calibrate", class_directory, "--false-match-rate", "0.2", "-o", tmp_path / "notes.json") == 2
    assert (tmp_path / "notes.json").read_text() == "{}"


def test_out_of_memory_stops_a_calibration(class_directory):
    class FailingMatcher(DlibMatcher):
        def compute_embedding(self, image):
            raise DeviceMemoryError("out of memory")

    with pytest.raises(DeviceMemoryError):
        run_to_completion(calibrate_matchers(class_directory, [FailingMatcher()], 0.2))


@pytest.mark.slow
def test_fetch_calibrates_once_london_is_installed(lab, download_server, data_directory, monkeypatch):
    def fetch_arcface(source=None):
        return format_fetch_result(run_to_completion(fetch_and_calibrate("arcface", torch.device("cpu"), source)))

    publish_arcface(download_server, monkeypatch)
    assert fetch_arcface() == ["arcface is ready.", "arcface: no verdicts until london is fetched."]

    # 33 subjects are the fewest that give 1000 non-mated comparisons. They repeat 3 examples, which are aligned once.
    for number in range(33):
        shutil.copytree(EXAMPLES_DIRECTORY / f"Man {number % 3 + 1}", calibration.LONDON.path / f"{number:03}")
    monkeypatch.setattr(workers, "load_face", lab.load_face)
    assert "arcface: threshold" in fetch_arcface()[-1]
    assert (load_calibrations()["arcface"].people, load_calibrations()["dlib"].people) == (33, 102)
    assert [score.match is None for score in Lab("compact").morph(PHOTO_A, PHOTO_B, "average").scores] == [False] * 4

    # New weights under the same name invalidate the threshold.
    shutil.rmtree(calibration.LONDON.path)
    fetch_arcface(shutil.copy(data_directory / "arcface.onnx", data_directory / "copy.onnx"))
    assert "arcface" not in load_calibrations()


@pytest.mark.slow
@requires_shared_data
def test_shipped_threshold_is_reproduced_on_london(tmp_path):
    assert run_cli("calibrate", SHARED_DIRECTORY / "data/london", "-o", tmp_path / "c.json") == 0
    measured, shipped = load_calibrations(tmp_path / "c.json")["dlib"], load_calibrations()["dlib"]
    assert measured.people == shipped.people == 102
    assert measured.threshold == pytest.approx(shipped.threshold, abs=0.005)

import json

import numpy as np
import pytest

from morphlab.artifacts.fetch import fetch_artifact
from morphlab.catalog import get_artifact
from morphlab.errors import InputError
from morphlab.recognition.calibration import (
    Calibration,
    compute_calibration,
    get_user_calibration_path,
    load_calibrations,
    save_calibrations,
)
from morphlab.recognition.matchers import CropMatcher
from morphlab.tasks import run_to_completion

from fakes import publish_arcface

ENTRY = {"threshold": 0.5, "false_match_rate": 0.2, "false_rejection_rate": 1 / 3, "people": 3, "source": "toy"}


def format_document(version=1, **changes):
    return json.dumps({"format": "calibration", "version": version, "matchers": {"dlib": ENTRY | changes}})


def calibrate_toy_scores(source):
    scores = np.array([[0.9, 0.1, 0.2], [0.3, 0.8, 0.4], [0.5, 0.6, 0.45]])
    # Dot products with one-hot probes reproduce `scores`.
    return compute_calibration(CropMatcher("toy", None, "five-point"), scores, np.eye(3), 0.2, source)


def test_threshold_excludes_mated_scores():
    assert calibrate_toy_scores("toy") == Calibration(**ENTRY)


def test_saved_file_has_the_documented_keys(tmp_path):
    save_calibrations(tmp_path / "c.json", {"dlib": Calibration(**ENTRY)})
    assert json.loads((tmp_path / "c.json").read_text()) == json.loads(format_document())


def test_directory_name_that_is_not_utf8_is_saved(tmp_path):
    save_calibrations(tmp_path / "c.json", {"toy": calibrate_toy_scores("caf\udce9")})
    assert load_calibrations(tmp_path / "c.json")["toy"].source.encode().startswith(b"caf")


def test_installing_weights_removes_only_their_calibrations(download_server, monkeypatch):
    names = ["arcface", "arcface (resize)", "arcface-r100", "arcface copy"]
    save_calibrations(get_user_calibration_path(), dict.fromkeys(names, Calibration(**ENTRY)))
    publish_arcface(download_server, monkeypatch)
    run_to_completion(fetch_artifact(get_artifact("arcface")))
    assert list(load_calibrations()) == ["dlib", "arcface-r100", "arcface copy"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "not valid JSON"),
        ("[]", "not a morphlab calibration file"),
        (format_document(version=99), "newer morphlab"),
        (format_document(threshold="0.5"), "matchers.dlib.threshold"),
        (format_document(threshold=float("nan")), "matchers.dlib.threshold"),
        (format_document(false_match_rate=2), "matchers.dlib.false_match_rate"),
        ('{"format": "calibration", "version": 1}', "matchers is missing"),
        ("[" * 10**6, "nested"),
    ],
    ids=lambda value: value[:30],
)
def test_invalid_file_is_one_line_that_names_the_cause(tmp_path, content, message):
    (tmp_path / "c.json").write_text(content)
    with pytest.raises(InputError, match=rf"\Ac.json .*{message}.*\Z"):
        load_calibrations(tmp_path / "c.json")

from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import torch
from PIL import Image

from morphlab.recognition.calibration import compute_calibration, get_user_calibration_path, save_calibrations
from morphlab.recognition.scorer import Probe, Scorer

from fakes import create_onnx_recognizer

CPU = torch.device("cpu")


def test_no_face_is_a_non_match(face_a):
    (score,) = Scorer(CPU).score(Image.new("RGB", (256, 256), "gray"), [Probe("A", face_a, True)])
    assert (score.similarity, score.match) == (None, False)


def test_verdict_requires_a_calibration(face_a, probe_face_a):
    scorer, probes = Scorer(CPU), [Probe("A", probe_face_a, True)]
    (score,) = scorer.score(face_a.image, probes)
    assert (score.verdict, score.threshold_description) == ("match", "threshold 0.505 at 0.1% FMR")
    scorer.calibrations = {}
    (score,) = scorer.score(face_a.image, probes)
    assert score.similarity > 0.6
    assert (score.match, score.threshold, score.verdict) == (None, None, "no verdict")


def test_embeddings_are_cached_by_pixels_until_cleared():
    compute_embedding = Mock(return_value=None)
    scorer = Scorer(CPU, matchers=[SimpleNamespace(compute_embedding=compute_embedding)])
    for color in ("red", "red", "blue"):
        scorer.get_embedding(scorer.matchers[0], Image.new("RGB", (256, 256), color))
    assert compute_embedding.call_count == 2
    scorer.clear_cache()
    scorer.get_embedding(scorer.matchers[0], Image.new("RGB", (256, 256), "red"))
    assert compute_embedding.call_count == 3


def test_user_matcher_is_calibrated_until_its_weights_change(data_directory, tmp_path):
    path = tmp_path / "mine.onnx"
    path.write_bytes(create_onnx_recognizer())
    scorer = Scorer(CPU, matchers=[path])
    (matcher,) = scorer.uncalibrated_matchers
    assert scorer.primary_matcher is scorer.dlib_matcher

    calibration = compute_calibration(matcher, np.eye(3), np.eye(3) + 0.25, 0.2, "toy")
    save_calibrations(get_user_calibration_path(), {"mine": calibration})
    scorer.reload()
    assert (scorer.primary_matcher.name, scorer.primary_threshold) == ("mine", 0.25)

    path.write_bytes(create_onnx_recognizer(256))
    scorer.reload()
    assert scorer.get_threshold(scorer.matchers[0]) is None

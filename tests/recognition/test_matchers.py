import pickle
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

from morphlab.errors import InputError, MorphlabError
from morphlab.recognition.loading import load_matchers
from morphlab.recognition.matchers import DlibMatcher

CPU = torch.device("cpu")


class MeanColor:
    def compute_embedding(self, image):
        return torch.tensor(np.asarray(image).mean((0, 1)))


def test_dlib_receives_rgb_and_can_be_pickled_after_use(face_a):
    matcher, expected = DlibMatcher(), [-0.147, 0.163, 0.088, 0.018, -0.078, 0.007, -0.065, -0.004]
    bgr_image = Image.fromarray(np.asarray(face_a.image)[..., ::-1].copy())
    assert matcher.compute_embedding(bgr_image)[:8] != pytest.approx(expected, abs=0.015)
    assert pickle.loads(pickle.dumps(matcher)).compute_embedding(face_a.image)[:8] == pytest.approx(expected, abs=0.015)


def test_object_is_named_by_its_class_and_compared_by_cosine():
    (matcher,) = load_matchers([MeanColor()], CPU)
    red, yellow = (matcher.compute_embedding(Image.new("RGB", (256, 256), color)) for color in ("red", "yellow"))
    assert matcher.name == "MeanColor"
    assert matcher.compute_similarity(red, yellow) == pytest.approx(0.5**0.5)


def test_object_similarity_is_broadcast():
    delegate = SimpleNamespace(
        name="l1",
        compute_embedding=lambda image: image.getpixel((0, 0)),
        compute_similarity=lambda a, b: -abs(a - b).sum(),
    )
    (matcher,) = load_matchers([delegate], CPU)
    embedding = matcher.compute_embedding(Image.new("RGB", (256, 256), (1, 2, 3)))
    assert matcher.compute_similarity(embedding, np.array([[1, 2, 3], [0, 0, 0]])).tolist() == [0, -6]


def test_degenerate_embedding_stops_a_batch():
    (matcher,) = load_matchers([MeanColor()], CPU)
    with pytest.raises(MorphlabError, match="MeanColor returned an embedding whose norm is 0") as error:
        matcher.compute_embedding(Image.new("RGB", (256, 256)))
    assert not isinstance(error.value, InputError)


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ([], "non-empty list"),
        ("dlib", "non-empty list"),
        (["missing.onnx"], "matcher must be dlib, arcface, .*got 'missing.onnx'"),
        (["adaface"], "morphlab fetch adaface"),
        (["dlib", "dlib"], "distinct names"),
        ([3], "compute_embedding; got 3"),
        ([MeanColor], "an instance"),
        ([SimpleNamespace(name="dlib", compute_embedding=print)], "reserved"),
    ],
)
def test_invalid_sources_are_rejected(sources, message):
    with pytest.raises(InputError, match=message):
        load_matchers(sources, CPU)

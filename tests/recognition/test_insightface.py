"""The insightface package as the oracle of our crop and embedding, and as the loader of its model packs."""

import json
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from morphlab.errors import InputError
from morphlab.faces.landmarks import detect_shape_in_crop, to_points
from morphlab.recognition.crops import FIVE_POINT_TEMPLATE, crop_by_five_points
from morphlab.recognition.loading import load_matchers

from fakes import create_onnx_recognizer

CPU = torch.device("cpu")
requires_insightface = pytest.mark.skipif(not find_spec("insightface"), reason="requires the insightface extra")
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning:insightface.*")


@pytest.fixture
def pack_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    directory = tmp_path / ".insightface/models/buffalo_s"
    directory.mkdir(parents=True)
    return directory


@pytest.fixture
def graph_path(tmp_path):
    (tmp_path / "mine.onnx").write_bytes(create_onnx_recognizer())
    return tmp_path / "mine.onnx"


@requires_insightface
@pytest.mark.parametrize("angle", [0, 12])
def test_crop_and_embedding_agree_with_insightface(face_a, graph_path, angle):
    from insightface.model_zoo import get_model
    from insightface.utils import face_align

    image = face_a.image.rotate(angle, Image.Resampling.BICUBIC)
    pixels = np.array(image)
    points = to_points(detect_shape_in_crop(pixels))
    keypoints = np.array([points[36:42].mean(0), points[42:48].mean(0), *points[[30, 48, 54]]], np.float32)
    expected_crop, crop = face_align.norm_crop(pixels, keypoints), crop_by_five_points(image)
    np.testing.assert_allclose(face_align.arcface_dst, FIVE_POINT_TEMPLATE, atol=1e-4)

    # Ours is antialiased and insightface's is not, so they differ slightly, but less than by any one-pixel shift.
    shifts = [(0, 0), (0, 1), (0, -1), (1, 0), (-1, 0)]
    errors = [np.abs(np.roll(crop, shift, (0, 1)) - expected_crop.astype(int))[1:-1, 1:-1].mean() for shift in shifts]
    assert errors[0] < min(2, *(error / 2 for error in errors[1:]))

    oracle = get_model(str(graph_path), providers=["CPUExecutionProvider"])
    embedding = load_matchers([graph_path], CPU)[0].compute_embedding(image)
    for rgb_crop, tolerance in [(crop, 1e-6), (expected_crop, 2e-3)]:
        (expected,) = oracle.get_feat(rgb_crop[..., ::-1].copy())
        assert embedding == pytest.approx(expected / np.linalg.norm(expected), abs=tolerance)


@requires_insightface
@pytest.mark.parametrize("normalizes_input", [False, True])
def test_pack_is_found_by_name_and_gets_the_input_range_of_its_graph(
    face_a, pack_directory, graph_path, normalizes_input
):
    (pack_directory / "recognition.onnx").write_bytes(create_onnx_recognizer(normalizes_input=normalizes_input))
    (pack_directory / "z_landmarks.onnx").write_bytes(create_onnx_recognizer(212, size=192))
    pack, reference = load_matchers(["insightface:buffalo_s", graph_path], CPU)
    assert (pack.name, pack.describe_runtime()) == ("buffalo_s", "CPUExecutionProvider")
    assert pack.compute_embedding(face_a.image) == pytest.approx(reference.compute_embedding(face_a.image), abs=1e-5)


@requires_insightface
def test_pack_with_a_manifest_is_found_by_path(face_a, pack_directory, graph_path):
    (pack_directory / "embed.onnx").write_bytes(create_onnx_recognizer(normalizes_input=True))
    (pack_directory / "MODEL.LICENSE").write_text("test")
    tasks = {"recognition": {"file": "embed.onnx", "preprocessing": "embedded"}}
    manifest = {"manifest_version": 2, "model_id": "raccoon_s", "license": "MODEL.LICENSE", "tasks": tasks}
    (pack_directory / "manifest.json").write_text(json.dumps(manifest))
    pack, reference = load_matchers([f"insightface:{pack_directory}", graph_path], CPU)
    assert pack.compute_embedding(face_a.image) == pytest.approx(reference.compute_embedding(face_a.image), abs=1e-5)


@requires_insightface
def test_pack_without_a_recognition_model_is_rejected(pack_directory):
    with pytest.raises(InputError, match="has no recognition model"):
        load_matchers(["insightface:buffalo_s"], CPU)


def test_unknown_pack_lists_the_installed_ones(pack_directory):
    with pytest.raises(InputError, match=r"'buffalo_l' .* which has buffalo_s\.$"):
        load_matchers(["insightface:buffalo_l"], CPU)


def test_missing_package_explains_its_installation(pack_directory, monkeypatch):
    monkeypatch.setitem(sys.modules, "insightface.model_zoo", None)
    with pytest.raises(InputError, match="pip install --no-deps insightface"):
        load_matchers(["insightface:buffalo_s"], CPU)

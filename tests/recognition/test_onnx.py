"""ONNX matchers, with a graph whose output reveals its input."""

import os
from unittest.mock import Mock

import pytest
import torch

from morphlab.errors import DeviceMemoryError, InputError
from morphlab.recognition.crops import CROPS
from morphlab.recognition.loading import load_matchers
from morphlab.recognition.onnx import import_onnxruntime
from morphlab.recognition.scorer import Probe, Scorer

from fakes import create_onnx_recognizer

CPU = torch.device("cpu")


def compute_expected_embedding(crop, size=512):
    means = torch.nn.functional.avg_pool2d(torch.from_numpy(crop).permute(2, 0, 1) / 127.5 - 1, 8).flatten()[:size]
    return (means / means.norm()).numpy()


@pytest.fixture
def graph_path(tmp_path):
    (tmp_path / "mine.onnx").write_bytes(create_onnx_recognizer())
    return tmp_path / "mine.onnx"


@pytest.mark.parametrize(("crop", "name"), [("five-point", "arcface"), ("resize", "arcface (resize)")])
def test_arcface_receives_the_normalized_rgb_crop(face_a, face_b, data_directory, crop, name):
    data_directory.mkdir()
    (data_directory / "arcface.onnx").write_bytes(create_onnx_recognizer())
    scorer = Scorer(CPU, crop)
    embedding = scorer.matchers[1].compute_embedding(face_a.image)
    assert embedding == pytest.approx(compute_expected_embedding(CROPS[crop](face_a.image)), abs=1e-5)

    scores = scorer.score(face_a.image, [Probe("A", face_a, False), Probe("B", face_b, False)])
    assert [(score.matcher, score.match) for score in scores[2:]] == [(name, None)] * 2
    assert scores[3].similarity < scores[2].similarity == pytest.approx(1)


@pytest.mark.parametrize("is_channels_last", [False, True])
def test_user_graph_is_named_by_its_stem_and_may_have_any_output_size(face_a, graph_path, is_channels_last):
    graph_path.write_bytes(create_onnx_recognizer(256, is_channels_last=is_channels_last))
    (matcher,) = load_matchers([str(graph_path)], CPU)
    assert (matcher.name, matcher.describe_runtime()) == ("mine", "CPUExecutionProvider")
    expected = compute_expected_embedding(CROPS["five-point"](face_a.image), 256)
    assert matcher.compute_embedding(face_a.image) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"text", "cannot be loaded as an ONNX model"), (create_onnx_recognizer(size=224), r"112, 112\]; got .*224")],
    ids=["corrupt", "224 px"],
)
def test_invalid_graph_is_rejected_on_load(graph_path, content, message):
    graph_path.write_bytes(content)
    with pytest.raises(InputError, match=f"^mine.onnx .*{message}"):
        load_matchers([graph_path], CPU)


def test_cuda_libraries_are_preloaded_and_the_actual_provider_is_reported(graph_path, monkeypatch):
    onnxruntime, calls = import_onnxruntime(), Mock()
    # The session falls back to the CPU, as it does when a CUDA library is missing.
    calls.create_session.return_value = onnxruntime.InferenceSession(graph_path, providers=["CPUExecutionProvider"])
    monkeypatch.setattr(onnxruntime, "InferenceSession", calls.create_session)
    monkeypatch.setattr(onnxruntime, "preload_dlls", calls.preload_dlls)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])

    (matcher,) = load_matchers([graph_path], torch.device("cuda:1"))
    assert [name for name, *_ in calls.mock_calls] == ["preload_dlls", "create_session"]
    assert calls.create_session.call_args.kwargs["providers"][0] == ("CUDAExecutionProvider", {"device_id": 1})
    assert matcher.describe_runtime() == "CPUExecutionProvider"


def test_allocation_failure_is_a_device_memory_error(face_a, graph_path, monkeypatch):
    (matcher,) = load_matchers([graph_path], CPU)
    failure = Mock(side_effect=RuntimeError("BFCArena: Failed to allocate memory for requested buffer of size 4096"))
    monkeypatch.setattr(import_onnxruntime().InferenceSession, "run", failure)
    with pytest.raises(DeviceMemoryError, match="--device cpu"):
        matcher.compute_embedding(face_a.image)


def test_telemetry_is_disabled_before_onnxruntime_is_imported(monkeypatch):
    values_at_import = []

    def record_import(name, *_):
        values_at_import.append((name, os.environ.get("ORT_DISABLE_TELEMETRY")))

    with monkeypatch.context() as patch:
        patch.delenv("ORT_DISABLE_TELEMETRY")
        patch.setattr("builtins.__import__", record_import)
        import_onnxruntime()
    assert values_at_import == [("onnxruntime", "1")]

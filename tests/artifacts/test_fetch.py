"""Installation from a loopback server is atomic."""

import pytest
import torch

from morphlab.artifacts.fetch import fetch_artifact
from morphlab.catalog import get_artifact, list_artifacts
from morphlab.errors import DownloadError, InputError, StorageError
from morphlab.tasks import run_to_completion

from fakes import (
    ADAFACE_URL,
    ARCFACE_URL,
    DIFFAE_URL,
    LPIPS_URL,
    create_onnx_recognizer,
    create_zip,
    publish_arcface,
    send_slowly,
    serialize_checkpoint,
)
from helpers import PHOTO_A

RESNET18_URL = "/timm/resnet18.a1_in1k/resolve/491b427b45c94c7fb0e78b5474cc919aff584bbf/model.safetensors"


def fetch_by_name(name, source=None):
    return run_to_completion(fetch_artifact(get_artifact(name), source))


def test_catalog_lists_the_documented_names_without_side_effects(download_server, data_directory):
    names = "adaface arcface arcface-r100 diffae elasticface london lpips resnet18 resnet18-layer3 seresnext101"
    assert " ".join(artifact.name for artifact in list_artifacts() if not artifact.is_installed) == names
    assert download_server.requests == []
    assert not data_directory.exists()


@pytest.mark.parametrize(
    ("name", "url", "content", "message"),
    [
        ("diffae", DIFFAE_URL, b"<html>Captive portal</html>", "not a checkpoint"),
        ("diffae", DIFFAE_URL, serialize_checkpoint({"a": torch.ones(999)})[:2000], "truncated"),
        ("diffae", DIFFAE_URL, serialize_checkpoint({"a": torch.ones(2)}), "does not contain the weights"),
        ("adaface", ADAFACE_URL + "model.safetensors", b"", "corrupt"),
        ("arcface", ARCFACE_URL, b"PK", "not a valid zip"),
        ("arcface", ARCFACE_URL, create_zip("w600k_r50.onnx", b"other"), "SHA-256"),
        ("lpips", LPIPS_URL, b"other", "SHA-256"),
        ("resnet18", RESNET18_URL, b"other", "SHA-256"),
    ],
    ids=lambda value: value if isinstance(value, str) and "/" not in value else "",
)
def test_invalid_download_is_rejected_and_deleted(download_server, data_directory, name, url, content, message):
    download_server.files[url] = content
    with pytest.raises(InputError, match=message) as error:
        fetch_by_name(name)
    assert "\n" not in str(error.value)
    assert list(data_directory.iterdir()) == []


def test_missing_diffae_points_to_the_authors_checkpoint(download_server, data_directory):
    with pytest.raises(DownloadError, match=r"404.*last\.ckpt.*morphlab fetch diffae --from PATH$"):
        fetch_by_name("diffae")
    assert list(data_directory.iterdir()) == []


def test_artifact_without_a_url_explains_manual_installation(data_directory):
    with pytest.raises(InputError, match=r"295672backbone\.pth.*--from PATH"):
        fetch_by_name("elasticface")


def test_invalid_replacement_keeps_the_installed_file(download_server, data_directory, monkeypatch):
    publish_arcface(download_server, monkeypatch)
    fetch_by_name("arcface")
    with pytest.raises(InputError, match="SHA-256"):
        fetch_by_name("arcface", PHOTO_A)
    assert list(data_directory.iterdir()) == [data_directory / "arcface.onnx"]
    assert (data_directory / "arcface.onnx").read_bytes() == create_onnx_recognizer()


def test_concurrent_download_of_one_artifact_is_rejected(download_server):
    download_server.files[DIFFAE_URL] = send_slowly
    first = fetch_artifact(get_artifact("diffae"))
    next(first)
    with pytest.raises(DownloadError, match="another process"):
        fetch_by_name("diffae")
    first.close()
    assert not get_artifact("diffae").is_installed


def test_unwritable_data_directory_is_a_storage_error(download_server, data_directory):
    data_directory.write_text("a file")
    with pytest.raises(StorageError, match="Cannot store diffae"):
        fetch_by_name("diffae")

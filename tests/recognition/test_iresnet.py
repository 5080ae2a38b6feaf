"""The IResNet-100 matchers, with random weights in the published layouts."""

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from morphlab.artifacts.fetch import fetch_artifact
from morphlab.catalog import get_artifact
from morphlab.errors import InputError
from morphlab.models.iresnet import IResNet
from morphlab.recognition.crops import crop_by_five_points
from morphlab.recognition.loading import load_matchers
from morphlab.tasks import run_to_completion

from fakes import create_adaface_network

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def adaface():
    return create_adaface_network()


@pytest.mark.parametrize(
    ("file_name", "prefix", "declared_order", "source", "expects_bgr"),
    [
        ("adaface.ckpt", "model.", None, "", True),
        ("model.safetensors", "model.net.", None, "", False),
        ("model.safetensors", "model.net.", "BGR", "", True),
        ("pretrained_model/model.pt", "net.", "BGR", "pretrained_model/model.pt", True),
    ],
)
def test_adaface_receives_the_color_order_of_its_checkpoint(
    face_a, adaface, data_directory, tmp_path, file_name, prefix, declared_order, source, expects_bgr
):
    path, tensors = tmp_path / file_name, adaface.state_dict(prefix=prefix)
    (tmp_path / "pretrained_model").mkdir()
    if path.suffix == ".safetensors":
        save_file(tensors, path)
    else:
        torch.save({"state_dict": tensors | {"head.kernel": torch.ones(2)}}, path)
    if declared_order:
        (tmp_path / "pretrained_model/model.yaml").write_text(f"name: ir101\ncolor_space: '{declared_order}'\n")
    artifact = get_artifact("adaface")
    run_to_completion(fetch_artifact(artifact, tmp_path / source))
    path.unlink()
    # An installed file, such as a copy from another machine, keeps its color order.
    run_to_completion(fetch_artifact(artifact, artifact.path))

    _, matcher = load_matchers(None, torch.device("cpu"))
    embedding = matcher.compute_embedding(face_a.image)
    artifact.path.unlink()
    rgb = torch.from_numpy(crop_by_five_points(face_a.image)).permute(2, 0, 1)[None] / 127.5 - 1
    from_rgb, from_bgr = (torch.nn.functional.normalize(adaface(x))[0].numpy() for x in (rgb, rgb.flip(1)))
    expected, swapped = (from_bgr, from_rgb) if expects_bgr else (from_rgb, from_bgr)
    assert np.abs(embedding - expected).max() < 1e-5 < 1e-3 < np.abs(embedding - swapped).max()


@pytest.mark.parametrize(
    ("name", "is_adaface_file"), [("elasticface", True), ("arcface-r100", True), ("adaface", False)]
)
def test_other_architecture_is_rejected(data_directory, tmp_path, name, is_adaface_file):
    with torch.device("meta"):
        state_dict = IResNet(is_adaface_file).state_dict()
    torch.save({key: torch.tensor(0.0).expand(tensor.shape) for key, tensor in state_dict.items()}, tmp_path / "w.pth")
    with pytest.raises(InputError, match=f"w.pth is not {name}: it has"):
        run_to_completion(fetch_artifact(get_artifact(name), tmp_path / "w.pth"))
    assert list(data_directory.iterdir()) == []

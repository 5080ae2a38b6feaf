import pytest
import torch
from safetensors.torch import save_file

from morphlab.artifacts.fetch import fetch_artifact
from morphlab.errors import InputError
from morphlab.models.backbones import BACKBONES
from morphlab.models.detector import create_pretrained_detector
from morphlab.tasks import run_to_completion


@pytest.mark.slow
def test_installed_backbone_initializes_the_detector(data_directory, tmp_path):
    import timm

    tensors, path = timm.create_model("resnet18").state_dict(), tmp_path / "model.safetensors"
    save_file(tensors, path)
    with pytest.raises(InputError, match="morphlab fetch resnet18"):
        create_pretrained_detector("resnet18")
    with pytest.raises(InputError, match="does not contain the weights of seresnext101_32x4d"):
        run_to_completion(fetch_artifact(BACKBONES.get("seresnext101").artifact, path))

    run_to_completion(fetch_artifact(BACKBONES.get("resnet18").artifact, path))
    loaded = create_pretrained_detector("resnet18").features.state_dict()
    assert "layer2.1.conv2.weight" in loaded
    assert all(torch.equal(tensor, tensors[name]) for name, tensor in loaded.items())

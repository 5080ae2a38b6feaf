import pytest
import torch

from morphlab.errors import InputError
from morphlab.models.iresnet import IResNet, load_iresnet


@pytest.mark.parametrize(
    ("is_adaface_variant", "tensor_count", "parameter_count"), [(False, 925, 65_156_160), (True, 917, 65_150_912)]
)
def test_sizes_match_the_published_checkpoints(is_adaface_variant, tensor_count, parameter_count):
    with torch.device("meta"):
        network = IResNet(is_adaface_variant)
    assert len(network.state_dict()) == tensor_count
    assert sum(parameter.numel() for parameter in network.parameters()) == parameter_count


@pytest.mark.slow
@pytest.mark.parametrize("prefix", ["", "model.net."])
def test_insightface_layout_loads_strictly(prefix, tmp_path):
    original, x = IResNet(False).eval(), torch.randn(1, 3, 112, 112)
    tensors = original.state_dict(prefix=prefix)
    assert f"{prefix}layer3.29.prelu.weight" in tensors
    assert torch.equal(load_iresnet(tensors, tmp_path)(x), original(x))
    del tensors[f"{prefix}fc.bias"]
    with pytest.raises(InputError, match="IResNet-100"):
        load_iresnet(tensors, tmp_path)

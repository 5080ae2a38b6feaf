import pytest
import torch

from morphlab import InputError
from morphlab.diffusion.schedule import get_noise_level
from morphlab.io.paths import ASSETS_DIRECTORY
from morphlab.io.tensor_files import TensorFormat
from morphlab.models.compact import COMPACT_WEIGHTS, load_compact
from morphlab.models.tensors import to_tensor

from helpers import PHOTO_A

WEIGHTS = ASSETS_DIRECTORY / "compact.safetensors"


@pytest.mark.parametrize("t", [5, 30, 100])
def test_shipped_network_beats_its_wiener_filter_on_unseen_face(lab, t):
    network, level, image = load_compact(WEIGHTS), get_noise_level(t), to_tensor([lab.load_face(PHOTO_A).pixels])
    x_t = level.alpha * image + level.sigma * torch.randn(image.shape, generator=torch.Generator().manual_seed(0))
    z, sigma = network.encode(image), torch.full((1, 1, 1, 1), level.sigma / level.alpha)
    wiener = network.compute_linear_stage(x_t / level.alpha, sigma, z).estimate
    assert (network.denoise(x_t, t, z) - image).square().mean() < 0.7 * (wiener - image).square().mean()


@pytest.mark.parametrize(
    ("file_format", "removed_tensor", "message"),
    [
        (COMPACT_WEIGHTS, "unet.head.bias", "compact model"),
        (TensorFormat(COMPACT_WEIGHTS.name, 2), None, "newer morphlab"),
        (TensorFormat("other", 1), None, "not a morphlab compact-weights file"),
    ],
)
def test_weights_load_strictly(tmp_path, file_format, removed_tensor, message):
    tensors, metadata = COMPACT_WEIGHTS.read(WEIGHTS)
    tensors.pop(removed_tensor, None)
    file_format.write(tmp_path / "weights.safetensors", tensors, {"shape": metadata["shape"]})
    with pytest.raises(InputError, match=message):
        load_compact(tmp_path / "weights.safetensors")


def test_assets_stay_under_size_limit():
    assert sum(path.stat().st_size for path in ASSETS_DIRECTORY.rglob("*")) < 70e6

"""IResNet-100, the face recognition network of ArcFace, AdaFace and ElasticFace, and its two checkpoint layouts."""

import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from torch import Tensor, nn

from morphlab.models.checkpoints import load_strictly

_STAGES = {1: (64, 3), 2: (128, 13), 3: (256, 30), 4: (512, 3)}  # (width, depth) by stage
_BLOCK_LAYERS = ("bn1", "conv1", "bn2", "prelu", "conv2", "bn3")


class _Block(nn.Module):
    def __init__(self, in_channels: int, out_channels: int, stride: int, has_projection: bool) -> None:
        super().__init__()
        self.bn1 = nn.BatchNorm2d(in_channels)
        self.conv1 = nn.Conv2d(in_channels, out_channels, 3, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(out_channels)
        self.prelu = nn.PReLU(out_channels)
        self.conv2 = nn.Conv2d(out_channels, out_channels, 3, stride, padding=1, bias=False)
        self.bn3 = nn.BatchNorm2d(out_channels)
        self.downsample: nn.Module = nn.Identity() if stride == 1 else nn.MaxPool2d(1, stride)
        if has_projection:
            self.downsample = nn.Sequential(
                nn.Conv2d(in_channels, out_channels, 1, stride, bias=False), nn.BatchNorm2d(out_channels)
            )

    def forward(self, x: Tensor) -> Tensor:
        output: Tensor = self.bn3(self.conv2(self.prelu(self.bn2(self.conv1(self.bn1(x)))))) + self.downsample(x)
        return output


class IResNet(nn.Sequential):
    """Maps 112 px crops in [-1, 1] to 512 values. AdaFace's variant lacks the first projection and the last scale."""

    def __init__(self, is_adaface_variant: bool) -> None:
        super().__init__()
        self.is_adaface_variant = is_adaface_variant
        self.conv1, self.bn1, self.prelu = nn.Conv2d(3, 64, 3, padding=1, bias=False), nn.BatchNorm2d(64), nn.PReLU(64)
        in_channels = 64
        for stage, (width, depth) in _STAGES.items():
            first = _Block(in_channels, width, 2, has_projection=not (is_adaface_variant and stage == 1))
            rest = (_Block(width, width, 1, has_projection=False) for _ in range(depth - 1))
            self.add_module(f"layer{stage}", nn.Sequential(first, *rest))
            in_channels = width
        self.bn2, self.flatten, self.fc = nn.BatchNorm2d(512), nn.Flatten(), nn.Linear(512 * 7 * 7, 512)
        self.features = nn.BatchNorm1d(512, affine=not is_adaface_variant)


def load_iresnet(tensors: Mapping[str, Tensor], source: Path) -> IResNet:
    """Load a state dict in InsightFace's or AdaFace's layout, with any of the publishers' prefixes.

    Args:
        tensors: The state dict. AdaFace's training head is ignored.
        source: The file that it came from, for the error message.

    Raises:
        InputError: The tensors are not exactly those of an IResNet-100.
    """
    unprefixed = {
        re.sub(r"^(model\.|net\.|module\.)+", "", name): tensor
        for name, tensor in tensors.items()
        if not name.startswith("head.")
    }
    renames = _map_adaface_names()
    state_dict = {}
    for name, tensor in unprefixed.items():
        module, _, leaf = name.rpartition(".")
        state_dict[f"{renames.get(module, module)}.{leaf}"] = tensor
    return load_strictly(
        partial(IResNet, "layer1.0.downsample.0.weight" not in state_dict), state_dict, source, "an IResNet-100"
    )


def _map_adaface_names() -> dict[str, str]:
    names = {"input_layer.0": "conv1", "input_layer.1": "bn1", "input_layer.2": "prelu"}
    names |= {"output_layer.0": "bn2", "output_layer.3": "fc", "output_layer.4": "features"}
    blocks = [f"layer{stage}.{index}" for stage, (_, depth) in _STAGES.items() for index in range(depth)]
    for block_index, block in enumerate(blocks):
        names |= {
            f"body.{block_index}.res_layer.{index}": f"{block}.{layer}" for index, layer in enumerate(_BLOCK_LAYERS)
        }
        names |= {f"body.{block_index}.shortcut_layer.{index}": f"{block}.downsample.{index}" for index in (0, 1)}
    return names

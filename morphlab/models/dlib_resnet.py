"""dlib's face recognition ResNet, run by torch. dlib's own inference is several times slower, and holds the GIL."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

CHIP_SIZE, CHIP_PADDING = 150, 0.25
_MEAN_COLOR = (122.782, 117.001, 104.298)
_STAGES = ((32, 3), (64, 4), (128, 3), (256, 3), (256, 1))  # channels and blocks; all but the first stage downsample
# The length-prefixed name of a layer that has parameters, and the version of its tensor.
_LAYER_HEADER = re.compile(rb"\x01(?:\x05con_4|\x07affine_|\x04fc_2\x01\x80\x02\x00\x01)\x01\x02")


class _ResidualBlock(nn.Module):
    def __init__(self, before: int, after: int, stride: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(before, after, 3, stride, padding=1 if stride == 1 else 0)
        self.conv2 = nn.Conv2d(after, after, 3, padding=1)
        self.shortcut = nn.Identity() if stride == 1 else nn.AvgPool2d(2)

    def forward(self, x: Tensor) -> Tensor:
        # dlib adds tensors of different shapes as if both were padded with zeros.
        residual, shortcut = self.conv2(F.relu(self.conv1(x))), self.shortcut(x)
        margin = shortcut.shape[2] - residual.shape[2]
        residual = F.pad(residual, (0, margin, 0, margin))
        return F.relu(residual + F.pad(shortcut, (0, 0, 0, 0, 0, residual.shape[1] - shortcut.shape[1])))


class DlibResNet(nn.Module):
    """Maps uint8 RGB face chips (N, 150, 150, 3) to embeddings (N, 128).

    Args:
        path: dlib's file dlib_face_recognition_resnet_model_v1.dat.
    """

    def __init__(self, path: Path) -> None:
        super().__init__()
        with torch.device("meta"):
            self.features = nn.Sequential(nn.Conv2d(3, 32, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2))
            before = 32
            for stage, (after, block_count) in enumerate(_STAGES):
                for index in range(block_count):
                    self.features.append(_ResidualBlock(before, after, 2 if stage and not index else 1))
                    before = after
        tensors = _read_parameters(path.read_bytes())
        for conv in (module for module in self.features.modules() if isinstance(module, nn.Conv2d)):
            # Each convolution is followed by an affine layer, which is folded into it.
            parameters, (scale, shift) = next(tensors), next(tensors).chunk(2)
            weight = parameters[: -len(scale)].view_as(conv.weight) * scale.view(-1, 1, 1, 1)
            conv.weight = nn.Parameter(weight.contiguous(memory_format=torch.channels_last), requires_grad=False)
            conv.bias = nn.Parameter(parameters[-len(scale) :] * scale + shift, requires_grad=False)
        (projection,) = tensors
        self.projection = nn.Parameter(projection.view(before, -1), requires_grad=False)

    def forward(self, chips: Tensor) -> Tensor:
        images = ((chips - torch.tensor(_MEAN_COLOR)) / 256).permute(0, 3, 1, 2)
        embeddings: Tensor = self.features(images).mean((2, 3)) @ self.projection
        return embeddings


def _read_parameters(content: bytes) -> Iterator[Tensor]:
    """Yield each layer's flat float32 parameters. They follow four dimensions, each prefixed with its byte count."""
    for header in _LAYER_HEADER.finditer(content):
        offset, shape = header.end(), []
        for _ in range(4):
            shape.append(int.from_bytes(content[offset + 1 : offset + 1 + content[offset]], "little"))
            offset += 1 + content[offset]
        yield torch.from_numpy(np.frombuffer(content, "<f4", math.prod(shape), offset).copy())

"""The Diffusion Autoencoder of Preechakul et al. (2022) for FFHQ at 256 px, as Fast-DiM uses it.

Attribute names and the indices within each Sequential are those of the published checkpoints.
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from morphlab.artifacts.files import CHECKPOINT_PATTERNS, find_file
from morphlab.diffusion.schedule import get_noise_level
from morphlab.io.tensor_files import TensorFormat
from morphlab.models.checkpoints import load_strictly, read_checkpoint, select_prefix
from morphlab.models.cuda_graphs import CudaGraphRunner

DIFFAE_WEIGHTS = TensorFormat("diffae-weights", 1)
_WIDTHS = (128, 128, 256, 256, 512, 512)
_ATTENTION_LEVEL = 4
_Z_SIZE = 512
_FREQUENCY_COUNT = 64

type Resample = Callable[[Tensor], Tensor]
_downsample: Resample = partial(F.avg_pool2d, kernel_size=2)
_upsample: Resample = partial(F.interpolate, scale_factor=2)


class Condition(NamedTuple):
    """The timestep embedding and the semantic code."""

    time: Tensor
    z: Tensor


def _create_norm(width: int) -> nn.GroupNorm:
    return nn.GroupNorm(32, width)


def _create_conv(in_channels: int, out_channels: int) -> nn.Conv2d:
    return nn.Conv2d(in_channels, out_channels, 3, padding=1)


class ResBlock(nn.Module):
    """A residual block. The encoder's are not `conditioned`, and omit the second convolution."""

    def __init__(
        self, in_channels: int, out_channels: int, conditioned: bool, resample: Resample | None = None
    ) -> None:
        super().__init__()
        self.resample = resample
        self.in_layers = nn.Sequential(
            _create_norm(in_channels), nn.SiLU(inplace=True), _create_conv(in_channels, out_channels)
        )
        if conditioned:
            self.emb_layers = nn.Sequential(nn.SiLU(), nn.Linear(_Z_SIZE, 2 * out_channels))
            self.cond_emb_layers = nn.Sequential(nn.SiLU(), nn.Linear(_Z_SIZE, out_channels))
            self.out_layers = nn.Sequential(
                _create_norm(out_channels),
                nn.SiLU(inplace=True),
                nn.Identity(),
                _create_conv(out_channels, out_channels),
            )
        self.skip_connection = nn.Identity() if in_channels == out_channels else nn.Conv2d(in_channels, out_channels, 1)

    def forward(self, x: Tensor, condition: Condition | None) -> Tensor:
        norm, activate, conv = self.in_layers
        h = activate(norm(x))
        if self.resample:
            h, x = self.resample(h), self.resample(x)
        h = conv(h)
        if condition is not None:
            scale, shift = self.emb_layers(condition.time)[:, :, None, None].chunk(2, dim=1)
            z_scale = 1 + self.cond_emb_layers(condition.z)[:, :, None, None]
            norm, activate, _, conv = self.out_layers
            # (norm(h) (1 + scale) + shift) z_scale, in one pass over the image.
            h = conv(activate(torch.addcmul(shift * z_scale, norm(h), (1 + scale) * z_scale)))
        output: Tensor = h.add_(self.skip_connection(x))
        return output


class Attention(nn.Module):
    """Single-head self-attention over the pixels."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = _create_norm(width)
        self.qkv = nn.Conv1d(width, 3 * width, 1)
        self.proj_out = nn.Conv1d(width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        # contiguous() would keep a 1 x 1 image's strides, which CUDA's attention kernels reject.
        tokens = self.qkv(self.norm(x).flatten(2)).mT.clone(memory_format=torch.contiguous_format)
        q, k, v = tokens[:, None].chunk(3, dim=-1)
        attended: Tensor = self.proj_out(F.scaled_dot_product_attention(q, k, v)[:, 0].mT)
        return x + attended.reshape(x.shape)


class Block(nn.ModuleList):
    """Layers in sequence, of which the residual blocks receive the condition."""

    def forward(self, x: Tensor, condition: Condition | None = None) -> Tensor:
        for layer in self:
            x = layer(x, condition) if isinstance(layer, ResBlock) else layer(x)
        return x


def _build_down_blocks(widths: tuple[int, ...], conditioned: bool) -> tuple[nn.ModuleList, list[int]]:
    """Return the downsampling path, and the output channel count of each of its blocks."""
    blocks, block_widths = [Block([_create_conv(3, widths[0])])], [widths[0]]
    for level, width in enumerate(widths):
        for _ in range(2):
            attention = [Attention(width)] if level == _ATTENTION_LEVEL else []
            blocks.append(Block([ResBlock(block_widths[-1], width, conditioned), *attention]))
            block_widths.append(width)
        if level < len(widths) - 1:
            blocks.append(Block([ResBlock(width, width, conditioned, _downsample)]))
            block_widths.append(width)
    return nn.ModuleList(blocks), block_widths


def _build_middle_block(width: int, conditioned: bool) -> Block:
    return Block([ResBlock(width, width, conditioned), Attention(width), ResBlock(width, width, conditioned)])


def _build_up_blocks(skips: list[int]) -> nn.ModuleList:
    blocks, current_width, remaining_skips = [], _WIDTHS[-1], list(skips)
    for level, width in reversed(list(enumerate(_WIDTHS))):
        for index in range(3):
            block = Block([ResBlock(current_width + remaining_skips.pop(), width, True)])
            if level == _ATTENTION_LEVEL:
                block.append(Attention(width))
            if index == 2 and level > 0:
                block.append(ResBlock(width, width, True, _upsample))
            blocks.append(block)
            current_width = width
    return nn.ModuleList(blocks)


class SemanticEncoder(nn.Module):
    """Maps an image to its 512-dimensional semantic code z."""

    def __init__(self) -> None:
        super().__init__()
        self.input_blocks, _ = _build_down_blocks((*_WIDTHS, _Z_SIZE), conditioned=False)
        self.middle_block = _build_middle_block(_Z_SIZE, conditioned=False)
        self.out = nn.Sequential(
            _create_norm(_Z_SIZE), nn.SiLU(), nn.AdaptiveAvgPool2d(1), nn.Conv2d(_Z_SIZE, _Z_SIZE, 1)
        )

    def forward(self, x: Tensor) -> Tensor:
        for block in self.input_blocks:
            x = block(x)
        z: Tensor = self.out(self.middle_block(x)).flatten(1)
        return z


class DiffAE(nn.Module):
    """Implements `Autoencoder`."""

    z_is_thumbnail = False

    def __init__(self) -> None:
        super().__init__()
        time_mlp = nn.Sequential(nn.Linear(2 * _FREQUENCY_COUNT, _Z_SIZE), nn.SiLU(), nn.Linear(_Z_SIZE, _Z_SIZE))
        self.time_embed = nn.ModuleDict({"time_embed": time_mlp})
        self.input_blocks, skips = _build_down_blocks(_WIDTHS, conditioned=True)
        self.middle_block = _build_middle_block(_WIDTHS[-1], conditioned=True)
        self.output_blocks = _build_up_blocks(skips)
        self.out = nn.Sequential(_create_norm(_WIDTHS[0]), nn.SiLU(), _create_conv(_WIDTHS[0], 3))
        self.encoder = SemanticEncoder()
        self._dtype, self._layout = torch.float32, torch.contiguous_format
        self._graph_runner = CudaGraphRunner()

    def optimize_for_inference(self, device: torch.device, dtype: torch.dtype) -> None:
        """Convert the U-Net to `dtype`. The encoder and the output layer stay in float32."""
        # CUDA's group norm has no channels-last kernel, and would copy every image twice.
        layout = torch.contiguous_format if device.type == "cuda" else torch.channels_last
        for module in (self.time_embed, self.input_blocks, self.middle_block, self.output_blocks):
            module.to(dtype, memory_format=layout)  # type: ignore[call-overload]
        self._dtype, self._layout, self._graph_runner.enabled = dtype, layout, True
        self.to(device)

    def encode(self, images: Tensor) -> Tensor:
        z: Tensor = self.encoder(images)
        return z

    def denoise(self, x_t: Tensor, t: float, z: Tensor) -> Tensor:
        return self.denoise_each(x_t, [t] * len(x_t), z)

    def denoise_each(self, x_t: Tensor, timesteps: Sequence[float], z: Tensor) -> Tensor:
        """Return the estimate of x0 of each image at its own timestep."""
        levels = x_t.new_tensor([(level.t, level.alpha, level.sigma) for level in map(get_noise_level, timesteps)])
        alpha, sigma = levels[:, 1, None, None, None], levels[:, 2, None, None, None]
        return (x_t - sigma * self._graph_runner.run(self._run_unet, x_t, levels[:, :1], z)) / alpha

    def predict_noise(self, x_t: Tensor, t: float, z: Tensor) -> Tensor:
        """Return the U-Net's estimate of eps."""
        return self._graph_runner.run(self._run_unet, x_t, x_t.new_full((len(x_t), 1), t), z)

    def _run_unet(self, x_t: Tensor, t: Tensor, z: Tensor) -> Tensor:
        angles = t * 10000 ** (-torch.arange(_FREQUENCY_COUNT, device=x_t.device)[None] / _FREQUENCY_COUNT)
        time = self.time_embed["time_embed"](torch.cat([angles.cos(), angles.sin()], dim=1).to(self._dtype))
        condition = Condition(time, z.to(self._dtype))

        h, skips = x_t.to(self._dtype, memory_format=self._layout), []
        for block in self.input_blocks:
            h = block(h, condition)
            skips.append(h)
        h = self.middle_block(h, condition)
        for block in self.output_blocks:
            h = block(torch.cat([h, skips.pop()], dim=1), condition)
        eps: Tensor = self.out(h.float()).contiguous()
        return eps


def load_diffae(path: Path) -> DiffAE:
    """Load the authors' Lightning checkpoint, its state dict, or a file with unprefixed tensor names.

    Raises:
        InputError: The file does not contain exactly DiffAE's tensors.
    """
    tensors = read_checkpoint(path)
    tensors = select_prefix(tensors, "ema_model.") or tensors
    state_dict = {name: tensor for name, tensor in tensors.items() if not name.startswith("latent_net.")}
    return load_strictly(DiffAE, state_dict, path, "DiffAE FFHQ-256 or of another supported model")


def install_diffae(source: Path, target: Path) -> None:
    """Convert the checkpoint at or in `source` to a safetensors file at `target`."""
    path = find_file(source, "ffhq_autoenc_model.pt", "last.ckpt", *CHECKPOINT_PATTERNS)
    DIFFAE_WEIGHTS.write(target, load_diffae(path).state_dict(), {})

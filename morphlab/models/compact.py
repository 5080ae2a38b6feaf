"""The compact diffusion autoencoder: z is a thumbnail, and a Wiener filter plus a small U-Net denoise."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from morphlab.diffusion.schedule import get_noise_level
from morphlab.errors import InputError
from morphlab.io.tensor_files import TensorFormat
from morphlab.models.checkpoints import load_strictly
from morphlab.models.compact_prior import DetailPrior
from morphlab.models.compact_unet import PATCH_SIZE, UNet
from morphlab.models.cuda_graphs import CudaGraphRunner

COMPACT_WEIGHTS = TensorFormat("compact-weights", 1)
IMAGE_SIZE = 256
# The trained range of sigma / alpha. Above it the detail is negligible, and only the Wiener filter runs.
NOISE_RANGE = (0.009, 4.0)
_DETAIL_SCALE = 0.08


@dataclass(frozen=True)
class CompactConfig:
    """The side of z in pixels, and the U-Net's channel count at each of its three resolutions."""

    thumbnail: int = 64
    widths: tuple[int, ...] = (96, 128, 160)


class LinearStage(NamedTuple):
    """The Wiener estimate of the image, its expected error, and the U-Net's inputs."""

    estimate: Tensor
    error: Tensor
    patches: Tensor
    log_noise: Tensor


class CompactModel(nn.Module):
    """Implements `Autoencoder`."""

    z_is_thumbnail = True

    def __init__(self, config: CompactConfig) -> None:
        super().__init__()
        self.config = config
        self.prior = DetailPrior(IMAGE_SIZE)
        self.unet = UNet(config.widths)
        self._graph_runner = CudaGraphRunner()

    def encode(self, images: Tensor) -> Tensor:
        return F.interpolate(images, self.config.thumbnail, mode="bicubic", antialias=True)

    def denoise(self, x_t: Tensor, t: float, z: Tensor) -> Tensor:
        level = get_noise_level(t)
        noisy, noise = x_t / level.alpha, level.sigma / level.alpha
        # The U-Net fades out over its last octave, since a discontinuity would reduce the solvers' order.
        unet_weight = min(1.0, math.log2(NOISE_RANGE[1] / noise))
        if unet_weight <= 1e-6:
            mean = _upsample(z)
            return self.prior.estimate_detail(noisy - mean, noise).add_(mean)
        scalars = (x_t.new_full((1, 1, 1, 1), value) for value in (noise, unet_weight))
        return self._graph_runner.run(self._denoise_with_unet, noisy, z, *scalars)

    def _denoise_with_unet(self, noisy: Tensor, z: Tensor, noise: Tensor, unet_weight: Tensor) -> Tensor:
        stage = self.compute_linear_stage(noisy, noise, z)
        correction = F.pixel_shuffle(self.unet(stage.patches, stage.log_noise).contiguous(), PATCH_SIZE)
        return torch.addcmul(stage.estimate, unet_weight * stage.error, correction.float())

    def optimize_for_inference(self, device: torch.device, dtype: torch.dtype) -> None:
        """Convert the U-Net to `dtype`. The Wiener filter, which produces most of the signal, stays in float32."""
        self.unet.to(dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.prior.use_convolutions = self._graph_runner.enabled = True
        self.to(device)

    def fit_prior(self, images: Tensor) -> None:
        """Fit the Wiener filter's spectrum to a batch of training images."""
        self.prior.fit(images - _upsample(self.encode(images)))

    def compute_linear_stage(self, noisy: Tensor, noise: Tensor, z: Tensor) -> LinearStage:
        """Apply the Wiener filter to `noisy` = x_t / alpha: the image plus white noise with RMS value `noise`."""
        mean = _upsample(z)
        # Tensors that only the U-Net reads are computed in its dtype.
        dtype = self.unet.stem.weight.dtype
        wiener = self.prior(noisy - mean, noise, dtype)
        planes = torch.cat(
            [(wiener.detail / _DETAIL_SCALE).to(dtype), wiener.transition_band, 2 * mean.to(dtype)], dim=1
        )
        # pixel_unshuffle, directly into the channels-last layout.
        side = IMAGE_SIZE // PATCH_SIZE
        patches = (
            planes.reshape(len(noisy), -1, side, PATCH_SIZE, side, PATCH_SIZE).permute(0, 2, 4, 1, 3, 5).flatten(3)
        )
        axis = torch.linspace(-1, 1, side, device=noisy.device).to(dtype)
        coordinates = torch.stack(torch.meshgrid(axis, axis, indexing="ij"), dim=-1).expand(len(noisy), -1, -1, -1)
        return LinearStage(
            estimate=mean + wiener.detail,
            error=wiener.error,
            patches=torch.cat([patches, coordinates], dim=-1).permute(0, 3, 1, 2),
            log_noise=noise.log().flatten(),
        )


def _upsample(z: Tensor) -> Tensor:
    return F.interpolate(z, IMAGE_SIZE, mode="bicubic", antialias=True)


def save_compact(model: CompactModel, path: Path, training: Mapping[str, Any]) -> None:
    """Write `model` to `path`, with the `training` record as metadata."""
    # The spectrum spans too many orders of magnitude for float16.
    tensors = {
        name: tensor.half() if name.startswith("unet.") else tensor for name, tensor in model.state_dict().items()
    }
    COMPACT_WEIGHTS.write(path, tensors, {"shape": asdict(model.config), "training": training})


def load_compact(path: Path) -> CompactModel:
    """Load a file written by `save_compact`.

    Raises:
        InputError: The file is not a complete compact model.
    """
    tensors, metadata = COMPACT_WEIGHTS.read(path)
    try:
        config = CompactConfig(metadata["shape"]["thumbnail"], tuple(metadata["shape"]["widths"]))
    except (KeyError, TypeError) as error:
        raise InputError(f"{path.name} has no valid 'shape' in its metadata.") from error
    return load_strictly(lambda: CompactModel(config), tensors, path, "a compact model")

"""`diffae-small`: a diffusion autoencoder with a learned semantic z, small enough to train on a CPU.

A coarse autoencoder draws the face in the lowest 64 x 64 frequencies. The compact model, conditioned on that drawing,
predicts the higher ones. Together they are one denoiser of (N, 3, 256, 256) images in [-1, 1].
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from morphlab.diffusion.schedule import get_noise_level
from morphlab.io.tensor_files import TensorFormat
from morphlab.models.checkpoints import load_strictly
from morphlab.models.coarse_autoencoder import COARSE_SIZE, CoarseAutoencoder
from morphlab.models.compact import IMAGE_SIZE, CompactConfig, CompactModel
from morphlab.models.compact_prior import create_dct_matrix
from morphlab.models.cuda_graphs import CudaGraphRunner

DIFFAE_SMALL_WEIGHTS = TensorFormat("diffae-small-weights", 1)
_CROSSOVER_START = 0.25  # as a fraction of the band's highest frequency


class LowBand(nn.Module):
    """Converts between images and their lowest 64 x 64 DCT frequencies, in which white noise stays white."""

    taper: Tensor

    def __init__(self) -> None:
        super().__init__()
        with torch.device("cpu"):
            for size in (IMAGE_SIZE // 2, IMAGE_SIZE):
                matrix = create_dct_matrix(COARSE_SIZE).T @ create_dct_matrix(size)[:COARSE_SIZE]
                self.register_buffer(f"matrix_{size}", matrix * (COARSE_SIZE / size) ** 0.5, persistent=False)
            position = ((torch.arange(COARSE_SIZE) / COARSE_SIZE - _CROSSOVER_START) / (1 - _CROSSOVER_START)).clamp(0)
            dct = create_dct_matrix(COARSE_SIZE)
            taper = dct.T @ torch.diag(torch.cos(position * torch.pi / 2) ** 2) @ dct
            self.register_buffer("taper", taper, persistent=False)

    def downsample(self, images: Tensor) -> Tensor:
        """Return the band of 128 or 256 px `images`, as 64 px images."""
        matrix = self.get_buffer(f"matrix_{images.shape[-1]}")
        return matrix @ images @ matrix.T

    def upsample(self, images: Tensor, is_tapered: bool = False) -> Tensor:
        """Return 64 px `images` at 256 px. With `is_tapered`, the highest frequencies fade out and do not ring."""
        matrix = self.get_buffer(f"matrix_{IMAGE_SIZE}") * (IMAGE_SIZE / COARSE_SIZE)
        matrix = self.taper @ matrix if is_tapered else matrix
        return matrix.T @ images @ matrix


class SmallDiffAE(nn.Module):
    """Implements `Autoencoder`.

    Args:
        detail: The compact model that predicts the high frequencies.
    """

    z_is_thumbnail = False

    def __init__(self, detail: CompactModel) -> None:
        super().__init__()
        self.coarse, self.detail, self.band = CoarseAutoencoder(), detail, LowBand()
        self._graph_runner = CudaGraphRunner()

    def optimize_for_inference(self, device: torch.device, dtype: torch.dtype) -> None:
        """Convert the detail stage's U-Net to `dtype`. The coarse autoencoder is cheap, and stays in float32."""
        self.detail.optimize_for_inference(device, dtype)
        self.coarse.to(memory_format=torch.channels_last)
        self._graph_runner.enabled = True
        self.to(device)

    def encode(self, images: Tensor) -> Tensor:
        z: Tensor = self.coarse.encoder(self.band.downsample(images))
        return z

    def denoise(self, x_t: Tensor, t: float, z: Tensor) -> Tensor:
        level = get_noise_level(t)
        sigma = x_t.new_full((1,), level.sigma / level.alpha * COARSE_SIZE / IMAGE_SIZE)
        coarse = self._graph_runner.run(self.coarse.predict_x0, self.band.downsample(x_t) / level.alpha, sigma, z)
        x0 = self.detail.denoise(x_t, t, self.detail.encode(self.band.upsample(coarse)))
        return x0 + self.band.upsample(coarse - self.band.downsample(x0), is_tapered=True)


def save_diffae_small(model: SmallDiffAE, path: Path, training: Mapping[str, Any]) -> None:
    """Write `model` to `path`, with the `training` record as metadata."""
    tensors = model.state_dict()
    # Statistics, such as the detail stage's spectrum, span too many orders of magnitude for float16.
    tensors |= {name: parameter.half() for name, parameter in model.named_parameters()}
    DIFFAE_SMALL_WEIGHTS.write(path, tensors, {"training": training})


def load_diffae_small(path: Path) -> SmallDiffAE:
    """Read a file written by `save_diffae_small`.

    Raises:
        InputError: The file has another format, or its tensors do not match the network.
    """
    tensors = DIFFAE_SMALL_WEIGHTS.read(path)[0]
    return load_strictly(lambda: SmallDiffAE(CompactModel(CompactConfig())), tensors, path, "diffae-small")

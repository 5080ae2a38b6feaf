"""The interface of a diffusion autoencoder, and a loaded model on its device."""

import timeit
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol, runtime_checkable

import torch
from torch import Tensor

from morphlab.models.batching import StepBatcher
from morphlab.models.device import disable_tf32, select_dtype, translate_memory_errors
from morphlab.models.registry import ModelSource, ModelSpec, resolve_model

_GPU_BATCH_LIMIT = 16


class Autoencoder(Protocol):
    """A diffusion autoencoder. Images are float32 tensors of shape (N, 3, 256, 256) in [-1, 1].

    Attributes:
        z_is_thumbnail: Whether z is a downsampled image, and so must be computed from the registered faces.
    """

    z_is_thumbnail: bool

    def encode(self, images: Tensor) -> Tensor:
        """Return the semantic code z of each image."""

    def denoise(self, x_t: Tensor, t: float, z: Tensor) -> Tensor:
        """Return the estimate of x0 at timestep `t`, which may be fractional."""

    def optimize_for_inference(self, device: torch.device, dtype: torch.dtype) -> None:
        """Move the network to `device`, and convert the layers that tolerate it to `dtype`."""


@runtime_checkable
class MixedTimestepDenoiser(Protocol):
    """An optional extension of `Autoencoder`, with which tasks at different timesteps can share a pass."""

    def denoise_each(self, x_t: Tensor, timesteps: Sequence[float], z: Tensor) -> Tensor:
        """Return the estimate of x0 of each image at its own timestep."""


@dataclass(frozen=True)
class Model:
    """A loaded autoencoder.

    Attributes:
        name: The entry's name, followed by the file's if it was loaded from a path.
        spec: The entry in `MODELS`.
        network: The autoencoder, optimized for inference.
        device: The device that it runs on.
        dtype: The dtype of its U-Net.
        source: The name or path that it was loaded by.
        path: The weights file.
    """

    name: str
    spec: ModelSpec
    network: Autoencoder
    device: torch.device
    dtype: torch.dtype
    source: ModelSource
    path: Path

    def encode(self, images: Tensor) -> Tensor:
        """Call `Autoencoder.encode`, raising `DeviceMemoryError` if the GPU is out of memory."""
        with translate_memory_errors(), self._enforce_precision():
            return self.network.encode(images)

    def denoise(self, x_t: Tensor, t: float, z: Tensor) -> Tensor:
        """Call `Autoencoder.denoise`, raising `DeviceMemoryError` if the GPU is out of memory."""
        with translate_memory_errors(), self._enforce_precision():
            return self.network.denoise(x_t, t, z)

    @cached_property
    def batcher(self) -> StepBatcher:
        """Evaluates the solvers' steps. It merges none on a CPU, where a pass costs the same per image at any size."""
        limit = _GPU_BATCH_LIMIT if self.device.type == "cuda" else 1
        return StepBatcher(self._denoise_each, limit, isinstance(self.network, MixedTimestepDenoiser))

    @torch.inference_mode()
    def _denoise_each(self, x_t: Tensor, timesteps: Sequence[float], z: Tensor) -> Tensor:
        if not isinstance(self.network, MixedTimestepDenoiser):
            return self.denoise(x_t, timesteps[0], z)
        with translate_memory_errors(), self._enforce_precision():
            return self.network.denoise_each(x_t, timesteps, z)

    def _enforce_precision(self) -> AbstractContextManager[None]:
        return disable_tf32() if self.is_float32 and self.device.type == "cuda" else nullcontext()

    @property
    def z_is_thumbnail(self) -> bool:
        """See `Autoencoder`."""
        return self.network.z_is_thumbnail

    @property
    def is_float32(self) -> bool:
        """Whether the whole network runs in float32."""
        return self.dtype == torch.float32

    @property
    def device_description(self) -> str:
        """The device and the dtype, such as "cpu, bfloat16"."""
        return f"{self.device}, {str(self.dtype).removeprefix('torch.')}"

    @cached_property
    def seconds_per_pass(self) -> float | None:
        """The measured duration of one evaluation on one image, or None unless `spec.is_slow_on_cpu` applies."""
        if not (self.spec.is_slow_on_cpu and self.device.type == "cpu"):
            return None
        # The cost is proportional to the pixel count, so a quarter of the image is measured.
        images = torch.zeros(1, 3, 128, 128)
        z = self.encode(images)
        return 4 * min(timeit.repeat(lambda: self.denoise(images, 0, z), repeat=2, number=1))


def load_model(source: ModelSource, device: torch.device, precision: str = "auto") -> Model:
    """Load a model for inference.

    Args:
        source: A name in `MODELS`, or the path of a weights file.
        device: The device to run on.
        precision: "auto" for the fastest dtype on `device`, or "float32".

    Returns:
        The model.

    Raises:
        InputError: An argument or the weights file is invalid, or the model has not been fetched.
        DeviceMemoryError: The weights do not fit on the GPU.
    """
    dtype = select_dtype(device, precision)
    spec, path = resolve_model(source)
    network = spec.load(path)
    with translate_memory_errors():
        network.optimize_for_inference(device, dtype)
    name = spec.name if source == spec.name else f"{spec.name} ({path.name})"
    return Model(name, spec, network, device, dtype, source, path)

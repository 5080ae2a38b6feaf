"""Trains the compact model."""

import copy
import math
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.optim.swa_utils import get_ema_multi_avg_fn

from morphlab.io.tensor_files import TensorFormat
from morphlab.models.compact import IMAGE_SIZE, NOISE_RANGE, CompactConfig, CompactModel, LinearStage, save_compact
from morphlab.models.compact_unet import PATCH_SIZE
from morphlab.models.device import supports_bfloat16
from morphlab.training.augmentation import FaceSampler, broadcast_per_image, resize_faces
from morphlab.training.loop import Trainer, autocast, seed_torch, select_held_out
from morphlab.training.optimizer import Optimizer

_PEAK_LEARNING_RATE = 1e-3
_CROP_SIZE = 128 // PATCH_SIZE


class CompactTrainer(Trainer):
    """Fits the compact model to `faces`, of which every tenth is held out.

    Args:
        faces: Aligned faces, as uint8 (N, H, H, 3).
        output_directory: Receives the checkpoint and the weights.
        device: The training device.
        batch_size: Crops per step.
        seed: Seeds the initial weights and the samples.
        initial_model: A trained model to start from.
    """

    weights_name = "compact"
    checkpoint_format = TensorFormat("compact-checkpoint", 1)
    baseline_description = "the Wiener filter alone"

    def __init__(
        self,
        faces: Tensor,
        output_directory: Path,
        device: torch.device,
        batch_size: int,
        seed: int = 0,
        initial_model: CompactModel | None = None,
    ) -> None:
        is_held_out = select_held_out(len(faces))
        self._sampler, self._batch_size = FaceSampler(faces[~is_held_out], device), batch_size
        self._held_out_images = resize_faces(faces[is_held_out][:48]).clamp(0, 255).to(device) / 127.5 - 1
        with seed_torch(seed, device):
            self._model = copy.deepcopy(initial_model or CompactModel(CompactConfig())).requires_grad_().to(device)
        if initial_model is None:
            sample_count = min(len(self._sampler.faces), 256)
            self._model.fit_prior(self._sampler.sample_images(sample_count, np.random.default_rng(seed)))
        self._model.to(memory_format=torch.channels_last)
        self._ema_model, unet = copy.deepcopy(self._model).requires_grad_(False), self._model.unet
        kernels = [p for part in (unet.blocks, unet.down, unet.up) for p in part.parameters() if p.ndim == 4]
        self._optimizer = Optimizer(unet, kernels)
        recipe = {"faces": len(faces), "checksum": zlib.crc32(faces.numpy().data), "batch": batch_size, "seed": seed}
        models = {"model": self._model, "average": self._ema_model}
        super().__init__(output_directory, recipe, {**models, "optimiser": self._optimizer}, device)

    def _train_step(self, rng: np.random.Generator, rate_factor: float) -> Tensor:
        # Crops are cheaper. Every eighth step uses whole images, so that the network also sees pixels far from an edge.
        uses_crops = self.step % 8 != 7
        images = self._sampler.sample_images(self._batch_size if uses_crops else max(1, self._batch_size // 3), rng)
        stage, target = self._create_example(images, rng)
        patches = stage.patches
        if uses_crops:
            limit = IMAGE_SIZE // PATCH_SIZE - _CROP_SIZE
            corners = rng.triangular(-4, limit / 2, limit + 4, (len(images), 2)).round().clip(0, limit).astype(int)
            patches, target = _crop(patches, corners.tolist()), _crop(target, corners.tolist())
        losses = self._compute_losses(self._model, patches, stage.log_noise, target)
        self._optimizer.step(losses[0], _PEAK_LEARNING_RATE * rate_factor)
        update_average = get_ema_multi_avg_fn(1 - max(0.002, 10 / (10 + self.step)))  # type: ignore[no-untyped-call]
        update_average(list(self._ema_model.parameters()), list(self._model.parameters()), self.step)
        return losses

    def _create_example(self, images: Tensor, rng: np.random.Generator) -> tuple[LinearStage, Tensor]:
        """Add noise to each image, and return the U-Net's input and its target."""
        # Stratified levels. The exponent favors low noise, at which the fine detail is decided.
        strata = ((np.arange(len(images)) + rng.random(len(images))) / len(images)) ** 1.3
        low, high = map(math.log, NOISE_RANGE)
        sigma = broadcast_per_image(np.exp(low + strata * (high - low)), images)
        generator = torch.Generator(self.device).manual_seed(int(rng.integers(2**62)))
        noisy = images + sigma * torch.randn(images.shape, generator=generator, device=self.device)
        stage = self._model.compute_linear_stage(noisy, sigma, self._model.encode(images))
        return stage, F.pixel_unshuffle((images - stage.estimate) / stage.error, PATCH_SIZE)

    def _compute_losses(self, model: CompactModel, patches: Tensor, log_sigma: Tensor, target: Tensor) -> Tensor:
        """Return the mean squared errors of the network and of the Wiener filter alone."""
        with autocast(self.device):
            correction = model.unet(patches.bfloat16() if supports_bfloat16(self.device) else patches, log_sigma)
        return torch.stack([F.mse_loss(correction.float(), target), target.square().mean()])

    def _compute_held_out_losses(self) -> list[Tensor]:
        rng = np.random.default_rng(0)
        examples = (self._create_example(images, rng) for images in torch.split(self._held_out_images, 8))
        return [self._compute_losses(self._ema_model, stage.patches, stage.log_noise, y) for stage, y in examples]

    def _save_weights(self, training: Mapping[str, Any]) -> None:
        save_compact(self._ema_model, self.weights_path, training)


def _crop(batch: Tensor, corners: Sequence[Sequence[int]]) -> Tensor:
    crops = [item[:, y : y + _CROP_SIZE, x : x + _CROP_SIZE] for item, (y, x) in zip(batch, corners, strict=True)]
    return torch.stack(crops).contiguous(memory_format=torch.channels_last)

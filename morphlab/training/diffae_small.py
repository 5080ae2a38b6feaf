"""Trains the coarse autoencoder of `diffae-small`: EDM's denoising loss, conditioned on the encoder's z."""

import math
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from morphlab.io.tensor_files import TensorFormat
from morphlab.models.coarse_autoencoder import COARSE_SIZE, LATENT_SIZE, SIGMA_DATA
from morphlab.models.diffae_small import SmallDiffAE, save_diffae_small
from morphlab.training.distortions import jitter_texture, sample_uniform
from morphlab.training.loop import SamplePool, Trainer, autocast, seed_torch, select_held_out
from morphlab.training.optimizer import Optimizer, select_hidden_weights
from morphlab.training.synthesis import FaceBatch, IdentitySynthesizer, create_face_weights, create_morphs

SYNTHESIS_SIZE = 2 * COARSE_SIZE
_PEAK_LEARNING_RATE = 2.5e-3
_LOG_SIGMA_RANGE = (math.log(0.009 / 4), math.log(160 / 4))  # the whole schedule; downsampling divides sigma by 4
_BIN_COUNT = 16
_LATENT_NOISE = 0.15
# Weight of the loss that puts the z of an intermediate face midway between its two sources' z. A model trained on
# 70,000 identities has such a latent space by itself; one trained on several hundred does not.
_LINEARITY_WEIGHT = 0.25


class _RunningLosses(nn.Module):
    """The moving average of the loss in each bin of log sigma. Dividing by it gives every noise level equal weight."""

    means: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("means", torch.ones(_BIN_COUNT))

    def normalize(self, losses: Tensor, bins: Tensor) -> Tensor:
        membership = F.one_hot(bins, _BIN_COUNT).float()
        counts = membership.sum(0)
        self.means.lerp_(losses.detach() @ membership / counts.clamp(min=1), 1 - 0.996**counts)
        return losses / self.means[bins]


class SmallDiffAETrainer(Trainer):
    """Fits `diffae-small` to identities synthesized from `faces`, of which every tenth is held out.

    Args:
        faces: The training faces.
        output_directory: Receives the checkpoint and the weights.
        device: The training device.
        batch_size: Images per step, rounded up to a multiple of 3.
        seed: Seeds the samples.
        model: The model to train in place. Its detail stage stays fixed.
    """

    weights_name = "diffae-small"
    checkpoint_format = TensorFormat("diffae-small-checkpoint", 1)
    baseline_description = "EDM's linear estimate alone"
    decay_fraction = 0.7

    def __init__(
        self,
        faces: FaceBatch,
        output_directory: Path,
        device: torch.device,
        batch_size: int,
        seed: int,
        model: SmallDiffAE,
    ) -> None:
        is_held_out = select_held_out(len(faces))
        self._synthesizer = IdentitySynthesizer(faces[~is_held_out].to(device), SYNTHESIS_SIZE)
        held_out = F.interpolate(faces.images[is_held_out][:96], SYNTHESIS_SIZE, mode="bicubic", antialias=True)
        self._model = model.to(device)
        self._held_out_images = model.band.downsample(2 * held_out.to(device) - 1)
        self._triple_count, self._pool = math.ceil(batch_size / 3), SamplePool(self._synthesize_triples, seed, device)
        self.network = model.coarse.requires_grad_().to(memory_format=torch.channels_last)
        self._optimizer = Optimizer(self.network, select_hidden_weights(self.network))
        self._running_losses, self._pixel_weights = (
            _RunningLosses().to(device),
            create_face_weights(COARSE_SIZE, device),
        )
        # Most of the shape is decided near log sigma = -0.3.
        bin_centers = torch.linspace(*_LOG_SIGMA_RANGE, 2 * _BIN_COUNT + 1, device=device)[1::2]
        self._bin_weights = 0.2 + torch.exp(-0.5 * ((bin_centers + 0.3) / 1.6) ** 2)
        self._compute_training_losses = torch.compile(
            self._compute_losses, dynamic=False, disable=device.type != "cuda"
        )
        checksum = zlib.crc32(faces.landmarks.contiguous().numpy().data)
        recipe = {"faces": len(faces), "checksum": checksum, "batch": batch_size, "seed": seed}
        state: dict[str, nn.Module | Optimizer] = {
            "model": self.network,
            "optimizer": self._optimizer,
            "losses": self._running_losses,
        }
        super().__init__(output_directory, recipe, state, device)

    def _synthesize_triples(self) -> Tensor:
        """Return two identities and the face midway between them, as three consecutive groups of images."""
        a, b = self._synthesizer.sample_pairs(self._triple_count)
        midway = create_morphs(a, b, sample_uniform(0.5, 0.5, a.images), splice_probability=0.8)
        images = torch.cat([a.images, b.images, jitter_texture(midway, -0.2, 0.008)])
        return self._model.band.downsample(2 * images - 1)

    def _compute_losses(self, x0: Tensor, noisy: Tensor, sigma: Tensor, latent_noise: Tensor) -> tuple[Tensor, Tensor]:
        """Return the (N, 2) losses of the network and of the linear estimate, and z."""
        with autocast(self.device):
            z = self.network.encoder(x0)
            prediction = self.network.predict_x0(noisy, sigma, z + latent_noise)
        variance = sigma**2 + SIGMA_DATA**2
        estimates = prediction, noisy * (SIGMA_DATA**2 / variance).view(-1, 1, 1, 1)
        errors = [((estimate - x0).square() * self._pixel_weights).mean((1, 2, 3)) for estimate in estimates]
        return torch.stack(errors, dim=1) * (variance / (sigma * SIGMA_DATA) ** 2)[:, None], z

    def _add_noise(self, x0: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the noisy images, their sigma, and the index of its bin."""
        bins = torch.multinomial(self._bin_weights, len(x0), replacement=True)
        low, high = _LOG_SIGMA_RANGE
        sigma = torch.exp(low + (high - low) * (bins + torch.rand(len(x0), device=self.device)) / _BIN_COUNT)
        return x0 + sigma.view(-1, 1, 1, 1) * torch.randn_like(x0), sigma, bins

    def _train_step(self, rng: np.random.Generator, rate_factor: float) -> Tensor:
        self.network.train()
        x0 = self._pool.get_batch(self.step)
        x0 = x0.flip(3) if rng.random() < 0.5 else x0
        with seed_torch(int(rng.integers(2**62)), self.device):
            noisy, sigma, bins = self._add_noise(x0)
            latent_noise = _LATENT_NOISE * torch.randn(len(x0), LATENT_SIZE, device=self.device)
        losses, z = self._compute_training_losses(x0, noisy, sigma, latent_noise)
        z_a, z_b, z_midway = z.chunk(3)
        loss = self._running_losses.normalize(losses[:, 0], bins).mean()
        loss = loss + _LINEARITY_WEIGHT * F.mse_loss(z_midway, (z_a + z_b) / 2)
        self._optimizer.step(loss, _PEAK_LEARNING_RATE * rate_factor)
        return losses.mean(0)

    def _compute_held_out_losses(self) -> list[Tensor]:
        self.network.eval()
        return [
            self._compute_losses(x0, *self._add_noise(x0)[:2], x0.new_zeros(()))[0].sum(0)
            for x0 in torch.split(self._held_out_images, 16)
        ]

    def _save_weights(self, training: Mapping[str, Any]) -> None:
        save_diffae_small(self._model, self.weights_path, training)

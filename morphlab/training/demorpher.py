"""Trains SDeMorph with the paper's cross-road loss, on morphs that are synthesized as it runs."""

import random
import zlib
from collections.abc import Collection, Mapping, Sequence
from itertools import combinations, permutations
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from morphlab.errors import InputError
from morphlab.io.tensor_files import TensorFormat
from morphlab.models.sdemorph import SDEMORPH_WEIGHTS, TIMESTEPS, BranchedUNet, add_noise
from morphlab.training.distortions import jitter_color, jitter_texture, sample_bernoulli, sample_uniform, simulate_jpeg
from morphlab.training.loop import SamplePool, Trainer, autocast, seed_torch
from morphlab.training.optimizer import Optimizer, select_hidden_weights
from morphlab.training.synthesis import FaceBatch, IdentitySynthesizer, create_face_weights, create_morphs

MIN_SUBJECT_COUNT = 4
_PEAK_LEARNING_RATE = 4e-3
# Fractions of a batch. The remainder are morphs of two training subjects. "Unseen" identities are synthesized.
_KNOWN_BONA_FIDE, _UNSEEN_BONA_FIDE, _HALF_KNOWN_MORPHS, _UNSEEN_MORPHS = 0.06, 0.16, 0.08, 0.04


def compute_cross_road_loss(outputs: Sequence[Tensor], targets: Sequence[Tensor], weights: Tensor) -> Tensor:
    """Return each sample's loss under the better of the two pairings of `outputs` with `targets`.

    The per-pixel loss is the absolute error of the values and of their gradients, times `weights`.
    """

    def compute_distance(output: Tensor, target: Tensor) -> Tensor:
        error = (output - target) * weights
        return torch.stack([part.abs().mean((1, 2, 3)) for part in (error, error.diff(dim=2), error.diff(dim=3))]).sum(
            0
        )

    straight, crossed = (
        compute_distance(outputs[0], first) + compute_distance(outputs[1], second)
        for first, second in (targets, targets[::-1])
    )
    return torch.minimum(straight, crossed)


def select_held_out_pairs(subjects: Sequence[str], required: Collection[frozenset[str]], seed: int) -> list[list[str]]:
    """Return the pairs that are never trained on: those in `required`, then a random tenth of all pairs.

    Raises:
        InputError: There are fewer than `MIN_SUBJECT_COUNT` subjects, or no pair is left to train on.
    """
    if len(subjects) < MIN_SUBJECT_COUNT:
        raise InputError(f"SDeMorph needs at least {MIN_SUBJECT_COUNT} subjects; found {len(subjects)}.")
    pairs = list(combinations(subjects, 2))
    sampled = random.Random(seed).sample(pairs, -(-len(pairs) // 10))
    held_out = dict.fromkeys([*(pair for pair in pairs if frozenset(pair) in required), *sampled])
    if len(held_out) == len(pairs):
        raise InputError("Every pair is held out, so no pair is left to train on.")
    return [list(pair) for pair in held_out]


class DemorpherTrainer(Trainer):
    """Fits SDeMorph to morphs of `faces`, and teaches it to return a bona fide photo twice.

    Args:
        faces: The training subjects' photos, at the network's image size.
        subjects: The name of each photo's subject.
        other_faces: Faces at that size from which unseen identities are synthesized.
        held_out_pairs: Pairs of names that are used only for validation.
        output_directory: Receives the checkpoint and the weights.
        device: The training device.
        batch_size: Samples per step.
        seed: Seeds the samples.
        network: The network to train in place.
        metadata: Additional fields for the weights file.
    """

    weights_name = "demorpher"
    checkpoint_format = TensorFormat("sdemorph-checkpoint", 1)
    baseline_description = "the input returned twice"
    decay_fraction = 0.7

    def __init__(
        self,
        faces: FaceBatch,
        subjects: Sequence[str],
        other_faces: FaceBatch,
        held_out_pairs: Sequence[Sequence[str]],
        output_directory: Path,
        device: torch.device,
        batch_size: int,
        seed: int,
        network: BranchedUNet,
        metadata: Mapping[str, Any] | None = None,
    ) -> None:
        self._faces, self._batch_size = faces.to(device), batch_size
        self._metadata = {
            "image_size": network.image_size,
            "people": list(dict.fromkeys(subjects)),
            "held_out": held_out_pairs,
            **(metadata or {}),
        }
        excluded = {frozenset(pair) for pair in held_out_pairs}
        pairs = [(i, j) for i, j in permutations(range(len(subjects)), 2) if subjects[i] != subjects[j]]
        is_held_out = torch.tensor([frozenset((subjects[i], subjects[j])) in excluded for i, j in pairs])
        self._pairs = torch.tensor(pairs)[~is_held_out].to(device)
        self._held_out_pairs = torch.tensor(pairs)[is_held_out].to(device)
        # Altered copies of the training subjects are among the unseen identities, or it would recognize their studio.
        repeats = max(1, len(other_faces) // (3 * len(faces)))
        sources = other_faces + faces[torch.arange(len(faces)).repeat(repeats)]
        self._synthesizer = IdentitySynthesizer(sources.to(device), network.image_size, donor_probability=0.95)
        self._pool = SamplePool(self._synthesize_samples, seed, device)
        self.network = network.requires_grad_().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._optimizer = Optimizer(self.network, select_hidden_weights(self.network))
        self._pixel_weights = create_face_weights(network.image_size, device)
        self._compute_training_losses = torch.compile(
            self._compute_losses, dynamic=False, disable=device.type != "cuda"
        )
        checksum = zlib.crc32(repr(held_out_pairs).encode(), zlib.crc32(faces.landmarks.contiguous().numpy().data))
        recipe = {"faces": len(faces), "checksum": checksum, "batch": batch_size, "seed": seed}
        super().__init__(output_directory, recipe, {"model": self.network, "optimizer": self._optimizer}, device)

    def _sample_known_faces(self, count: int) -> FaceBatch:
        return self._faces[torch.randint(len(self._faces), (count,), device=self.device)]

    def _synthesize_samples(self) -> Tensor:
        """Return (3, N, 3, H, W) in [-1, 1]: the inputs and their two targets."""
        # Stochastic rounding keeps the fractions right for small batches.
        fractions = torch.tensor([_KNOWN_BONA_FIDE, _UNSEEN_BONA_FIDE, _HALF_KNOWN_MORPHS, _UNSEEN_MORPHS])
        bounds = (fractions.cumsum(0) * self._batch_size + torch.rand(())).long()
        known_count, unseen_count, half_count, pair_count = bounds.diff(prepend=bounds[:1] * 0).tolist()
        first, second = self._synthesizer.sample_pairs(max(1, pair_count + max(unseen_count, half_count)))
        indices = torch.randint(len(self._pairs), (self._batch_size - int(bounds[-1]),), device=self.device)
        a = self._faces[self._pairs[indices, 0]] + first[:pair_count]
        b = self._faces[self._pairs[indices, 1]] + second[:pair_count]
        known, unseen = self._sample_known_faces(half_count), second[pair_count : pair_count + half_count]
        split = int(torch.randint(half_count + 1, ()))
        a, b = a + known[:split] + unseen[split:], b + unseen[:split] + known[split:]
        bona_fide = (self._sample_known_faces(known_count) + first[pair_count : pair_count + unseen_count]).images
        inputs = torch.cat([self._create_morphs(a, b), bona_fide])
        inputs = jitter_texture(jitter_color(inputs, 0.15), 0.6, 0.012)
        inputs = inputs.lerp(simulate_jpeg(inputs, 20), sample_bernoulli(0.4, inputs))
        return 2 * torch.stack([inputs, torch.cat([a.images, bona_fide]), torch.cat([b.images, bona_fide])]) - 1

    @staticmethod
    def _create_morphs(a: FaceBatch, b: FaceBatch) -> Tensor:
        blend = 0.5 + sample_uniform(-0.11, 0.11, a.images) + sample_uniform(-0.09, 0.09, a.images)
        return create_morphs(a, b, blend, splice_probability=0.55, jitter=0.016)

    def _compute_losses(self, inputs: Tensor, first: Tensor, second: Tensor, t: Tensor) -> Tensor:
        with autocast(self.device):
            outputs = self.network(inputs, t)
        losses = [
            compute_cross_road_loss(pair, (first, second), self._pixel_weights) for pair in (outputs, [inputs] * 2)
        ]
        return torch.stack(losses).mean(1)

    def _train_step(self, rng: np.random.Generator, rate_factor: float) -> Tensor:
        self.network.train()
        samples = self._pool.get_batch(self.step)
        with seed_torch(int(rng.integers(2**62)), self.device):
            # The answer is read at t = 0, so that level is drawn half of the time.
            t = (torch.rand(self._batch_size, device=self.device) ** 8 * (TIMESTEPS + 1)).long().clamp(max=TIMESTEPS)
            noisy = add_noise(samples, t, torch.randn_like(samples[0]))
        losses = self._compute_training_losses(noisy[0], noisy[1], noisy[2], t)
        self._optimizer.step(losses[0], _PEAK_LEARNING_RATE * rate_factor)
        return losses

    def _compute_held_out_losses(self) -> list[Tensor]:
        self.network.eval()
        losses = []
        for pairs in torch.split(self._held_out_pairs[torch.randperm(len(self._held_out_pairs))[:48]], 16):
            a, b = self._faces[pairs[:, 0]], self._faces[pairs[:, 1]]
            samples = (2 * images - 1 for images in (self._create_morphs(a, b), a.images, b.images))
            losses.append(self._compute_losses(*samples, torch.zeros_like(pairs[:, 0])))  # type: ignore[call-arg]
        return losses

    def _save_weights(self, training: Mapping[str, Any]) -> None:
        SDEMORPH_WEIGHTS.write_half(
            self.weights_path, self.network.state_dict(), {**self._metadata, "training": training}
        )

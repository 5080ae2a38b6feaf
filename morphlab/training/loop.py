"""The training loop: steps, validation, and a checkpoint from which a run resumes bit-exactly."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from morphlab.errors import InputError
from morphlab.io.tensor_files import TensorFormat
from morphlab.models.checkpoints import select_prefix
from morphlab.models.device import supports_bfloat16, translate_memory_errors
from morphlab.training.optimizer import Optimizer


@dataclass(frozen=True)
class TrainingReport:
    """Progress of a run. Losses are relative to a trivial baseline's on the same images: 1 means nothing is learned."""

    step: int
    seconds: float
    training_loss: float
    held_out_loss: float


def autocast(device: torch.device) -> torch.autocast:
    """Return a bfloat16 autocast context, which is disabled where `device` would emulate bfloat16."""
    return torch.autocast(device.type, torch.bfloat16, enabled=supports_bfloat16(device))


@contextmanager
def seed_torch(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch's random number generators within the context, and restore their state afterwards."""
    with torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type):
        torch.manual_seed(seed)
        yield


def compute_rate_factor(step: int, steps: int, decay_fraction: float = 0.4) -> float:
    """Return the learning rate over its peak: a warm-up, a plateau, and a linear decay over `decay_fraction`."""
    return min((step + 1) / min(100, 1 + steps // 10), 1.0, (steps - step) / (decay_fraction * steps))


class SamplePool:
    """Reuses each synthesized batch about four times, since synthesis costs as much as a training step.

    Args:
        synthesize: Returns one batch, using torch's random number generators.
        seed: With the step number, determines the pool's content, so that a resumed run sees the same samples.
        device: The device on which `synthesize` runs.
    """

    _BATCH_COUNT, _LIFETIME = 8, 32

    def __init__(self, synthesize: Callable[[], Tensor], seed: int, device: torch.device) -> None:
        self._synthesize, self._seed, self._device = synthesize, seed, device
        self._batches: dict[int, tuple[int, Tensor]] = {}

    def get_batch(self, step: int) -> Tensor:
        """Return the batch for `step`."""
        slot, generation = step % self._BATCH_COUNT, step // self._LIFETIME
        if slot not in self._batches or self._batches[slot][0] != generation:
            with seed_torch(int(np.random.default_rng([self._seed, generation, slot]).integers(2**62)), self._device):
                self._batches[slot] = generation, self._synthesize()
        return self._batches[slot][1]


class Trainer(ABC):
    """Base class of the trainers. A step's randomness depends only on the seed and the step number.

    Losses are tensors of two values: the network's loss and the trivial baseline's.

    Args:
        output_directory: Receives the checkpoint and the weights. A checkpoint that is already there is resumed.
        recipe: What must be equal for a checkpoint to be resumed. It includes `seed`.
        state: The modules and optimizers that the checkpoint stores, by tensor name prefix.
        device: The training device.

    Raises:
        InputError: The existing checkpoint has another recipe.
    """

    weights_name: str
    checkpoint_format: TensorFormat
    baseline_description: str
    decay_fraction = 0.4

    def __init__(
        self,
        output_directory: Path,
        recipe: Mapping[str, Any],
        state: Mapping[str, nn.Module | Optimizer],
        device: torch.device,
    ) -> None:
        self.checkpoint_path = output_directory / "checkpoint.safetensors"
        self.weights_path = output_directory / f"{self.weights_name}.safetensors"
        self.recipe, self.device, self._state = dict(recipe), device, state
        self.step, self.seconds = 0, 0.0
        if self.checkpoint_path.exists():
            self._load_checkpoint()

    @abstractmethod
    def _train_step(self, rng: np.random.Generator, rate_factor: float) -> Tensor: ...

    @abstractmethod
    def _compute_held_out_losses(self) -> list[Tensor]: ...

    @abstractmethod
    def _save_weights(self, training: Mapping[str, Any]) -> None: ...

    def run(self, steps: int, save_every: int = 500) -> Iterator[TrainingReport | None]:
        """Train until step `steps`.

        Args:
            steps: The total number of steps, including those of earlier runs.
            save_every: Number of steps between checkpoints.

        Yields:
            After each step: a report if the checkpoint and weights were saved, and None otherwise.
        """
        losses: list[Tensor] = []
        start_time = time.monotonic() - self.seconds
        while self.step < steps:
            rng = np.random.default_rng([self.recipe["seed"], self.step])
            with translate_memory_errors():
                rate_factor = compute_rate_factor(self.step, steps, self.decay_fraction)
                losses.append(self._train_step(rng, rate_factor).detach())
            self.step, self.seconds = self.step + 1, time.monotonic() - start_time
            if self.step % save_every and self.step != steps:
                yield None
                continue
            with torch.no_grad(), seed_torch(0, self.device):
                held_out_loss = _compute_relative_loss(self._compute_held_out_losses())
            report = TrainingReport(self.step, self.seconds, _compute_relative_loss(losses), held_out_loss)
            self._save_checkpoint(report)
            losses.clear()
            yield report

    def _save_checkpoint(self, report: TrainingReport) -> None:
        # Weights first: an interruption between the two writes must not leave a finished checkpoint with older weights.
        self._save_weights({**self.recipe, **asdict(report)})
        tensors = {
            f"{name}/{key}": value for name, part in self._state.items() for key, value in part.state_dict().items()
        }
        metadata = {"recipe": self.recipe, "step": self.step, "seconds": self.seconds}
        self.checkpoint_format.write(self.checkpoint_path, tensors, metadata)

    def _load_checkpoint(self) -> None:
        tensors, metadata = self.checkpoint_format.read(self.checkpoint_path)
        if changed := [name for name, value in self.recipe.items() if metadata["recipe"].get(name) != value]:
            raise InputError(
                f"Cannot resume {self.checkpoint_path}: it differs in {', '.join(changed)}. "
                "Use the original photos and options, or an empty directory."
            )
        for name, part in self._state.items():
            part.load_state_dict(select_prefix(tensors, f"{name}/"))
        self.step, self.seconds = metadata["step"], metadata["seconds"]


def _compute_relative_loss(losses: list[Tensor]) -> float:
    network_loss, baseline_loss = torch.stack(losses).sum(0)
    return float(network_loss / baseline_loss)


def select_held_out(face_count: int) -> Tensor:
    """Return a boolean mask that selects every tenth face, for validation.

    Raises:
        InputError: `face_count` is below 10.
    """
    if face_count < 10:
        raise InputError(f"Training needs at least 10 faces; found {face_count}.")
    return torch.arange(face_count) % 10 == 9

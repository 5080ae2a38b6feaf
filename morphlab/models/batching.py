"""Merges the next solver steps of concurrent tasks into one pass, which on a GPU costs little more than one of them."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import torch
from torch import Tensor


@dataclass(eq=False)
class Step:
    """One evaluation that a solver is about to request.

    Attributes:
        x0: The result, once it has been computed.
        seconds: The step's share of the duration of that pass.
    """

    x_t: Tensor
    t: float
    z: Tensor
    x0: Tensor | None = None
    seconds: float = 0.0


class StepBatcher:
    """Evaluates a step together with the other steps that have been announced.

    Args:
        denoise: Maps (x_t, one timestep per image, z) to x0.
        limit: The largest number of images that merging may produce, a power of two.
        mixes_timesteps: Whether `denoise` accepts different timesteps in one batch.
    """

    def __init__(
        self, denoise: Callable[[Tensor, Sequence[float], Tensor], Tensor], limit: int, mixes_timesteps: bool
    ) -> None:
        self._denoise, self.limit, self.mixes_timesteps = denoise, limit, mixes_timesteps
        # An ordered set, from which the step of a cancelled task disappears.
        self._announced: WeakKeyDictionary[Step, None] = WeakKeyDictionary()
        self._lock = threading.Lock()

    def announce(self, x_t: Tensor, t: float, z: Tensor) -> Step:
        """Return a step that any call of `evaluate` may compute, for as long as the caller keeps a reference to it."""
        step = Step(x_t, t, z)
        with self._lock:
            self._announced[step] = None
        return step

    def evaluate(self, step: Step) -> Tensor:
        """Return the x0 of `step`, and compute it first unless an earlier pass included it."""
        with self._lock:
            if step.x0 is None:
                self._run_pass(self._select_steps(step))
        assert step.x0 is not None
        return step.x0

    def _select_steps(self, first: Step) -> list[Step]:
        steps = [first]
        for other in list(self._announced):
            is_compatible = other is not first and (self.mixes_timesteps or other.t == first.t)
            if is_compatible and sum(len(step.x_t) for step in (*steps, other)) <= self.limit:
                steps.append(other)
        return steps

    def _run_pass(self, steps: Sequence[Step]) -> None:
        start_time, sizes = time.perf_counter(), [len(step.x_t) for step in steps]
        x_t, z = torch.cat([step.x_t for step in steps]), torch.cat([step.z for step in steps])
        timesteps = [step.t for step in steps for _ in step.x_t]
        if len(steps) > 1:
            # Padding to a power of two limits the number of CUDA graphs.
            indices = [index % len(x_t) for index in range(1 << (len(x_t) - 1).bit_length())]
            x_t, z, timesteps = x_t[indices], z[indices], [timesteps[index] for index in indices]
        x0 = self._denoise(x_t, timesteps, z)[: sum(sizes)]
        x0[0, 0, 0, 0].item()  # waits for the GPU, so that the timer includes the pass
        seconds_per_image = (time.perf_counter() - start_time) / sum(sizes)
        for step, result in zip(steps, torch.split(x0, sizes), strict=True):
            step.x0, step.seconds = result, seconds_per_image * len(result)
            self._announced.pop(step, None)

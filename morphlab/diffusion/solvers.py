"""One integrator of the probability-flow ODE for both directions, and the step rules of the named solvers."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

from morphlab.registry import Registry

if TYPE_CHECKING:
    from torch import Tensor

    from morphlab.diffusion.schedule import NoiseLevel

type Denoiser = Callable[[Tensor, float], Tensor]


@dataclass(frozen=True)
class Prediction:
    """The model's estimate `x0` of the clean image at one noise level."""

    level: NoiseLevel
    x0: Tensor


@dataclass(frozen=True)
class SolverSpec:
    """An exponential integrator, defined by the x0 that it holds constant over a step.

    Attributes:
        name: The value of the `solver` or `forward_solver` setting.
        label: The display name.
        predict: Maps (current prediction, previous prediction or None, target level) to the step's x0.
        correct: Maps (current prediction, previous prediction or None, prediction at the step's end) to a better x0,
            with which the step is repeated. It adds no NFE, since the next step needs that prediction anyway.
        supports_encoding: Whether it is a choice of `forward_solver`.
        supports_sampling: Whether it is a choice of `solver`.
    """

    name: str
    label: str
    predict: Callable[[Prediction, Prediction | None, NoiseLevel], Tensor]
    correct: Callable[[Prediction, Prediction | None, Prediction], Tensor] | None = None
    supports_encoding: bool = True
    supports_sampling: bool = True


def predict_ddim(current: Prediction, previous: Prediction | None, target: NoiseLevel) -> Tensor:
    """Return the current x0: DDIM, which is first order."""
    return current.x0


def predict_clamped_ddim(current: Prediction, previous: Prediction | None, target: NoiseLevel) -> Tensor:
    """Return the current x0 clamped to [-1, 1], as DiffAE's code does."""
    return current.x0.clamp(-1, 1)


def predict_dpmpp_2m(current: Prediction, previous: Prediction | None, target: NoiseLevel) -> Tensor:
    """Extrapolate x0 linearly in log-SNR to the midpoint of the step: DPM-Solver++(2M)."""
    if previous is None or math.isinf(target.log_snr):
        return current.x0
    r = (current.level.log_snr - previous.level.log_snr) / (target.log_snr - current.level.log_snr)
    return current.x0.lerp(previous.x0, -1 / (2 * r))


def correct_unipc(current: Prediction, previous: Prediction | None, end: Prediction) -> Tensor:
    """Average the parabola through three predictions over the step: UniC with B(h) = e^h - 1."""
    if previous is None:
        return (current.x0 + end.x0) / 2
    h = end.level.log_snr - current.level.log_snr
    r = (previous.level.log_snr - current.level.log_snr) / h
    mean = -1 / math.expm1(-h) - 1 / h
    mean_square = -1 / math.expm1(-h) - 2 * mean / h
    weight = (mean - mean_square) / (1 - r)
    return current.x0 + weight / r * (previous.x0 - current.x0) + (mean - weight) * (end.x0 - current.x0)


SOLVERS = Registry[SolverSpec]("solver")
SOLVERS.register(SolverSpec("diffae", "DiffAE", predict_clamped_ddim, supports_sampling=False))
SOLVERS.register(SolverSpec("ddim", "DDIM", predict_ddim))
SOLVERS.register(SolverSpec("dpm++2m", "DPM++ 2M", predict_dpmpp_2m))
SOLVERS.register(SolverSpec("unipc", "UniPC", predict_dpmpp_2m, correct_unipc, supports_encoding=False))


def list_forward_solvers() -> list[str]:
    """Return the valid values of `forward_solver`."""
    return [solver.name for solver in SOLVERS if solver.supports_encoding]


def list_sampling_solvers() -> list[str]:
    """Return the valid values of `solver`."""
    return [solver.name for solver in SOLVERS if solver.supports_sampling]


def integrate(denoise: Denoiser, x: Tensor, levels: Sequence[NoiseLevel], solver: SolverSpec) -> Iterator[Tensor]:
    """Integrate the probability-flow ODE from the first of `levels` to the last.

    Args:
        denoise: Maps (x_t, t) to x0. It is called once per step.
        x: The state at `levels[0]`.
        levels: Ascending for encoding, descending for sampling.
        solver: The step rule.

    Yields:
        The state after each step.
    """
    second_previous, previous, previous_x = None, None, x
    for source, target in pairwise(levels):
        current = Prediction(source, denoise(x, source.t))
        if solver.correct and previous:
            x = _take_step(previous_x, previous.level, source, solver.correct(previous, second_previous, current))
        previous_x, x = x, _take_step(x, source, target, solver.predict(current, previous, target))
        second_previous, previous = previous, current
        yield x


def _take_step(x: Tensor, source: NoiseLevel, target: NoiseLevel, x0: Tensor) -> Tensor:
    sigma_ratio = target.sigma / source.sigma
    return (sigma_ratio * x).add_(x0, alpha=target.alpha - source.alpha * sigma_ratio)

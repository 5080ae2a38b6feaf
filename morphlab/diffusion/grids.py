"""Time grids. N steps have N + 1 noise levels, and the model is evaluated at each level but the last."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from morphlab.diffusion.schedule import CLEAN, LAST_T, PURE_NOISE, TIMESTEPS, NoiseLevel, get_noise_level, get_timestep
from morphlab.registry import Registry


@dataclass(frozen=True)
class GridSpec:
    """A time grid.

    Attributes:
        name: The value of the `grid` setting.
        label: The display name.
        get_levels: Maps (steps, t_max) to steps + 1 levels, ascending from t = 0 to `t_max`.
        ends_at_clean: Whether sampling ends at `CLEAN`, with a first-order step, instead of at t = 0.
    """

    name: str
    label: str
    get_levels: Callable[[int, float], list[NoiseLevel]]
    ends_at_clean: bool = False


def get_uniform_t_levels(steps: int, t_max: float = LAST_T) -> list[NoiseLevel]:
    """Return levels uniform in t, rounded to the integer timesteps of training unless that would repeat a level."""
    timesteps = np.linspace(0, t_max, steps + 1)
    return [get_noise_level(t) for t in (timesteps.round() if steps <= t_max and t_max % 1 == 0 else timesteps)]


def get_uniform_log_snr_levels(steps: int, t_max: float = LAST_T) -> list[NoiseLevel]:
    """Return levels uniform in log-SNR."""
    return _interpolate_log_snr(np.linspace(0, 1, steps + 1).tolist(), t_max)


def get_low_noise_levels(steps: int, t_max: float = LAST_T) -> list[NoiseLevel]:
    """Return levels nearly uniform in log-SNR where the compact model adds detail, then one long step to `t_max`."""
    uniform = np.linspace(0, 1, steps + 1)
    skipped = max(0.0, 1 - 0.6 * _get_log_snr_range(LAST_T) / _get_log_snr_range(t_max))
    return _interpolate_log_snr(((1 - skipped) * uniform + skipped * uniform**12).tolist(), t_max)


def _get_log_snr_range(t_max: float) -> float:
    return get_noise_level(0).log_snr - get_noise_level(t_max).log_snr


def _interpolate_log_snr(fractions: list[float], t_max: float) -> list[NoiseLevel]:
    start, extent = get_noise_level(0).log_snr, _get_log_snr_range(t_max)
    return [get_noise_level(get_timestep(start - fraction * extent)) for fraction in fractions]


GRIDS = Registry[GridSpec]("grid")
# On this grid the last step is by far the longest in log-SNR, and a second-order step would overshoot.
GRIDS.register(GridSpec("t", "Uniform in t", get_uniform_t_levels, ends_at_clean=True))
GRIDS.register(GridSpec("log-snr", "Uniform in log-SNR", get_uniform_log_snr_levels))
GRIDS.register(GridSpec("low-noise", "Dense at low noise", get_low_noise_levels))


def get_strided_levels(count: int) -> list[NoiseLevel]:
    """Return DiffAE's grid 0, d, 2d, ...: d is the smallest integer that gives `count` levels, else 1000 / count."""
    stride = -(-TIMESTEPS // count)
    spacing = stride if len(range(0, TIMESTEPS, stride)) == count else TIMESTEPS / count
    return [get_noise_level(index * spacing) for index in range(count)]


def get_forward_levels(grid: str, steps: int, jump: bool = False) -> list[NoiseLevel]:
    """Return the levels of encoding, from the image to x_T.

    Args:
        grid: A name in `GRIDS`, or "strided" for DiffAE's own grid.
        steps: The paper's N_F.
        jump: End at `PURE_NOISE`, as DiffAE's code does, instead of at the last timestep.
    """
    levels = get_strided_levels(steps) if grid == "strided" else GRIDS.get(grid).get_levels(steps, LAST_T)[:-1]
    return [*levels, PURE_NOISE if jump else get_noise_level(LAST_T)]


def get_sampling_levels(grid: str, steps: int, t_max: float = LAST_T) -> list[NoiseLevel]:
    """Return the levels of sampling, from `t_max` to the image.

    Args:
        grid: A name in `GRIDS`.
        steps: The paper's N.
        t_max: The timestep at which sampling starts.
    """
    spec = GRIDS.get(grid)
    levels = spec.get_levels(steps, t_max)[::-1]
    return [*levels[:-1], CLEAN] if spec.ends_at_clean else levels

"""The paper's noise schedule: 1000 linear betas, evaluated at integer or fractional timesteps."""

import math
from dataclasses import dataclass

import numpy as np

TIMESTEPS = 1000
LAST_T = TIMESTEPS - 1

_TIMESTEP_VALUES = np.arange(TIMESTEPS, dtype=np.float64)
_ALPHA_BAR = np.cumprod(1 - np.linspace(1e-4, 0.02, TIMESTEPS))
_LOG_SNR = 0.5 * np.log(_ALPHA_BAR / (1 - _ALPHA_BAR))


@dataclass(frozen=True)
class NoiseLevel:
    """A point of the schedule: x_t = alpha x_0 + sigma eps, and `log_snr` is lambda = log(alpha / sigma)."""

    t: float
    alpha: float
    sigma: float
    log_snr: float


# Both endpoints lie outside the schedule. A solver may step to them, but never evaluates a model there.
CLEAN = NoiseLevel(t=-1.0, alpha=1.0, sigma=0.0, log_snr=math.inf)
PURE_NOISE = NoiseLevel(t=float(TIMESTEPS), alpha=0.0, sigma=1.0, log_snr=-math.inf)


def get_noise_level(t: float) -> NoiseLevel:
    """Return the noise level at timestep `t`. Between integer timesteps, log-SNR is interpolated linearly."""
    log_snr = float(np.interp(t, _TIMESTEP_VALUES, _LOG_SNR))
    sigma = 1 / math.sqrt(1 + math.exp(2 * log_snr))
    return NoiseLevel(t=float(t), alpha=sigma * math.exp(log_snr), sigma=sigma, log_snr=log_snr)


def get_timestep(log_snr: float) -> float:
    """Return the fractional timestep at which the schedule has `log_snr`."""
    return float(np.interp(-log_snr, -_LOG_SNR, _TIMESTEP_VALUES))

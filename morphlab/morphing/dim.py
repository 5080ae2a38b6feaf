"""Diffusion Morphs (DiM): encode two faces to (z, x_T), interpolate both parts, and decode the result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from morphlab.diffusion.grids import get_forward_levels, get_sampling_levels
from morphlab.diffusion.interpolation import INTERPOLATIONS
from morphlab.diffusion.schedule import LAST_T, NoiseLevel, get_noise_level
from morphlab.diffusion.solvers import SOLVERS, integrate
from morphlab.errors import InputError
from morphlab.models.device import translate_memory_errors
from morphlab.models.model import Model
from morphlab.morphing.settings import Settings
from morphlab.tasks import Progress, Task

type StepCallback = Callable[[int, float, Tensor, Tensor], None]  # Receives the step index, t, x_t and predicted x0.


@dataclass(frozen=True)
class LatentState:
    """A batch of semantic codes `z` and images `x` at one noise level, with the NFE and solver time spent so far."""

    z: Tensor
    x: Tensor
    nfe: int = 0
    seconds: float = 0.0


def concatenate_latents(states: Sequence[LatentState]) -> LatentState:
    """Join states of equal NFE into one batch."""
    z, x = torch.cat([state.z for state in states]), torch.cat([state.x for state in states])
    return LatentState(z, x, states[0].nfe, sum(state.seconds for state in states))


def split_latents(state: LatentState, count: int) -> list[LatentState]:
    """Split a batch into `count` equal parts. They are copies, so a cached part does not keep the batch alive."""
    parts = zip(state.z.chunk(count), state.x.chunk(count), strict=True)
    return [LatentState(z.clone(), x.clone(), state.nfe, state.seconds / count) for z, x in parts]


def get_encoding_key(settings: Settings) -> tuple[object, ...]:
    """Return a key that is equal for all settings that encode the same faces to the same latents."""
    pre_morph_blend = settings.blend if settings.pre_morph else None
    return settings.register, settings.forward_steps, pre_morph_blend, *_resolve_forward_solver(settings)


def encode(model: Model, faces: Tensor, settings: Settings, callback: StepCallback | None = None) -> Task[LatentState]:
    """Encode faces to (z, x_T) in one batch, so that a step counts as one function evaluation, as in the paper.

    Args:
        model: The diffusion autoencoder.
        faces: Images of shape (N, 3, 256, 256) in [-1, 1]. With `settings.pre_morph`, consecutive images are pairs.
        settings: Supplies the forward solver, its grid and `forward_steps`.
        callback: Called after each evaluation of the model.

    Returns:
        One z and x_T per image.

    Raises:
        InputError: The solver diverged.
    """
    images = torch.lerp(faces[0::2], faces[1::2], settings.blend) if settings.pre_morph else faces
    # Conditioned on one face's thumbnail, the pixel average is out of distribution and its x_T diverges.
    z = model.encode(images if model.z_is_thumbnail else faces)
    solver, grid, jump = _resolve_forward_solver(settings)
    levels = get_forward_levels(grid, settings.forward_steps, jump)
    end = yield from _solve("Encoding", model, LatentState(z, _repeat_to(images, len(z))), levels, solver, callback)
    return replace(end, z=_repeat_to(z, len(faces)), x=_repeat_to(end.x, len(faces)))


def blend_latents(
    pair: LatentState, blend: float, interpolation: str = "slerp", z_blend: float | None = None
) -> LatentState:
    """Interpolate between the two latents of a pair.

    Args:
        pair: A batch of two.
        blend: Weight of the second x. A negative value extrapolates beyond the first.
        interpolation: The key of `INTERPOLATIONS` used for x. z is interpolated linearly.
        z_blend: Weight of the second z. Defaults to `blend`.

    Returns:
        A batch of one.
    """
    z = torch.lerp(pair.z[:1], pair.z[1:], blend if z_blend is None else z_blend)
    return replace(pair, z=z, x=INTERPOLATIONS[interpolation](pair.x[:1], pair.x[1:], blend))


def create_noised_blend(model: Model, faces: Tensor, settings: Settings) -> LatentState:
    """Add noise at `settings.level` to the blend of each consecutive pair of `faces`, in place of encoding them."""
    z, z_blend = model.encode(faces), settings.blend if settings.z_blend is None else settings.z_blend
    state = LatentState(torch.lerp(z[0::2], z[1::2], z_blend), torch.lerp(faces[0::2], faces[1::2], settings.blend))
    noise, level = sample_noise(faces[:1], settings.seed), get_noise_level(get_start_time(settings))
    return replace(state, x=level.alpha * state.x + level.sigma * noise) if settings.level else state


def sample_noise(like: Tensor, seed: int) -> Tensor:
    """Sample white noise with the shape and device of `like`. It is drawn on the CPU, so it is the same everywhere."""
    return torch.randn(like.shape, generator=torch.Generator().manual_seed(seed)).to(like.device)


def decode(
    model: Model, state: LatentState, settings: Settings, callback: StepCallback | None = None
) -> Task[LatentState]:
    """Solve from `get_start_time(settings)` to a clean image.

    Args:
        model: The diffusion autoencoder.
        state: The batch to decode.
        settings: Supplies `solver`, `grid` and `steps`.
        callback: Called after each evaluation of the model.

    Returns:
        The state whose `x` holds the images, in [-1, 1].

    Raises:
        InputError: The solver diverged.
    """
    start_time = get_start_time(settings)
    levels = get_sampling_levels(settings.grid, settings.steps, start_time) if start_time else []
    return _solve("Decoding", model, state, levels, settings.solver, callback)


def get_start_time(settings: Settings) -> int:
    """Return the timestep at which decoding starts."""
    if settings.method != "noise":
        return LAST_T
    return max(1, round(settings.level * LAST_T)) if settings.level else 0


def _repeat_to(batch: Tensor, batch_size: int) -> Tensor:
    return batch if len(batch) == batch_size else batch.repeat_interleave(batch_size // len(batch), 0)


def _resolve_forward_solver(settings: Settings) -> tuple[str, str, bool]:
    """Return the solver, the grid, and whether the last step jumps to pure noise."""
    if settings.forward_solver != "diffae":
        return settings.forward_solver, settings.grid, False
    return "diffae" if settings.clamp else "ddim", "strided" if settings.stride else settings.grid, settings.jump


def _solve(
    stage: str,
    model: Model,
    start: LatentState,
    levels: Sequence[NoiseLevel],
    solver: str,
    callback: StepCallback | None,
) -> Task[LatentState]:
    if not levels:
        return start
    x, nfe, seconds = start.x, 0, 0.0
    step = model.batcher.announce(x, levels[0].t, start.z)

    def denoise(x_t: Tensor, t: float) -> Tensor:
        x0 = model.batcher.evaluate(step)
        if callback:
            callback(nfe, t, x_t, x0)
        return x0

    with translate_memory_errors():
        for x in integrate(denoise, start.x, levels, SOLVERS.get(solver)):
            nfe, seconds, prediction = nfe + 1, seconds + step.seconds, step.x0
            if not x.sum().isfinite():
                raise InputError(
                    f"{stage} diverged: non-finite values at step {nfe} of {len(levels) - 1} (solver {solver!r} on "
                    f"{model.device_description}). Increase the number of steps or set precision to float32."
                )
            # Announced before yielding, so that another task's pass can include it.
            if nfe < len(levels) - 1:
                step = model.batcher.announce(x, levels[nfe].t, start.z)
            yield Progress(stage, nfe, len(levels) - 1, prediction=prediction)
    return LatentState(start.z, x, start.nfe + nfe, start.seconds + seconds)

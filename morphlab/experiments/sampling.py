"""The pipelines that examine the solvers: their error against N, and the steps of one morph."""

import math
from itertools import product

import numpy as np
from torch import Tensor

from morphlab.experiments.generation import get_runtime
from morphlab.experiments.requests import StepSweepRequest, TraceRequest
from morphlab.experiments.results import StepSweepResult, SweepPoint, TraceFrame, TraceResult
from morphlab.faces.frame import Array, to_image
from morphlab.io.provenance import mark_synthetic
from morphlab.metrics.image_quality import compute_psnr
from morphlab.models.model import Model
from morphlab.models.tensors import to_channels_last_arrays, to_pixel_arrays
from morphlab.morphing import dim
from morphlab.morphing.morpher import Morpher
from morphlab.morphing.settings import Settings, get_choices
from morphlab.recognition.scorer import Scorer
from morphlab.tasks import Progress, Task, run_subtask

CONVERGED_STEPS = 150
# Per direction. A longer run keeps every second or third step, which bounds the memory.
_MAX_FRAMES = 250


def list_sweep_settings(request: StepSweepRequest) -> list[Settings]:
    """List the settings of every sampler and grid at each N of `request`."""
    cells = product(get_choices("solver"), get_choices("grid"), sorted(set(request.counts)))
    return [request.settings.replace(solver=solver, grid=grid, steps=steps) for solver, grid, steps in cells]


def run_step_sweep(request: StepSweepRequest, morpher: Morpher, model: Model, scorer: Scorer) -> Task[StepSweepResult]:
    """Encode with `morpher`, and decode with `model`, which must be in float32 so that rounding hides no error."""
    settings, runs = request.settings, list_sweep_settings(request)
    latents = yield from morpher.encode_pair(request.pair.a.face, request.pair.b.face, settings)
    start = dim.blend_latents(latents, settings.blend, settings.interpolation, settings.z_blend)
    finest = settings.replace(solver="unipc", grid="log-snr", steps=CONVERGED_STEPS)
    converged = yield from dim.decode(model, start, finest)
    # The grid "t" takes a last step from timestep 0 to the clean image, so its target takes that step too.
    target, denoised_target = (to_pixel_arrays(x)[0] for x in (converged.x, model.denoise(converged.x, 0, start.z)))

    def create_point(pixels: Array, run: Settings) -> SweepPoint:
        record = {"x_T": settings.get_effective_values(), "sampler": run.get_effective_values()}
        psnr = compute_psnr(pixels, denoised_target if run.grid == "t" else target)
        return SweepPoint(run, psnr, mark_synthetic(to_image(pixels), "face morph", record))

    points = []
    for index, run in enumerate(runs):
        end = yield from run_subtask(Progress("Sweeping", index, len(runs)), dim.decode(model, start, run))
        points.append(create_point(to_pixel_arrays(end.x)[0], run))
    image = create_point(target, finest).image
    return StepSweepResult(request, tuple(points), image, finest, get_runtime(model, scorer))


def run_trace(request: TraceRequest, morpher: Morpher, scorer: Scorer) -> Task[TraceResult]:
    """Record the steps of face A's encoding and of the morph's decoding, then the output and its compositing."""
    settings, model = request.settings, morpher.model
    frames: list[TraceFrame] = []

    def add_frame(stage: str, step: int, step_count: int, t: float, x_t: Tensor, pixels: Array) -> None:
        prediction = mark_synthetic(to_image(pixels), "predicted image", {"t": t})
        noisy = to_channels_last_arrays(x_t[:1])[0].astype(np.float16)
        frames.append(TraceFrame(stage, step, step_count, t, noisy, prediction))

    def create_callback(stage: str, step_count: int) -> dim.StepCallback:
        def record_step(index: int, t: float, x_t: Tensor, x0: Tensor) -> None:
            if index % math.ceil(step_count / _MAX_FRAMES) == 0:
                add_frame(stage, index + 1, step_count, t, x_t, to_pixel_arrays(x0[:1])[0])

        return record_step

    pair = morpher.prepare_input((request.pair.a.face, request.pair.b.face), settings)
    images = pair.to_tensor().to(model.device)
    latents = yield from dim.encode(model, images, settings, create_callback("Encoding", settings.forward_steps))
    start = dim.blend_latents(latents, settings.blend, settings.interpolation, settings.z_blend)
    end = yield from dim.decode(model, start, settings, create_callback("Decoding", settings.steps))
    output = to_pixel_arrays(end.x)[0]
    add_frame("Output", 1, 1, 0, end.x, output)
    if settings.is_composited:
        add_frame("Compositing", 1, 1, 0, end.x, pair.composite(output, settings.blend))
    return TraceResult(request, tuple(frames), get_runtime(model, scorer))

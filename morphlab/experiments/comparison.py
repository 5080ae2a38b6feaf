"""The pipelines that compare morphs of one pair: across settings, blends and noise levels."""

import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import batched

import numpy as np

from morphlab.experiments.generation import (
    LpipsFunction,
    create_probe,
    create_probes,
    generate_morph,
    run_morph,
    run_reconstruction,
    score_morph,
)
from morphlab.experiments.requests import (
    BlendSweepRequest,
    CompareRequest,
    MorphRequest,
    NoiseRequest,
    PairInput,
    PairRequest,
    ReconstructRequest,
)
from morphlab.experiments.results import (
    BlendSweepResult,
    CompareResult,
    Distance,
    MorphResult,
    NoiseResult,
    ScoredImage,
)
from morphlab.metrics.image_quality import compute_psnr
from morphlab.morphing.morpher import Morpher
from morphlab.morphing.settings import Settings
from morphlab.recognition.scorer import Scorer
from morphlab.tasks import Progress, Task, TaskIterator, run_concurrently, run_sequentially, run_subtask

NOISE_LEVELS = (0.0, 0.1, 0.3, 0.4, 0.5, 0.6, 1.0)


def run_comparison(
    request: CompareRequest, morpher: Morpher, scorer: Scorer, measure_lpips: LpipsFunction
) -> Task[CompareResult]:
    """Morph the pair with each of the settings and without diffusion, and measure each against the first."""
    first = request.settings[0]
    control = Settings(method="registered" if first.is_composited else "average", blend=first.blend)
    sides = [*request.settings, control]
    tasks = [
        generate_morph(MorphRequest(model=request.model, pair=request.pair, settings=side), morpher, scorer)
        for side in sides
    ]
    pass_count = morpher.count_passes(request.pair.a.face, request.pair.b.face, *sides)
    morphs = yield from _predict_remaining_time(run_sequentially(tasks), pass_count)
    external = ScoredImage(request.external.face.image) if request.external else None
    yield Progress("Scoring", 0, 1, CompareResult(request, tuple(morphs[:-1]), morphs[-1], external=external))
    morphs, baseline = [score_morph(morph, scorer) for morph in morphs], morphs[0].image
    if external:
        external = ScoredImage(external.image, scorer.score(external.image, create_probes(request.pair)))
    result = CompareResult(request, tuple(morphs[:-1]), morphs[-1], external=external)
    distances = tuple(
        Distance(compute_psnr(np.asarray(baseline), np.asarray(image)), measure_lpips(baseline, image))
        for image in [*(side.image for side in result.sides[1:]), result.control.image]
    )
    return replace(result, distances=distances)


def run_blend_sweep(request: BlendSweepRequest, morpher: Morpher, scorer: Scorer) -> Task[BlendSweepResult]:
    """Morph the pair at each blend, and find where it matches both subjects by interpolating between the frames."""
    blends = tuple(round(index / (request.frames - 1), 4) for index in range(request.frames))
    morphs = yield from _sweep_setting(request, "blend", blends, morpher, scorer)
    margins = np.array(
        [
            [(score.similarity or -1.0) - score.threshold for score in morph.scores if score.threshold is not None]
            for morph in morphs
        ]
    )
    samples = np.linspace(0, 1, 201)
    matches = [np.interp(samples, blends, margin) > 0 for margin in margins.T] or [np.zeros(len(samples), bool)]
    edges = np.flatnonzero(np.diff(np.all(matches, axis=0), prepend=False, append=False)).reshape(-1, 2)
    ranges = [(float(samples[start]), float(samples[stop - 1])) for start, stop in edges]
    return BlendSweepResult(request, morphs, blends, ranges)


def run_noise_level(request: NoiseRequest, morpher: Morpher, scorer: Scorer) -> Task[NoiseResult]:
    """Morph the pair without diffusion, by noise injection at the level of `request`, and by encoding."""
    injection, morphs = request.create_morph_request(method="noise"), []
    for item in (injection.create_morph_request(level=0), injection, request.create_morph_request(method="dim")):
        morphs.append((yield from generate_morph(item, morpher, scorer)))
    yield Progress("Scoring", 0, 1, NoiseResult(request, morphs[0], morphs[1], morphs[2]))
    control, injected, encoded = (score_morph(morph, scorer) for morph in morphs)
    return NoiseResult(request, control, injected, encoded)


def run_noise_injection(request: NoiseRequest, morpher: Morpher, scorer: Scorer) -> Task[NoiseResult]:
    """Compare noise injection with encoding: the paper's Table III and Figures 3 and 4, on one pair."""
    injection, face = request.create_morph_request(method="noise"), request.pair.a
    result = yield from run_noise_level(request, morpher, scorer)
    yield Progress("Scoring", 1, 1, result)
    levels = yield from _sweep_setting(injection, "level", NOISE_LEVELS, morpher, scorer)
    reconstruction = ReconstructRequest(model=request.model, face=face, settings=request.settings)
    from_encoded = yield from run_reconstruction(reconstruction, morpher, scorer)
    white = injection.create_morph_request(level=1, register=False).replace(pair=PairInput(a=face, b=face))
    from_white = yield from generate_morph(white, morpher, scorer)
    from_white = replace(from_white, scores=scorer.score(from_white.image, [create_probe(face.name, face)]))
    return replace(result, levels=levels, from_encoded=from_encoded, from_white=from_white)


def _sweep_setting(
    request: PairRequest, name: str, values: Sequence[float], morpher: Morpher, scorer: Scorer
) -> Task[tuple[MorphResult, ...]]:
    """The first morph runs alone, since the others reuse its encoding. Their steps then share the model's passes."""
    tasks = [run_morph(request.create_morph_request(**{name: value}), morpher, scorer) for value in values]
    morphs: list[MorphResult] = []
    for batch in (tasks[:1], *batched(tasks[1:], morpher.model.batcher.limit, strict=False)):
        progress = Progress(name.capitalize(), len(morphs), len(values))
        morphs += yield from run_subtask(progress, run_concurrently(batch))
    return tuple(morphs)


def _predict_remaining_time[Result](task: Task[Result], pass_count: int) -> Task[Result]:
    """Set `remaining_seconds` on each solver step of `task`, which needs `pass_count` single-image evaluations."""
    iterator, done_count, start_time = TaskIterator(task), 0, time.monotonic()
    for progress in iterator:
        if progress.prediction is None:
            yield progress
            continue
        done_count += len(progress.prediction)
        seconds_per_pass = (time.monotonic() - start_time) / done_count
        yield replace(progress, remaining_seconds=max(0, pass_count - done_count) * seconds_per_pass)
    return iterator.result

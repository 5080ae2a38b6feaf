"""The pipelines for one morph and one reconstruction, on which the other experiments build."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from morphlab.experiments.requests import FaceInput, MorphRequest, PairInput, ReconstructRequest
from morphlab.experiments.results import MorphResult, ReconstructionResult, Runtime
from morphlab.faces.frame import to_image
from morphlab.io.provenance import mark_synthetic
from morphlab.metrics.image_quality import compute_mse
from morphlab.models.model import Model
from morphlab.morphing.morpher import Morph, Morpher
from morphlab.morphing.presets import find_preset
from morphlab.morphing.settings import Settings
from morphlab.recognition.scorer import Probe, Scorer
from morphlab.tasks import Progress, Task

type LpipsFunction = Callable[[Image.Image, Image.Image], float | None]


def get_runtime(model: Model, scorer: Scorer) -> Runtime:
    """Return the names of `model`, its device and the matchers of `scorer`."""
    matchers = tuple(matcher.name for matcher in scorer.matchers)
    return Runtime(model.name, model.spec.name, model.device_description, matchers, model.z_is_thumbnail)


def create_probe(label: str, source: FaceInput, probe: FaceInput | None = None) -> Probe:
    """Create the probe of the subject `label`: the photo `probe`, or else the `source` photo itself."""
    return Probe(label, (probe or source).face, probe is not None and probe.key != source.key)


def create_probes(pair: PairInput) -> list[Probe]:
    """Create the probes of subjects "A" and "B"."""
    return [create_probe("A", pair.a, pair.probe_a), create_probe("B", pair.b, pair.probe_b)]


def generate_morph(request: MorphRequest, morpher: Morpher, scorer: Scorer) -> Task[MorphResult]:
    """Compute the morph of `request` without its scores."""
    start_time, pair = time.perf_counter(), request.pair
    (morph,) = yield from morpher.morph_pairs([(pair.a.face, pair.b.face)], request.settings)
    fields = _get_image_fields(morph, "face morph", request.settings, morpher.model, scorer, start_time)
    return MorphResult(request, pair.a.face.image, pair.b.face.image, notes=_get_notes(pair), **fields)


def score_morph(result: MorphResult, scorer: Scorer) -> MorphResult:
    """Return a copy of `result` with its scores against both subjects."""
    return replace(result, scores=scorer.score(result.image, create_probes(result.request.pair)))


def run_morph(request: MorphRequest, morpher: Morpher, scorer: Scorer) -> Task[MorphResult]:
    """Compute and score the morph of `request`. The preview is the morph without scores."""
    result = yield from generate_morph(request, morpher, scorer)
    yield Progress("Scoring", 0, 1, result)
    return score_morph(result, scorer)


def run_reconstruction(
    request: ReconstructRequest, morpher: Morpher, scorer: Scorer, measure_lpips: LpipsFunction | None = None
) -> Task[ReconstructionResult]:
    """Reconstruct the face of `request` and measure the error, including LPIPS if `measure_lpips` is given."""
    start_time, face, settings = time.perf_counter(), request.face.face, request.settings.for_reconstruction()
    (morph,) = yield from morpher.reconstruct_faces([face], settings)
    fields = _get_image_fields(morph, "reconstructed face", settings, morpher.model, scorer, start_time)
    return ReconstructionResult(
        request,
        face.image,
        mse=compute_mse(np.asarray(fields["image"]), np.asarray(face.image)),
        lpips=measure_lpips(fields["image"], face.image) if measure_lpips else None,
        notes=tuple(face.get_notes("The photo")),
        scores=scorer.score(fields["image"], [create_probe(request.face.name, request.face)]),
        **fields,
    )


def _get_notes(pair: PairInput) -> tuple[str, ...]:
    photos = {
        "Photo A": pair.a,
        "Second photo of A": pair.probe_a,
        "Photo B": pair.b,
        "Second photo of B": pair.probe_b,
    }
    return tuple(note for role, photo in photos.items() if photo for note in photo.face.get_notes(role))


def _get_image_fields(
    morph: Morph, kind: str, settings: Settings, model: Model, scorer: Scorer, start_time: float
) -> dict[str, Any]:
    record = {
        "preset": find_preset(settings, model.spec),
        "settings": settings.get_effective_values(),
        "model": model.name if settings.uses_model else None,
        "device": model.device_description if settings.uses_model else "cpu",
        "nfe": morph.nfe,
    }
    if math.isnan(morph.solver_seconds):
        record["device"] = "precomputed"
    return {
        **{name: value for name, value in vars(morph).items() if name != "pixels"},
        "image": mark_synthetic(to_image(morph.pixels), kind, record),
        "settings": settings,
        "record": record,
        "seconds": time.perf_counter() - start_time,
        "runtime": get_runtime(model, scorer),
    }

"""The de-morphing pipelines: reference-free with a registered de-morpher, or with a reference photo."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from PIL import Image

from morphlab.demorphing.base import Demorpher
from morphlab.demorphing.memorization import find_nearer_subjects
from morphlab.demorphing.pairing import is_swapped
from morphlab.demorphing.reference import ReferenceDemorpher
from morphlab.experiments.requests import DemorphRequest, MorphRequest
from morphlab.experiments.results import DemorphResult, NoiseLevelImages, TrainingOverlap
from morphlab.faces.face import Face
from morphlab.faces.frame import Array, to_image
from morphlab.io.provenance import mark_synthetic
from morphlab.models.model import Model
from morphlab.recognition.scorer import Scorer
from morphlab.tasks import Progress, Task


def run_demorphing(request: DemorphRequest, face: Face, demorpher: Demorpher, scorer: Scorer) -> Task[DemorphResult]:
    """Separate `face`, the aligned `request.image`, into two faces. The preview has no noise levels."""
    separation = demorpher.separate(face)
    record = {"method": request.method, "model": demorpher.name, **separation.metadata}
    result = _score_outputs(request, face, separation.outputs, record, scorer)
    # The outputs are unordered, so they are put in the order of the truths.
    order = -1 if len(result.images) == len(request.truths) == 2 and is_swapped(result.similarities[:2]) else 1
    result = replace(
        _score_outputs(request, face, separation.outputs[::order], record, scorer),
        is_copy=separation.is_copy,
        training_overlap=_find_training_overlap(request, demorpher),
    )
    yield Progress("De-morphing", 0, 1, result)

    levels = []
    for index, t in enumerate(() if result.declined else demorpher.noise_levels):
        yield Progress("Noise level", index, len(demorpher.noise_levels))
        noisy, *outputs = demorpher.separate_at_level(face, t)
        levels.append(NoiseLevelImages(t, _to_marked_images([noisy, *outputs[::order]], {**record, "t": t})))
    nearest_subjects = find_nearer_subjects(demorpher, scorer, result.image, result.images)
    return replace(result, levels=tuple(levels), nearest_subjects=nearest_subjects)


def run_reference_demorphing(
    request: DemorphRequest, face: Face, demorpher: ReferenceDemorpher, model: Model, scorer: Scorer
) -> Task[DemorphResult]:
    """Remove `request.reference` from `face`, the aligned `request.image`. `model` is the one that `demorpher` uses."""
    assert request.reference
    output = yield from demorpher.recover(face, request.reference.face, request.strength)
    record = {
        "method": "reference",
        "model": model.name,
        "device": model.device_description,
        "strength": request.strength,
    }
    return _score_outputs(request, face, [output], record, scorer)


def _to_marked_images(outputs: Sequence[Array], record: dict[str, Any]) -> tuple[Image.Image, ...]:
    return tuple(mark_synthetic(to_image(pixels), "de-morphed face", record) for pixels in outputs)


def _score_outputs(
    request: DemorphRequest, face: Face, outputs: Sequence[Array], record: dict[str, Any], scorer: Scorer
) -> DemorphResult:
    images = _to_marked_images(outputs, record)
    return DemorphResult(
        request=request,
        image=face.image,
        images=images,
        record=record,
        matcher=scorer.primary_matcher.name,
        threshold=scorer.primary_threshold,
        similarities=[
            [scorer.compute_similarity(image, target.face.image) for target in request.targets]
            for image in (*images, face.image)
        ],
        output_similarity=scorer.compute_similarity(images[0], images[1]) if len(images) == 2 else None,
        nearest_subjects=(None,) * len(images),
    )


def _find_training_overlap(request: DemorphRequest, demorpher: Demorpher) -> TrainingOverlap:
    source = request.image
    photos = (source.pair.a, source.pair.b) if isinstance(source, MorphRequest) else (source,)
    names = [photo.subject for photo in photos if photo.subject is not None]
    return TrainingOverlap(
        len(demorpher.subjects),
        {name: name in demorpher.subjects for name in names if len(names) == len(photos)},
        any(set(pair) == set(names) for pair in demorpher.held_out_pairs),
    )

"""Scores a detection study's held-out images in each condition."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import batched, cycle

import numpy as np
import torch
from torch import Tensor

from morphlab.demorphing.reference import ReferenceDemorpher
from morphlab.detection.decisions import BONA_FIDE, DetectorCalibration, Measurement, MeasurementTable, has_both_classes
from morphlab.detection.degradations import CLEAN, CONDITIONS
from morphlab.detection.preprocessing import crop_face_region
from morphlab.detection.registry import DETECTORS, DetectorInput, compute_dissimilarity
from morphlab.detection.smad import SingleImageDetector
from morphlab.errors import NoFaceError
from morphlab.evaluation.detection_attacks import PAPER_PRESETS
from morphlab.evaluation.detection_samples import Sample, Split
from morphlab.evaluation.workers import Deferred, WorkerPool
from morphlab.faces.face import Face, align_face
from morphlab.faces.frame import Array, to_image
from morphlab.io.photos import read_photo
from morphlab.metrics.image_quality import compute_laplacian_energy
from morphlab.models.detector import DetectorNetwork
from morphlab.models.device import disable_tf32, translate_memory_errors
from morphlab.models.model import load_model
from morphlab.plugins import load_plugins
from morphlab.recognition.scorer import Scorer
from morphlab.tasks import Progress, Task, run_to_completion

DEGRADED = "degraded"
_BATCH_SIZE, _DMAD_JOB_SIZE = 64, 4

type DifferentialComponents = tuple[Scorer, Callable[[], ReferenceDemorpher]]


class SingleImageTestSet:
    """The held-out `samples` in every condition, preprocessed in `pool` exactly as `detect` does it."""

    def __init__(self, samples: Sequence[Sample], pool: WorkerPool) -> None:
        groups = defaultdict(list)
        for sample in samples:
            if sample.split is not Split.TRAINING:
                groups[sample.split, sample.kind].append(sample.pixels)
        self._jobs = {
            (split, condition, kind): pool.submit(_preprocess_frames, frames, condition)
            for (split, kind), frames in groups.items()
            for condition in ([CLEAN] if kind in PAPER_PRESETS else CONDITIONS)
        }

    def measure(self, network: DetectorNetwork, device: torch.device) -> Task[DetectorCalibration]:
        """Return the measurements of `network`, which is moved to `device`."""
        network = network.to(device)
        tables: dict[str, MeasurementTable] = defaultdict(lambda: defaultdict(dict))
        for done, ((split, condition, kind), job) in enumerate(self._jobs.items()):
            yield Progress("Scoring", done, len(self._jobs))
            crops, sharpness = job.value
            with translate_memory_errors(), disable_tf32():
                scores = [
                    score
                    for batch in torch.split(torch.from_numpy(crops), _BATCH_SIZE)
                    for score in _score(network, batch.to(device))
                ]
            tables[split][condition][kind] = [
                _create_measurement(*item) for item in zip(scores, sharpness, strict=True)
            ]
        return DetectorCalibration(**tables)


class DifferentialTestSet:
    """Scores images against their live photos, in `pool` if the matcher allows it.

    Each image is scored clean, and in one of the other conditions in turn; those are reported together as `DEGRADED`.
    D-MAD is not trained, so the training subjects are calibration subjects too.

    Args:
        samples: The images. Those without a live photo are ignored.
        count: The maximum number of morphs per split, and half that of bona fide photos.
        components: The scorer, and the loader of the de-morpher.
        pool: Runs the jobs.
    """

    def __init__(
        self, samples: Sequence[Sample], count: int, components: DifferentialComponents, pool: WorkerPool
    ) -> None:
        groups = defaultdict(list)
        for sample in samples:
            if sample.live and sample.kind not in PAPER_PRESETS:
                split = Split.TEST if sample.split is Split.TEST else Split.CALIBRATION
                groups[split, sample.kind == BONA_FIDE].append(sample)
        self._keys, cases = [], []
        degraded_conditions, rng = cycle(name for name in CONDITIONS if name != CLEAN), np.random.default_rng(0)
        for (split, is_bona_fide), group in groups.items():
            for index in rng.permutation(len(group))[: 2 * count if is_bona_fide else count]:
                for label, condition in ((CLEAN, CLEAN), (DEGRADED, next(degraded_conditions))):
                    self._keys.append((split, label, group[index].kind))
                    cases.append((group[index].pixels, condition, group[index].live))
        matcher = components[0].primary_matcher
        self._jobs = [
            pool.submit(_score_in_worker, batch, matcher.name)
            if pool.is_parallel and matcher.is_cpu_bound
            else Deferred(partial(_score_differential, batch, components))
            for batch in batched(cases, _DMAD_JOB_SIZE)
        ]

    def measure(self) -> Task[dict[str, DetectorCalibration]]:
        """Return the measurements by detector, or nothing if a split lacks live photos for one class."""
        results = []
        for done, job in enumerate(self._jobs):
            yield Progress("Scoring against live photos", done, len(self._jobs))
            results += job.value
        tables: dict[str, dict[str, MeasurementTable]] = defaultdict(lambda: {Split.CALIBRATION: {}, Split.TEST: {}})
        for (split, condition, kind), measurements in zip(self._keys, results, strict=True):
            for name, measurement in measurements.items():
                tables[name][split].setdefault(condition, {}).setdefault(kind, []).append(measurement)
        return {
            name: DetectorCalibration(**splits)
            for name, splits in tables.items()
            if all(map(has_both_classes, splits.values()))
        }


def _create_measurement(score: float, sharpness: float) -> Measurement:
    return Measurement(round(score, 4), round(sharpness, 2))


def _score(network: DetectorNetwork, crops: Tensor) -> list[float]:
    scores: list[float] = network(crops.movedim(3, 1) / 127.5 - 1).mean((1, 2, 3)).tolist()
    return scores


def _preprocess_frames(frames: Sequence[Array], condition: str) -> tuple[Array, list[float]]:
    degraded = [CONDITIONS[condition].apply(frame) for frame in frames]
    return np.stack(list(map(crop_face_region, degraded))), list(map(compute_laplacian_energy, degraded))


def _score_in_worker(
    cases: Sequence[tuple[Array, str, Face | None]], matcher_name: str
) -> list[dict[str, Measurement]]:
    load_plugins()
    device = torch.device("cpu")
    reference = ReferenceDemorpher(load_model("compact", device))
    return _score_differential(cases, (Scorer(device, matchers=[matcher_name]), lambda: reference))


def _score_differential(
    cases: Sequence[tuple[Array, str, Face | None]], components: DifferentialComponents
) -> list[dict[str, Measurement]]:
    """Return each D-MAD detector's measurement for each case of an image, a condition and a live photo."""
    (scorer, load_reference), results = components, []
    load_smad = cache(partial(SingleImageDetector, None, torch.device("cpu")))
    for pixels, condition, live in cases:
        degraded, inputs = CONDITIONS[condition].apply(pixels), None
        with suppress(NoFaceError):
            inputs = DetectorInput(align_face(read_photo(to_image(degraded))), live, scorer, load_smad, load_reference)
        scores = {
            detector.name: run_to_completion(detector.compute_score(inputs)) if inputs else compute_dissimilarity(None)
            for detector in DETECTORS
            if detector.needs_live
        }
        sharpness = compute_laplacian_energy(degraded)
        results.append({name: _create_measurement(score, sharpness) for name, score in scores.items()})
    return results

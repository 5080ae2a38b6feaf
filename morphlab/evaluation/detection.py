"""The detection study: trains S-MAD, calibrates every detector, and tests them on held-out subjects and attacks."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any

import torch
from joblib import cpu_count
from pydantic import StrictBool
from torch import Tensor

from morphlab.datasets.index import SubjectIndex
from morphlab.datasets.subjects import find_photos
from morphlab.demorphing.reference import ReferenceDemorpher
from morphlab.detection.decisions import BONA_FIDE_KINDS, DetectorCalibration
from morphlab.detection.degradations import CLEAN
from morphlab.detection.registry import SMAD
from morphlab.detection.smad import DetectorMetadata
from morphlab.evaluation.detection_attacks import (
    LANDMARK,
    PAPER_PRESETS,
    PAPER_TRAINING_PRESET,
    Attack,
    generate_morphs,
    list_attacks,
)
from morphlab.evaluation.detection_samples import GIVEN, SampleSet, Split, collect_samples
from morphlab.evaluation.detection_scoring import DifferentialTestSet, SingleImageTestSet
from morphlab.evaluation.store import StoredModel, StudyStore, hash_file, hash_readable_photo
from morphlab.evaluation.study_records import Text
from morphlab.evaluation.study_request import Count
from morphlab.evaluation.workers import WorkerPool
from morphlab.io.documents import DocumentFormat
from morphlab.io.paths import to_printable
from morphlab.models.detector import DETECTOR_WEIGHTS, create_pretrained_detector, load_detector
from morphlab.models.model import Model
from morphlab.recognition.scorer import Scorer
from morphlab.tasks import Progress, Task, run_subtask
from morphlab.training.detector import crop_regions, synthesize_regions, train_detector
from morphlab.validation import FrozenModel, Range

DETECTION_RESULTS_FORMAT = DocumentFormat("detection-results", 1)
DETECTOR_FILE_NAME = "detector.safetensors"
ALL_ATTACKS = "all attacks"
_MAX_WORKER_COUNT = 24
_SYNTHESIZED_PER_PAIR = 32

type ScoresByKind = dict[str, list[float]]


class DetectionStudyRequest(FrozenModel):
    """Train and test detectors.

    Attributes:
        subjects: The directory of subjects.
        output: The directory for the results. A study that it already holds is resumed.
        pairs: The number of test pairs. The size of every other set is proportional to it.
        live_pairs: The number of morphs per split, and half that of bona fide photos, that D-MAD is measured on.
        steps: The number of training steps of the detector that is written to `DETECTOR_FILE_NAME`.
        ablation_steps: That of each detector that is trained on only some attacks. With 0 there are none.
        batch_size: The number of patches per step.
        backbone: The name of an installed backbone.
        paper: Whether to make the paper's presets, for Table VIII.
        morphs: Another tool's morphs, to train and test on as well.
        other: Bona fide photos from another source, to train and test on as well.
        baseline: Detector weights to calibrate and test in the same way, for comparison.
    """

    subjects: Path
    output: Path
    pairs: Count = 12
    live_pairs: Count = 12
    steps: Count = 400
    ablation_steps: Annotated[int, Range(0, 10**6)] = 400
    batch_size: Annotated[int, Range(2, 4096)] = 16
    backbone: str = "resnet18"
    paper: StrictBool = True
    morphs: Path | None = None
    other: Path | None = None
    baseline: Path | None = None


class DetectionResults(StoredModel):
    """The measurements of a study.

    Attributes:
        single: The clean test scores of each S-MAD network, by what it was trained on.
        differential: The clean test scores of each D-MAD detector.
        calibrations: All measurements, by the keys of `single` and `differential`.
        left_out: The kinds of morph that a network was not trained on, by its key in `single`.
        baseline: The key in `single` of the network that was given for comparison.
        subject_counts: The number of subjects in each split.
    """

    single: dict[Text, ScoresByKind]
    differential: dict[str, ScoresByKind]
    calibrations: dict[Text, DetectorCalibration]
    left_out: dict[Text, list[Text]]
    baseline: Text | None
    subject_counts: dict[Split, int]
    skipped: list[Text]
    backbone: str
    model: Text
    matcher: str


@dataclass(frozen=True)
class _TrainingRun:
    """A network's name, its number of steps, and the kinds of morph that it is trained on, by family."""

    name: str
    steps: int
    families: Sequence[Sequence[str]]


def run_detection_study(
    request: DetectionStudyRequest,
    models: Sequence[Model],
    scorer: Scorer,
    load_reference: Callable[[], ReferenceDemorpher],
    worker_count: int | None = None,
) -> Task[DetectionResults]:
    """Run the study, and write the detector that is trained on all attacks to `DETECTOR_FILE_NAME`.

    Args:
        request: The study.
        models: Make the diffusion morphs. The first also makes the paper's presets, and training runs on its device.
        scorer: Supplies the matcher for pairing and for D-MAD.
        load_reference: Returns the de-morpher that D-MAD uses.
        worker_count: The number of worker processes. Defaults to the spare CPU cores on CUDA, and to 0 otherwise.

    Raises:
        InputError: The backbone is not installed, there are too few subjects or morphs, `request.baseline` is not a
            detector, or `request.output` holds something else.
    """
    create_pretrained_detector(request.backbone)  # Reject a missing backbone before the morphs are made.
    baseline = load_detector(request.baseline)[0] if request.baseline else None
    index, store, device = SubjectIndex(request.subjects), StudyStore(request.output), models[0].device
    matcher = scorer.primary_matcher
    store.initialize(_create_plan(request, models, matcher.name))
    if worker_count is None:
        worker_count = min(cpu_count() - 1, _MAX_WORKER_COUNT) if device.type == "cuda" else 0
    attacks = list_attacks(models, models[0] if request.paper else None)
    families = _group_by_family(attacks) | ({GIVEN: [GIVEN]} if request.morphs else {})
    runs = _plan_runs(request, families)

    with closing(WorkerPool([matcher], worker_count)) as pool:
        data = yield from collect_samples(index, request.pairs, request.morphs, request.other, matcher, pool)
        data.samples += yield from generate_morphs(attacks, data.pairs, request.output / "morphs", pool)
        # The workers prepare and score these sets while the device trains.
        test_set = SingleImageTestSet(data.samples, pool)
        differential = store.read("differential", 0, dict[str, DetectorCalibration])
        pending = data.samples if differential is None else []
        differential_set = DifferentialTestSet(pending, request.live_pairs, (scorer, load_reference), pool)
        get_regions = cache(partial(_create_training_regions, data, _SYNTHESIZED_PER_PAIR * request.pairs, device))
        single = {}
        for number, run in enumerate(runs):
            progress, path = Progress("Training detectors", number, len(runs)), _get_weights_path(store, number)
            if not DETECTOR_WEIGHTS.matches(path):
                bona_fide, morphs = get_regions()
                groups = [[group for kind in kinds for group in morphs[kind]] for kinds in run.families]
                task = train_detector(request.backbone, bona_fide, groups, run.steps, request.batch_size)
                network = yield from run_subtask(progress, task)
                DETECTOR_WEIGHTS.write_half(path, network.state_dict(), {"backbone": request.backbone})
            # The stored float16 weights are scored, so that the calibration is that of the network as it is loaded.
            if (measured := store.read("networks", number, DetectorCalibration)) is None:
                measured = yield from run_subtask(progress, test_set.measure(load_detector(path)[0], device))
                store.write("networks", number, measured.model_dump(mode="json"))
            single[run.name] = measured
        baseline_name = f"baseline {to_printable(request.baseline.name)}" if request.baseline else None
        if baseline and baseline_name:
            single[baseline_name] = yield from test_set.measure(baseline, device)
        if differential is None:
            differential = yield from differential_set.measure()
            store.write("differential", 0, {name: item.model_dump(mode="json") for name, item in differential.items()})

    calibrations = {SMAD.name: single[ALL_ATTACKS], **differential}
    metadata = DetectorMetadata(
        backbone=request.backbone,
        trained_on=f"{', '.join(families)} morphs",
        source=to_printable(request.subjects.resolve().name),
        people=sorted(name for name, split in data.subject_splits.items() if split is Split.TRAINING),
        scores={name: _pool_by_preset(_get_clean_scores(item)) for name, item in calibrations.items()},
        calibrations=calibrations,
        matcher=matcher.name,
    )
    tensors = DETECTOR_WEIGHTS.read(_get_weights_path(store, 0))[0]
    DETECTOR_WEIGHTS.write(request.output / DETECTOR_FILE_NAME, tensors, metadata.model_dump(mode="json"))
    return DetectionResults(
        single={name: _get_clean_scores(item) for name, item in single.items()},
        differential={name: _get_clean_scores(item) for name, item in differential.items()},
        calibrations=single | differential,
        left_out={name: kinds for family, kinds in families.items() if (name := _name_ablation(family)) in single},
        baseline=baseline_name,
        subject_counts={split: list(data.subject_splits.values()).count(split) for split in Split},
        skipped=data.skipped,
        backbone=request.backbone,
        model=f"{models[0].name} ({models[0].device_description})",
        matcher=matcher.name,
    )


def _create_plan(request: DetectionStudyRequest, models: Sequence[Model], matcher_name: str) -> dict[str, Any]:
    digest = hashlib.sha256()
    for directory in filter(None, (request.subjects, request.morphs, request.other)):
        for path in find_photos(directory, recursive=True):
            digest.update(to_printable(path.name).encode() + hash_readable_photo(path))
    return {
        "kind": "detection",
        "settings": request.model_dump(exclude={"subjects", "output", "morphs", "other", "baseline"}),
        "model": models[0].name,
        "weights": [hash_file(model.path) for model in models],
        "matcher": matcher_name,
        "photos": digest.hexdigest(),
    }


def _group_by_family(attacks: Sequence[Attack]) -> dict[str, list[str]]:
    """Return the kinds of morph that have training pairs, by family."""
    families = defaultdict(list)
    for attack in attacks:
        if attack.kind == PAPER_TRAINING_PRESET or attack.kind not in PAPER_PRESETS:
            families[attack.family].append(attack.kind)
    return dict(families)


def _plan_runs(request: DetectionStudyRequest, families: Mapping[str, list[str]]) -> list[_TrainingRun]:
    ablations = {
        _name_ablation(left_out): [kinds for family, kinds in families.items() if family != left_out]
        for left_out in families
    }
    if request.paper:
        ablations[LANDMARK] = [families[LANDMARK]]
        ablations[f"{LANDMARK} + {PAPER_TRAINING_PRESET}"] = [families[LANDMARK], [PAPER_TRAINING_PRESET]]
    runs = [_TrainingRun(ALL_ATTACKS, request.steps, list(families.values()))]
    runs += [_TrainingRun(name, request.ablation_steps, groups) for name, groups in ablations.items()]
    return [run for run in runs if run.steps]


def _name_ablation(family: str) -> str:
    return f"all but {family}"


def _get_weights_path(store: StudyStore, number: int) -> Path:
    return store.get_path("networks", number).with_suffix(".safetensors")


def _create_training_regions(
    data: SampleSet, synthesized_count: int, device: torch.device
) -> tuple[list[Tensor], dict[str, list[Tensor]]]:
    """Return the sets of bona fide regions, and those of each kind of morph. Synthesized morphs count as `LANDMARK`."""
    frames = defaultdict(list)
    for sample in data.samples:
        if sample.split is Split.TRAINING:
            frames[sample.kind].append(sample.pixels)
    morphs = {kind: [crop_regions(group, device)] for kind, group in frames.items()}
    bona_fide = [group for kind in BONA_FIDE_KINDS for group in morphs.pop(kind, [])]
    synthesized = [synthesize_regions(faces, synthesized_count, device) for faces in data.training_faces.values()]
    bona_fide += [warped for warped, _ in synthesized]
    morphs[LANDMARK] += [torch.cat(sources) for sources in zip(*(kinds for _, kinds in synthesized), strict=True)]
    return bona_fide, morphs


def _get_clean_scores(calibration: DetectorCalibration) -> ScoresByKind:
    return {kind: [score for score, _ in group] for kind, group in calibration.test[CLEAN].items()}


def _pool_by_preset(scores: ScoresByKind) -> ScoresByKind:
    """Merge the kinds that differ only in the model or in registration, such as "turbo (compact)", into "turbo"."""
    pooled: ScoresByKind = defaultdict(list)
    for kind, values in scores.items():
        pooled[kind.partition(" (")[0]] += values
    return dict(pooled)

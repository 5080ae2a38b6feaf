"""The subjects, bona fide photos and pairs of a detection study, in three subject-disjoint splits."""

import random
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

import numpy as np

from morphlab.datasets.index import SubjectIndex
from morphlab.datasets.pairs import read_morph_directory
from morphlab.datasets.subjects import Subject, find_photos
from morphlab.detection.decisions import BONA_FIDE, OTHER_SOURCE
from morphlab.errors import InputError
from morphlab.evaluation.closest_pairs import find_closest_pairs
from morphlab.evaluation.workers import Deferred, WorkerPool, load_face
from morphlab.faces.face import Face
from morphlab.faces.frame import Array
from morphlab.recognition.matchers import Matcher
from morphlab.tasks import Progress, Task

GIVEN = "given"
# As multiples of the number of test pairs: the training pairs of each source, and the photos of the other source.
_TRAINING_PAIR_FACTOR, _OTHER_PHOTO_FACTOR = 4, 12


class Split(StrEnum):
    """What a subject is used for."""

    TRAINING = "training"
    CALIBRATION = "calibration"
    TEST = "test"


# The splits of ten consecutive subjects. Every fifth is the fold that morphlab 0.1 held out, so that its detectors
# can be tested as a baseline.
_SPLIT_CYCLE = [
    Split.TEST if index % 5 == 0 else Split.CALIBRATION if index in (1, 2, 6) else Split.TRAINING for index in range(10)
]
_OTHER_SPLIT_CYCLE = [*[Split.TRAINING] * 8, Split.CALIBRATION, Split.TEST]


@dataclass(frozen=True, eq=False)
class Sample:
    """An aligned uint8 image of some kind, and another photo of one of its subjects for D-MAD."""

    kind: str
    split: Split
    pixels: Array
    live: Face | None = None


@dataclass(frozen=True, eq=False)
class Pair:
    """Two faces to morph, another photo of the first, and the pair's rank by similarity in its split and source."""

    split: Split
    rank: int
    faces: tuple[Face, Face]
    live: Face | None = None


@dataclass
class SampleSet:
    """A study's inputs.

    Attributes:
        subject_splits: The split of each usable subject, by name.
        samples: The bona fide photos and the morphs.
        training_faces: The bona fide training photos, by source.
        pairs: The pairs to morph.
        skipped: The reason for each input that is not used.
    """

    subject_splits: dict[str, Split] = field(default_factory=dict)
    samples: list[Sample] = field(default_factory=list)
    training_faces: dict[str, list[Face]] = field(default_factory=dict)
    pairs: list[Pair] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)

    def add_face(self, kind: str, split: Split, face: Face, live: Face | None = None) -> None:
        """Add a photo, or another tool's morph if `kind` is `GIVEN`."""
        self.samples.append(Sample(kind, split, face.pixels.astype(np.uint8), live))
        if split is Split.TRAINING and kind != GIVEN:
            self.training_faces.setdefault(kind, []).append(face)


def collect_samples(
    index: SubjectIndex, pair_count: int, given: Path | None, other: Path | None, matcher: Matcher, pool: WorkerPool
) -> Task[SampleSet]:
    """Split the subjects 50:30:20, align their photos, and select the closest pairs within each split.

    Args:
        index: The subjects.
        pair_count: The number of calibration pairs, and of test pairs.
        given: A directory of another tool's morphs. Those whose subjects are in different splits are skipped.
        other: A directory of bona fide photos from another source, one per subject. They are split 80:10:10.
        matcher: Ranks the pairs.
        pool: Aligns the photos.

    Raises:
        InputError: A split has fewer than two usable subjects, or `given` or `other` has too few usable images.
    """
    result = SampleSet(skipped=[f"{file.path}: {file.reason}" for file in index.skipped])
    subjects = random.Random(0).sample(index.subjects, len(index.subjects))
    jobs = [pool.submit(_load_subject, subject) for subject in subjects]
    faces: dict[str, list[Face]] = {}
    for number, photos in (yield from _collect("Reading subjects", jobs, result.skipped)).items():
        name, split = subjects[number].name, _SPLIT_CYCLE[number % len(_SPLIT_CYCLE)]
        result.subject_splits[name], faces[name] = split, photos
        for face in photos:
            result.add_face(BONA_FIDE, split, face, _get_other_face(photos, face))
    for split in Split:
        members = [subject for subject in subjects if result.subject_splits.get(subject.name) is split]
        count = pair_count * (_TRAINING_PAIR_FACTOR if split is Split.TRAINING else 1)
        entries = [
            entry for entry in (yield from find_closest_pairs(members, count, {}, matcher, pool)) if entry.subjects
        ]
        if not entries:
            raise InputError(
                f"The {split} split needs two usable subjects, and so 7 or more in all; found {len(faces)}."
            )
        for rank, entry in enumerate(entries):
            # Odd-ranked pairs are morphed from their probes; otherwise a smile would identify a bona fide photo.
            a, b = (faces[subject.name][-(rank % 2)] for subject in entry.subjects)
            result.pairs.append(Pair(split, rank, (a, b), _get_other_face(faces[entry.subjects[0].name], a)))
    if other:
        yield from _add_other_source(result, other, pair_count, pool)
    if given:
        yield from _add_given_morphs(result, given, index, pool)
    return result


def _add_other_source(result: SampleSet, directory: Path, pair_count: int, pool: WorkerPool) -> Task[None]:
    paths = find_photos(directory, recursive=True)[: _OTHER_PHOTO_FACTOR * pair_count]
    jobs = [pool.submit(load_face, path) for path in paths]
    faces = yield from _collect("Reading the other source", jobs, result.skipped)
    if len(faces) < 2:
        raise InputError(f"{directory} must hold at least two usable photos; found {len(faces)}.")
    for number, face in enumerate(faces.values()):
        result.add_face(OTHER_SOURCE, _OTHER_SPLIT_CYCLE[number % len(_OTHER_SPLIT_CYCLE)], face)
    # This source is morphed too; otherwise its look would identify a bona fide photo. Pairs have a similar pose.
    training = result.training_faces[OTHER_SOURCE]
    shapes = np.stack([face.landmarks.ravel() for face in training])
    for rank, face in enumerate(training[: _TRAINING_PAIR_FACTOR * pair_count]):
        nearest = np.linalg.norm(shapes - shapes[rank], axis=1).argsort()[1]
        result.pairs.append(Pair(Split.TRAINING, rank, (face, training[nearest])))


def _add_given_morphs(result: SampleSet, directory: Path, index: SubjectIndex, pool: WorkerPool) -> Task[None]:
    splits, jobs = [], []
    for entry in read_morph_directory(directory, index):
        subject_splits = {result.subject_splits.get(subject.name) for subject in entry.subjects}
        if entry.morph and len(subject_splits) == 1 and (split := subject_splits.pop()):
            splits.append(split)
            jobs.append(pool.submit(load_face, entry.morph))
        else:
            result.skipped.append(f"{entry.location}: {entry.problem or 'its subjects are not in one split'}")
    faces = yield from _collect("Reading morphs", jobs, result.skipped)
    if not any(splits[number] is Split.TRAINING for number in faces):
        raise InputError(f"{directory} has no usable morph of two training subjects.")
    for number, face in faces.items():
        result.add_face(GIVEN, splits[number], face)


def _collect[Value](stage: str, jobs: list[Deferred[Value]], skipped: list[str]) -> Task[dict[int, Value]]:
    """Return the value of each job by its index, and append the reason for each unusable photo to `skipped`."""
    values = {}
    for number, job in enumerate(jobs):
        yield Progress(stage, number, len(jobs))
        try:
            values[number] = job.value
        except InputError as error:
            skipped.append(str(error))
    return values


def _load_subject(subject: Subject) -> list[Face]:
    return [load_face(photo, subject.name) for photo in (subject.photo, *subject.probes[:1])]


def _get_other_face(faces: list[Face], face: Face) -> Face | None:
    return next((other for other in faces if other is not face), None)

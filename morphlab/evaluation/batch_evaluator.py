"""Morphs and scores a study's pairs in batches. While the model runs one batch, the workers score the previous one."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import batched, product
from pathlib import Path

import numpy as np
from cachetools import LRUCache
from PIL import Image

from morphlab.datasets.pairs import PairEntry
from morphlab.datasets.subjects import Subject
from morphlab.errors import InputError, NoFaceError
from morphlab.evaluation.probes import ProbeSet
from morphlab.evaluation.store import StudyStore
from morphlab.evaluation.study_records import (
    FACES,
    GIVEN_MORPHS,
    PAIRS,
    FaceRecord,
    MorphRecord,
    PairRecord,
    ReconstructionError,
)
from morphlab.evaluation.workers import Deferred, ImageFeatures, WorkerPool, load_face, render_baseline
from morphlab.experiments import paper
from morphlab.faces.face import Face
from morphlab.faces.frame import to_image
from morphlab.metrics.image_quality import compute_laplacian_energy, compute_mse
from morphlab.models.model import Model
from morphlab.morphing.morpher import Morph, Morpher
from morphlab.morphing.settings import Settings
from morphlab.recognition.lpips import Lpips
from morphlab.recognition.scorer import compare_embeddings
from morphlab.tasks import Progress, Task, run_subtask

# About 0.8 GB of latents: enough for London's 102 faces under each of the paper's forward solvers.
_FACE_LATENT_CAPACITY = 1024


@dataclass
class _PendingPair:
    """A pair whose morphs are made or scheduled, and not scored yet. `morphs` holds (NFE, features) by attack."""

    index: int
    entry: PairEntry
    problem: str | None = None
    probes: list[list[ImageFeatures]] = field(default_factory=list)
    given_morph: ImageFeatures | None = None
    source_energy: float = 0.0
    morphs: dict[str, tuple[int, Deferred[ImageFeatures]]] = field(default_factory=dict)


class BatchEvaluator:
    """Computes the records of a study's pairs and faces, and writes each one to `store` when it is complete.

    An `InputError` affects only the record of its pair or face. Any other error propagates and stops the study.

    Args:
        model: The diffusion autoencoder.
        pool: Aligns and embeds the images.
        probes: The subjects' probes.
        store: Receives the records.
        batch_size: The number of pairs or faces per batch.
    """

    def __init__(self, model: Model, pool: WorkerPool, probes: ProbeSet, store: StudyStore, batch_size: int) -> None:
        self._pool, self._probes, self._store, self._batch_size = pool, probes, store, batch_size
        self._morpher = Morpher(model, batch_size, _FACE_LATENT_CAPACITY)
        # The faces of the current batch and of the next one.
        self._faces: LRUCache[Path, Deferred[Face]] = LRUCache(4 * batch_size)

    def evaluate_pairs(
        self, entries: Mapping[int, PairEntry], attacks: Mapping[str, Settings], groups: Mapping[str, str]
    ) -> Task[None]:
        """Write one `PairRecord` per entry.

        Args:
            entries: The pairs, by record index.
            attacks: The settings to morph each pair with, by name.
            groups: Each subject's group, by name.
        """
        batches, pending = list(batched(entries.items(), self._batch_size)), deque[_PendingPair]()
        for number, batch in enumerate(batches):
            for _, entry in (item for upcoming in batches[number : number + 2] for item in upcoming):
                self._prefetch(entry, needs_faces=bool(attacks))
            progress = Progress("Morphing and scoring pairs", number * self._batch_size, len(entries))
            pending += yield from run_subtask(progress, self._start_pairs(batch, attacks))
            has_overlap = self._pool.is_parallel and number + 1 < len(batches)
            while len(pending) > (len(batch) if has_overlap else 0):
                pair = pending.popleft()
                self._store.write(PAIRS, pair.index, (yield from run_subtask(progress, self._score_pair(pair, groups))))

    def evaluate_faces(self, subjects: Mapping[int, Subject], lpips: Lpips | None) -> Task[None]:
        """Write one `FaceRecord` per subject, with Table IV's reconstructions.

        Args:
            subjects: The subjects, by record index.
            lpips: The perceptual metric, or None if it is not installed.
        """
        for number, batch in enumerate(batched(subjects.items(), self._batch_size)):
            progress = Progress("Reconstructing faces", number * self._batch_size, len(subjects))
            yield from run_subtask(progress, self._reconstruct_batch(dict(batch), lpips))

    def _submit_face(self, subject: Subject) -> Deferred[Face]:
        if subject.photo not in self._faces:
            self._faces[subject.photo] = self._pool.submit(load_face, subject.photo, subject.name)
        return self._faces[subject.photo]

    def _prefetch(self, entry: PairEntry, needs_faces: bool) -> None:
        for subject in entry.subjects:
            self._probes.prefetch(subject)
            if needs_faces:
                self._submit_face(subject)
        if entry.morph:
            self._pool.submit_photo(entry.morph, "The morph")

    def _start_pairs(
        self, batch: Sequence[tuple[int, PairEntry]], attacks: Mapping[str, Settings]
    ) -> Task[list[_PendingPair]]:
        pairs, faces = [_PendingPair(index, entry, entry.problem) for index, entry in batch], {}
        for pair in (pair for pair in pairs if not pair.problem):
            yield Progress("Reading photos", 0, 1)
            try:
                pair.probes = [list(self._probes.get_features(subject).values()) for subject in pair.entry.subjects]
                pair.given_morph = self._read_given_morph(pair.entry.morph) if pair.entry.morph else None
                if attacks:
                    a, b = (self._submit_face(subject).value for subject in pair.entry.subjects)
                    pair.source_energy = (compute_laplacian_energy(a.pixels) + compute_laplacian_energy(b.pixels)) / 2
                    faces[pair.index] = a, b
            except InputError as error:
                pair.problem = str(error)
        for name, settings in attacks.items():
            usable = [pair for pair in pairs if not pair.problem]
            # A pixel average costs less than sending its two faces to a worker.
            if self._pool.is_parallel and not settings.uses_model and settings.method != "average":
                for pair in usable:
                    job = partial(render_baseline, *faces[pair.index], settings)
                    pair.morphs[name] = 0, self._pool.submit_image(job)
                continue
            morphs = yield from _run_batch(self._morpher.morph_pairs, [faces[pair.index] for pair in usable], settings)
            for pair, morph in zip(usable, morphs, strict=True):
                if isinstance(morph, InputError):
                    pair.problem = str(morph)
                else:
                    pair.morphs[name] = morph.nfe, self._pool.submit_image(to_image(morph.pixels))
        return pairs

    def _read_given_morph(self, path: Path) -> ImageFeatures:
        """An image without a detectable face has no embeddings, and so counts as a non-match."""
        try:
            return self._pool.submit_photo(path, "The morph").value
        except NoFaceError:
            return ImageFeatures({}, 0.0)

    def _score_pair(self, pair: _PendingPair, groups: Mapping[str, str]) -> Task[PairRecord]:
        names = [subject.name for subject in pair.entry.subjects]
        if pair.problem:
            return PairRecord(location=pair.entry.location, subjects=names, problem=pair.problem)
        morphs = {GIVEN_MORPHS: MorphRecord(scores=self._compare(pair.given_morph, pair))} if pair.given_morph else {}
        for name, (nfe, features) in pair.morphs.items():
            yield Progress("Scoring", len(morphs), len(pair.morphs))
            ratio = features.value.laplacian_energy / pair.source_energy
            morphs[name] = MorphRecord(
                nfe=nfe, laplacian_energy_ratio=ratio, scores=self._compare(features.value, pair)
            )
        group = " + ".join(sorted({groups.get(name) or "unknown" for name in names}))
        return PairRecord(location=pair.entry.location, subjects=names, group=group, morphs=morphs)

    def _compare(self, morph: ImageFeatures, pair: _PendingPair) -> dict[str, list[list[float | None]]]:
        return {
            matcher.name: [
                [
                    compare_embeddings(matcher, morph.embeddings.get(matcher.name), probe.embeddings[matcher.name])
                    for probe in probes
                ]
                for probes in pair.probes
            ]
            for matcher in self._pool.matchers
        }

    def _reconstruct_batch(self, subjects: Mapping[int, Subject], lpips: Lpips | None) -> Task[None]:
        jobs, faces, problems = {index: self._submit_face(subject) for index, subject in subjects.items()}, {}, {}
        for index, job in jobs.items():
            try:
                faces[index] = job.value
            except InputError as error:
                problems[index] = str(error)
        errors: dict[int, list[ReconstructionError]] = {index: [] for index in faces}
        for steps, solver in product(paper.FORWARD_STEPS, paper.MSE):
            settings = paper.ROUND_TRIP.replace(forward_solver=solver, forward_steps=steps)
            results = yield from _run_batch(self._morpher.reconstruct_faces, list(faces.values()), settings)
            for (index, face), result in zip(faces.items(), results, strict=True):
                if isinstance(result, InputError):
                    problems[index] = str(result)
                else:
                    errors[index].append(_measure_error(to_image(result.pixels), face.image, settings, lpips))
        for index, subject in subjects.items():
            record = (
                FaceRecord(location=subject.name, problem=problems[index])
                if index in problems
                else FaceRecord(location=subject.name, reconstructions=tuple(errors[index]))
            )
            self._store.write(FACES, index, record)


def _run_batch[Item](
    generate: Callable[[Sequence[Item], Settings], Task[list[Morph]]], items: Sequence[Item], settings: Settings
) -> Task[Sequence[Morph | InputError]]:
    """Run `generate` on all items. If that fails, run each item alone, so that only the failing ones get the error."""
    try:
        return (yield from generate(items, settings))
    except InputError as error:
        if len(items) == 1:
            return [error]
    results: list[Morph | InputError] = []
    for item in items:
        results += yield from _run_batch(generate, [item], settings)
    return results


def _measure_error(
    image: Image.Image, original: Image.Image, settings: Settings, lpips: Lpips | None
) -> ReconstructionError:
    return ReconstructionError(
        solver=settings.forward_solver,
        steps=settings.forward_steps,
        mse=compute_mse(np.asarray(image), np.asarray(original)),
        lpips=lpips.compute_distance(image, original) if lpips else None,
    )

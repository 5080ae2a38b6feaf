"""A subject's probes, and the comparisons of bona fide photos with them."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from morphlab.datasets.subjects import Subject
from morphlab.errors import InputError
from morphlab.evaluation.store import hash_readable_photo
from morphlab.evaluation.study_records import BonaFideScores, MatedMismatch, count_bins, create_histogram
from morphlab.evaluation.workers import ImageFeatures, WorkerPool
from morphlab.recognition.matchers import Matcher
from morphlab.tasks import Progress, Task


class ProbeSet:
    """Provides the features of each subject's probes, computed by `pool`."""

    def __init__(self, pool: WorkerPool) -> None:
        self._pool, self._hash_photo = pool, cache(hash_readable_photo)

    def prefetch(self, subject: Subject) -> None:
        """Schedule the subject's probes."""
        for path in subject.probes:
            self._pool.submit_photo(path, subject.name)

    def get_features(self, subject: Subject) -> dict[Path, ImageFeatures]:
        """Return the features of the subject's probes, excluding byte-for-byte copies of the morphed photo.

        Raises:
            InputError: The subject has no such probe, or a probe is unusable.
        """
        paths = [path for path in subject.probes if self._hash_photo(path) != self._hash_photo(subject.photo)]
        if not paths:
            raise InputError(f"{subject.name} has no other photo to use as a probe.")
        return {path: self._pool.submit_photo(path, subject.name).value for path in paths}

    def select_usable_subjects(self, subjects: Sequence[Subject]) -> Task[list[Subject]]:
        """Return the subjects whose photo and probes are usable. The others are reported with their pairs."""
        jobs, usable = [self._pool.submit_photo(subject.photo, subject.name) for subject in subjects], []
        for done, (subject, job) in enumerate(zip(subjects, jobs, strict=True)):
            yield Progress("Embedding the bona fide photos", done, len(subjects))
            with suppress(InputError):
                if job.value and self.get_features(subject):
                    usable.append(subject)
        return usable

    def list_notes(self, subjects: Sequence[Subject]) -> list[tuple[str, str]]:
        """Return the location and the text of each remark on the photos of the usable `subjects`."""
        return [
            (f"{subject.name} ({path.name})", note)
            for subject in subjects
            for path in (subject.photo, *self.get_features(subject))
            for note in self._pool.submit_photo(path, subject.name).value.notes
        ]

    def compare_bona_fide(
        self, subjects: Sequence[Subject], matcher: Matcher, threshold: float | None
    ) -> Task[tuple[BonaFideScores, list[MatedMismatch]]]:
        """Compare each subject's source photo with every subject's probes.

        Args:
            subjects: The result of `select_usable_subjects`.
            matcher: The matcher to compare with.
            threshold: Its threshold, or None if it is not calibrated.

        Returns:
            The mated and non-mated score distributions, and the mated comparisons that do not match.
        """
        probes = [
            (index, path, embedding)
            for index, subject in enumerate(subjects)
            for path, features in self.get_features(subject).items()
            if (embedding := features.embeddings[matcher.name]) is not None
        ]
        owners, embeddings = np.array([probe[0] for probe in probes]), np.array([probe[2] for probe in probes])
        mated, non_mated, mismatches = Counter[int](), Counter[int](), []
        for index, subject in enumerate(subjects):
            yield Progress(f"Comparing the bona fide photos with {matcher.name}", index, len(subjects))
            embedding = self._pool.submit_photo(subject.photo, subject.name).value.embeddings[matcher.name]
            if embedding is None or not probes:
                continue
            scores = matcher.compute_similarity(embedding, embeddings).astype(float)
            mated.update(count_bins(scores[owners == index]))
            non_mated.update(count_bins(scores[owners != index]))
            mismatches += [
                MatedMismatch(
                    subject=subject.name,
                    photo=subject.photo.name,
                    probe=probes[column][1].name,
                    matcher=matcher.name,
                    similarity=scores[column],
                )
                for column in np.flatnonzero(owners == index)
                if threshold is not None and scores[column] <= threshold
            ]
        return BonaFideScores(mated=create_histogram(mated), non_mated=create_histogram(non_mated)), mismatches

"""Runs alignment and dlib in worker processes, because dlib holds the GIL and would leave a GPU idle."""

import signal
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from joblib.externals.loky import ProcessPoolExecutor
from PIL import Image

from morphlab.errors import MorphlabError
from morphlab.faces.face import Face, align_face
from morphlab.faces.frame import Array, to_image
from morphlab.io.photos import read_photo
from morphlab.metrics.image_quality import compute_laplacian_energy
from morphlab.morphing.baselines import create_baseline_morph
from morphlab.morphing.settings import Settings
from morphlab.recognition.matchers import Matcher

type ImageSource = Image.Image | Callable[[], Image.Image | Face]

_WORKER_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}
# Workers exit after this idle time, so that none outlives a parent that was killed. They restart on demand.
_IDLE_TIMEOUT_SECONDS = 300


class Deferred[Value]:
    """A value that `compute` returns on first access. An error is raised again at each access."""

    def __init__(self, compute: Callable[[], Value]) -> None:
        self._compute = compute

    @cached_property
    def value(self) -> Value:
        """The value. Computing it releases `compute` and the images that it references."""
        try:
            value = self._compute()
        except BrokenExecutor as error:
            raise MorphlabError("A worker process was terminated, possibly for lack of memory.") from error
        del self._compute
        return value


@dataclass(frozen=True)
class ImageFeatures:
    """What a study needs of an aligned image.

    Attributes:
        embeddings: By matcher. None if the matcher detects no face.
        laplacian_energy: A measure of fine detail.
        notes: Remarks on the alignment of a photo, such as that it showed several faces.
    """

    embeddings: dict[str, Array | None]
    laplacian_energy: float
    notes: Sequence[str] = ()


class WorkerPool:
    """Computes faces and their features.

    Args:
        matchers: The matchers that embed each image. Only CPU-bound ones, such as dlib, run in the workers.
        worker_count: The number of processes. With 0, a job runs in this process when its value is first accessed.
    """

    def __init__(self, matchers: Sequence[Matcher], worker_count: int = 0) -> None:
        self.matchers, self.is_parallel = matchers, worker_count > 0
        self._executor = (
            ProcessPoolExecutor(
                worker_count, timeout=_IDLE_TIMEOUT_SECONDS, initializer=_ignore_interrupts, env=_WORKER_ENVIRONMENT
            )
            if worker_count
            else None
        )
        self._photo_features: dict[Path, Deferred[ImageFeatures]] = {}

    def close(self) -> None:
        """Terminate the workers, and discard unfinished jobs."""
        if self._executor:
            self._executor.shutdown(kill_workers=True)

    def submit[Value](self, function: Callable[..., Value], *arguments: Any) -> Deferred[Value]:
        """Schedule `function(*arguments)`, which must be picklable."""
        job = partial(function, *arguments)
        return Deferred(self._executor.submit(job).result if self._executor else job)

    def submit_image(self, source: ImageSource) -> Deferred[ImageFeatures]:
        """Schedule the features of an aligned image, or of the image or face that a picklable function returns."""
        job = self.submit(_analyze_image, source, [matcher for matcher in self.matchers if matcher.is_cpu_bound])

        def add_remaining_embeddings() -> ImageFeatures:
            image, features = job.value
            for matcher in self.matchers:
                if matcher.name not in features.embeddings:
                    features.embeddings[matcher.name] = matcher.compute_embedding(image)
            return features

        return Deferred(add_remaining_embeddings)

    def submit_photo(self, path: Path, role: str) -> Deferred[ImageFeatures]:
        """Schedule the features of the face in a photo, once per path. Errors refer to the photo as `role`."""
        if path not in self._photo_features:
            self._photo_features[path] = self.submit_image(partial(load_face, path, role))
        return self._photo_features[path]


def load_face(path: Path, role: str = "Photo") -> Face:
    """Return the aligned face in a photo. Errors refer to the photo as `role`."""
    return align_face(read_photo(path, role))


def render_baseline(face_a: Face, face_b: Face, settings: Settings) -> Image.Image:
    """Return the morph of two faces by a method that uses no model."""
    return to_image(create_baseline_morph(face_a, face_b, settings))


def _analyze_image(source: ImageSource, matchers: Sequence[Matcher]) -> tuple[Image.Image, ImageFeatures]:
    content = source() if callable(source) else source
    image, notes = (content.image, content.get_notes("The photo")) if isinstance(content, Face) else (content, [])
    embeddings = {matcher.name: matcher.compute_embedding(image) for matcher in matchers}
    return image, ImageFeatures(embeddings, compute_laplacian_energy(np.asarray(image)), notes)


def _ignore_interrupts() -> None:
    """Ctrl-C reaches the whole process group; the parent handles it and terminates the workers."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

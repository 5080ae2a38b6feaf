"""Face matchers. Each maps an aligned face to an embedding, and two embeddings to a similarity."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Protocol

import dlib
import face_recognition_models
import numpy as np
import torch
from PIL import Image

from morphlab.artifacts.registry import Artifact
from morphlab.errors import InputError, MorphlabError
from morphlab.faces.frame import Array
from morphlab.faces.landmarks import detect_shape_in_crop
from morphlab.models.dlib_resnet import CHIP_PADDING, CHIP_SIZE, DlibResNet
from morphlab.recognition.crops import CROPS
from morphlab.recognition.registry import DEFAULT_CROP


class Matcher(ABC):
    """A face recognition system.

    Attributes:
        name: Identifies it in scores and calibration files.
        weights_sha256: The digest of a user's weights file. A calibration measured with other weights is ignored.
        is_cpu_bound: Whether it runs on the CPU only and can be pickled, so that worker processes can run it.
    """

    name: str
    weights_sha256: str | None = None
    is_cpu_bound = False

    @abstractmethod
    def compute_embedding(self, image: Image.Image) -> Array | None:
        """Return the embedding of an aligned 256 px RGB face, or None if no face is detected."""

    def compute_similarity(self, first: Array, second: Array) -> Array:
        """Compare embeddings along the last axis, broadcasting over the others. By default, return the dot product."""
        return np.asarray((first * second).sum(-1))

    def describe_runtime(self) -> str:
        """Return the device or the ONNX Runtime execution provider that it runs on, or "" if that is unknown."""
        return ""


@cache
def _load_dlib_network() -> DlibResNet:
    return DlibResNet(Path(face_recognition_models.face_recognition_model_location()))


class DlibMatcher(Matcher):
    """dlib's ResNet. The similarity is 1 minus the Euclidean distance."""

    name = "dlib"
    is_cpu_bound = True

    def compute_embedding(self, image: Image.Image) -> Array | None:
        pixels = np.array(image)
        shape = detect_shape_in_crop(pixels)
        if shape is None:
            return None
        chip = torch.from_numpy(dlib.get_face_chip(pixels, shape, CHIP_SIZE, CHIP_PADDING))
        embedding: Array = _load_dlib_network()(chip[None])[0].double().numpy()
        return embedding

    def compute_similarity(self, first: Array, second: Array) -> Array:
        return np.asarray(1 - np.linalg.norm(first - second, axis=-1))

    def describe_runtime(self) -> str:
        return "cpu"


class Embedder(Protocol):
    """A loaded network of the ArcFace family.

    Attributes:
        runtime: The device or execution provider in use.
    """

    runtime: str

    def embed_crop(self, crop: Array) -> Array:
        """Return the unnormalized embedding of a 112 px uint8 RGB crop."""


class CropMatcher(Matcher):
    """A matcher of the ArcFace family. The similarity is the cosine.

    Args:
        name: The network's name. A threshold is valid for one crop only, so another crop's name is appended to it.
        load_embedder: Called once, on first use.
        crop: A name in `CROPS`.
        weights_sha256: See `Matcher`.
    """

    def __init__(
        self, name: str, load_embedder: Callable[[], Embedder], crop: str, weights_sha256: str | None = None
    ) -> None:
        self.name = name if crop == DEFAULT_CROP else f"{name} ({crop})"
        self.weights_sha256 = weights_sha256
        self._load_embedder, self._crop_face = load_embedder, CROPS[crop]

    @cached_property
    def _embedder(self) -> Embedder:
        return self._load_embedder()

    def compute_embedding(self, image: Image.Image) -> Array | None:
        crop = self._crop_face(image)
        return None if crop is None else _normalize_embedding(self._embedder.embed_crop(crop), self.name)

    def describe_runtime(self) -> str:
        return self._embedder.runtime


def create_fetched_matcher(
    artifact: Artifact, load_embedder: Callable[[Path, torch.device], Embedder], device: torch.device, crop: str
) -> Matcher:
    """Return the matcher whose weights `artifact` installs.

    Raises:
        InputError: The artifact is not installed.
    """
    path = artifact.require_path()
    return CropMatcher(artifact.name, lambda: load_embedder(path, device), crop)


class ObjectMatcher(Matcher):
    """Adapts a user's object.

    Args:
        delegate: Has `compute_embedding(image)`, and optionally `name` (default: its class's name) and
            `compute_similarity(first, second)` for two single embeddings (default: the cosine).

    Raises:
        InputError: `delegate` has no method `compute_embedding`.
    """

    def __init__(self, delegate: Any) -> None:
        if isinstance(delegate, type) or not callable(getattr(delegate, "compute_embedding", None)):
            raise InputError(
                f"A matcher must be a name, a path or an instance with compute_embedding; got {delegate!r}."
            )
        self.name = str(getattr(delegate, "name", type(delegate).__name__))
        self._delegate, self._compare = delegate, getattr(delegate, "compute_similarity", None)

    def compute_embedding(self, image: Image.Image) -> Array | None:
        output = self._delegate.compute_embedding(image)
        if output is None:
            return None
        embedding = np.asarray(output, np.float64).ravel()
        return embedding if self._compare else _normalize_embedding(embedding, self.name)

    def compute_similarity(self, first: Array, second: Array) -> Array:
        if self._compare is None:
            return super().compute_similarity(first, second)
        return np.asarray(np.vectorize(self._compare, signature="(n),(n)->()", otypes=[float])(first, second))


def _normalize_embedding(embedding: Array, matcher_name: str) -> Array:
    norm = np.linalg.norm(embedding)
    if not 0 < norm < np.inf:
        # Not an InputError: a batch must stop, and not skip every photo as invalid.
        raise MorphlabError(f"The matcher {matcher_name} returned an embedding whose norm is {norm}.")
    normalized: Array = embedding / norm
    return normalized

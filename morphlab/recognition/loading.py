"""Creates matchers from names, ONNX files, InsightFace model packs and Python objects."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import torch
from PIL import Image

from morphlab.artifacts.files import compute_sha256
from morphlab.errors import InputError
from morphlab.recognition.insightface import InsightFaceEmbedder, find_model_pack
from morphlab.recognition.matchers import CropMatcher, Matcher, ObjectMatcher
from morphlab.recognition.onnx import OnnxEmbedder
from morphlab.recognition.registry import CROP_NAMES, DEFAULT_CROP, MATCHERS
from morphlab.validation import check_choice

_INSIGHTFACE_PREFIX = "insightface:"


class SupportsEmbedding(Protocol):
    """A user's matcher. `ObjectMatcher` lists its optional attributes."""

    def compute_embedding(self, image: Image.Image) -> Any:
        """Return the embedding of an aligned 256 px RGB face as a vector, or None if no face is detected."""


type MatcherSource = str | os.PathLike[str] | SupportsEmbedding


def load_matchers(
    sources: Sequence[MatcherSource] | None, device: torch.device, crop: str = DEFAULT_CROP
) -> list[Matcher]:
    """Create matchers.

    Args:
        sources: Each is a name in `MATCHERS`; the path of a 112 px ONNX recognition model, which is named by its stem;
            "insightface:PACK"; or an object with `compute_embedding`. None selects every installed registered matcher.
        device: The device of the matchers that can use a GPU.
        crop: The name of the crop that the ArcFace family receives.

    Returns:
        The matchers, in the order of `sources`.

    Raises:
        InputError: A source is invalid or not installed, or two matchers have the same name.
    """
    check_choice("crop", crop, CROP_NAMES)
    if sources is None:
        sources = [spec.name for spec in MATCHERS if spec.is_available]
    if isinstance(sources, str) or not isinstance(sources, Sequence) or not sources:
        raise InputError(f"matchers must be a non-empty list; got {sources!r}.")
    matchers = [_load_matcher(source, device, crop) for source in sources]
    names = [matcher.name for matcher in matchers]
    if len(set(names)) < len(names):
        raise InputError(f"matchers must have distinct names; got {', '.join(names)}.")
    return matchers


def _load_matcher(source: MatcherSource, device: torch.device, crop: str) -> Matcher:
    if source in MATCHERS.names:
        return MATCHERS.get(source).load(device, crop)
    matcher = _load_user_matcher(source, device, crop)
    if matcher.name.removesuffix(f" ({crop})") in MATCHERS.names:
        raise InputError(f"The matcher name {matcher.name!r} is reserved for a built-in matcher. Rename yours.")
    return matcher


def _load_user_matcher(source: MatcherSource, device: torch.device, crop: str) -> Matcher:
    if not isinstance(source, str | os.PathLike):
        return source if isinstance(source, Matcher) else ObjectMatcher(source)
    if isinstance(source, str) and source.startswith(_INSIGHTFACE_PREFIX):
        directory = find_model_pack(source.removeprefix(_INSIGHTFACE_PREFIX))
        pack = InsightFaceEmbedder(directory, device)
        return CropMatcher(directory.name, lambda: pack, crop, compute_sha256(pack.path))
    path = Path(source).expanduser()
    if path.suffix.lower() != ".onnx" or not path.is_file():
        choices = f"{', '.join(MATCHERS.names)}, {_INSIGHTFACE_PREFIX}PACK or the path of an .onnx file"
        raise InputError(f"matcher must be {choices}; got {str(source)!r}.")
    embedder = OnnxEmbedder(path, device)
    return CropMatcher(path.stem, lambda: embedder, crop, compute_sha256(path))

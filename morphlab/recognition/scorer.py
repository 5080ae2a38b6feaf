"""Scores an image against subjects' probes with each selected matcher."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cachetools
import torch
from PIL import Image

from morphlab.faces.face import Face
from morphlab.faces.frame import Array, hash_pixels
from morphlab.recognition.calibration import load_calibrations
from morphlab.recognition.loading import MatcherSource, load_matchers
from morphlab.recognition.matchers import DlibMatcher, Matcher
from morphlab.recognition.registry import DEFAULT_CROP


@dataclass(frozen=True)
class Probe:
    """A photo that an image is compared with.

    Attributes:
        subject: The subject's display name.
        face: The aligned photo.
        is_second_photo: False if it is the photo that was morphed, which inflates the score.
    """

    subject: str
    face: Face
    is_second_photo: bool


@dataclass(frozen=True)
class Score:
    """One matcher's comparison of an image with one probe. The field names are the keys of `--json`.

    Attributes:
        matcher: The matcher's name.
        person: The probe's subject.
        probe: "second photo" or "source photo".
        similarity: None if the matcher detected no face.
        threshold: None, like `false_match_rate` and `match`, if the matcher is not calibrated.
        false_match_rate: The FMR at the threshold.
        match: Whether the similarity exceeds the threshold.
    """

    matcher: str
    person: str
    probe: str
    similarity: float | None
    threshold: float | None
    false_match_rate: float | None
    match: bool | None

    @property
    def verdict(self) -> str:
        """The decision in words: "match", "no match" or "no verdict"."""
        return "no verdict" if self.match is None else "match" if self.match else "no match"

    @property
    def threshold_description(self) -> str:
        """The operating point in words."""
        if self.threshold is None or self.false_match_rate is None:
            return "not calibrated"
        return f"threshold {self.threshold:.3f} at {self.false_match_rate * 100:g}% FMR"


def compare_embeddings(matcher: Matcher, first: Array | None, second: Array | None) -> float | None:
    """Return the similarity of two embeddings, or None if either is None."""
    return None if first is None or second is None else float(matcher.compute_similarity(first, second))


class Scorer:
    """The selected matchers, their calibrations, and a cache of embeddings.

    Args:
        device: The device of the matchers that can use a GPU.
        crop: The name of the crop that the ArcFace family receives.
        calibration: A calibration file to use instead of the user's.
        matchers: See `load_matchers`.

    Attributes:
        matchers: The loaded matchers.
        calibrations: By matcher name, without those that were measured with other weights.
        dlib_matcher: dlib's matcher, whether or not it is selected.
        primary_matcher: The one that is used where a single matcher is needed: the first calibrated one, else dlib.

    Raises:
        InputError: An argument or the calibration file is invalid.
    """

    def __init__(
        self,
        device: torch.device,
        crop: str = DEFAULT_CROP,
        calibration: Path | None = None,
        matchers: Sequence[MatcherSource] | None = None,
    ) -> None:
        self.crop, self._device, self._calibration_path, self._sources = crop, device, calibration, matchers
        self._embeddings = cachetools.LRUCache[object, Array | None](512)
        self._cache_lock = threading.Lock()
        self.reload()

    def reload(self) -> None:
        """Load the matchers and calibrations that are on disk now."""
        matchers = load_matchers(self._sources, self._device, self.crop)
        digests = {matcher.name: matcher.weights_sha256 for matcher in matchers}
        self.calibrations = {
            name: calibration
            for name, calibration in load_calibrations(self._calibration_path).items()
            if calibration.weights_sha256 in (None, digests.get(name))
        }
        calibrated = [matcher for matcher in matchers if matcher.name in self.calibrations]
        self.dlib_matcher = next((matcher for matcher in matchers if isinstance(matcher, DlibMatcher)), DlibMatcher())
        self.matchers, self.primary_matcher = matchers, next(iter(calibrated), self.dlib_matcher)
        self.clear_cache()

    def clear_cache(self) -> None:
        """Delete the cached embeddings."""
        with self._cache_lock:
            self._embeddings.clear()

    @property
    def primary_threshold(self) -> float:
        """The threshold of `primary_matcher`."""
        return self.calibrations[self.primary_matcher.name].threshold

    @property
    def uncalibrated_matchers(self) -> list[Matcher]:
        """The matchers that give no verdict."""
        return [matcher for matcher in self.matchers if matcher.name not in self.calibrations]

    def get_threshold(self, matcher: Matcher) -> float | None:
        """Return the threshold of `matcher`, or None if it is not calibrated."""
        calibration = self.calibrations.get(matcher.name)
        return calibration.threshold if calibration else None

    @cachetools.cachedmethod(
        lambda self: self._embeddings,
        key=lambda self, matcher, image: (matcher, hash_pixels(image)),
        lock=lambda self: self._cache_lock,
    )
    def get_embedding(self, matcher: Matcher, image: Image.Image) -> Array | None:
        """Return `matcher.compute_embedding(image)`, cached by the image's pixels."""
        return matcher.compute_embedding(image)

    def compute_similarity(
        self, first: Image.Image, second: Image.Image, matcher: Matcher | None = None
    ) -> float | None:
        """Compare two aligned faces with `matcher` or `primary_matcher`. Return None if it detects no face in one."""
        matcher = matcher or self.primary_matcher
        return compare_embeddings(matcher, self.get_embedding(matcher, first), self.get_embedding(matcher, second))

    def score(self, image: Image.Image, probes: Sequence[Probe]) -> tuple[Score, ...]:
        """Compare the aligned face `image` with each probe. Scores are ordered by matcher, then by probe."""
        return tuple(self._compute_score(matcher, image, probe) for matcher in self.matchers for probe in probes)

    def _compute_score(self, matcher: Matcher, image: Image.Image, probe: Probe) -> Score:
        similarity = self.compute_similarity(image, probe.face.image, matcher)
        calibration = self.calibrations.get(matcher.name)
        return Score(
            matcher=matcher.name,
            person=probe.subject,
            probe="second photo" if probe.is_second_photo else "source photo",
            similarity=similarity,
            threshold=calibration.threshold if calibration else None,
            false_match_rate=calibration.false_match_rate if calibration else None,
            match=(similarity is not None and similarity > calibration.threshold) if calibration else None,
        )

"""The registry of detectors. Every score is higher for an image that is more likely to be a morph."""

from collections.abc import Callable
from dataclasses import dataclass

from morphlab.demorphing.base import DEFAULT_STRENGTH
from morphlab.demorphing.reference import ReferenceDemorpher
from morphlab.detection.smad import SingleImageDetector
from morphlab.faces.face import Face
from morphlab.faces.frame import to_image
from morphlab.recognition.matchers import Matcher
from morphlab.recognition.scorer import Scorer
from morphlab.registry import Registry
from morphlab.tasks import Progress, Task


@dataclass(frozen=True)
class DetectorInput:
    """The suspected image, an optional trusted live photo, and the components that a detector may load and use.

    D-MAD compares faces with `matcher`, or with the scorer's primary matcher if that is None.
    """

    face: Face
    live: Face | None
    scorer: Scorer
    load_smad: Callable[[], SingleImageDetector]
    load_reference: Callable[[], ReferenceDemorpher]
    matcher: Matcher | None = None


@dataclass(frozen=True)
class DetectorSpec:
    """A registry entry.

    Attributes:
        name: The key in `--json` output and in the held-out scores of a weights file.
        label: The display name.
        compute_score: A task that returns the score.
        needs_live: Whether the detector is differential. It then runs only if a live photo is given.
    """

    name: str
    label: str
    compute_score: Callable[[DetectorInput], Task[float]]
    needs_live: bool = False


def compute_dissimilarity(similarity: float | None) -> float:
    """Return 1 - `similarity`, or 1 if it is None because no face was detected."""
    return 1.0 if similarity is None else 1 - similarity


def _compute_smad_score(inputs: DetectorInput) -> Task[float]:
    yield Progress("Detecting", 0, 1)
    return float(inputs.load_smad().compute_logit_map(inputs.face.pixels).mean())


def _compute_demorphing_score(inputs: DetectorInput) -> Task[float]:
    """De-morphing with the live photo preserves the identity of a bona fide photo, and changes that of a morph."""
    assert inputs.live
    output = yield from inputs.load_reference().recover(inputs.face, inputs.live, DEFAULT_STRENGTH)
    return compute_dissimilarity(inputs.scorer.compute_similarity(to_image(output), inputs.live.image, inputs.matcher))


def _compute_similarity_score(inputs: DetectorInput) -> Task[float]:
    assert inputs.live
    yield Progress("Scoring", 0, 1)
    return compute_dissimilarity(inputs.scorer.compute_similarity(inputs.face.image, inputs.live.image, inputs.matcher))


DETECTORS: Registry[DetectorSpec] = Registry("detector")
SMAD = DETECTORS.register(DetectorSpec("Single image", "S-MAD (single image)", _compute_smad_score))
DMAD = DETECTORS.register(
    DetectorSpec("Differential, by de-morphing", "D-MAD (differential) by de-morphing", _compute_demorphing_score, True)
)
DMAD_BASELINE = DETECTORS.register(
    DetectorSpec("Differential, bare similarity", "D-MAD baseline: similarity only", _compute_similarity_score, True)
)

"""The result of each request: frozen data that holds the request, images and numbers. `reporting` formats it."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from PIL import Image

from morphlab.detection.decisions import Decision, DecisionRule, ErrorRates, Reason
from morphlab.detection.registry import DMAD
from morphlab.experiments import requests
from morphlab.faces.frame import Array
from morphlab.io.provenance import save_png
from morphlab.morphing.settings import Settings
from morphlab.recognition.lpips import Lpips
from morphlab.recognition.scorer import Score


class Runtime(NamedTuple):
    """What computed a result: the model, its key in `MODELS`, its device and precision, and the matchers."""

    model: str
    architecture: str
    device: str
    matchers: tuple[str, ...]
    z_is_thumbnail: bool


@dataclass(frozen=True, eq=False, kw_only=True)
class GeneratedImage:
    """The fields that morphs and reconstructions share.

    Attributes:
        image: 256 x 256 RGB, marked as synthetic.
        settings: The settings used.
        record: The preset, settings, model, device and NFE, as stored in the PNG.
        nfe: The number of function evaluations, including those of a cached encoding.
        seconds: The duration of this call without scoring, which caches may have shortened.
        solver_seconds: The duration of the `nfe` evaluations, or NaN if `is_precomputed`.
        reused_encoding: Whether the latents were cached.
        is_cached: Whether the pixels were cached.
        x_T: Shape (N, 256, 256, 3). For DiM, those of A, the blend and B; otherwise the decoder's input, if any.
        notes: Warnings about the photos.
        runtime: The model, device and matchers.
        scores: One per matcher and subject. Empty in a preview.
    """

    image: Image.Image
    settings: Settings
    record: dict[str, Any]
    nfe: int
    seconds: float
    solver_seconds: float
    reused_encoding: bool
    is_cached: bool
    x_T: Array | None = field(repr=False)
    notes: tuple[str, ...]
    runtime: Runtime
    scores: tuple[Score, ...] = ()

    @property
    def is_precomputed(self) -> bool:
        """Whether the latents or the pixels were shipped with the page, for a bundled example."""
        return math.isnan(self.solver_seconds)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the image and its record to the .png file `path`."""
        save_png(self.image, path)


@dataclass(frozen=True, eq=False)
class MorphResult(GeneratedImage):
    """A morph and the two aligned faces."""

    request: requests.MorphRequest
    face_a: Image.Image
    face_b: Image.Image

    def distances(self, lpips: Lpips) -> dict[str, float]:
        """Compute the LPIPS distance from the morph to faces "A" and "B", given `Lab.lpips`."""
        faces = {"A": self.face_a, "B": self.face_b}
        return {letter: lpips.compute_distance(self.image, face) for letter, face in faces.items()}


@dataclass(frozen=True, eq=False)
class ReconstructionResult(GeneratedImage):
    """A reconstruction and its error against the aligned `face`: MSE on the scale 0 to 1, and LPIPS if fetched."""

    request: requests.ReconstructRequest
    face: Image.Image
    mse: float
    lpips: float | None = None


@dataclass(frozen=True, eq=False)
class BlendSweepResult:
    """Morphs from A to B. In `matching_ranges` of the blend, every calibrated matcher accepts both subjects."""

    request: requests.BlendSweepRequest
    morphs: tuple[MorphResult, ...]
    blends: tuple[float, ...]
    matching_ranges: list[tuple[float, float]]


class Distance(NamedTuple):
    """PSNR in dB (infinite for identical pixels) and LPIPS (None until it is fetched) between two images."""

    psnr: float
    lpips: float | None


class ScoredImage(NamedTuple):
    """An aligned face and its scores against subjects A and B, which are empty in a preview."""

    image: Image.Image
    scores: tuple[Score, ...] = ()


@dataclass(frozen=True, eq=False)
class CompareResult:
    """One morph per setting, another tool's `external` morph, and a `control` without diffusion.

    `distances` are from the first of `sides` to each other one, and then to the control.
    """

    request: requests.CompareRequest
    morphs: tuple[MorphResult, ...]
    control: MorphResult
    distances: tuple[Distance, ...] = ()
    external: ScoredImage | None = None

    @property
    def sides(self) -> tuple[MorphResult | ScoredImage, ...]:
        """The compared images: `morphs`, then `external` if there is one."""
        return (*self.morphs, self.external) if self.external else self.morphs


@dataclass(frozen=True, eq=False)
class IdentityResult:
    """One row per z, and one column per item of `x_T`: A, the blend, B and white noise. Nothing is composited."""

    request: requests.IdentityRequest
    rows: tuple[tuple[ScoredImage, ...], ...]
    x_T: Array = field(repr=False)
    runtime: Runtime


class SweepPoint(NamedTuple):
    """One sampler, grid and N: the model's output, and its PSNR in dB against the converged solution."""

    settings: Settings
    psnr: float
    image: Image.Image


@dataclass(frozen=True, eq=False)
class StepSweepResult:
    """Every sampler and grid at each N, and the solution of `converged_settings`. No image is composited."""

    request: requests.StepSweepRequest
    points: tuple[SweepPoint, ...]
    converged: Image.Image
    converged_settings: Settings
    runtime: Runtime


class TraceFrame(NamedTuple):
    """One solver step of the stage "Encoding" or "Decoding", or the single frame of "Output" or "Compositing"."""

    stage: str
    step: int
    step_count: int
    t: float
    x_t: Array
    prediction: Image.Image


@dataclass(frozen=True, eq=False)
class TraceResult:
    """The steps from face A to its x_T, and from the blended x_T to the morph, which is the last `prediction`."""

    request: requests.TraceRequest
    frames: tuple[TraceFrame, ...]
    runtime: Runtime


@dataclass(frozen=True, eq=False)
class NoiseResult:
    """The paper's Figures 3 and 4. The last three attributes are empty in a preview.

    Attributes:
        request: The request.
        control: The blend at noise level 0, which uses no diffusion.
        injected: The morph decoded from the noised blend.
        encoded: The DiM morph with the same sampler.
        levels: The morph at each of several noise levels.
        from_encoded: Face A decoded from its own x_T.
        from_white: Face A decoded from white noise, with the same z.
    """

    request: requests.NoiseRequest
    control: MorphResult
    injected: MorphResult
    encoded: MorphResult
    levels: tuple[MorphResult, ...] = ()
    from_encoded: ReconstructionResult | None = None
    from_white: MorphResult | None = None


class ReconstructionControl(NamedTuple):
    """The face predicted from z alone, in one evaluation at x_T = 0 with no solver, and its error."""

    image: Image.Image
    mse: float
    lpips: float | None
    scores: tuple[Score, ...]


@dataclass(frozen=True, eq=False)
class ReconstructionTableResult:
    """Every forward solver at each N_F, in order of N_F, and the control without diffusion."""

    request: requests.ReconstructionTableRequest
    reconstructions: tuple[ReconstructionResult, ...]
    control: ReconstructionControl


class NoiseLevelImages(NamedTuple):
    """A de-morpher's noised input and its two outputs at timestep `t`."""

    t: int
    images: tuple[Image.Image, ...]


class TrainingOverlap(NamedTuple):
    """How the input's subjects relate to a de-morpher's training set.

    Attributes:
        training_subject_count: The size of the training set.
        is_training_subject: For each distinct subject of the input, whether it is in the training set. Empty if a
            subject's name is unknown.
        is_held_out: Whether the input's pair was excluded from training.
    """

    training_subject_count: int
    is_training_subject: dict[str, bool]
    is_held_out: bool


@dataclass(frozen=True, eq=False, kw_only=True)
class DemorphResult:
    """The faces recovered from one image. A similarity is None where the matcher detects no face.

    Attributes:
        request: The request.
        image: The aligned input.
        images: Two outputs; none if the de-morpher declines; one with a reference.
        record: The method and model, as stored in each output's PNG.
        matcher: The name of the matcher behind every similarity.
        threshold: That matcher's decision threshold.
        similarities: One row per output and one for the input; one column per face of `request.targets`.
        output_similarity: The similarity of the two outputs to each other.
        is_copy: Whether the de-morpher returned the input as both outputs.
        nearest_subjects: Per output, the training subject to which it is more similar than to the input, if any.
        training_overlap: None for the reference method, which is not trained on subjects.
        levels: The outputs at each noise level of the de-morpher.
    """

    request: requests.DemorphRequest
    image: Image.Image
    images: tuple[Image.Image, ...]
    record: dict[str, Any]
    matcher: str
    threshold: float
    similarities: list[list[float | None]]
    output_similarity: float | None
    is_copy: bool = False
    nearest_subjects: tuple[str | None, ...] = (None,)
    training_overlap: TrainingOverlap | None = None
    levels: tuple[NoiseLevelImages, ...] = ()

    @property
    def declined(self) -> bool:
        """Whether the de-morpher withheld its outputs."""
        return not self.images


@dataclass(frozen=True)
class Reading:
    """One detector's score, which is higher for an image that is more like a morph, and its decision.

    Attributes:
        detector: The detector's name.
        label: Its display name.
        score: The score.
        held_out: The scores of held-out clean images by kind, if they were measured.
        decision: "morph", "bona fide" or "inconclusive".
        reason: Why the decision is inconclusive, or None.
        rule: The thresholds and limits at the request's BPCER, or None if the detector is uncalibrated.
        rates: The error rates of `rule` on the test subjects.
    """

    detector: str
    label: str
    score: float
    held_out: Mapping[str, Sequence[float]] = field(repr=False)
    decision: Decision
    reason: Reason | None
    rule: DecisionRule | None = field(repr=False)
    rates: ErrorRates | None = field(repr=False)


@dataclass(frozen=True, eq=False)
class DetectionResult:
    """Every applicable detector's reading of `image`, with the S-MAD network's logit map and training metadata."""

    request: requests.DetectRequest
    image: Image.Image
    logit_map: Array = field(repr=False)
    readings: tuple[Reading, ...]
    backbone: str
    trained_on: str
    dataset: str
    matcher: str

    @property
    def score(self) -> float:
        """The S-MAD score: the mean of the logit map."""
        return float(self.logit_map.mean())

    @property
    def leading_reading(self) -> Reading:
        """The reading of D-MAD by de-morphing if there is a live photo, and otherwise that of S-MAD."""
        return next((reading for reading in self.readings if reading.detector == DMAD.name), self.readings[0])

    @property
    def decision(self) -> Decision:
        """The decision of `leading_reading`."""
        return self.leading_reading.decision


type Result = (
    MorphResult
    | ReconstructionResult
    | BlendSweepResult
    | CompareResult
    | StepSweepResult
    | TraceResult
    | IdentityResult
    | NoiseResult
    | ReconstructionTableResult
    | DemorphResult
    | DetectionResult
)

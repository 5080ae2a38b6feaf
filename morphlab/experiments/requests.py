"""One frozen, validated request per feature. Its result, labels and command all derive from it."""

from typing import Annotated, Self

from pydantic import Field, InstanceOf, field_validator, model_validator

from morphlab.demorphing.base import DEFAULT_STRENGTH, MAX_STRENGTH
from morphlab.demorphing.registry import DEMORPHERS
from morphlab.detection.decisions import DEFAULT_BPCER, MAX_BPCER, MIN_BPCER
from morphlab.detection.degradations import MAX_BLUR, MIN_JPEG_QUALITY, NO_JPEG
from morphlab.errors import InputError
from morphlab.experiments import paper
from morphlab.faces.face import Face
from morphlab.morphing.settings import Settings, StepCount
from morphlab.validation import FrozenModel, Range

DEFAULT_FRAMES = 11
DEFAULT_GAIN, MAX_GAIN = 16, 64
STEP_COUNTS = (3, 5, 10, 20, 50, 100)
EXTERNAL_MORPH_NAME = "Another tool's morph"
LONDON_CREDIT = "Photos: Face Research Lab London Set (DeBruine & Jones 2017), CC BY 4.0."
EXAMPLES_CREDIT = "Example faces: composites of the Face Research Lab London Set (DeBruine & Jones 2017), CC BY 4.0."

StepCounts = Annotated[tuple[StepCount, ...], Field(min_length=1)]


class FaceInput(FrozenModel):
    """One photo of a request.

    Attributes:
        name: The display name, such as "Man 1".
        argument: Its command-line argument: "example:NAME", a path or a placeholder.
        key: The hash of the aligned pixels, which represents `face` in JSON and in comparisons.
        face: The aligned face.
        subject: The subject's name in its data set, or None if it is unknown.
        credit: The data credit for captions.
    """

    name: str
    argument: str
    key: str
    face: InstanceOf[Face] = Field(exclude=True, repr=False)
    subject: str | None = None
    credit: str | None = None

    @classmethod
    def from_face(
        cls, face: Face, name: str = "A", argument: str = "A.jpg", subject: str | None = None, credit: str | None = None
    ) -> Self:
        """Create an input whose `key` is that of `face`. The other arguments are the attributes of the same names."""
        return cls(name=name, argument=argument, key=face.key.hex(), face=face, subject=subject, credit=credit)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FaceInput) and self.model_dump() == other.model_dump()

    def __hash__(self) -> int:
        return hash(self.key)


class PairInput(FrozenModel):
    """The two photos to morph. A morph is scored against each subject's probe, or else against the morphed photo."""

    a: FaceInput
    b: FaceInput
    probe_a: FaceInput | None = None
    probe_b: FaceInput | None = None


class BaseRequest(FrozenModel):
    """A request for `model`, which is a name in `MODELS` or the path of a weights file."""

    model: str


class PairRequest(BaseRequest):
    """A request on one pair with one value of the settings."""

    pair: PairInput
    settings: Settings

    def create_morph_request(self, **changes: object) -> MorphRequest:
        """Create the request for a single morph of this pair, with `changes` applied to the settings."""
        return MorphRequest(model=self.model, pair=self.pair, settings=self.settings.replace(**changes))


class MorphRequest(PairRequest):
    """One morph by any method, with its scores."""


class BlendSweepRequest(PairRequest):
    """The morph at `frames` evenly spaced blends from 0 to 1."""

    frames: Annotated[int, Range(2, 101)] = DEFAULT_FRAMES


class NoiseRequest(PairRequest):
    """Noise injection at the `level` and `seed` of the settings and at several other levels, beside the DiM morph."""


class DimRequest(PairRequest):
    """A request that needs an encoded x_T."""

    @field_validator("settings")
    @classmethod
    def _check_method(cls, settings: Settings) -> Settings:
        if settings.method != "dim":
            raise InputError(f"This sweep needs a diffusion morph; the method {settings.method!r} encodes no x_T.")
        return settings


class StepSweepRequest(DimRequest):
    """The error of every sampler and grid at each N in `counts`, from one x_T."""

    counts: StepCounts = STEP_COUNTS


class TraceRequest(DimRequest):
    """x_t and the predicted image at each step of one morph."""


class IdentityRequest(DimRequest):
    """The z of A, the blend and B, each decoded from the x_T of A, the blend and B, and from white noise."""

    @field_validator("settings")
    @classmethod
    def _separate_subjects(cls, settings: Settings) -> Settings:
        """Registration and the pre-morph would mix both subjects into every cell."""
        return settings.replace(register=False, pre_morph=False)

    @property
    def z_blends(self) -> tuple[float, float, float]:
        """The weight of B in each row's z."""
        return 0, self.settings.blend if self.settings.z_blend is None else self.settings.z_blend, 1


class CompareRequest(BaseRequest):
    """One morph per item of `settings`, then another tool's `external` morph. `gain` amplifies the differences."""

    pair: PairInput
    settings: tuple[Settings, ...]
    gain: Annotated[float, Range(1, MAX_GAIN)] = DEFAULT_GAIN
    external: FaceInput | None = None

    @model_validator(mode="after")
    def _check_side_count(self) -> Self:
        if len(self.settings) + bool(self.external) < 2:
            raise InputError(
                f"A comparison needs two settings or more, or one and another tool's morph; got {len(self.settings)}."
            )
        return self


class ReconstructRequest(BaseRequest):
    """One face encoded and decoded again."""

    face: FaceInput
    settings: Settings


class ReconstructionTableRequest(BaseRequest):
    """One face reconstructed by every forward solver at each N_F in `counts`: the paper's Table IV."""

    face: FaceInput
    settings: Settings
    counts: StepCounts = paper.FORWARD_STEPS


class DemorphRequest(BaseRequest):
    """De-morphing of a photo, or of the result of a `MorphRequest`.

    Attributes:
        image: The suspected morph.
        method: A name in `DEMORPHERS`. Ignored if there is a `reference`.
        reference: Another photo of one contributing subject. The other subject is then recovered with `model`.
        strength: The assumed weight of the reference subject in the morph.
        truths: Up to two photos of the true subjects, to score the outputs against.
    """

    image: FaceInput | MorphRequest
    method: str = "sdemorph"
    reference: FaceInput | None = None
    strength: Annotated[float, Range(0, MAX_STRENGTH)] = DEFAULT_STRENGTH
    truths: tuple[FaceInput, ...] = Field((), max_length=2)

    @field_validator("method")
    @classmethod
    def _check_registered(cls, method: str) -> str:
        return DEMORPHERS.get(method).name

    @property
    def targets(self) -> tuple[FaceInput, ...]:
        """The faces that the outputs are scored against: the reference, then the truths."""
        return (self.reference, *self.truths) if self.reference else self.truths


class DetectRequest(BaseRequest):
    """Detection on a photo or on the result of a `MorphRequest`. A trusted `live` photo adds the D-MAD detectors.

    The decisions are made at `bpcer`. The last three fields are a `Degradation` of `image`.
    """

    image: FaceInput | MorphRequest
    live: FaceInput | None = None
    bpcer: Annotated[float, Range(MIN_BPCER, MAX_BPCER)] = DEFAULT_BPCER
    blur: Annotated[float, Range(0, MAX_BLUR)] = 0.0
    print_scan: Annotated[float, Range(0, 1)] = 0.0
    jpeg_quality: Annotated[int, Range(MIN_JPEG_QUALITY, NO_JPEG)] = NO_JPEG


type Request = (
    MorphRequest
    | BlendSweepRequest
    | NoiseRequest
    | StepSweepRequest
    | TraceRequest
    | IdentityRequest
    | CompareRequest
    | ReconstructRequest
    | ReconstructionTableRequest
    | DemorphRequest
    | DetectRequest
)

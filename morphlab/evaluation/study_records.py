"""The records that a vulnerability study stores for each finished work item."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from morphlab.evaluation.store import StoredModel
from morphlab.io.paths import to_printable

PAIRS, FACES, PHOTOS, DATASET = "pairs", "faces", "photos", "dataset"
GIVEN_MORPHS = "given morphs"
BINS_PER_UNIT = 200

# Text that can contain a file name which is not valid UTF-8.
Text = Annotated[str, AfterValidator(to_printable)]
Tally = Annotated[int, Field(ge=0, le=10**15)]
Histogram = dict[Annotated[str, Field(pattern=r"^-?\d{1,9}(\.\d+)?$")], Tally]


def count_bins(scores: Iterable[float]) -> Counter[int]:
    """Count `scores` by the upper edge of their bin, in units of 1 / BINS_PER_UNIT. NaN is omitted."""
    return Counter(math.ceil(score * BINS_PER_UNIT) for score in scores if not math.isnan(score))


def create_histogram(counts: Counter[int]) -> Histogram:
    """Key the result of `count_bins` by upper edge, so that the fraction of scores above any edge is exact."""
    return {f"{edge / BINS_PER_UNIT:.3f}": counts[edge] for edge in sorted(counts)}


class MorphRecord(StoredModel):
    """One morph. `scores[matcher][subject][probe]` is a similarity, or None if the matcher detected no face."""

    nfe: int | None = None
    laplacian_energy_ratio: Annotated[float | None, Field(alias="detail")] = None
    scores: dict[str, Annotated[list[list[float | None]], Field(min_length=2, max_length=2)]]


class PairRecord(StoredModel):
    """One pair: its morphs by attack, or the reason why it was skipped."""

    location: Annotated[Text, Field(alias="where")]
    subjects: Annotated[list[Text], Field(alias="people")]
    problem: Text | None = None
    group: Text = ""
    morphs: dict[str, MorphRecord] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_is_complete(self) -> Self:
        if not self.problem and not (self.morphs and len(self.subjects) == 2):
            raise ValueError("either problem, or morphs and two subjects, must be set")
        return self


class ReconstructionError(StoredModel):
    """The error of one forward solver at one N_F: for one face, or the mean over `face_count` faces."""

    solver: str
    steps: Tally
    face_count: Annotated[Tally, Field(alias="faces")] = 1
    mse: float
    lpips: float | None


class FaceRecord(StoredModel):
    """One subject's reconstructions for Table IV, or the reason why the subject was skipped."""

    location: Annotated[Text, Field(alias="where")]
    problem: Text | None = None
    reconstructions: Annotated[tuple[ReconstructionError, ...], Field(alias="round_trips")] = ()


class BonaFideScores(StoredModel):
    """One matcher's similarities between the source photos and the probes."""

    mated: Annotated[Histogram, Field(alias="same person")]
    non_mated: Annotated[Histogram, Field(alias="different people")]


class MatedMismatch(StoredModel):
    """A subject's probe that does not match the same subject's source photo."""

    subject: Text
    photo: Text
    probe: Text
    matcher: str
    similarity: float


class DatasetRecord(StoredModel):
    """What a study ran on.

    Attributes:
        name: The name of the subjects' directory.
        layout: How that directory was interpreted.
        subject_count: The number of subjects in the scored pairs.
        composite_count: How many of them are bundled examples, which are composites of several faces.
        skipped: The path and the reason for each image that belongs to no subject.
        notes: The location and the text of each remark on a photo that was used.
        mismatches: The mated comparisons that do not match.
    """

    name: Text
    layout: Text
    subject_count: Tally
    composite_count: Tally
    skipped: list[tuple[Text, Text]]
    notes: list[tuple[Text, Text]]
    mismatches: list[MatedMismatch]

"""The outcome of each input of a de-morphing evaluation, from which SDeMorph's claims are evaluated."""

from morphlab.evaluation.store import StoredModel
from morphlab.evaluation.study_records import Text

TRAINING_SUBJECTS, UNSEEN_SUBJECTS = "Training subjects", "Unseen subjects"
DEMORPHER, GALLERY_LOOKUP, INPUT_TWICE = "The de-morpher", "Gallery lookup", "The input twice"


class DemorphingTrial(StoredModel):
    """One input and one method.

    Attributes:
        subjects: The morph's two subjects, or the one subject of a bona fide photo.
        success_rate: For a morph, the fraction of its two subjects that were restored. For a bona fide photo, 1 if
            both outputs match it, and otherwise 0.
        output_similarity: The similarity of the two outputs to each other.
    """

    subjects: list[Text]
    success_rate: float
    output_similarity: float


class DemorphingCondition(StoredModel):
    """The trials of one method on one group of subjects. `attack` is a preset, or None for bona fide photos."""

    group: str
    attack: str | None
    method: str
    trials: list[DemorphingTrial]

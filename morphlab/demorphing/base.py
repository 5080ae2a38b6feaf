"""The interface of a reference-free de-morpher, and the limits of reference-based de-morphing."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from morphlab.errors import InputError

if TYPE_CHECKING:
    from morphlab.faces.face import Face
    from morphlab.faces.frame import Array

DEFAULT_STRENGTH, MAX_STRENGTH = 0.4, 0.6


@dataclass(frozen=True)
class Separation:
    """A de-morpher's answer.

    Attributes:
        outputs: Two float (256, 256, 3) arrays in [0, 255], in no particular order; empty if the method declines.
        is_copy: Whether a rule returned the input twice in place of computed outputs.
        metadata: Method-specific values, which are recorded in the output images.
    """

    outputs: tuple[Array, ...]
    is_copy: bool = False
    metadata: dict[str, Any] = field(default_factory=dict)


class Demorpher(ABC):
    """Recovers two faces from one image.

    Attributes:
        name: Identifies the weights or gallery in use.
        subjects: The subjects that it was trained on, or stores.
        held_out_pairs: Pairs of those subjects whose morphs were excluded from training.
        subject_embeddings: dlib's embeddings of each training subject's photos, shaped (photos, 128); may be empty.
        noise_levels: The levels that `separate_at_level` is shown at, descending to 0; empty if it has none.
    """

    name: str
    subjects: Sequence[str] = ()
    held_out_pairs: Sequence[tuple[str, str]] = ()
    subject_embeddings: Mapping[str, Array] = {}
    noise_levels: Sequence[int] = ()

    @abstractmethod
    def separate(self, face: Face) -> Separation:
        """Return the two faces that `face` is a morph of."""

    def separate_at_level(self, face: Face, t: int) -> tuple[Array, ...]:
        """Return the input at noise level `t`, and the two outputs at that level.

        Raises:
            InputError: The method has no noise levels.
        """
        raise InputError(f"The de-morpher {self.name!r} has no noise levels.")

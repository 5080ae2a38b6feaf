"""The request for a vulnerability study."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import StrictBool, model_validator

from morphlab.errors import InputError
from morphlab.morphing.settings import Settings
from morphlab.validation import FrozenModel, Range

Count = Annotated[int, Range(1, 10**6)]


class StudyRequest(FrozenModel):
    """Morph many pairs and score the morphs. The pairs come from exactly one of `pairs`, `closest` and `morphs`.

    Attributes:
        model: A model's name or weights file.
        subjects: The directory of subjects.
        output: The directory for the results. A study that it already holds is resumed.
        settings: The attacks. Defaults to the model's default preset, unless `morphs` or `paper` is set.
        pairs: A pair list.
        closest: The number of most similar pairs to use from each group.
        morphs: A directory of another tool's morphs.
        by: The column of `table` that defines the groups.
        table: The subject table. Defaults to people.csv in `subjects`.
        every: Use every n-th pair, and for Table IV every n-th subject.
        paper: Add the settings of the paper's tables, and Table IV's reconstructions.
        rank: This process's index among those that share the study.
        world_size: The number of processes that share the study.
    """

    model: str
    subjects: Path
    output: Path
    settings: tuple[Settings, ...] = ()
    pairs: Path | None = None
    closest: Count | None = None
    morphs: Path | None = None
    by: str | None = None
    table: Path | None = None
    every: Count = 1
    paper: StrictBool = False
    rank: int = 0
    world_size: Count = 1

    @model_validator(mode="after")
    def _check_pair_source(self) -> Self:
        if [self.pairs, self.closest, self.morphs].count(None) != 2:
            raise InputError("Exactly one of pairs, closest and morphs is required for a study.")
        return self

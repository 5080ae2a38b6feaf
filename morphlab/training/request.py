"""The options of a training run. This module can be imported without torch."""

from pathlib import Path
from typing import Annotated, Literal

from morphlab.validation import FrozenModel, Range

type NetworkName = Literal["compact", "diffae-small", "demorpher"]
# The default number of steps and batch size.
SCHEDULES: dict[NetworkName, tuple[int, int]] = {
    "compact": (36_000, 8),
    "diffae-small": (6000, 48),
    "demorpher": (1500, 32),
}


class TrainingRequest(FrozenModel):
    """What `morphlab train` runs. Its `--help` describes each field."""

    directory: Path
    output: Path
    network: NetworkName
    steps: Annotated[int, Range(1, 10**9)]
    batch: Annotated[int, Range(1, 4096)]
    save_every: Annotated[int, Range(1, 10**9)] = 200
    seed: Annotated[int, Range(0, 10**9)] = 0
    device: str | None = None
    aligned: bool = False
    masks: Path | None = None
    start: str | None = None
    from_scratch: Literal[128, 256] | None = None
    hold_out: Path | None = None
    first_photos: bool = False
    others: Path | None = None

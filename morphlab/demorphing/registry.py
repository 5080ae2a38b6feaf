"""The registry of reference-free de-morphing methods."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from morphlab.demorphing.base import Demorpher
from morphlab.errors import InputError
from morphlab.lazy import defer_import
from morphlab.registry import Registry

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True)
class DemorpherSpec:
    """A de-morphing method.

    Attributes:
        name: The value of `method` and `--method`.
        label: The name in the page and in figures.
        description: One sentence on how it works.
        load: Builds the de-morpher from a weights file (None for its default) on a device.
        weights_format: The format name of the weights files that it reads, if any.
    """

    name: str
    label: str
    description: str
    load: Callable[[Path | None, torch.device], Demorpher]
    weights_format: str | None = None

    def can_read(self, weights: Path) -> bool:
        """Return whether `weights` is in this method's format."""
        from morphlab.io.tensor_files import TensorFormat  # imports torch, which `--help` must not

        return self.weights_format is not None and TensorFormat(self.weights_format, 1).matches(weights)


DEMORPHERS: Registry[DemorpherSpec] = Registry("method")
SDEMORPH = DEMORPHERS.register(
    DemorpherSpec(
        "sdemorph",
        "SDeMorph",
        "A branched U-Net draws both subjects from the morph alone. It restores only subjects that it was trained on.",
        defer_import("morphlab.demorphing.sdemorph:SDeMorph"),
        "sdemorph-weights",
    )
)
GALLERY = DEMORPHERS.register(
    DemorpherSpec(
        "gallery",
        "Gallery lookup",
        "A baseline without a network: it returns the two stored photos that best explain the input.",
        defer_import("morphlab.demorphing.gallery:load_gallery"),
        "demorpher-weights",
    )
)


def get_default_method(weights: Path | None) -> str:
    """Return the name of the method that reads `weights`, or of the first one if no file is given.

    Raises:
        InputError: No registered method reads `weights`.
    """
    for spec in DEMORPHERS:
        if weights is None or spec.can_read(weights):
            return spec.name
    raise InputError(f"{weights} is not a de-morpher weights file from `morphlab train`.")


def load_demorpher(method: str, weights: Path | None, device: torch.device) -> Demorpher:
    """Load `method` from `weights` if that file is in its format, and otherwise with its default weights.

    Raises:
        InputError: `method` is unknown, or no registered method reads `weights`.
    """
    return DEMORPHERS.get(method).load(weights if get_default_method(weights) == method else None, device)

"""The diffusion autoencoders. This module can be imported without torch."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from morphlab.artifacts.registry import ARTIFACTS, Artifact, HubFile
from morphlab.errors import InputError
from morphlab.io.paths import ASSETS_DIRECTORY
from morphlab.lazy import defer_import
from morphlab.registry import Registry

if TYPE_CHECKING:
    from morphlab.models.model import Autoencoder

type ModelSource = str | os.PathLike[str]


@dataclass(frozen=True)
class ModelSpec:
    """A diffusion autoencoder.

    Attributes:
        name: The value of `--model`.
        label: The display name.
        description: One sentence for the help text and the page.
        weights: A shipped file, or the artifact that installs the weights.
        weights_format: The `format` in the metadata of this model's files, by which a path is assigned to it.
        load: Reads a weights file.
        default_preset: The preset that applies when none is given.
        turbo_overrides: Settings that replace those of the preset "turbo".
        registers_by_default: The default of the `register` setting.
        is_paper_network: Whether it is the network that Fast-DiM evaluates.
        caveat: A sentence that is shown with its results.
        is_slow_on_cpu: Whether a morph takes minutes on a CPU, so that the time is estimated first.
        reads_foreign_checkpoints: Whether it is tried for files that have no model's `weights_format`.
    """

    name: str
    label: str
    description: str
    weights: Path | Artifact
    weights_format: str
    load: Callable[[Path], Autoencoder]
    default_preset: str = "turbo"
    turbo_overrides: Mapping[str, Any] = field(default_factory=dict, compare=False)
    registers_by_default: bool = False
    is_paper_network: bool = False
    caveat: str = ""
    is_slow_on_cpu: bool = False
    reads_foreign_checkpoints: bool = False

    @property
    def artifact(self) -> Artifact | None:
        """The download that installs the weights, or None if they are shipped."""
        return self.weights if isinstance(self.weights, Artifact) else None

    @property
    def weights_path(self) -> Path:
        """The location of the weights, whether or not they are installed."""
        return self.weights.path if isinstance(self.weights, Artifact) else self.weights

    @property
    def is_available(self) -> bool:
        """Whether the weights are installed."""
        return self.weights_path.is_file()


MODELS = Registry[ModelSpec]("model")
MODELS.register(
    ModelSpec(
        name="compact",
        label="Compact",
        description="A small built-in model: z is a thumbnail, and the network adds the detail.",
        weights=ASSETS_DIRECTORY / "compact.safetensors",
        weights_format="compact-weights",
        load=defer_import("morphlab.models.compact:load_compact"),
        # This grid skips the high noise levels, at which a model with a learned z generates the face.
        turbo_overrides={"forward_steps": 6, "steps": 6, "grid": "low-noise"},
        registers_by_default=True,
        caveat="compact is not the paper's network, and cannot settle the paper's figures.",
    )
)
MODELS.register(
    ModelSpec(
        name="diffae-small",
        label="DiffAE small",
        description="A small diffusion autoencoder: z is learned, and the network draws the face.",
        weights=ASSETS_DIRECTORY / "diffae-small.safetensors",
        weights_format="diffae-small-weights",
        load=defer_import("morphlab.models.diffae_small:load_diffae_small"),
        turbo_overrides={"solver": "unipc"},
        caveat="diffae-small follows the method, but is not the paper's network: it has 3% of its parameters.",
    )
)
MODELS.register(
    ModelSpec(
        name="diffae",
        label="DiffAE",
        description="The paper's Diffusion Autoencoder, with 168 million parameters.",
        weights=ARTIFACTS.register(
            Artifact(
                "diffae",
                "The paper's model, DiffAE FFHQ-256",
                1400,
                "Non-commercial (trained on FFHQ, CC BY-NC-SA 4.0); do not redistribute",
                install=defer_import("morphlab.models.diffae:install_diffae"),
                files=[HubFile("alexkrz/diffae-ffhq256", "ffhq_autoenc_model.pt")],
                manual_instructions="The authors' ffhq256_autoenc/last.ckpt is linked at github.com/phizaz/diffae.",
            )
        ),
        weights_format="diffae-weights",
        load=defer_import("morphlab.models.diffae:load_diffae"),
        default_preset="fast-dim-ode",
        is_paper_network=True,
        is_slow_on_cpu=True,
        reads_foreign_checkpoints=True,
    )
)


def get_default_model(device_type: str) -> str:
    """Return the name of the paper's network if it is installed and `device_type` is a GPU, else the first model's."""
    preferred = [spec.name for spec in MODELS if spec.is_paper_network and spec.is_available and device_type != "cpu"]
    return (preferred or MODELS.names)[0]


def resolve_model(source: ModelSource) -> tuple[ModelSpec, Path]:
    """Find a model's entry and weights file without loading it.

    Args:
        source: A name in `MODELS`, or the path of a weights file.

    Returns:
        The entry and the file.

    Raises:
        InputError: `source` is neither, or names a model whose weights are not installed.
    """
    if source in MODELS.names:
        spec = MODELS.get(source)
        return spec, spec.artifact.require_path() if spec.artifact else spec.weights_path
    if not (isinstance(source, str | os.PathLike) and os.path.isfile(source)):  # noqa: PTH113
        raise InputError(f"model must be {', '.join(MODELS.names)} or the path of a weights file; got {str(source)!r}.")

    from morphlab.io.tensor_files import TensorFormat

    specs = [spec for spec in MODELS if TensorFormat(spec.weights_format, 1).matches(Path(source))]
    return (specs or [spec for spec in MODELS if spec.reads_foreign_checkpoints])[0], Path(source)

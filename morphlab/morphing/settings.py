"""The validated settings of a morph, shared by the page, the command line, the library and stored files."""

import warnings
from typing import Annotated, Any, Self

from pydantic import Field, StrictBool, ValidationInfo, field_validator

from morphlab.diffusion.grids import GRIDS
from morphlab.diffusion.interpolation import INTERPOLATIONS
from morphlab.diffusion.solvers import SOLVERS
from morphlab.validation import FrozenModel, Range, check_choice

MAX_STEPS = 1000
MAX_SEED = 2**32 - 1
CHOICE_FIELDS = ("method", "forward_solver", "solver", "grid", "interpolation")
# The differences between the "diffae" forward solver and DDIM.
QUIRKS = {"clamp": "Clamp x0", "stride": "Grid 0, d, 2d, …", "jump": "Last jump to pure noise"}
_METHODS = {
    "dim": "DiM",
    "noise": "Noise injection",
    "landmark": "Landmark morph",
    "registered": "Registered blend",
    "average": "Pixel average",
}
_SAMPLING_FIELDS = ("z_blend", "solver", "steps", "grid", "register")
_FIELDS_BY_METHOD = {
    "dim": ("forward_solver", "forward_steps", "interpolation", "pre_morph", *_SAMPLING_FIELDS),
    "noise": ("level", "seed", *_SAMPLING_FIELDS),
}

Fraction = Annotated[float, Range(0, 1)]
StepCount = Annotated[int, Range(1, MAX_STEPS)]


def get_choices(field: str) -> dict[str, str]:
    """Return the label of each valid value of `field`, one of `CHOICE_FIELDS`, as the registries stand now."""
    return {
        "method": _METHODS,
        "forward_solver": {solver.name: solver.label for solver in SOLVERS if solver.supports_encoding},
        "solver": {solver.name: solver.label for solver in SOLVERS if solver.supports_sampling},
        "grid": {grid.name: grid.label for grid in GRIDS},
        "interpolation": {name: name for name in INTERPOLATIONS},
    }[field]


def _create_field(default: object, title: str, description: str) -> Any:
    return Field(default, title=title, description=description)


# pydantic warns that the field `register` shadows ABCMeta.register, which is never called on this class.
with warnings.catch_warnings():
    warnings.filterwarnings("ignore", 'Field name "register"')

    class Settings(FrozenModel):
        """How a morph is made. Each field's `title` and `description` supply the labels and help of the front ends."""

        method: str = _create_field("dim", "Method", "How the two faces are combined")
        blend: Fraction = _create_field(0.5, "Blend", "Weight of B, 0 to 1")
        z_blend: Fraction | None = _create_field(None, "Blend of z", "Weight of B in z, 0 to 1; defaults to the blend")
        forward_solver: str = _create_field("diffae", "Forward solver", "The solver that encodes a face to x_T")
        forward_steps: StepCount = _create_field(250, "Encoding steps N_F", f"Encoding steps N_F, 1 to {MAX_STEPS}")
        solver: str = _create_field("ddim", "Sampler", "The solver that decodes x_T to an image")
        steps: StepCount = _create_field(100, "Sampling steps N", f"Sampling steps N, 1 to {MAX_STEPS}")
        grid: str = _create_field("t", "Time grid", "The spacing of the solver's steps")
        interpolation: str = _create_field("slerp", "Interpolation", "Interpolation of x_T; that of z is linear")
        pre_morph: StrictBool = _create_field(False, "Pre-morph", "Encode the pixel blend, as DiM-C does")
        register: StrictBool = _create_field(
            False, "Register", "Warp the faces to one shape first, and composite the output into the photos"
        )
        clamp: StrictBool = _create_field(True, QUIRKS["clamp"], "The diffae solver clamps the predicted x0")
        stride: StrictBool = _create_field(True, QUIRKS["stride"], "The diffae solver uses its own strided grid")
        jump: StrictBool = _create_field(True, QUIRKS["jump"], "The diffae solver ends with a jump to pure noise")
        level: Fraction = _create_field(0.5, "Noise level", "Level of the injected noise as t / T, 0 to 1")
        seed: Annotated[int, Range(0, MAX_SEED)] = _create_field(0, "Seed", "Seed of the injected noise")

        @field_validator(*CHOICE_FIELDS, mode="before")
        @classmethod
        def _check_registered(cls, value: object, info: ValidationInfo) -> object:
            check_choice(str(info.field_name), value, get_choices(str(info.field_name)))
            return value

        @property
        def uses_model(self) -> bool:
            """Whether the method is "dim" or "noise" rather than a baseline."""
            return self.method in _FIELDS_BY_METHOD

        @property
        def is_composited(self) -> bool:
            """Whether the pair is registered, so that part of the morph is taken from the photos."""
            return self.register if self.uses_model else self.method == "registered"

        def for_reconstruction(self) -> Self:
            """Return a copy in which the fields that apply only to pairs have their defaults."""
            return self.replace(
                method="dim", blend=0.5, z_blend=None, interpolation="slerp", register=False, pre_morph=False
            )

        def get_effective_values(self) -> dict[str, Any]:
            """Return the fields that affect the image, as they are stored in records. An unset `z_blend` is omitted."""
            quirks = QUIRKS if (self.method, self.forward_solver) == ("dim", "diffae") else ()
            names = {"method", "blend", *_FIELDS_BY_METHOD.get(self.method, ()), *quirks}
            return self.model_dump(include=names, exclude_none=True)

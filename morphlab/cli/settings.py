"""Morph settings on the command line: one flag per field, or one word such as dim-a,solver=unipc,steps=20."""

from collections.abc import Collection
from dataclasses import asdict, field, make_dataclass
from typing import Annotated, Any

from cyclopts import Parameter

from morphlab.cli.arguments import Number, PhotoArgument, parse_value, resolve_photo
from morphlab.errors import InputError
from morphlab.morphing.settings import CHOICE_FIELDS, Settings

SETTINGS_GROUP = "Settings"
_SPEC_SYNTAX = "a preset and any changes, such as dim-a,solver=unipc,steps=20,register=false"
SpecsOption = Annotated[
    list[str] | None, Parameter(consume_multiple=1, metavar="SPEC...", help=f"Each is {_SPEC_SYNTAX}.")
]


def _create_flags_class(excluded: Collection[str]) -> Any:
    """Return a dataclass with --preset, --like and an optional flag per field of `Settings` not in `excluded`."""
    hints: dict[str, Any] = {
        "preset": Annotated[str | None, Parameter(help="The source of every setting left out. Default: the model's.")],
        "like": Annotated[PhotoArgument | None, Parameter(help="Start from the settings recorded in this morph.")],
    }
    for name, info in Settings.model_fields.items():
        parameter = Parameter(help=info.description)
        if name in CHOICE_FIELDS:
            hints[name] = Annotated[str | None, parameter]
        elif info.annotation is bool:
            hints[name] = Annotated[bool | None, parameter, Parameter(negative=f"--no-{name.replace('_', '-')}")]
        else:
            hints[name] = Annotated[Number, parameter]
    fields = [(name, hint, field(default=None)) for name, hint in hints.items() if name not in excluded]
    return Parameter(name="*", group=SETTINGS_GROUP)(make_dataclass("SettingsFlags", fields, frozen=True, kw_only=True))


SweepFlags: Any = _create_flags_class(())
NoiseFlags: Any = _create_flags_class({"method"})
IdentityFlags: Any = _create_flags_class({"method", "level", "pre_morph", "register"})
MorphFlags: Any = _create_flags_class({"method", "level", "seed"})
ReconstructionFlags: Any = _create_flags_class(
    {"method", "level", "seed", "blend", "z_blend", "interpolation", "pre_morph", "register"}
)


def read_settings_flags(flags: Any) -> dict[str, Any]:
    """Return the flags that were given, over the settings of --like, as keywords for `Lab.create_settings`.

    Raises:
        InputError: Both --preset and --like are given, or the image of --like records no settings.
    """
    keywords = {name: value for name, value in asdict(flags).items() if value is not None}
    if (like := keywords.pop("like", None)) is None:
        return keywords
    if "preset" in keywords:
        raise InputError("--preset and --like are mutually exclusive.")
    from morphlab.morphing.records import read_settings

    return read_settings(resolve_photo(like))[0].get_effective_values() | keywords


def parse_settings_spec(spec: str) -> dict[str, Any]:
    """Return a one-word description of settings as keywords for `Lab.create_settings`.

    Raises:
        InputError: `spec` names two presets, or one field twice.
    """
    parts = [part.strip().partition("=") for part in spec.split(",")]
    keywords = {
        name.replace("-", "_") if separator else "preset": parse_value(value) if separator else name
        for name, separator, value in parts
    }
    if len(keywords) < len(parts) or "model" in keywords:
        raise InputError(f"Settings must be {_SPEC_SYNTAX}; got {spec!r}.")
    return keywords

"""Argument types: numbers, photos and subject directories."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter, Token

from morphlab.datasets.examples import EXAMPLES_DIRECTORY
from morphlab.datasets.london import LONDON
from morphlab.errors import InputError

if TYPE_CHECKING:
    from morphlab.experiments.requests import FaceInput, PairInput
    from morphlab.lab import Lab

_EXAMPLE_PREFIX, _PROBE_SUFFIX = "example:", ":second"


def parse_value(text: str) -> float | bool | str:
    """Return `text` as a number or boolean if it is one; otherwise unchanged, so that validation reports the range."""
    try:
        return int(text) if text.removeprefix("-").isdigit() else float(text)
    except ValueError:
        return {"true": True, "false": False}.get(text.lower(), text)


def _convert_number(_: type, tokens: Sequence[Token]) -> Any:
    return parse_value(tokens[-1].value)


def _convert_numbers(_: type, tokens: Sequence[Token]) -> Any:
    return [parse_value(token.value) for token in tokens]


def _convert_subject_directory(_: type, tokens: Sequence[Token]) -> Path:
    """Resolve the names `examples` and `london`, unless the working directory has an entry with that name."""
    text = tokens[-1].value
    if Path(text).exists() or text not in ("examples", LONDON.name):
        return Path(text)
    return LONDON.require_path() if text == LONDON.name else EXAMPLES_DIRECTORY


# These accept any text, so that the request's validation reports the field's range instead of a conversion error.
Number: Any = Annotated[float | str | None, Parameter(converter=_convert_number, metavar="N")]
Numbers: Any = Annotated[
    list[float | str] | None, Parameter(converter=_convert_numbers, metavar="N...", consume_multiple=True)
]
SubjectDirectory = Annotated[Path, Parameter(converter=_convert_subject_directory, metavar="DIR")]
PhotoArgument = Annotated[str, Parameter(metavar="PHOTO")]


def resolve_photo(argument: str) -> Path:
    """Return the file that a photo argument names: a path, 'example:NAME' or 'example:NAME:second'.

    Raises:
        InputError: No bundled example has that name.
    """
    if not argument.startswith(_EXAMPLE_PREFIX):
        return Path(argument)
    name = argument.removeprefix(_EXAMPLE_PREFIX).removesuffix(_PROBE_SUFFIX)
    names = sorted(path.name for path in EXAMPLES_DIRECTORY.iterdir() if path.is_dir())
    if name not in names:
        raise InputError(f"An example must be one of {', '.join(names)}; got {name!r}.")
    return sorted((EXAMPLES_DIRECTORY / name).glob("*.jpg"))[argument.endswith(_PROBE_SUFFIX)]


def load_input(lab: Lab, argument: str, role: str, name: str = "A") -> FaceInput:
    """Read and align the photo that `argument` names.

    Args:
        lab: The lab whose face cache is used.
        argument: A photo argument; see `resolve_photo`.
        role: The photo's name in error messages, such as "Photo A".
        name: The display name, unless the photo is a bundled example.
    """
    from morphlab.experiments.requests import EXAMPLES_CREDIT

    path = resolve_photo(argument)
    if argument.startswith(_EXAMPLE_PREFIX):
        return lab.load_input(path, role, path.parent.name, argument, path.parent.name, EXAMPLES_CREDIT)
    return lab.load_input(path, role, name, argument)


@Parameter(name="*")
@dataclass(frozen=True)
class PairArguments:
    """The two photos of a morph, and their probes."""

    a: PhotoArgument
    "A photo of the first subject, or an example such as 'example:Man 1'."
    b: PhotoArgument
    "A photo of the second subject."
    second_a: PhotoArgument | None = field(default=None, kw_only=True)
    "Another photo of A: the probe that the morph is scored against."
    second_b: PhotoArgument | None = field(default=None, kw_only=True)
    "Another photo of B."

    @property
    def photos(self) -> list[str | None]:
        """The arguments for A, B and their probes. An example's default probe is its second photo."""
        probes = [
            probe or (photo + _PROBE_SUFFIX if _has_bundled_probe(photo) else None)
            for photo, probe in ((self.a, self.second_a), (self.b, self.second_b))
        ]
        return [self.a, self.b, *probes]

    def load(self, lab: Lab) -> PairInput:
        """Read and align the photos."""
        from morphlab.experiments.requests import PairInput

        probe_a, probe_b = (
            load_input(lab, argument, f"Second photo of {name}", name) if argument else None
            for name, argument in zip("AB", self.photos[2:], strict=True)
        )
        a, b = load_input(lab, self.a, "Photo A", "A"), load_input(lab, self.b, "Photo B", "B")
        return PairInput(a=a, b=b, probe_a=probe_a, probe_b=probe_b)


def _has_bundled_probe(argument: str) -> bool:
    return argument.startswith(_EXAMPLE_PREFIX) and not argument.endswith(_PROBE_SUFFIX)

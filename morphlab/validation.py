"""Validation of user-supplied values. Each error is one line that names the field, its valid values and its value."""

import numbers
import reprlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, GetCoreSchemaHandler, ValidationError
from pydantic_core import CoreSchema, PydanticCustomError, core_schema

from morphlab.errors import InputError


@dataclass(frozen=True)
class Range:
    """Inclusive bounds of a numeric field, as in `Annotated[int, Range(1, 1000)]`. Rejects bool, str and NaN."""

    low: float
    high: float

    def describe_violation(self, value: Any, is_integer: bool) -> str | None:
        """Return the requirement that `value` violates, or None if it is valid."""
        is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
        if is_number and self.low <= value <= self.high and not (is_integer and value % 1):
            return None
        return f"must be a {'whole ' if is_integer else ''}number from {self.low} to {self.high}"

    def __get_pydantic_core_schema__(self, number_type: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        def convert_value(value: object) -> Any:
            if violation := self.describe_violation(value, number_type is int):
                raise PydanticCustomError("range", violation)
            return number_type(value)

        return core_schema.no_info_before_validator_function(convert_value, handler(number_type))


class FrozenModel(BaseModel):
    """An immutable, hashable pydantic model that rejects unknown fields and raises `InputError` for invalid ones."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    def __init__(self, /, **fields: Any) -> None:
        with translate_validation_errors():
            super().__init__(**fields)

    @classmethod
    def model_validate(cls, obj: Any, **options: Any) -> Self:
        """Create an instance from a mapping of fields."""
        with translate_validation_errors():
            return super().model_validate(obj, **options)

    @classmethod
    def model_validate_json(cls, json_data: str | bytes | bytearray, **options: Any) -> Self:
        """Create an instance from a JSON object."""
        with translate_validation_errors():
            return super().model_validate_json(json_data, **options)

    def replace(self, **changes: Any) -> Self:
        """Return a validated copy in which `changes` replace the fields of the same names."""
        return type(self)(**{**{name: getattr(self, name) for name in type(self).model_fields}, **changes})


@contextmanager
def translate_validation_errors(prefix: str = "") -> Iterator[None]:
    """Convert pydantic's `ValidationError` to an `InputError` that starts with `prefix` and names the first failure."""
    try:
        yield
    except ValidationError as error:
        raise InputError(prefix + _describe_error(error)) from error


def _describe_error(error: ValidationError, parent_location: tuple[int | str, ...] = ()) -> str:
    details = error.errors()[0]
    location = (*parent_location, *details["loc"])
    field = ".".join(map(str, location)) or "the value"
    cause = details.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        # A nested FrozenModel has translated its error already, without the outer fields' names.
        nested_error = cause.__cause__
        return _describe_error(nested_error, location) if isinstance(nested_error, ValidationError) else str(cause)
    if details["type"] == "missing":
        return f"{field} is missing."
    if details["type"] == "extra_forbidden":
        return f"{field} is not a known field."
    requirement = details["msg"].replace("Input should", "must")
    separator = " " if requirement.startswith("must") else ": "
    return f"{field}{separator}{requirement}; got {reprlib.repr(details['input'])}."


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Raise an `InputError` that names the parameter `name` unless `value` is in `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}; got {value!r}.")


def check_number(name: str, value: Any, low: float, high: float) -> float:
    """Return `value` as a float, or raise an `InputError` that names the parameter unless low <= value <= high."""
    if violation := Range(low, high).describe_violation(value, is_integer=False):
        raise InputError(f"{name} {violation}; got {value!r}.")
    return float(value)


def check_integer(name: str, value: Any, low: float, high: float) -> int:
    """Return `value` as an int, or raise an `InputError` that names the parameter unless it is a valid integer."""
    if violation := Range(low, high).describe_violation(value, is_integer=True):
        raise InputError(f"{name} {violation}; got {value!r}.")
    return int(value)

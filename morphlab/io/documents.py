"""JSON documents, validated with pydantic."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from morphlab.errors import InputError
from morphlab.io.atomic import write_atomically
from morphlab.io.paths import to_printable
from morphlab.validation import translate_validation_errors

# The deepest stored format has 6 levels. The limit keeps recursive consumers within the interpreter's stack.
_MAX_DEPTH = 64


@dataclass(frozen=True)
class DocumentFormat:
    """A JSON format, identified by its top-level keys `format` and `version`."""

    name: str
    version: int

    def parse[Content](self, text: str | bytes, schema: type[Content], source_name: str) -> Content:
        """Parse a document of this format.

        Args:
            text: The JSON text.
            schema: A type that pydantic can validate. It describes the keys other than `format` and `version`.
            source_name: The document's name in error messages.

        Raises:
            InputError: The text is not JSON, has another format or a newer version, or does not match `schema`.
        """
        content = _parse_json(text, source_name)
        if not isinstance(content, dict) or content.pop("format", None) != self.name:
            raise InputError(f"{source_name} is not a morphlab {self.name} file.")
        version = content.pop("version", None)
        if not isinstance(version, int):
            raise InputError(f"{source_name} is invalid: version must be an integer.")
        if version > self.version:
            raise InputError(f"{source_name} was written by a newer morphlab (format version {version}).")
        return _validate_content(content, schema, source_name)

    def read[Content](self, path: Path, schema: type[Content]) -> Content:
        """Read the file at `path`, and parse it as `parse` does."""
        return self.parse(_read_bytes(path), schema, to_printable(path.name))

    def write(self, path: Path, content: object) -> None:
        """Write `content`, a dict, dataclass or pydantic model, with this format's name and version."""
        fields = content if isinstance(content, dict) else to_jsonable_python(content)
        write_json(path, {"format": self.name, "version": self.version, **fields})


def read_json[Content](path: Path, schema: type[Content]) -> Content:
    """Read an unversioned JSON file as an instance of `schema`.

    Raises:
        InputError: The file is unreadable, is not JSON, or does not match `schema`.
    """
    source_name = to_printable(path.name)
    return _validate_content(_parse_json(_read_bytes(path), source_name), schema, source_name)


def write_json(path: Path, content: object) -> None:
    """Write `content` atomically. It may contain dataclasses and pydantic models, but no NaN or infinity."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(json.dumps(content, indent=1, allow_nan=False, default=to_jsonable_python) + "\n")


def _read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {to_printable(path.name)}: {error.strerror}.") from error


def _parse_json(text: str | bytes, source_name: str) -> Any:
    try:
        content = json.loads(text)
        _check_depth(content)
    except ValueError as error:
        raise InputError(f"{source_name} is not valid JSON: {error}.") from error
    except RecursionError as error:
        raise InputError(f"{source_name} is invalid: its JSON is nested more than {_MAX_DEPTH} levels deep.") from error
    return content


def _check_depth(value: object, depth: int = 0) -> None:
    if depth > _MAX_DEPTH:
        raise RecursionError
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            _check_depth(child, depth + 1)


def _validate_content[Content](content: object, schema: type[Content], source_name: str) -> Content:
    with translate_validation_errors(f"{source_name} is invalid: "):
        return TypeAdapter(schema).validate_python(content)

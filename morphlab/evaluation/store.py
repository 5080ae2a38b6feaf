"""A resumable study on disk: its plan, and one small file per finished work item."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict
from pydantic_core import to_jsonable_python

from morphlab.errors import InputError
from morphlab.io.documents import DocumentFormat, read_json, write_json
from morphlab.io.paths import to_printable
from morphlab.io.photos import hash_photo

_PLAN_FORMAT, _PLAN_FILE_NAME = DocumentFormat("study", 1), "study.json"


class StoredModel(BaseModel):
    """Data that is stored as JSON. A field's alias is its key in the file; a field that was never set is omitted."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, validate_by_name=True)

    def to_dict(self) -> dict[str, Any]:
        """Return the stored keys and values."""
        return self.model_dump(mode="json", by_alias=True, exclude_unset=True)


@dataclass(frozen=True)
class StudyStore:
    """The records of one study in `directory`, addressed by kind and index."""

    directory: Path

    def initialize(self, plan: Mapping[str, Any]) -> None:
        """Start a study with `plan`, or verify that the stored study has the same plan.

        Raises:
            InputError: The directory holds other files, or a study with another plan.
        """
        plan, path = to_jsonable_python(plan), self.directory / _PLAN_FILE_NAME
        if not path.exists():
            check_directory_is_empty(self.directory, unless=_PLAN_FILE_NAME)
            _PLAN_FORMAT.write(path, plan)
        stored_plan = _PLAN_FORMAT.read(path, dict[str, Any])
        if keys := [repr(key) for key in plan if plan[key] != stored_plan.get(key)]:
            raise InputError(
                f"Cannot resume the study in '{to_printable(self.directory)}': {_PLAN_FILE_NAME} differs in "
                f"{' and '.join(keys)}. Use the original values or an empty directory."
            )

    def read[Record](self, kind: str, index: int, schema: type[Record]) -> Record | None:
        """Return a record, or None if it is missing or corrupt and has to be computed."""
        with suppress(InputError):
            return read_json(self.get_path(kind, index), schema)
        return None

    def read_all[Record](self, kind: str, schema: type[Record]) -> list[Record]:
        """Return all records of `kind` in order of index, or raise an `InputError` that names a corrupt one."""
        return [read_json(path, schema) for path in sorted((self.directory / kind).glob("[0-9]*.json"))]

    def write(self, kind: str, index: int, record: object) -> None:
        """Write a record atomically."""
        write_json(self.get_path(kind, index), record.to_dict() if isinstance(record, StoredModel) else record)

    def get_path(self, kind: str, index: int) -> Path:
        """Return the path of a record."""
        return self.directory / kind / f"{index:06}.json"


def check_directory_is_empty(directory: Path, unless: str | None = None) -> None:
    """Raise an `InputError` if `directory` has visible entries, unless one of them has the name `unless`."""
    # `unless` is tested last, because another process of the same study can create it at any time.
    if any(directory.glob("[!.]*")) and not (unless and (directory / unless).exists()):
        raise InputError(f"{to_printable(directory)} holds other files. Choose a new or empty directory for the study.")


def hash_readable_photo(path: Path) -> bytes:
    """Return the hash of a photo's content, or no bytes if it is unreadable, which is reported when it is decoded."""
    with suppress(InputError):
        return hash_photo(path, "Photo")
    return b""


def hash_file(path: Path) -> str:
    """Return the SHA-256 of a file in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

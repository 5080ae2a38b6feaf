"""Locating and verifying the files that an installer is given."""

import hashlib
from pathlib import Path

from morphlab.errors import InputError

CHECKPOINT_PATTERNS = ("*.safetensors", "*.ckpt", "*.pth", "*.pt")


def find_file(source: Path, *patterns: str) -> Path:
    """Return `source` if it is a file, or else the file in it that matches the first pattern with any match.

    Raises:
        InputError: No file matches, or several do.
    """
    if source.is_file():
        return source
    matches = next(filter(None, (list(source.glob(pattern)) for pattern in patterns)), [])
    if len(matches) != 1:
        raise InputError(f"{source} must contain exactly one file like {' or '.join(patterns)}; name the file itself.")
    return matches[0]


def compute_sha256(path: Path) -> str:
    """Return the file's SHA-256 digest in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def verify_sha256(path: Path, expected_digest: str, artifact_name: str) -> None:
    """Check that `path` is the published file of the artifact `artifact_name`.

    Raises:
        InputError: The file's SHA-256 digest is not `expected_digest`.
    """
    if compute_sha256(path) != expected_digest:
        raise InputError(f"These are not the published weights of {artifact_name}: the SHA-256 digest differs.")

"""Protects the user's own files from being replaced by an output."""

import re
from pathlib import Path

from morphlab.errors import InputError
from morphlab.io.paths import to_printable

_SIGNATURE = re.compile(
    # The header of a JSON document, of an image's record, or, with escaped quotes, of a safetensors file.
    rb'\A\{\s*"format": "(?:calibration|study|[a-z]+-results)",\s*"version": \d'
    rb'|\{"format": "image-record", "version": \d'
    rb'|"__metadata__":\{"morphlab":'
    # The creator of a PDF or SVG figure.
    rb"|/Creator \(morphlab \d|<dc:title>morphlab \d"
)
# The signature is in a file's header, except in a PDF, whose information dictionary is near the end.
_SEARCH_BYTES = 2**20


def is_morphlab_file(path: Path) -> bool:
    """Return whether `path` is an image, figure, JSON document or weights file that morphlab wrote."""
    try:
        with path.open("rb") as file:
            content = file.read(_SEARCH_BYTES)
            if content.startswith(b"%PDF"):
                # Only the last Creator is the document's own: earlier ones belong to embedded figures.
                file.seek(max(0, path.stat().st_size - _SEARCH_BYTES))
                content = b"".join(file.read().rpartition(b"/Creator")[1:])
    except OSError:
        return False
    return bool(_SIGNATURE.search(content))


def check_replaceable(path: Path) -> None:
    """Check that writing to `path` destroys nothing except an earlier output.

    Raises:
        InputError: `path` is a non-empty file that morphlab did not write.
    """
    if path.is_file() and path.stat().st_size and not is_morphlab_file(path):
        raise InputError(f"{to_printable(path)} exists and was not written by morphlab. Delete it or use another path.")

"""Locations of the bundled assets and of the user's data."""

import os
from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
# A wheel has assets/ inside the package; a checkout has it beside the package.
ASSETS_DIRECTORY = (
    _PACKAGE_DIRECTORY if (_PACKAGE_DIRECTORY / "assets").is_dir() else _PACKAGE_DIRECTORY.parent
) / "assets"
PRECOMPUTED_DIRECTORY = ASSETS_DIRECTORY / "precomputed"


def get_data_directory() -> Path:
    """Return the directory of the user's calibration and downloads: $MORPHLAB_HOME, or ~/.morphlab."""
    return Path(os.environ.get("MORPHLAB_HOME") or Path.home() / ".morphlab")


def to_printable(path: str | os.PathLike[str]) -> str:
    r"""Return `path` as text that can be encoded in UTF-8. An undecodable byte becomes an escape such as \xe9."""
    return os.fspath(path).encode(errors="surrogateescape").decode(errors="backslashreplace")

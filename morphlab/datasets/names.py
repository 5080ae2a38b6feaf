"""Normalization of subject names and file names for comparison."""

import re
import unicodedata

from morphlab.io.paths import to_printable


def normalize_name(name: str) -> str:
    """Normalize the Unicode form, letter case, path separators and whitespace of `name`."""
    return " ".join(unicodedata.normalize("NFC", to_printable(name.replace("\\", "/"))).casefold().split())


def split_tokens(name: str) -> tuple[str, ...]:
    """Return the alphanumeric runs of the normalized `name`."""
    return tuple(re.findall(r"[^\W_]+", normalize_name(name)))

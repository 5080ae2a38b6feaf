"""Marks a generated image as synthetic, and records the settings that produced it."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image, PngImagePlugin

from morphlab import __version__
from morphlab.errors import InputError
from morphlab.io.atomic import write_atomically
from morphlab.io.documents import DocumentFormat
from morphlab.io.photos import PhotoSource, read_photo

_RECORD_FORMAT = DocumentFormat("image-record", 1)


@dataclass(frozen=True)
class _ImageRecord:
    settings: dict[str, Any] | None = None
    model: str | None = None


def create_text_chunks(kind: str, metadata: Mapping[str, Any]) -> dict[str, str]:
    """Return the PNG text chunks "Software", "Description" and "morphlab".

    Args:
        kind: The image's content, such as "face morph".
        metadata: JSON-serializable fields to add to the record in the "morphlab" chunk.
    """
    notice = f"Synthetic image: a {kind} made by morphlab for study and teaching. It is not a photo of anyone."
    header = {"format": _RECORD_FORMAT.name, "version": _RECORD_FORMAT.version, "synthetic": True, "kind": kind}
    return {"Software": f"morphlab {__version__}", "Description": notice, "morphlab": json.dumps(header | {**metadata})}


def mark_synthetic(image: Image.Image, kind: str, metadata: Mapping[str, Any]) -> Image.Image:
    """Attach `create_text_chunks(kind, metadata)` to `image` in place, and return `image`."""
    chunks, png_info = create_text_chunks(kind, metadata), PngImagePlugin.PngInfo()
    for key, value in chunks.items():
        image.info[key] = value
        png_info.add_text(key, value)
    # Pillow uses encoderinfo as the defaults of save(), so image.save("x.png") and image.save("x.jpg") keep the mark.
    image.encoderinfo = {"pnginfo": png_info, "comment": f"{chunks['Description']} {chunks['morphlab']}"}
    return image


def read_recorded_settings(source: PhotoSource) -> tuple[dict[str, Any], str | None]:
    """Read the record of a morph that morphlab wrote.

    Returns:
        The settings by name, not yet validated, and the model's name, which is None for a baseline.

    Raises:
        InputError: The image is unreadable, or its record is absent, invalid or of a newer version.
    """
    photo = read_photo(source, "The morph")
    record = _RECORD_FORMAT.parse(photo.record, _ImageRecord, photo.name) if photo.record else _ImageRecord()
    if record.settings is None:
        raise InputError(f"{photo.name} records no settings. Use the unmodified PNG of a morph that morphlab wrote.")
    return record.settings, record.model


def check_png_path(path: str | os.PathLike[str]) -> Path:
    """Return `path` as a `Path`, or raise `InputError` unless its suffix is .png."""
    if Path(path).suffix.lower() != ".png":
        raise InputError(f"The output must be a .png file, which is lossless and records the settings; got {path}.")
    return Path(path)


def save_png(image: Image.Image, path: str | os.PathLike[str]) -> None:
    """Write `image` atomically to `path`, whose suffix must be .png."""
    with write_atomically(check_png_path(path)) as temporary_path:
        image.save(temporary_path, "PNG")

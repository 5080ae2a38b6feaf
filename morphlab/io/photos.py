"""The photo reader of the page, the command line and the library."""

import hashlib
import os
import re
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError
from pillow_heif import register_heif_opener

from morphlab.errors import InputError
from morphlab.io.color_spaces import ColorTransform, build_color_transform, quantize_samples
from morphlab.io.paths import to_printable
from morphlab.io.repair import decode_with_repair

register_heif_opener()

type PhotoSource = str | os.PathLike[str] | Image.Image

MAX_MEGABYTES = 40
MAX_MEGAPIXELS = 100
# Pillow supports more formats, but decodes some of them (EPS) by running an external program.
_SUFFIXES_BY_FORMAT = {
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"),
    "PNG": (".png",),
    "AVIF": (".avif",),
    "HEIF": (".heic", ".heif", ".hif"),
    "WEBP": (".webp",),
    "TIFF": (".tif", ".tiff"),
    "BMP": (".bmp",),
    "GIF": (".gif",),
    "JPEG2000": (".jp2", ".j2k", ".j2c", ".jpf", ".jpx"),
    "PPM": (".ppm", ".pgm", ".pnm"),
}
PHOTO_SUFFIXES = tuple(suffix for suffixes in _SUFFIXES_BY_FORMAT.values() for suffix in suffixes)
_RENDERABLE_MODES = ("RGB", "RGBA", "L", "LA", "CMYK")
_BACKGROUND_COLOR = (235, 235, 235)
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*")
_TRANSPOSE_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# Pillow's plugins raise all of these for malformed data.
_DECODER_ERRORS = (
    OSError,
    ValueError,
    SyntaxError,
    EOFError,
    RuntimeError,
    TypeError,
    LookupError,
    ArithmeticError,
    struct.error,
)


@dataclass(frozen=True)
class Photo:
    """A decoded photo. `render` converts only the requested region to sRGB, so that large photos stay fast.

    Attributes:
        name: The photo's role and file name, for error messages.
        pixels: The image in its own color space, with its EXIF orientation applied.
        color_transform: The conversion to sRGB, if the file declares another color space.
        record: The JSON provenance record, if morphlab generated the image.
    """

    name: str
    pixels: Image.Image
    color_transform: ColorTransform | None
    record: str = ""

    def render(self, size: tuple[int, int], box: tuple[int, int, int, int] | None = None) -> Image.Image:
        """Return the region `box` (default: the whole photo) as an opaque sRGB image of `size`."""
        region = self.pixels.resize(size, Image.Resampling.BICUBIC, box, reducing_gap=2.0)
        opaque = region.convert(region.mode.removesuffix("A"))
        srgb = self.color_transform(opaque) if self.color_transform else opaque.convert("RGB")
        if region.mode.endswith("A"):
            return Image.composite(srgb, Image.new("RGB", size, _BACKGROUND_COLOR), region.getchannel("A"))
        return srgb


def read_photo(source: PhotoSource, role: str = "Photo") -> Photo:
    """Decode a photo.

    Args:
        source: A path or a PIL image.
        role: The photo's name in error messages, such as "Photo A". The file name is appended.

    Raises:
        InputError: The source is missing, empty, truncated, too large or not an image.
    """
    if isinstance(source, Image.Image):
        with _translate_decoder_errors(role):
            return _create_photo(source.copy(), role)
    with _open_file(source, role) as (file, name), warnings.catch_warnings():
        # Pillow warns of invalid metadata, which is ignored, and of large images, which _check_size limits.
        warnings.filterwarnings("ignore", module=r"PIL\.")
        return _create_photo(decode_with_repair(file, partial(_decode_file, name=name)), name)


def hash_photo(source: PhotoSource, role: str = "Photo") -> bytes:
    """Return a SHA-256 digest of the source's content, without decoding a file. Arguments are as for `read_photo`."""
    if isinstance(source, Image.Image):
        with _translate_decoder_errors(role):
            description = (source.mode, source.size, source.getpalette(), source.info, _read_orientation(source))
            return hashlib.sha256(source.tobytes() + repr(description).encode()).digest()
    with _open_file(source, role) as (file, _):
        return hashlib.sha256(file.read()).digest()


@contextmanager
def _open_file(source: str | os.PathLike[str], role: str) -> Iterator[tuple[BinaryIO, str]]:
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"{role} must be a path or a PIL image; got {type(source).__name__}.")
    path = Path(source)
    name = f"{role} ({to_printable(path.name)})"
    with _translate_decoder_errors(name), path.open("rb") as file:
        byte_count = path.stat().st_size
        if byte_count == 0:
            raise InputError(f"{name} is an empty file.")
        if byte_count > MAX_MEGABYTES * 2**20:
            raise InputError(f"{name} is larger than the limit of {MAX_MEGABYTES} MB.")
        yield file, name


@contextmanager
def _translate_decoder_errors(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(f"{name} is larger than the limit of {MAX_MEGAPIXELS} megapixels.") from error
    except UnidentifiedImageError as error:
        formats = "JPEG, PNG, HEIC, AVIF, WebP, TIFF, BMP, GIF, JPEG 2000, PPM or PGM"
        raise InputError(f"{name} is not an image in a supported format. Use {formats}.") from error
    except _DECODER_ERRORS as error:
        cause = getattr(error, "strerror", None) or "the image is truncated or damaged"
        raise InputError(f"{name} cannot be read: {cause}.") from error


def _decode_file(file: BinaryIO, name: str) -> Image.Image:
    header = file.read(4096)
    try:
        image = Image.open(file, formats=tuple(_SUFFIXES_BY_FORMAT))
    except UnidentifiedImageError as error:
        if header.startswith(_TIFF_SIGNATURES):
            cause = "it is truncated, or has an unsupported sample format such as floating-point RGB"
            raise InputError(f"{name} is a TIFF that cannot be read: {cause}. Export it with 8 or 16 bits.") from error
        raise
    _check_size(image, name)
    is_16_bit_color = image.mode == "RGB" and any(";16" in str(tile.args) for tile in image.tile)
    image.load()
    # Pillow does not report an AVIF file's color space. With a gain map (tmap), the primary image is SDR.
    if image.format == "AVIF" and b"tmap" not in header and (box := re.search(rb"(?s)colrnclx\0(.)\0(.)", header)):
        image.info["nclx_profile"] = {"color_primaries": ord(box[1]), "transfer_characteristics": ord(box[2])}
    # Pillow keeps only the high byte of 16-bit color, which is almost black if at most 14 bits are used.
    if is_16_bit_color and np.max(image.getextrema()) < 64:
        import cv2

        file.seek(0)
        samples = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
        if samples is None:
            raise InputError(f"{name} uses at most 14 of its 16 bits per channel. Export it as an 8-bit sRGB image.")
        rescaled = quantize_samples(samples[..., 2::-1], name)
        rescaled.info = image.info
        return rescaled
    return image


def _check_size(image: Image.Image, name: str) -> None:
    if image.width * image.height > MAX_MEGAPIXELS * 10**6:
        raise Image.DecompressionBombError
    if 0 in image.size:
        raise InputError(f"{name} has no pixels.")


def _read_orientation(image: Image.Image) -> int:
    """Return the EXIF orientation, or 1 if it is absent or unreadable. No other tag is interpreted."""
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except _DECODER_ERRORS:
        return 1


def _create_photo(image: Image.Image, name: str) -> Photo:
    _check_size(image, name)
    metadata, transpose = image.info, _TRANSPOSE_BY_ORIENTATION.get(_read_orientation(image))
    if transpose is not None:
        image = image.transpose(transpose)
    if image.mode.startswith(("I", "F")):
        image = quantize_samples(np.asarray(image), name)
    elif image.mode not in _RENDERABLE_MODES or "transparency" in metadata:
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    return Photo(name, image, build_color_transform(metadata, image.mode), str(metadata.get("morphlab", "")))

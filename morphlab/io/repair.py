"""Opens image files, including those whose pixels are intact but whose container Pillow rejects."""

import io
import struct
from collections.abc import Callable
from typing import BinaryIO

from PIL import Image

_JPEG_SIGNATURE, _JPEG_END_MARKER = b"\xff\xd8", b"\xff\xd9"
_JPEG_PROGRESSIVE_FRAME, _JPEG_START_OF_SCAN = b"\xff\xc2", b"\xff\xda"
# Arbitrary entropy-coded data around each of the eight restart markers.
_JPEG_FILLER = b"".join(b"\x5a\xa7" * 16 + bytes([0xFF, 0xD0 + index % 8]) for index in range(9))
_PNG_SIGNATURE, _PNG_TEXT_CHUNKS = b"\x89PNG\r\n\x1a\n", (b"tEXt", b"zTXt", b"iTXt")


def decode_with_repair(file: BinaryIO, decode: Callable[[BinaryIO], Image.Image]) -> Image.Image:
    """Return `decode(file)`. If that fails, retry a PNG without its text chunks, and a JPEG with an end marker.

    Raises:
        Exception: The error of `decode`, if the file cannot be repaired or pixel data is missing.
    """
    try:
        return decode(file)
    except OSError, ValueError:
        file.seek(0)
        content = file.read()
        if content.startswith(_PNG_SIGNATURE):
            return decode(io.BytesIO(_remove_text_chunks(content)))
        if content.startswith(_JPEG_SIGNATURE):
            # libjpeg fills in missing pixels before an end marker. It ignores filler only after a complete scan,
            # so the two results are equal only if no pixel data is missing.
            image, padded_image = (
                decode(io.BytesIO(content.removesuffix(b"\xff") + filler + _JPEG_END_MARKER))
                for filler in (b"", _JPEG_FILLER)
            )
            if image.tobytes() == padded_image.tobytes() and _has_all_scans(content, image):
                return image
        raise


def _has_all_scans(content: bytes, image: Image.Image) -> bool:
    """Return False for a progressive JPEG that ends before all 64 coefficients of each channel have full precision."""
    if not image.info.get("progressive"):
        return True
    coefficient_count = 0
    for scan in content[content.rfind(_JPEG_PROGRESSIVE_FRAME) :].split(_JPEG_START_OF_SCAN)[1:]:
        channel_count = scan[2]
        first, last, precision = scan[3 + 2 * channel_count :][:3]
        if precision & 0x0F == 0:
            coefficient_count += channel_count * (last - first + 1)
    return coefficient_count >= 64 * len(image.getbands())


def _remove_text_chunks(content: bytes) -> bytes:
    chunks, offset = [_PNG_SIGNATURE], len(_PNG_SIGNATURE)
    while offset + 8 <= len(content):
        length, chunk_type = struct.unpack_from(">I4s", content, offset)
        if chunk_type not in _PNG_TEXT_CHUNKS:
            chunks.append(content[offset : offset + length + 12])
        offset += length + 12
    return b"".join(chunks)

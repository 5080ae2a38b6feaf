"""Conversion of high-bit-depth, HDR and wide-gamut pixels to 8-bit sRGB."""

import io
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms

from morphlab.errors import InputError

type ColorTransform = Callable[[Image.Image], Image.Image]

# The maximum values of 8, 10, 12, 14 and 16 bits, and of a signed 32-bit integer.
_WHITE_LEVELS = (255, 1023, 4095, 16383, 65535, 2**31 - 1)
# Code points of ITU-T H.273, which HEIF and AVIF store in their nclx box.
_PQ, _HLG = 16, 18
_BT2020, _DISPLAY_P3 = 9, 12
_TO_SRGB_PRIMARIES = {
    _BT2020: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],
    _DISPLAY_P3: [[1.2249, -0.2249, 0.0], [-0.0421, 1.0421, 0.0], [-0.0196, -0.0786, 1.0983]],
}
# Diffuse white in an HDR signal, as a fraction of peak luminance (ITU-R BT.2408: 203 cd/m²).
_PQ_WHITE, _HLG_WHITE = 203 / 10000, 203 / 1000


def quantize_samples(samples: NDArray[Any], name: str) -> Image.Image:
    """Scale integer or floating-point samples to 8 bits. Files rarely declare the white level, so it is inferred.

    Args:
        samples: An array of shape (H, W) or (H, W, channels).
        name: The photo's name in error messages.

    Raises:
        InputError: The samples are not in the range 0 to 1 or in the range of a common bit depth.
    """
    values = np.nan_to_num(samples.astype(np.float32), copy=False, posinf=0, neginf=0)
    is_float = samples.dtype.kind == "f"
    # Floating-point data can overshoot its nominal range after resampling or sharpening.
    low, high = np.percentile(values, [1, 99]) if is_float else (samples.min(), samples.max())
    white_level = 1 if is_float and high <= 1.5 else next((level for level in _WHITE_LEVELS if high <= level), 0)
    if not white_level or low < -0.05 * white_level or (is_float and high < white_level / 8):
        raise InputError(
            f"{name} has pixel values from {low:.3g} to {high:.3g}, which is not a standard range. "
            "Export it as an 8-bit sRGB image."
        )
    values *= 255 / white_level
    return Image.fromarray(values.round(out=values).clip(0, 255, out=values).astype(np.uint8))


def build_color_transform(metadata: Mapping[Any, Any], mode: str) -> ColorTransform | None:
    """Return the conversion of an image's color channels to sRGB, or None if it declares no other color space.

    Args:
        metadata: The image's `info`.
        mode: The image's Pillow mode.
    """
    nclx, profile = metadata.get("nclx_profile") or {}, metadata.get("icc_profile")
    primaries, transfer = nclx.get("color_primaries"), nclx.get("transfer_characteristics")
    if transfer in (_PQ, _HLG) or (primaries in _TO_SRGB_PRIMARIES and not profile):
        return partial(_convert_nclx, primaries=primaries, transfer=transfer)
    if not profile:
        return None
    try:
        source, srgb = ImageCms.ImageCmsProfile(io.BytesIO(profile)), ImageCms.createProfile("sRGB")
        return ImageCms.buildTransform(source, srgb, mode.removesuffix("A"), "RGB").apply
    except OSError, TypeError, ImageCms.PyCMSError:
        # Editors leave an RGB profile on a photo converted to grayscale. Viewers ignore a mismatched profile too.
        return None


def _convert_nclx(image: Image.Image, primaries: Any, transfer: Any) -> Image.Image:
    """Convert to sRGB. HDR diffuse white becomes 255, and brighter highlights are clipped."""
    linear = _linearize(np.linspace(0, 1, 256), transfer)[np.asarray(image.convert("RGB"))]
    if transfer == _HLG:
        # The HLG system gamma of 1.2 applies to luminance.
        linear *= (linear @ np.float32([0.2627, 0.6780, 0.0593]))[..., None] ** 0.2 / _HLG_WHITE
    linear = (linear @ np.array(_TO_SRGB_PRIMARIES.get(primaries, np.eye(3)), np.float32).T).clip(0, 1)
    encoded = np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return Image.fromarray((255 * encoded).round().astype(np.uint8))


def _linearize(signal: NDArray[Any], transfer: int | None) -> NDArray[Any]:
    """Invert the PQ or HLG transfer function (ITU-R BT.2100). Any other is treated as sRGB's."""
    if transfer == _PQ:
        power = signal ** (1 / 78.84375)
        linear = ((power - 0.8359375).clip(0) / (18.8515625 - 18.6875 * power)) ** (16384 / 2610) / _PQ_WHITE
    elif transfer == _HLG:
        linear = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    else:
        linear = np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
    return np.asarray(linear, np.float32)

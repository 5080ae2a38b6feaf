"""Deterministic degradations of an aligned face: the test conditions of a study, and the options of `detect`."""

import io
import zlib
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from morphlab.faces.face import Face
from morphlab.faces.frame import FRAME_SIZE, OVERSAMPLED_SIZE, Array, blur_image, crop_frame, to_image

MAX_BLUR = 3.0
MIN_JPEG_QUALITY, NO_JPEG = 10, 100
# The angle in radians of each ink's halftone screen, and the screens' period in pixels.
SCREEN_ANGLES, SCREEN_PERIOD = (0.26, 1.31, 0.79), 3.2
_TYPICAL_FACE_WIDTH = 140  # The width of the jaw in the frame, in pixels.


@dataclass(frozen=True)
class Degradation:
    """Operations on the 256 px frame, applied in the order of the attributes. The defaults change nothing.

    Attributes:
        face_width: Downsample until a typical face has this width in pixels, and upsample again.
        blur: The standard deviation of a Gaussian blur, in pixels.
        sharpening: The amount of an unsharp mask with a standard deviation of 1.5 pixels.
        print_scan: The strength of a simulated print and scan, from 0 to 1.
        grain: The standard deviation of gray Gaussian noise, in 8-bit levels.
        color_noise: The same, for noise that is independent in each channel.
        jpeg_quality: The quality of JPEG compression with chroma subsampling, or `NO_JPEG`.
    """

    face_width: int | None = None
    blur: float = 0.0
    sharpening: float = 0.0
    print_scan: float = 0.0
    grain: float = 0.0
    color_noise: float = 0.0
    jpeg_quality: int = NO_JPEG

    def apply(self, pixels: Array) -> Array:
        """Return the degraded frame `pixels` as uint8. The noise is seeded by the pixels."""
        image = to_image(pixels)
        rng = np.random.default_rng(zlib.crc32(image.tobytes()))
        if self.face_width:
            size = round(FRAME_SIZE * self.face_width / _TYPICAL_FACE_WIDTH)
            image = image.resize((size, size), Image.Resampling.LANCZOS).resize(image.size, Image.Resampling.BICUBIC)
        pixels = np.asarray(image, np.float32)
        if self.blur:
            pixels = blur_image(pixels, self.blur)
        if self.sharpening:
            pixels = pixels + self.sharpening * (pixels - blur_image(pixels, 1.5))
        if self.print_scan:
            pixels = _simulate_print_scan(pixels, self.print_scan, rng)
        for sigma, channel_count in ((self.grain, 1), (self.color_noise, 3)):
            if sigma:
                pixels = pixels + sigma * rng.standard_normal((*pixels.shape[:2], channel_count), np.float32)
        image = to_image(pixels)
        return np.asarray(image) if self.jpeg_quality == NO_JPEG else apply_jpeg(image, self.jpeg_quality, "4:2:0")

    def apply_to_face(self, face: Face) -> Face:
        """Return `face` with its frame degraded and its landmarks unchanged."""
        if self == Degradation():
            return face
        pixels, canvas = self.apply(face.pixels), face.canvas.copy()
        crop_frame(canvas)[:] = Image.fromarray(pixels).resize((OVERSAMPLED_SIZE,) * 2, Image.Resampling.LANCZOS)
        return replace(face, canvas=canvas, original_crop=pixels)


CLEAN = "clean"
CONDITIONS = {
    CLEAN: Degradation(),
    "blur 0.6 px": Degradation(blur=0.6),
    "blur 1 px": Degradation(blur=1),
    "JPEG 50": Degradation(jpeg_quality=50),
    "100 px face": Degradation(face_width=100),
    "webcam noise": Degradation(color_noise=6),
    "grain": Degradation(grain=4),
    "sharpened": Degradation(sharpening=1),
    "print and scan": Degradation(print_scan=0.7),
}


def apply_jpeg(image: Image.Image, quality: int, subsampling: str) -> Array:
    """Return the pixels of `image` after JPEG compression. `subsampling` is "4:4:4" or "4:2:0"."""
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=quality, subsampling=subsampling)
    return np.asarray(Image.open(buffer))


def _simulate_print_scan(pixels: Array, strength: float, rng: np.random.Generator) -> Array:
    """Model ink spread, the paper's reduced tonal range, the residue of the halftone screens, and scanner noise."""
    printed = 20 * strength + (255 - 35 * strength) * (blur_image(pixels, 0.9 * strength) / 255).clip(0) ** (
        1 + 0.15 * strength
    )
    y, x = np.indices(pixels.shape[:2])[..., None] * 2 * np.pi / SCREEN_PERIOD
    cosines, sines = np.cos(SCREEN_ANGLES), np.sin(SCREEN_ANGLES)
    screens = np.cos(x * cosines + y * sines) + np.cos(y * cosines - x * sines)
    scanned: Array = printed + strength * (3 * screens + rng.normal(0, 3, (*pixels.shape[:2], 1)))
    return scanned

"""Visualizations of noise, differences and detector logits, and the animation of a blend sweep."""

import os
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from torch import Tensor

from morphlab.detection.preprocessing import FACE_BOX
from morphlab.diffusion.schedule import LAST_T, get_noise_level
from morphlab.errors import InputError
from morphlab.experiments.results import BlendSweepResult
from morphlab.faces.frame import Array, lerp, to_image
from morphlab.io.atomic import write_atomically
from morphlab.io.provenance import mark_synthetic
from morphlab.models.tensors import to_pixel_arrays

_NOISE_GAIN = 50.0  # Gray levels per standard deviation of pure noise.
_ENERGY_SIGMA, _ENERGY_GAIN = 4, 32  # In pixels, and in gray levels per doubling.
_MORPH_COLOR, _BONA_FIDE_COLOR = np.array([230, 70, 0]), np.array([0, 110, 220])


def render_noise(x_t: Array, t: float = LAST_T) -> Image.Image:
    """Render `x_t` with a gain that keeps a clean image's contrast at `t` = 0 and clips little of pure noise."""
    level = get_noise_level(t)
    gain = 1 / float(np.hypot(level.alpha / 127.5, level.sigma / _NOISE_GAIN))
    image = to_image(127.5 + gain * x_t.astype(np.float32))
    return mark_synthetic(image, "noise image", {"grey_levels_per_unit": round(gain, 1)})


def render_predictions(x0: Tensor) -> list[Image.Image]:
    """Render each of the model's estimates `x0` of a clean image, except copies that pad the batch."""
    images = {image.tobytes(): image for image in map(to_image, to_pixel_arrays(x0))}
    return [mark_synthetic(image, "predicted face", {}) for image in images.values()]


def render_local_energy(x_T: Array) -> Image.Image:
    """Render the local mean square of `x_T` on a log scale. Its median is mid gray, so white noise is nearly flat."""
    energy = cv2.GaussianBlur(np.square(x_T.astype(np.float32)).mean(axis=-1), (0, 0), _ENERGY_SIGMA) + 1e-12
    gray = 128 + _ENERGY_GAIN * np.log2(energy / np.median(energy))
    return mark_synthetic(to_image(np.dstack([gray] * 3)), "local energy of x_T", {"sigma": _ENERGY_SIGMA})


def render_difference(first: Image.Image, second: Image.Image, gain: float) -> Image.Image:
    """Render 128 + `gain` * (`first` - `second`), which is mid gray where the images agree."""
    difference = np.asarray(first, np.float32) - np.asarray(second, np.float32)
    return mark_synthetic(to_image(128 + gain * difference), "difference image", {"gain": gain})


def render_logit_map(image: Image.Image, logit_map: Array) -> Image.Image:
    """Overlay `logit_map` on the face region of a grayscale `image`: orange for morph, blue for bona fide."""
    left, top, right, bottom = FACE_BOX
    logits = cv2.resize(logit_map, (right - left, bottom - top), interpolation=cv2.INTER_CUBIC)
    weight = np.tanh(logits / 5)[..., None]
    pixels = np.repeat(np.mean(np.asarray(image), -1, keepdims=True), 3, axis=-1)
    region = pixels[top:bottom, left:right]
    region[:] = lerp(region, np.where(weight > 0, _MORPH_COLOR, _BONA_FIDE_COLOR), 0.7 * abs(weight))
    return mark_synthetic(to_image(pixels), "detector's heat map", {})


def check_animation_path(path: str | os.PathLike[str]) -> Path:
    """Return `path` as a Path, or raise `InputError` unless its suffix is .png or .gif."""
    if Path(path).suffix.lower() not in (".png", ".gif"):
        raise InputError(f"An animation must be a .png or .gif file; got {path}.")
    return Path(path)


def save_animation(sweep: BlendSweepResult, path: str | os.PathLike[str]) -> None:
    """Write `sweep` as a loop from A to B and back. `path` is a lossless .png, or a .gif, which plays in slides."""
    file_format, duration = check_animation_path(path).suffix[1:], 2000 // len(sweep.morphs)
    first, *rest = (morph.image.copy() for morph in [*sweep.morphs, *sweep.morphs[-2:0:-1]])
    mark_synthetic(first, "sweep of face morphs", sweep.morphs[0].record)
    with write_atomically(Path(path)) as temporary_path:
        first.save(temporary_path, file_format, save_all=True, append_images=rest, duration=duration, loop=0)

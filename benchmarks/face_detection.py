"""Measures face detection and alignment on dimmed London photos, by skin tone.

Each neutral photo is dimmed, given sensor noise, and aligned. A result is misaligned if its roll differs by more than
5 degrees from that of the original photo. Subjects are grouped by the CIELAB lightness L* of their skin.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from morphlab.datasets.subjects import find_subjects
from morphlab.errors import NoFaceError
from morphlab.faces.face import Face, align_face
from morphlab.faces.frame import Array, resize_image, to_image
from morphlab.faces.masks import segment_regions
from morphlab.io.photos import read_photo

NOISE_SIGMA = 2.0
MAX_ROLL_ERROR = 5.0
# Upper bounds of L*.
SKIN_TONES = {"dark (L* < 50)": 50, "medium (L* 50 to 65)": 65, "light (L* > 65)": 101}


def classify_skin_tone(face: Face) -> str:
    """Return the key of SKIN_TONES for the median lightness of the face's skin."""
    skin = segment_regions(face.canvas, face.landmarks).skin
    cielab = cv2.cvtColor(resize_image(face.canvas, len(skin)).astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    lightness = np.median(cielab[skin > 0.5, 0])
    return next(tone for tone, bound in SKIN_TONES.items() if lightness < bound)


def compute_roll(face: Face) -> float:
    """Return the angle of the photo's top edge in the aligned frame, in degrees."""
    dx, dy = face.photo_corners[1] - face.photo_corners[0]
    return float(np.degrees(np.arctan2(dy, dx)))


def measure_roll_error(pixels: Array, original: Face) -> float:
    """Return the absolute difference in roll from `original`, or NaN if no face is detected in `pixels`."""
    try:
        return abs(compute_roll(align_face(read_photo(to_image(pixels)))) - compute_roll(original))
    except NoFaceError:
        return np.nan


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("london", type=Path)
    parser.add_argument("--gains", type=float, nargs="+", default=[0.5, 0.22, 0.1], help="factors for the sRGB values")
    parser.add_argument("--limit", type=int, default=20, help="maximum number of subjects per skin tone")
    options = parser.parse_args()

    generator = np.random.default_rng(0)
    errors: dict[tuple[float, str], list[float]] = defaultdict(list)
    for subject in find_subjects(options.london):
        original = align_face(read_photo(subject.photo))
        tone = classify_skin_tone(original)
        with Image.open(subject.photo) as image:
            pixels = np.asarray(image.convert("RGB"))
        for gain in options.gains:
            if len(errors[gain, tone]) < options.limit:
                dimmed = gain * pixels + generator.normal(0, NOISE_SIGMA, pixels.shape)
                errors[gain, tone].append(measure_roll_error(dimmed, original))

    print(
        "| Gain | Skin tone | Photos | Missed | Misaligned | Largest roll error (degrees) |\n|---|---|---|---|---|---|"
    )
    for (gain, tone), values in sorted(errors.items(), key=lambda item: (-item[0][0], SKIN_TONES[item[0][1]])):
        missed_count, misaligned_count = np.isnan(values).sum(), np.greater(values, MAX_ROLL_ERROR).sum()
        print(f"| {gain} | {tone} | {len(values)} | {missed_count} | {misaligned_count} | {np.nanmax(values):.1f} |")


if __name__ == "__main__":
    main()

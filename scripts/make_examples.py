"""Generates the example subjects in assets/examples from the London set.

Each example is a composite of three or more London subjects, so the project ships no real person's photo. The first
member supplies the hair. The members' smiling photos make the probe.
"""

import argparse
from pathlib import Path

import numpy as np

from morphlab.datasets.examples import EXAMPLES_DIRECTORY
from morphlab.datasets.subjects import find_subjects
from morphlab.faces.color import apply_color_gain, compute_color_gain
from morphlab.faces.face import Face, align_face
from morphlab.faces.flow import FlowStage, refine_symmetric_flow
from morphlab.faces.frame import (
    CANVAS_EXTENT,
    CANVAS_SIZE,
    Array,
    blur_image,
    get_pixel_centers,
    lerp,
    resize_image,
    sample_image,
    to_image,
)
from morphlab.faces.masks import add_forehead, create_hull_mask, segment_regions
from morphlab.faces.registration import LOCAL_CONTRAST_SIZE, compute_local_contrast
from morphlab.faces.warps import compute_spline_warp
from morphlab.io.photos import read_photo
from morphlab.io.provenance import mark_synthetic

# The member lists are disjoint, so that no two examples are similar because they share a member.
MEMBERS = {
    "Woman 1": ["094", "027", "039", "032"],
    "Woman 2": ["009", "083", "097", "090"],
    "Woman 3": ["127", "034", "030", "087"],
    "Woman 4": ["126", "099", "129"],
    "Woman 5": ["066", "135", "006", "064"],
    "Woman 6": ["014", "134", "124", "007"],
    "Woman 7": ["011", "107", "120", "136"],
    "Man 1": ["117", "104", "101", "018"],
    "Man 2": ["012", "141", "138", "130"],
    "Man 3": ["082", "043", "114", "137"],
    "Man 4": ["140", "172", "021", "173"],
    "Man 5": ["005", "024", "119", "045"],
    "Man 6": ["008", "115", "142", "037"],
    "Man 7": ["108", "029", "033", "131"],
}
CREDIT = "Composite of people in the Face Research Lab London Set (DeBruine & Jones 2017), CC BY 4.0"
# Pixels cropped from each side, because the London photos do not cover the whole canvas.
MARGIN = 64


def create_composite(faces: list[Face]) -> Array:
    """Average `faces` in their mean shape, and composite the average onto the first face's periphery."""
    shape = np.mean([face.landmarks for face in faces], axis=0)
    initial_warps = [(face, compute_spline_warp(shape, face.landmarks)) for face in faces]
    mean = np.mean([warp_canvas(face.canvas, displacement) for face, displacement in initial_warps], axis=0)
    warps = [(face, refine_warp(face, displacement, mean, shape)) for face, displacement in initial_warps]
    canvases = [warp_canvas(face.canvas, displacement).astype(np.float32) for face, displacement in warps]
    mean = np.mean(canvases, axis=0)
    # Averaging n independent skin textures attenuates them by sqrt(n). Restore 70% of the loss.
    mean += (mean - blur_image(mean, 1.5)) * 0.7 * (len(faces) ** 0.5 - 1)

    regions = [(segment_regions(face.canvas, face.landmarks), displacement) for face, displacement in warps]
    skin = np.min([warp_canvas(masks.skin, displacement) for masks, displacement in regions], axis=0)
    background = np.min([warp_canvas(masks.background, displacement) for masks, displacement in regions], axis=0)
    common_skin = (2 * blur_image(skin, 8) - 0.5).clip(0, 1)
    forehead = create_hull_mask(add_forehead(shape), -0.15, -0.02, CANVAS_SIZE) * common_skin
    blend_mask = blur_image(np.maximum(create_hull_mask(shape, -0.06, 0.03, CANVAS_SIZE), forehead), 6)
    confidence = np.maximum(blend_mask**2, skin + background).clip(0, 1)
    fields = (resize_image(field, CANVAS_SIZE // 2) for field in (canvases[0], mean.clip(0, 255), confidence))
    periphery = apply_color_gain(canvases[0], resize_image(compute_color_gain(*fields), CANVAS_SIZE), 1.0)
    return lerp(periphery, mean, blend_mask[..., None])[MARGIN:-MARGIN, MARGIN:-MARGIN]


def warp_canvas(image: Array, displacement: Array) -> Array:
    """Sample `image`, which covers the canvas, at p + displacement(p)."""
    return sample_image(image, get_pixel_centers(CANVAS_SIZE, CANVAS_EXTENT) + resize_image(displacement, CANVAS_SIZE))


def refine_warp(face: Face, displacement: Array, mean: Array, shape: Array) -> Array:
    """Refine `displacement` so that the eyelids, teeth and brows of `face` coincide with those of `mean`."""
    features = compute_local_contrast(warp_canvas(face.canvas, displacement)), compute_local_contrast(mean)
    initial = resize_image(displacement, LOCAL_CONTRAST_SIZE)
    mask = create_hull_mask(shape, 0, 0.1, LOCAL_CONTRAST_SIZE)
    stages = [FlowStage(LOCAL_CONTRAST_SIZE, 20, 0.0008, 1.5)]
    refined: Array = initial + 2 * refine_symmetric_flow(*features, np.zeros_like(initial), mask, stages)
    return refined


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("london", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=EXAMPLES_DIRECTORY)
    options = parser.parse_args()
    photos = {subject.name: (subject.photo, *subject.probes) for subject in find_subjects(options.london)}
    for name, members in MEMBERS.items():
        (options.output / name).mkdir(parents=True, exist_ok=True)
        for index, file_name in enumerate(("1-neutral.jpg", "2-smiling.jpg")):
            pixels = create_composite([align_face(read_photo(photos[member][index])) for member in members])
            image = mark_synthetic(to_image(pixels), "composite face", {"credit": CREDIT, "members": members})
            image.save(options.output / name / file_name, quality=93, subsampling=0)


if __name__ == "__main__":
    main()

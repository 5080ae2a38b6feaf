"""Resamples and compresses bona fide photos and morphs alike, so that a detector cannot learn a file's processing."""

from PIL import Image

from morphlab.detection.degradations import apply_jpeg
from morphlab.faces.frame import Array, to_image

# Brows to chin and cheek to cheek. Outside it a registered morph is one photo, and backgrounds identify the data set.
FACE_BOX = (56, 80, 200, 224)
CROP_SIZE, CROP_JPEG_QUALITY = 160, 95


def crop_face_region(pixels: Array) -> Array:
    """Return the detector's input: `FACE_BOX` of the aligned `pixels` at 160 px, after JPEG at quality 95."""
    crop = to_image(pixels).resize((CROP_SIZE, CROP_SIZE), Image.Resampling.BICUBIC, FACE_BOX)
    return apply_jpeg(crop, CROP_JPEG_QUALITY, "4:4:4")

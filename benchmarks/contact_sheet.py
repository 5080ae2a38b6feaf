"""Renders `turbo` morphs of random pairs, each beside its two faces, for visual inspection."""

import argparse
import itertools
import math
import random
from pathlib import Path

from PIL import Image

from morphlab import Lab
from morphlab.datasets.subjects import find_photos
from morphlab.io.provenance import mark_synthetic, save_png

COLUMN_COUNT = 4
CELL_WIDTH, CELL_HEIGHT = 384, 256


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--pairs", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--held-out", action="store_true", help="use only the photos that training holds out")
    parser.add_argument("--model", default="compact")
    parser.add_argument("--white-noise", action="store_true", help="decode the blended z from white noise")
    options = parser.parse_args()

    paths = find_photos(options.directory)
    if options.held_out:
        paths = paths[9::10]
    pairs = itertools.batched(random.Random(options.seed).sample(paths, 2 * options.pairs), 2, strict=True)
    lab, row_count = Lab(options.model), math.ceil(options.pairs / COLUMN_COUNT)
    sheet = Image.new("RGB", (CELL_WIDTH * COLUMN_COUNT, CELL_HEIGHT * row_count), "white")
    for index, pair in enumerate(pairs):
        result = lab.inject_noise(*pair, 1.0, index) if options.white_noise else lab.morph(*pair, "turbo")
        left, top = CELL_WIDTH * (index % COLUMN_COUNT), CELL_HEIGHT * (index // COLUMN_COUNT)
        sheet.paste(result.face_a.reduce(2), (left, top))
        sheet.paste(result.face_b.reduce(2), (left, top + 128))
        sheet.paste(result.image, (left + 128, top))
    save_png(mark_synthetic(sheet, "sheet of face morphs", {"preset": "turbo"}), options.output)


if __name__ == "__main__":
    main()

"""Ranks solvers, grids and step counts by PSNR against the converged morph, for a model's unregistered output."""

import argparse
import itertools
from pathlib import Path

import numpy as np

from morphlab import Lab
from morphlab.datasets.subjects import find_photos
from morphlab.diffusion.grids import GRIDS
from morphlab.metrics.image_quality import compute_psnr
from morphlab.morphing.morpher import Morpher
from morphlab.reporting.commands import format_settings_spec
from morphlab.tasks import run_to_completion

STEP_COUNTS = ((10, 10), (12, 18), (15, 15), (18, 12), (25, 25))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--pairs", type=int, default=8)
    parser.add_argument("--model", default="diffae-small")
    parser.add_argument("--held-out", action="store_true", help="use only the photos that training holds out")
    parser.add_argument("--grids", nargs="+", choices=GRIDS.names, default=GRIDS.names)
    parser.add_argument("--presets-only", action="store_true", help="measure the presets, without the search")
    options = parser.parse_args()
    lab = Lab(options.model, precision="float32")
    paths = find_photos(options.directory)[slice(9, None, 10) if options.held_out else slice(None)]
    pairs = list(itertools.batched(map(lab.load_face, paths[: 2 * options.pairs]), 2, strict=True))
    morpher = Morpher(lab.get_model(), len(pairs), 1024)

    def morph_pairs(settings):
        return [morph.pixels for morph in run_to_completion(morpher.morph_pairs(pairs, settings))]

    def create_settings(preset="turbo", **changes):
        return lab.create_settings(preset, register=False, **changes)

    converged = morph_pairs(create_settings(grid="log-snr", solver="unipc", steps=80, forward_steps=150))
    candidates = [create_settings(preset) for preset in ("dim-a", "fast-dim", "fast-dim-ode", "turbo")]
    if not options.presets_only:
        candidates += [
            create_settings(forward_steps=forward_steps, steps=steps, grid=grid, solver=solver)
            for (forward_steps, steps), grid, solver in itertools.product(
                STEP_COUNTS, options.grids, ("dpm++2m", "unipc")
            )
        ]
    print(f"{len(pairs)} pairs; PSNR against DPM++ 2M with N_F = 150 and UniPC with N = 80, on the log-SNR grid")
    for settings in candidates:
        psnr = np.mean(list(map(compute_psnr, morph_pairs(settings), converged, strict=True)))
        name = format_settings_spec(settings, lab.get_model_spec())
        print(f"{settings.forward_steps + settings.steps:4} NFE  {psnr:5.2f} dB  {name}")


if __name__ == "__main__":
    main()

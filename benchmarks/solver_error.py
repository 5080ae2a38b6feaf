"""Measures each preset's PSNR against a converged solution, on the model's raw output for registered pairs."""

import argparse
import itertools
import random
from collections import defaultdict
from pathlib import Path

import numpy as np

from morphlab import Lab
from morphlab.datasets.subjects import find_photos
from morphlab.faces.registration import register_faces
from morphlab.metrics.image_quality import compute_psnr
from morphlab.models.tensors import to_pixel_arrays, to_tensor
from morphlab.morphing import dim
from morphlab.tasks import run_to_completion

PRESETS = ("dim-a", "fast-dim", "fast-dim-ode", "turbo")
PRECISION_PRESETS = ("fast-dim-ode", "turbo")


def solve_morph(lab, faces, preset, **changes):
    """Return the decoded `LatentState` of the morph of `faces`, before compositing."""
    model, settings = lab.get_model(), lab.create_settings(preset, **changes)
    latent = dim.blend_latents(run_to_completion(dim.encode(model, faces, settings)), settings.blend)
    return run_to_completion(dim.decode(model, latent, settings))


def compute_tensor_psnr(first, second):
    return compute_psnr(to_pixel_arrays(first), to_pixel_arrays(second))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--pairs", type=int, default=4)
    parser.add_argument("--model", default="compact")
    options = parser.parse_args()
    lab, float32_lab = Lab(options.model), Lab(options.model, precision="float32")
    paths = random.Random(0).sample(find_photos(options.directory), 2 * options.pairs)

    solver_psnrs, precision_psnrs = defaultdict(list), []
    for pair_paths in itertools.batched(paths, 2, strict=True):
        pair = register_faces(*map(lab.load_face, pair_paths))
        faces = to_tensor([pair.pixels_a, pair.pixels_b]).to(lab.device)
        converged = solve_morph(float32_lab, faces, "turbo", grid="log-snr", steps=150, forward_steps=150)
        # The "t" grid ends with a step from level 0 to the clean image, which the other grids omit.
        references = [converged.x, float32_lab.get_model().denoise(converged.x, 0, converged.z)]
        for preset in PRESETS:
            state = solve_morph(lab, faces, preset)
            solver_psnrs[preset, state.nfe].append([compute_tensor_psnr(state.x, image) for image in references])
            if preset in PRECISION_PRESETS:
                precision_psnrs.append(compute_tensor_psnr(state.x, solve_morph(float32_lab, faces, preset).x))

    print(
        f"{options.pairs} pairs, {lab.get_model().device_description}; "
        "PSNR against float32 DPM++ 2M on the log-SNR grid, 150 + 150 steps"
    )
    for (preset, nfe), rows in solver_psnrs.items():
        level_zero_psnr, clean_psnr = np.mean(rows, axis=0)
        print(
            f"{preset:14} {nfe:4} NFE  ending at level 0: {level_zero_psnr:.1f} dB  ending clean: {clean_psnr:.1f} dB"
        )
    print(f"Reduced precision against float32, same settings: minimum {min(precision_psnrs):.1f} dB")


if __name__ == "__main__":
    main()

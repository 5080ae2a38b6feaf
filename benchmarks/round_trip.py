"""Measures the MSE of encoding and decoding each face in a directory, in 10 steps each way on the log-SNR grid."""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

from morphlab import Lab
from morphlab.datasets.subjects import find_photos
from morphlab.metrics.image_quality import compute_mse


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--model", default="compact")
    options = parser.parse_args()
    lab, paths, errors = Lab(options.model), find_photos(options.directory), defaultdict(list)
    for path in paths:
        for solver in ("dpm++2m", "ddim"):
            result = lab.reconstruct(
                path, preset="turbo", forward_solver=solver, forward_steps=10, steps=10, grid="log-snr"
            )
            errors[solver].append(result.mse)
        thumbnail = result.face.reduce(4).resize(result.face.size)
        errors["64 px thumbnail"].append(compute_mse(np.asarray(thumbnail), np.asarray(result.face)))
    print(f"{len(paths)} faces, {lab.get_model().device_description}; N_F = 10, then DPM++ 2M with N = 10")
    for name, values in errors.items():
        print(f"{name:18} mean {np.mean(values):.1e}  maximum {max(values):.1e}")


if __name__ == "__main__":
    main()

import math

import numpy as np
import pytest

from morphlab.metrics.image_quality import compute_laplacian_energy, compute_mse, compute_psnr


def test_mse_and_psnr_of_uint8_arrays():
    black, gray = np.zeros((4, 4, 3), np.uint8), np.full((4, 4, 3), 51, np.uint8)
    assert compute_mse(black, gray) == pytest.approx(0.04)
    assert compute_psnr(black, gray) == pytest.approx(13.9794)
    assert compute_psnr(gray, gray) == math.inf


def test_laplacian_energy_of_parabola():
    parabola = np.broadcast_to((np.arange(256.0) ** 2)[:, None, None], (256, 256, 3))
    assert compute_laplacian_energy(parabola) == pytest.approx(4, rel=1e-2)

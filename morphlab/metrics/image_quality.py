"""Image quality metrics of pixel arrays in [0, 255]."""

import math

import cv2
import numpy as np

from morphlab.faces.frame import Array


def compute_mse(first: Array, second: Array) -> float:
    """Return the mean squared error on the scale [0, 1], as the Fast-DiM paper reports it."""
    return float(np.square((first.astype(np.float64) - second) / 255).mean())


def compute_psnr(first: Array, second: Array) -> float:
    """Return the peak signal-to-noise ratio in dB, which is infinite for equal images."""
    mse = compute_mse(first, second)
    return -10 * math.log10(mse) if mse else math.inf


def compute_laplacian_energy(pixels: Array) -> float:
    """Return a measure of sharpness: the mean squared Laplacian between the brows and lips of an aligned frame."""
    gray = cv2.cvtColor(pixels.astype(np.float32), cv2.COLOR_RGB2GRAY)
    return float(np.square(cv2.Laplacian(gray, cv2.CV_32F)[90:210, 75:181]).mean())

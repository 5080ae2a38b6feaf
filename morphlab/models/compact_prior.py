"""The linear part of the compact model: a Gaussian prior on the detail that a thumbnail omits."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_VARIANCE_FLOOR = 1e-5


class WienerEstimate(NamedTuple):
    """The output of the Wiener filter.

    Attributes:
        detail: The linear minimum mean square error estimate of image - upsampled thumbnail.
        transition_band: The frequencies at which signal and noise have similar power, scaled to unit variance.
        error: The expected RMS error of `detail`, one value per image.
    """

    detail: Tensor
    transition_band: Tensor
    error: Tensor


def create_dct_matrix(size: int) -> Tensor:
    """Return the orthonormal DCT-II matrix, with one frequency per row."""
    k = torch.arange(size, dtype=torch.float64, device="cpu")
    basis = torch.cos(math.pi * k[:, None] * (k + 0.5) / size)
    return F.normalize(basis, dim=1).float()


def _mix_channels(matrix: Tensor, images: Tensor) -> Tensor:
    # Unrolled, because a 3 x 3 matrix product costs more than the DCT itself on a CPU.
    weights, planes = matrix.T[:, :, None, None], images.chunk(3, dim=1)
    return (weights[0] * planes[0]).addcmul_(weights[1], planes[1]).addcmul_(weights[2], planes[2])


class DetailPrior(nn.Module):
    """Independent Gaussians over the orthonormal 2-D DCT of opponent colors."""

    spectrum: Tensor
    dct: Tensor
    opponent: Tensor
    use_convolutions = False

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("spectrum", torch.ones(3, size, size))
        self.register_buffer("dct", create_dct_matrix(size), persistent=False)
        # The three-point DCT of (R, G, B) is luminance, red - blue and magenta - green.
        self.register_buffer("opponent", create_dct_matrix(3), persistent=False)

    def fit(self, detail: Tensor) -> None:
        """Set `spectrum` to the smoothed mean power of `detail`, a batch of image - upsampled thumbnail."""
        power = self._apply_dct(detail).square().mean(0).clamp_min(1e-12)
        smooth = F.avg_pool2d(power.log(), 5, stride=1, padding=2, count_include_pad=False)
        self.spectrum.copy_(smooth.exp() + _VARIANCE_FLOOR)

    def forward(self, noisy_detail: Tensor, noise: Tensor, band_dtype: torch.dtype) -> WienerEstimate:
        """`noise` is the standard deviation of the white noise in each image, shaped (N or 1, 1, 1, 1)."""
        coefficients = self._apply_dct(noisy_detail)
        precision = (self.spectrum + noise.square()).reciprocal_()
        gain = self.spectrum * precision
        band_power = gain * precision
        band_gain = (band_power * precision).div_(band_power.mean((1, 2, 3), keepdim=True)).sqrt_()
        return WienerEstimate(
            detail=self._apply_inverse_dct(coefficients * gain),
            transition_band=self._apply_inverse_dct((coefficients * band_gain).to(band_dtype)),
            error=noise * gain.mean((1, 2, 3), keepdim=True).sqrt(),
        )

    def estimate_detail(self, noisy_detail: Tensor, noise: float) -> Tensor:
        """Return only `WienerEstimate.detail`, at half the cost of `forward`."""
        return self._apply_inverse_dct(self._apply_dct(noisy_detail).mul_(self.spectrum / (self.spectrum + noise**2)))

    def _apply_dct(self, images: Tensor) -> Tensor:
        return self._transform_rows_and_columns(self.dct, _mix_channels(self.opponent, images))

    def _apply_inverse_dct(self, coefficients: Tensor) -> Tensor:
        dct, opponent = self.dct.to(coefficients.dtype), self.opponent.to(coefficients.dtype)
        return _mix_channels(opponent.T, self._transform_rows_and_columns(dct.T, coefficients))

    def _transform_rows_and_columns(self, matrix: Tensor, images: Tensor) -> Tensor:
        if not (self.use_convolutions and images.is_cpu and images.dtype == torch.float32):
            return matrix @ images @ matrix.T
        # Dilation has no effect on a 1 x 1 kernel, but dispatches to oneDNN: 2 to 3 times as fast as MKL on AMD.
        kernel = matrix.contiguous()[:, :, None, None]
        rows = F.conv2d(images.permute(0, 3, 1, 2), kernel, dilation=2).permute(0, 2, 3, 1)
        return F.conv1d(rows.flatten(0, 1), kernel[..., 0], dilation=2).reshape(images.shape)

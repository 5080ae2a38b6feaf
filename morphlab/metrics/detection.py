"""Error rates of a morph detector (ISO/IEC 30107-3). A score strictly above the threshold is classified as a morph."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from morphlab.faces.frame import Array
from morphlab.metrics.verification import compute_threshold

BPCER_TARGETS = (0.001, 0.01, 0.05)


@dataclass(frozen=True)
class DetectionScores:
    """One detector's scores on bona fide photos and on morphs.

    BPCER is the fraction of bona fide photos classified as morphs. APCER is the fraction of morphs classified as
    bona fide.
    """

    bona_fide: Sequence[float]
    morphs: Sequence[float]

    def compute_error_rates(self, threshold: float) -> tuple[float, float]:
        """Return (BPCER, APCER) at `threshold`."""
        bpcer, apcer = np.mean(np.greater(self.bona_fide, threshold)), np.mean(np.less_equal(self.morphs, threshold))
        return float(bpcer), float(apcer)

    def compute_det_curve(self) -> Array:
        """Return a row of (BPCER, APCER) for each distinct threshold in ascending order, from (1, 0) to (0, 1)."""
        # Importing scikit-learn takes about a second. Its det_curve omits the end points, which roc_curve keeps.
        from sklearn.metrics import roc_curve

        is_morph = np.repeat([False, True], [len(self.bona_fide), len(self.morphs)])
        bpcer, recall, _ = roc_curve(is_morph, [*self.bona_fide, *self.morphs], drop_intermediate=False)
        # Dividing the count, instead of computing 1 - recall, gives exactly the APCER of compute_error_rates.
        apcer = np.round((1 - recall) * len(self.morphs)) / len(self.morphs)
        return np.column_stack([bpcer, apcer])[::-1]

    @property
    def eer(self) -> float:
        """The equal error rate, interpolated linearly on the DET curve."""
        bpcer, apcer = self.compute_det_curve().T
        return float(np.interp(0, apcer - bpcer, apcer))

    def compute_threshold(self, bpcer: float) -> float | None:
        """Return the lowest threshold with at most this BPCER, or None with fewer than 1 / bpcer bona fide scores."""
        return compute_threshold(np.array(self.bona_fide), bpcer) if bpcer * len(self.bona_fide) >= 1 else None

    def compute_apcer(self, bpcer: float) -> float | None:
        """Return the APCER at `compute_threshold(bpcer)`, or None if that is None."""
        threshold = self.compute_threshold(bpcer)
        return None if threshold is None else self.compute_error_rates(threshold)[1]

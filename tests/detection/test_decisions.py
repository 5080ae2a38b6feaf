import numpy as np
import pytest
from pydantic import ValidationError

from morphlab.detection.decisions import Decision, DetectorCalibration, ErrorRates, Measurement, Reason


def create_group(low, high, sharpness=50):
    return [(score, sharpness) for score in np.linspace(low, high, 101)[:-1].tolist()]


# The classes are separate when clean, and overlap when blurred.
TABLE = {
    "clean": {"genuine": create_group(-3, -2), "landmark": create_group(2, 3)},
    "blurred": {"genuine": create_group(-1, 1, 10), "landmark": create_group(-0.5, 1.5, 10)},
}
CALIBRATION = DetectorCalibration(calibration=TABLE, test=TABLE)


@pytest.mark.parametrize("bpcer", [0.01, 0.02, 0.2])
def test_bpcer_and_apcer_hold_in_the_worst_condition(bpcer):
    rule, blurred = CALIBRATION.create_rule(bpcer), CALIBRATION.calibration["blurred"]
    assert rule.compute_decision_rates(blurred["genuine"])[Decision.MORPH] == bpcer
    assert rule.compute_decision_rates(blurred["landmark"])[Decision.BONA_FIDE] == 0.05


def test_bpcer_holds_for_the_other_source():
    table = {"clean": TABLE["clean"] | {"other source": create_group(0, 1)}}
    rule = DetectorCalibration(calibration=table, test=table).create_rule(0.05)
    assert rule.morph_threshold == rule.bona_fide_threshold == pytest.approx(0.94)


def test_rule_does_not_depend_on_the_test_subjects():
    swapped = {"clean": {"genuine": create_group(2, 3, 900), "landmark": create_group(-3, -2, 20)}}
    assert DetectorCalibration(calibration=TABLE, test=swapped).create_rule() == CALIBRATION.create_rule()


@pytest.mark.parametrize(
    ("score", "sharpness", "face_width", "expected"),
    [
        (2, 50, 100, (Decision.MORPH, None)),
        (-2, 50, 100, (Decision.BONA_FIDE, None)),
        (0, 50, 100, (Decision.INCONCLUSIVE, Reason.AMBIGUOUS)),
        (2, 50, 60, (Decision.INCONCLUSIVE, Reason.TOO_SMALL)),
        (2, 5, 100, (Decision.INCONCLUSIVE, Reason.TOO_SOFT)),
        (-2, 100, 100, (Decision.INCONCLUSIVE, Reason.TOO_NOISY)),
        (-5, 50, 100, (Decision.INCONCLUSIVE, Reason.OUT_OF_RANGE)),
        (5, 50, 100, (Decision.INCONCLUSIVE, Reason.OUT_OF_RANGE)),
        (float("nan"), 50, 100, (Decision.INCONCLUSIVE, Reason.OUT_OF_RANGE)),
    ],
)
def test_classification(score, sharpness, face_width, expected):
    assert CALIBRATION.create_rule().classify(Measurement(score, sharpness), face_width) == expected


def test_error_rates_are_measured_on_the_test_subjects():
    bona_fide, morphs = [(-2, 50), (-2, 50), (0, 50), (2, 50)], [(2, 50), (2, 50), (2, 50), (-2, 50), (-2, 50)]
    calibration = DetectorCalibration(calibration=TABLE, test={"clean": {"genuine": bona_fide, "turbo": morphs}})
    assert calibration.compute_error_rates(0.05) == ErrorRates(
        0.05, 0.25, 0.4, 0.6, 0.125, 4, 5, includes_degraded=False
    )


def test_true_alarm_fraction_assumes_at_least_the_target_bpcer():
    assert ErrorRates(0.02, 0, 0, 0.9, 0, 1, 1).compute_true_alarm_fraction(1e-5) == pytest.approx(4.498e-4, rel=1e-3)
    assert ErrorRates(0.02, 0.1, 0, 0.9, 0, 1, 1).compute_true_alarm_fraction(0.5) == pytest.approx(0.9)
    assert ErrorRates(0.02, 0, 1, 0, 0, 1, 1).compute_true_alarm_fraction(1) == 0


@pytest.mark.parametrize("kinds", [{"genuine": [(0, 1)]}, {"turbo": [(0, 1)]}, {"genuine": [], "turbo": [(0, 1)]}])
def test_calibration_requires_both_classes(kinds):
    with pytest.raises(ValidationError):
        DetectorCalibration(calibration={"clean": kinds}, test=TABLE)

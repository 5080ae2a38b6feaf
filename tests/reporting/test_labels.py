import pytest

from morphlab.models.registry import MODELS
from morphlab.morphing.presets import create_settings
from morphlab.reporting.labels import label_comparison, label_settings

COMPACT = MODELS.get("compact")


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"register": False}, "turbo, unregistered"),
        ({"grid": "log-snr"}, "log-snr grid"),
        ({"blend": 0.3}, "blend 0.3"),
        ({"z_blend": 0.2}, "z blend 0.2"),
        ({"interpolation": "lerp"}, "lerp"),
        ({"pre_morph": True}, "pre-morph"),
        ({"steps": 7}, "DPM++ 2M 7"),
        ({"forward_solver": "diffae", "jump": False}, "DiffAE without jump"),
        ({"method": "noise", "seed": 4}, "noise 0.5 (seed 4)"),
        ({}, "(2)"),
    ],
)
def test_comparison_labels_state_the_difference(changes, expected):
    left, right = label_comparison([create_settings(COMPACT), create_settings(COMPACT, **changes)], COMPACT)
    assert expected in right
    assert expected not in left


def test_comparison_spells_out_the_solvers_of_a_preset():
    sides = [create_settings(COMPACT, preset, register=False) for preset in ("dim-a", "fast-dim")]
    assert label_comparison(sides) == ["dim-a (DiffAE 250 + DDIM 100)", "fast-dim (DiffAE 250 + DPM++ 2M 50)"]


@pytest.mark.parametrize(
    ("preset", "register", "expected"),
    [
        ("turbo", True, "turbo, registered and composited"),
        ("turbo", False, "turbo"),
        ("registered", False, "registered and composited"),
        ("landmark", True, "landmark"),
    ],
)
def test_label_mentions_compositing_exactly_when_it_occurs(preset, register, expected):
    assert label_settings(create_settings(COMPACT, preset, register=register), COMPACT) == expected

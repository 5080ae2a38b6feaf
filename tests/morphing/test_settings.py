import subprocess
import sys

import pytest

from morphlab import InputError
from morphlab.diffusion.grids import GRIDS
from morphlab.diffusion.solvers import SOLVERS
from morphlab.models.registry import MODELS
from morphlab.morphing.presets import PRESETS, create_settings, find_preset
from morphlab.morphing.settings import Settings, get_choices

COMPACT, DIFFAE = MODELS.get("compact"), MODELS.get("diffae")


def test_choices_are_those_of_the_registries():
    assert list(get_choices("solver")) == ["ddim", "dpm++2m", "unipc"]
    assert list(get_choices("forward_solver")) == ["diffae", "ddim", "dpm++2m"]
    assert {*get_choices("solver"), *get_choices("forward_solver")} == set(SOLVERS.names)
    assert list(get_choices("grid")) == GRIDS.names
    assert list(get_choices("interpolation")) == ["slerp", "lerp"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"blend": 1.01}, "blend must be a number from 0 to 1"),
        ({"blend": float("nan")}, "blend must be a number from 0 to 1"),
        ({"blend": "half"}, "blend must be a number from 0 to 1"),
        ({"z_blend": -0.1}, "z_blend must be a number from 0 to 1"),
        ({"steps": 0}, "steps must be a whole number from 1 to 1000"),
        ({"steps": 2.5}, "steps must be a whole number from 1 to 1000"),
        ({"steps": True}, "steps must be a whole number from 1 to 1000"),
        ({"steps": 10**400}, "steps must be a whole number from 1 to 1000"),
        ({"forward_steps": 1001}, "forward_steps must be a whole number from 1 to 1000"),
        ({"solver": "diffae"}, "solver must be one of ddim, dpm"),
        ({"forward_solver": "euler"}, "forward_solver must be one of diffae"),
        ({"preset": "fast"}, "preset must be one of turbo"),
        ({"register": "no"}, "register must be (true or false|a valid boolean)"),
        ({"stesp": 5}, "name must be one of .*steps"),
    ],
)
def test_invalid_setting_error_names_the_field_and_its_range(changes, message):
    with pytest.raises(InputError, match=message):
        create_settings(COMPACT, **changes)


def test_presets_adapt_to_the_model():
    compact, diffae = (create_settings(spec, "turbo") for spec in (COMPACT, DIFFAE))
    assert (compact.steps, compact.grid, compact.register) == (6, "low-noise", True)
    assert (diffae.steps, diffae.grid, diffae.register) == (10, "log-snr", False)
    assert create_settings(DIFFAE, steps=None) == PRESETS["fast-dim-ode"]


@pytest.mark.parametrize("preset", PRESETS)
def test_preset_is_recognized_at_any_blend_and_registration(preset):
    assert find_preset(create_settings(COMPACT, preset, blend=0.2, z_blend=0.9, register=False), COMPACT) == preset


def test_changed_settings_and_another_models_turbo_are_not_a_preset():
    assert find_preset(create_settings(COMPACT, steps=7)) is None
    assert find_preset(create_settings(COMPACT, method="noise")) is None
    assert find_preset(create_settings(DIFFAE, "turbo"), COMPACT) is None


def test_effective_values_omit_unused_fields_and_an_unset_z_blend():
    assert Settings(method="landmark", z_blend=0.2).get_effective_values() == {"method": "landmark", "blend": 0.5}
    assert "z_blend" not in Settings().get_effective_values()
    assert Settings(z_blend=0).get_effective_values()["z_blend"] == 0


def test_presets_import_without_torch_or_warnings():
    code = "import sys, morphlab.morphing.presets; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-W", "error", "-c", code], check=False).returncode == 0

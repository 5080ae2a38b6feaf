from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from morphlab import InputError
from morphlab.morphing.presets import PRESETS
from morphlab.ui.state import UPLOAD, PageState, SettingsChoice, format_query, parse_query
from morphlab.ui.tabs import TABS
from morphlab.ui.visitor import Visitor

DEFAULTS = PageState(tab="morph", options={tab.name: tab.options for tab in TABS})
SETTINGS_CHOICES = st.builds(
    SettingsChoice,
    preset=st.sampled_from([None, *PRESETS]),
    changes=st.fixed_dictionaries(
        {}, optional={"steps": st.integers(1, 1000), "solver": st.just("dpm++2m"), "register": st.booleans()}
    ),
)
VALUES = {
    "tab": st.sampled_from([tab.name for tab in TABS]),
    "a": st.sampled_from(["Man 1", "004", "12", "null"]),
    "morph.blend": st.floats(0, 1),
    "morph.settings": SETTINGS_CHOICES,
    "compare.right": SETTINGS_CHOICES,
    "compare.figure_5": st.booleans(),
    "noise.model": st.just("compact"),
    "reconstruction.counts": st.sampled_from(["20", "", "1, 2"]),
    "study.presets": st.lists(st.sampled_from(list(PRESETS))),
    "study.threshold": st.floats(0.2, 0.9),
}


def is_shareable(path, value):
    return value != UPLOAD


def apply_values(state, values):
    for path, value in values.items():
        state = state.replace_value(path, value)
    return state


@settings(derandomize=True, deadline=None, max_examples=50)
@given(*[st.fixed_dictionaries({}, optional=VALUES)] * 2)
def test_query_turns_any_state_into_the_one_that_it_was_written_from(source_values, target_values):
    source, target = apply_values(DEFAULTS, source_values), apply_values(DEFAULTS, target_values)
    query = format_query(source, DEFAULTS, is_shareable)
    assert apply_values(target, parse_query(query, target, DEFAULTS, is_shareable)) == source


def test_uploads_and_excluded_fields_are_neither_written_nor_reset():
    state = apply_values(DEFAULTS, {"a": UPLOAD, "detect.source": UPLOAD, "detect.quiz": {"question_index": 3}})
    assert format_query(state, DEFAULTS, is_shareable) == ""
    assert parse_query("?detect.quiz={}", state, DEFAULTS, is_shareable) == {}


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("tab", "other", "tab must be one of morph"),
        ("morph.blend", float("nan"), "blend must be a number from 0 to 1"),
        ("morph.settings", "fastest", "preset must be one of turbo"),
        ("morph.settings", "turbo,steps=0", "steps must be a whole number from 1 to 1000"),
        ("morph.settings", "turbo,speed=1", "speed is not a known field"),
    ],
)
def test_invalid_value_is_rejected_with_its_name(path, value, message):
    with pytest.raises(InputError, match=message):
        DEFAULTS.replace_value(path, value)


@pytest.mark.parametrize(
    ("server_model", "expected_models"),
    [("compact", {"compact", "diffae-small"}), ("diffae", {"diffae"}), ("weights/mine.safetensors", None)],
)
def test_tabs_open_on_their_preferred_model_unless_server_or_visitor_chose_another(server_model, expected_models):
    services = SimpleNamespace(lab=SimpleNamespace(default_model=server_model), models={"compact": "compact"})
    visitor = Visitor(services, DEFAULTS, [])
    models = {name: visitor.get_model(options) for name, options in DEFAULTS.options.items()}
    assert set(models.values()) == (expected_models or {server_model})
    assert {name for name, model in models.items() if model != server_model} <= {
        "compare",
        "noise",
        "reconstruction",
        "study",
    }
    assert visitor.get_model(DEFAULTS.options["noise"].replace(model="compact")) == "compact"

"""The command shown for a request, run through the command line, reproduces the request's pixels and scores."""

import shlex
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from morphlab import Lab
from morphlab.cli.options import LabFlags
from morphlab.cli.settings import parse_settings_spec
from morphlab.experiments import requests, sampling
from morphlab.models.registry import MODELS
from morphlab.morphing.presets import PRESETS, create_settings
from morphlab.morphing.settings import CHOICE_FIELDS, QUIRKS, Settings, get_choices
from morphlab.reporting.commands import LabOptions, format_command, format_settings_spec
from morphlab.reporting.figure import Figure
from morphlab.reporting.views import create_figure, summarize
from morphlab.tasks import run_to_completion

from helpers import PHOTO_A, PHOTO_B, PROBE_A, PROBE_B, run_cli

FRACTIONS = st.floats(0, 1)


def create_settings_strategy(max_steps=3, **overrides):
    fields = {
        **{name: st.sampled_from(list(get_choices(name))) for name in CHOICE_FIELDS},
        **dict.fromkeys(("steps", "forward_steps"), st.integers(1, max_steps)),
        **dict.fromkeys(("pre_morph", "register", *QUIRKS), st.booleans()),
        "blend": FRACTIONS,
        "level": FRACTIONS,
        "z_blend": st.none() | FRACTIONS,
        "seed": st.integers(0, 2**32 - 1),
    }
    return st.fixed_dictionaries(fields | overrides).map(lambda values: Settings(**values))


@pytest.fixture
def photos(lab):
    arguments = {PHOTO_A: "example:Man 1", PROBE_A: "example:Man 1:second", PHOTO_B: None, PROBE_B: None}
    return [lab.load_input(path, argument=argument) for path, argument in arguments.items()]


@pytest.fixture
def pair(photos):
    return requests.PairInput(a=photos[0], b=photos[2], probe_a=photos[1])


@pytest.fixture
def assert_reproducible(lab, monkeypatch, tmp_path):
    """Run a request and then its command. The commands share the session's Lab, and their figures are not drawn."""
    cli_results = []

    def record_result(request):
        cli_results.append((yield from Lab.run(lab, request)))
        return cli_results[-1]

    def get_contents(result):
        figure = create_figure(result)
        similarities = [score["similarity"] for score in summarize(result).get("scores", ())]
        pixels = [hash(panel.image.tobytes()) for row in figure.rows for panel in row if panel]
        return pixels, similarities, [(series.x, series.y) for plot in figure.plots for series in plot.series]

    def check_request(request):
        expected = run_to_completion(Lab.run(lab, request))
        for command in format_command(request, lab.options).split(" && "):
            program, *arguments = shlex.split(command)
            assert (program, run_cli(*arguments)) == ("morphlab", 0), command
        actual = [result for result in cli_results if type(result) is type(expected)][-1]
        assert get_contents(actual) == get_contents(expected), command
        cli_results.clear()

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(LabFlags, "create_lab", lambda *_, **__: lab)
    monkeypatch.setattr(lab, "run", record_result)
    monkeypatch.setattr(Figure, "save", lambda *_, **__: None)
    monkeypatch.setattr(sampling, "CONVERGED_STEPS", 2)
    return check_request


def create_request_strategy(request_class, photos):
    a, probe_a, b, probe_b = photos
    pairs = st.sampled_from([(probe_a, probe_b), (None, None), (probe_b, None)]).map(
        lambda probes: requests.PairInput(a=a, b=b, probe_a=probes[0], probe_b=probes[1])
    )
    any_settings, dim_settings = create_settings_strategy(), create_settings_strategy(method=st.just("dim"))
    morphs = st.fixed_dictionaries({"pair": pairs, "settings": any_settings})
    morphs = morphs.map(lambda fields: requests.MorphRequest(model="compact", **fields))
    counts = st.tuples(st.integers(1, 2))
    fields = {
        requests.MorphRequest: {"pair": pairs, "settings": any_settings},
        requests.BlendSweepRequest: {"pair": pairs, "settings": any_settings, "frames": st.integers(2, 3)},
        requests.NoiseRequest: {"pair": pairs, "settings": any_settings},
        requests.StepSweepRequest: {"pair": pairs, "settings": dim_settings, "counts": counts},
        requests.TraceRequest: {"pair": pairs, "settings": dim_settings},
        requests.IdentityRequest: {"pair": pairs, "settings": create_settings_strategy(1, method=st.just("dim"))},
        requests.CompareRequest: {
            "pair": pairs,
            "settings": st.tuples(any_settings, any_settings),
            "gain": st.floats(1, 64),
            "external": st.sampled_from([None, probe_b]),
        },
        requests.ReconstructRequest: {"face": st.sampled_from(photos), "settings": any_settings},
        requests.ReconstructionTableRequest: {
            "face": st.sampled_from(photos),
            "settings": any_settings,
            "counts": counts,
        },
        requests.DemorphRequest: {
            "image": morphs | st.just(a),
            "method": st.just("gallery"),
            "reference": st.sampled_from([None, probe_a]),
            "strength": st.floats(0, 0.6),
            "truths": st.sampled_from([(a, b), (a,), ()]),
        },
        requests.DetectRequest: {"image": morphs | st.just(a), "live": st.sampled_from([None, probe_a])},
    }[request_class]
    return st.fixed_dictionaries(fields).map(lambda values: request_class(model="compact", **values))


@pytest.mark.slow
@pytest.mark.parametrize("request_class", requests.Request.__value__.__args__)
def test_command_reproduces_the_request(photos, assert_reproducible, request_class):
    example_count = {requests.MorphRequest: 20, requests.IdentityRequest: 2, requests.StepSweepRequest: 1}.get(
        request_class, 4
    )

    @settings(
        derandomize=True,
        max_examples=example_count,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(create_request_strategy(request_class, photos))
    def check_property(request):
        assert_reproducible(request)

    check_property()


def test_blend_sweep_of_noise_injection_is_reproduced(lab, pair, assert_reproducible):
    noise = lab.create_settings(method="noise", level=0.2, seed=5, steps=1)
    assert_reproducible(requests.BlendSweepRequest(model="compact", pair=pair, settings=noise, frames=2))


@settings(derandomize=True, max_examples=60, database=None, deadline=None)
@given(create_settings_strategy(1000), st.sampled_from(list(MODELS)))
def test_settings_spec_round_trips(original, spec):
    parsed = create_settings(spec, **parse_settings_spec(format_settings_spec(original, spec)))
    assert parsed.get_effective_values() == original.get_effective_values()


@pytest.mark.parametrize("preset", PRESETS)
def test_command_names_the_preset_and_nothing_redundant(lab, pair, preset):
    request = requests.MorphRequest(model="compact", pair=pair, settings=lab.create_settings(preset))
    expected = ["morphlab", "morph", "example:Man 1", str(PHOTO_B), "--preset", preset, "-o", "morph.png"]
    assert shlex.split(format_command(request)) == [*expected, "--model", "compact"]


def test_command_includes_the_lab_options_without_server_directories(photos):
    options = LabOptions(
        "float32", "resize", Path("/srv/c.json"), Path("/srv/m.st"), Path("/srv/d.st"), ("/srv/x.onnx",)
    )
    assert format_command(requests.DetectRequest(model="compact", image=photos[0]), options).endswith(
        "--precision float32 --crop resize --calibration c.json --detector d.st --matcher x.onnx"
    )

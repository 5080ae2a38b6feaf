"""The Compare tab: can I see the difference between two settings?"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Annotated, Any, ClassVar, Literal

import gradio as gr
import numpy as np
from pydantic import Field

from morphlab.datasets.examples import EXAMPLES_DIRECTORY
from morphlab.datasets.subjects import find_subjects
from morphlab.errors import InputError
from morphlab.experiments import paper
from morphlab.experiments.requests import (
    DEFAULT_GAIN,
    EXTERNAL_MORPH_NAME,
    MAX_GAIN,
    CompareRequest,
    FaceInput,
    StepSweepRequest,
    TraceRequest,
)
from morphlab.experiments.results import TraceResult
from morphlab.models.registry import MODELS
from morphlab.morphing.settings import Fraction, Settings
from morphlab.reporting.paper import SAMPLER_FINDING, create_paper_table
from morphlab.tasks import Task
from morphlab.ui.components.blind_test import ROUND_COUNT, BlindTest, RoundRequest, estimate_round_seconds, run_round
from morphlab.ui.components.settings import add_settings_controls, resolve_settings
from morphlab.ui.jobs import JobSpec, create_export_context
from morphlab.ui.layout import Action, Layout, TabSpec
from morphlab.ui.state import SettingsChoice, TabOptions
from morphlab.ui.visitor import Visitor
from morphlab.validation import Range

_SIDES = ("left", "right")
# A frame takes 0.5 MB, and a trace can have 2000.
_MAX_TRACE_FRAMES = 51


def _create_paper_choices(settings: Sequence[Settings]) -> list[SettingsChoice]:
    return [SettingsChoice.from_settings(item, MODELS.get("diffae")) for item in settings]


class CompareOptions(TabOptions):
    """The Compare tab's controls. `figure_5` adds that figure's other two morphs, until a setting is edited.

    `uses_upload` puts another tool's morph on the right side. `attempt_count` counts the restarts of the blind test.
    """

    preferred_model: ClassVar[str | None] = "diffae-small"
    view: Literal["viewer", "blind", "sweep", "steps"] = "viewer"
    left: SettingsChoice = _create_paper_choices(paper.DEFAULT_COMPARISON)[0]
    right: SettingsChoice = _create_paper_choices(paper.DEFAULT_COMPARISON)[1]
    figure_5: bool = False
    blend: Fraction = 0.5
    gain: Annotated[float, Range(1, MAX_GAIN)] = DEFAULT_GAIN
    traced_side: Literal["left", "right"] = "left"
    position: Annotated[float, Range(0, 100)] = 0
    uses_upload: bool = Field(default=False, exclude=True)
    blind_test: BlindTest = Field(default=BlindTest(), exclude=True)
    attempt_count: int = Field(default=0, exclude=True)


def _get_options(visitor: Visitor) -> CompareOptions:
    return visitor.state.get_options(CompareOptions)


def _get_inputs(visitor: Visitor, side: str) -> dict[str, Any]:
    options = _get_options(visitor)
    settings = resolve_settings(visitor, f"compare.{side}", blend=options.blend)
    return {"model": visitor.get_model(options), "pair": visitor.get_pair(), "settings": settings}


def _create_request(visitor: Visitor) -> CompareRequest:
    options, inputs = _get_options(visitor), _get_inputs(visitor, "left")
    if options.uses_upload:
        external = FaceInput.from_face(visitor.get_upload("compare"), EXTERNAL_MORPH_NAME, "other-morph.png")
        inputs["settings"] = (inputs["settings"],)
        return CompareRequest(**inputs, gain=options.gain, external=external)
    choices = [options.left, options.right, *(_create_paper_choices(paper.FIGURES[5][2:]) if options.figure_5 else ())]
    settings = tuple(choice.resolve(visitor.get_model_spec(options), blend=options.blend) for choice in choices)
    return CompareRequest(model=inputs["model"], pair=inputs["pair"], settings=settings, gain=options.gain)


def _select_upload(visitor: Visitor, upload: object) -> None:
    visitor.uploads["compare"] = visitor.read_face(upload, "The morph")
    visitor.set_value("compare.uses_upload", True)
    visitor.set_value("compare.view", "viewer")


def _reset_extra_sides(visitor: Visitor, side: str) -> None:
    visitor.set_value("compare.figure_5", False)
    if side == "right":
        visitor.set_value("compare.uses_upload", False)


def _get_both_settings(visitor: Visitor) -> tuple[Settings, Settings]:
    left, right = (resolve_settings(visitor, f"compare.{side}", blend=_get_options(visitor).blend) for side in _SIDES)
    return left, right


def _get_blind_test(visitor: Visitor) -> BlindTest:
    """Other settings start a new test. String hashes are salted per process, so the seed is unpredictable."""
    options = _get_options(visitor)
    seed = hash((visitor.id, options.attempt_count, visitor.get_model(options), _get_both_settings(visitor)))
    return options.blind_test if options.blind_test.seed == seed else BlindTest(seed=seed)


@cache
def _list_example_names() -> list[str]:
    return [subject.name for subject in find_subjects(EXAMPLES_DIRECTORY)]


def _create_round_request(visitor: Visitor) -> RoundRequest:
    options = _get_options(visitor)
    if options.uses_upload:
        raise InputError("The blind test morphs a new pair each round, so it needs a preset on the right side.")
    model = visitor.get_model(options)
    return _get_blind_test(visitor).create_round(model, _get_both_settings(visitor), _list_example_names())


def _record_answer(visitor: Visitor, answer: object) -> None:
    test = _get_blind_test(visitor).record_answer(_create_round_request(visitor), answer)
    visitor.set_value("compare.blind_test", test)


def _restart_blind_test(visitor: Visitor, _: object) -> None:
    visitor.set_value("compare.attempt_count", _get_options(visitor).attempt_count + 1)


def _run_trace(visitor: Visitor, request: TraceRequest) -> Task[tuple[TraceResult, dict[str, Any]]]:
    """Return the trace with at most `_MAX_TRACE_FRAMES` frames, and the export context of the whole trace."""
    result: TraceResult = yield from visitor.lab.run(request)
    indices = np.unique(np.linspace(0, len(result.frames) - 1, _MAX_TRACE_FRAMES).round().astype(int))
    return replace(result, frames=tuple(result.frames[index] for index in indices)), create_export_context(
        visitor, result
    )


def _select_paper_settings(settings: Sequence[Settings], visitor: Visitor, _: object) -> None:
    for side, choice in zip(_SIDES, _create_paper_choices(settings), strict=False):
        visitor.set_value(f"compare.{side}", choice)
    visitor.set_value("compare.figure_5", len(settings) > len(_SIDES))
    visitor.set_value("compare.uses_upload", False)


def _is_view(view: str) -> Callable[[Visitor], bool]:
    return lambda visitor: _get_options(visitor).view == view


_COMPARE_JOB = JobSpec("compare", "Compare", _create_request, is_visible=_is_view("viewer"))
_BLIND_TEST_JOB = JobSpec(
    "blind_test",
    "Show the round",
    _create_round_request,
    is_visible=_is_view("blind"),
    get_view=_get_blind_test,
    run=run_round,
    create_context=lambda *_: {"round_count": ROUND_COUNT},
    estimate_seconds=estimate_round_seconds,
)
_SWEEP_JOB = JobSpec(
    "step_sweep",
    "Sweep N",
    lambda visitor: StepSweepRequest(**_get_inputs(visitor, "left")),
    is_automatic=False,
    is_visible=_is_view("sweep"),
)
_TRACE_JOB = JobSpec(
    "trace",
    "Show the steps",
    lambda visitor: TraceRequest(**_get_inputs(visitor, _get_options(visitor).traced_side)),
    is_visible=_is_view("steps"),
    get_view=lambda visitor: _get_options(visitor).position,
    run=_run_trace,
    create_context=lambda _, result: {"frames": result[0].frames} | result[1],
)


def _build_views(layout: Layout) -> None:
    with layout.add_tab("compare.view", "viewer", "Side by side"):
        layout.add_job(_COMPARE_JOB)
        layout.add_region("compare.viewer")
        gr.HTML(layout.render("viewer_controls").html)
        layout.add_region("compare.scores")
        layout.bind("compare.gain", gr.Slider(1, MAX_GAIN, DEFAULT_GAIN, step=1, label="Gain of the difference"))
        layout.add_region("compare.figure")
        layout.add_region("compare.export")
    with layout.add_tab("compare.view", "blind", "Blind test"):
        layout.add_job(_BLIND_TEST_JOB)
        layout.add_region("blind_test.round")
        layout.actions["blind_test.answer"] = Action(_record_answer)
        layout.actions["blind_test.restart"] = Action(_restart_blind_test)
    with layout.add_tab("compare.view", "sweep", "Sweep over N"):
        layout.add_text("The error of every sampler and grid against its step count N, from the left side's encoding.")
        layout.add_job(_SWEEP_JOB)
        layout.add_region("step_sweep.figure")
        layout.add_region("step_sweep.export")
    with layout.add_tab("compare.view", "steps", "Step by step"):
        layout.add_job(_TRACE_JOB)
        layout.add_region("trace.frame")
        with gr.Row():
            label = "Progress, %: to noise, then to the morph"
            layout.bind("compare.position", gr.Slider(0, 100, 0, step=2, label=label, scale=3))
            layout.bind("compare.traced_side", gr.Radio([(side.title(), side) for side in _SIDES], label="Settings"))
        layout.add_region("trace.export")


def _build(layout: Layout) -> None:
    with gr.Tabs() as views:
        _build_views(layout)
    layout.bind("compare.view", views)
    with gr.Row(elem_classes="buttons"):
        figures = {"Table II": paper.DEFAULT_COMPARISON} | {f"Figure {n}": item for n, item in paper.FIGURES.items()}
        for title, settings in figures.items():
            layout.add_button(f"compare.{title}", f"The paper's {title}", partial(_select_paper_settings, settings))
        upload_button = gr.UploadButton(EXTERNAL_MORPH_NAME, size="sm", scale=0, min_width=0)
        layout.bind_upload("compare.upload", upload_button, _select_upload, "compare")
    layout.add_message("compare")
    with gr.Row():
        for side in _SIDES:
            with gr.Column(min_width=280, elem_id=f"{side}-settings"):
                if side == "right":
                    checkbox = gr.Checkbox(label=f"Right: {EXTERNAL_MORPH_NAME.lower()}", visible=False)
                    layout.bind(
                        "compare.uses_upload", checkbox, lambda visitor: {"visible": "compare" in visitor.uploads}
                    )
                add_settings_controls(
                    layout, f"compare.{side}", f"{side.title()}: ", on_edit=partial(_reset_extra_sides, side=side)
                )
    layout.bind("compare.blend", gr.Slider(0, 1, 0.5, step=0.01, label="Blend of both sides"))
    with gr.Accordion("The paper's results", open=False):
        gr.HTML(create_paper_table(paper.SAMPLERS).to_html() + create_paper_table(paper.ENCODERS).to_html())


TAB = TabSpec("compare", "Compare", SAMPLER_FINDING, CompareOptions(), _build)

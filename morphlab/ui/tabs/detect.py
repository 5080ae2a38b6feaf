"""The Detect tab: can a person, or a detector, tell?"""

from functools import partial
from typing import Annotated, Any, Literal, NamedTuple

import gradio as gr
from pydantic import Field

from morphlab.detection.decisions import DEFAULT_BPCER, MAX_BPCER, MIN_BPCER
from morphlab.detection.degradations import MAX_BLUR, MIN_JPEG_QUALITY, NO_JPEG
from morphlab.experiments.generation import create_probes
from morphlab.experiments.requests import EXAMPLES_CREDIT, DetectRequest, MorphRequest
from morphlab.experiments.results import DetectionResult
from morphlab.morphing.settings import Fraction
from morphlab.reporting import detection
from morphlab.tasks import Task
from morphlab.ui.components.glossary import format_text
from morphlab.ui.components.image_source import (
    PROBE_CHOICES,
    ProbeSource,
    Source,
    add_source_picker,
    add_source_upload,
    get_probe_input,
    get_source_input,
)
from morphlab.ui.components.look_alikes import AttackFinder, is_working_attack
from morphlab.ui.components.quiz import QuizState, add_quiz
from morphlab.ui.jobs import JobSpec, create_export_context
from morphlab.ui.layout import Action, Layout, TabSpec
from morphlab.ui.rendering import Fragment
from morphlab.ui.state import UPLOAD, TabOptions
from morphlab.ui.tabs.morph import create_morph_request
from morphlab.ui.visitor import Visitor
from morphlab.validation import Range

_IMAGE_COUNTS = (10, 1_000, 100_000)
_SOURCE_CHOICES = {"morph": "The morph", "photo": "Photo A (bona fide)"}


class DetectOptions(TabOptions):
    """The Detect tab's controls.

    Attributes:
        prefers_real: Whether real look-alikes, if the server has any, replace a selected pair of examples.
        images_per_morph: The inverse of the prevalence.
        room: The code of the room in which the visitor votes, or "".
    """

    view: Literal["detectors", "quiz"] = "detectors"
    source: Source = "morph"
    live: ProbeSource = "probe"
    prefers_real: bool = True
    blur: Annotated[float, Range(0, MAX_BLUR)] = 0
    jpeg_quality: Annotated[int, Range(MIN_JPEG_QUALITY, NO_JPEG)] = NO_JPEG
    print_scan: Fraction = 0
    bpcer_percent: Annotated[float, Range(100 * MIN_BPCER, 100 * MAX_BPCER)] = 100 * DEFAULT_BPCER
    images_per_morph: Annotated[int, Range(2, 10**9)] = round(1 / detection.DEFAULT_PREVALENCE)
    room: str = ""
    quiz: QuizState = Field(default=QuizState(), exclude=True)


class _JobRequest(NamedTuple):
    """The request for the selected faces, and whether real look-alikes are to replace those faces."""

    request: DetectRequest
    uses_real_subjects: bool


def _get_options(visitor: Visitor) -> DetectOptions:
    return visitor.state.get_options(DetectOptions)


def _can_use_real_subjects(visitor: Visitor) -> bool:
    """Only examples are replaced, so a photo that the visitor uploaded or chose is always the one examined."""
    options = _get_options(visitor)
    has_only_examples = all(visitor.get_subject(slot).is_example for slot in "ab")
    has_upload = UPLOAD in (options.source, options.live)
    return has_only_examples and not has_upload and bool(visitor.services.subjects.list_real_subjects())


def _create_request(visitor: Visitor) -> _JobRequest:
    options = _get_options(visitor)
    request = DetectRequest(
        model=create_morph_request(visitor).model,
        image=get_source_input(visitor, "detect.source", "photo.png"),
        live=get_probe_input(visitor, "detect.live", "live.jpg"),
        bpcer=options.bpcer_percent / 100,
        blur=options.blur,
        jpeg_quality=options.jpeg_quality,
        print_scan=options.print_scan,
    )
    return _JobRequest(request, options.prefers_real and _can_use_real_subjects(visitor))


def _run_detection(finder: AttackFinder, visitor: Visitor, job_request: _JobRequest) -> Task[DetectionResult]:
    request = job_request.request
    if job_request.uses_real_subjects and (pair := (yield from finder.find_pair())):
        image = request.image.replace(pair=pair) if isinstance(request.image, MorphRequest) else pair.a
        request = request.replace(image=image, live=request.live and pair.probe_a)
    result: DetectionResult = yield from visitor.lab.run(request)
    return result


def _create_context(visitor: Visitor, result: DetectionResult) -> dict[str, Any]:
    image = result.request.image
    inputs = (image.pair.a, image.pair.b) if isinstance(image, MorphRequest) else (image,)
    scores = (
        visitor.lab.scorer.score(result.image, create_probes(image.pair)) if isinstance(image, MorphRequest) else ()
    )
    trained_subjects = visitor.lab.get_detector().subjects
    return create_export_context(visitor, result) | {
        "detection": detection,
        "format_text": format_text,
        "is_morph": isinstance(image, MorphRequest),
        "is_working_attack": is_working_attack(scores),
        "has_composite": any(face.credit == EXAMPLES_CREDIT for face in inputs),
        "has_trained_subject": any(
            face.credit != EXAMPLES_CREDIT and face.subject in trained_subjects for face in inputs
        ),
    }


def _render_subject_switch(layout: Layout, finder: AttackFinder, visitor: Visitor) -> Fragment:
    has_choice = _can_use_real_subjects(visitor) and not finder.has_failed
    prefers_real = _get_options(visitor).prefers_real if has_choice else None
    return layout.services.renderer.render_block("detect_subjects.html", "switch", prefers_real=prefers_real)


def _add_slider(layout: Layout, field: str, label: str, minimum: float, maximum: float, step: float) -> None:
    default = DetectOptions.model_fields[field].default
    slider = gr.Slider(minimum, maximum, default, step=step, label=label, buttons=[], min_width=200)
    layout.bind(f"detect.{field}", slider)


def _add_detectors(layout: Layout) -> None:
    finder = AttackFinder(layout.services.lab, layout.services.subjects)
    with gr.Row(elem_id="detect-result"):
        layout.add_region("detect.decisions")
        with gr.Column():
            layout.add_region("detect.images")
            layout.add_region("detect.subjects", partial(_render_subject_switch, layout, finder))
    layout.actions["detect.prefers_real"] = Action(
        lambda visitor, value: visitor.set_value("detect.prefers_real", value)
    )
    with gr.Row(elem_classes="card", elem_id="detect-controls"):
        _add_slider(layout, "blur", "Blur, px", 0, MAX_BLUR, 0.1)
        _add_slider(layout, "jpeg_quality", "JPEG quality", MIN_JPEG_QUALITY, NO_JPEG, 1)
        _add_slider(layout, "print_scan", "Print and scan", 0, 1, 0.05)
        add_source_picker(layout, "detect.source", "Image to examine", _SOURCE_CHOICES)
        _add_slider(layout, "bpcer_percent", "BPCER, %", 100 * MIN_BPCER, 100 * MAX_BPCER, 1)
        choices = [(f"{count:,}", count) for count in _IMAGE_COUNTS]
        layout.bind("detect.images_per_morph", gr.Radio(choices, label="Prevalence: one morph in"))
    layout.add_job(
        JobSpec(
            "detect",
            "Detect",
            _create_request,
            is_visible=lambda visitor: _get_options(visitor).view == "detectors",
            get_view=lambda visitor: 1 / _get_options(visitor).images_per_morph,
            run=partial(_run_detection, finder),
            create_context=_create_context,
            estimate_seconds=lambda visitor, job_request: visitor.lab.estimate_seconds(job_request.request),
        )
    )
    layout.add_region("detect.caveats")
    with gr.Accordion("Scores and error rates", open=False):
        layout.add_region("detect.readings")
    with gr.Accordion("Use your own image or live photo", open=False):
        add_source_picker(layout, "detect.live", "Live photo", PROBE_CHOICES)
        with gr.Row():
            add_source_upload(layout, "detect.source", "Your image", "detect.live")
            add_source_upload(layout, "detect.live", "Your live photo")
    layout.add_region("detect.export")


def _build(layout: Layout) -> None:
    with gr.Tabs() as views:
        with layout.add_tab("detect.view", "detectors", "Detectors"):
            _add_detectors(layout)
        with layout.add_tab("detect.view", "quiz", "Quiz"):
            add_quiz(layout, "detect.quiz", "detect.room", lambda visitor: _get_options(visitor).view == "quiz")
    layout.bind("detect.view", views)


_LEAD = "Is it a morph? Degrade the image, and watch the detectors' decisions."
TAB = TabSpec("detect", "Detect", _LEAD, DetectOptions(), _build, model_tab="morph")

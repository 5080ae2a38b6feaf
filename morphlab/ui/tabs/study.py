"""The Study tab: does it hold over many pairs, and which of the papers' claims hold?"""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, cast

import gradio as gr
from pydantic import Field

from morphlab.datasets.examples import EXAMPLES_DIRECTORY
from morphlab.errors import InputError
from morphlab.evaluation.study_request import StudyRequest
from morphlab.evaluation.study_results import REPORT_FILE_NAMES, list_shipped_studies, read_study_results
from morphlab.morphing.presets import PRESETS, create_settings
from morphlab.reporting.studies import create_report, create_tradeoff_plot, format_study_command, format_tradeoff
from morphlab.reporting.studies_claims import GENERAL_RULE, summarize_verdicts
from morphlab.reporting.studies_vulnerability import select_main_attacks
from morphlab.tasks import Task
from morphlab.ui.components.photo_input import list_upload_choices
from morphlab.ui.components.studies import Study, open_claim, read_shipped_study
from morphlab.ui.components.study_scores import Selection, estimate_pair_seconds, run_pair_morph
from morphlab.ui.jobs import JobSpec
from morphlab.ui.layout import Action, Layout, Properties, TabSpec
from morphlab.ui.state import UPLOAD, TabOptions
from morphlab.ui.visitor import Visitor
from morphlab.validation import Range

_MAX_PAIRS = 30


class StudyOptions(TabOptions):
    """The Study tab's controls.

    Attributes:
        source: "saved" is the shipped study of the tab's model, or else the first shipped one.
        attack: The attack whose scores are shown. Defaults to the study's best-known one.
        score_bin: The selected bin of its histogram; see `Selection`.
        pair_offset: Selects the displayed pair; see `Selection`.
        threshold: None for the primary matcher's own.
    """

    preferred_model: ClassVar[str | None] = "diffae-small"
    view: Literal["claims", "scores", "threshold", "report"] = "claims"
    source: Literal["saved", "run", ":upload"] = "saved"
    attack: str = Field(default="", max_length=200)
    score_bin: Annotated[int, Range(-100, 100)] | None = None
    pair_offset: Annotated[int, Range(0, 10**6)] = 0
    threshold: Annotated[float, Range(0.2, 0.9)] | None = None
    presets: tuple[str, ...] = ("turbo", "landmark", "average")
    pair_count: Annotated[int, Range(1, _MAX_PAIRS)] = 10


def _get_options(visitor: Visitor) -> StudyOptions:
    return visitor.state.get_options(StudyOptions)


def _create_run_request(visitor: Visitor) -> StudyRequest:
    options = _get_options(visitor)
    if not options.presets:
        raise InputError("Choose at least one preset.")
    return StudyRequest(
        subjects=EXAMPLES_DIRECTORY,
        output=Path("study"),
        model=visitor.get_model(options),
        settings=tuple(
            create_settings(visitor.get_model_spec(options), name) for name in dict.fromkeys(options.presets)
        ),
        closest=options.pair_count,
    )


def _run_study(visitor: Visitor, request: StudyRequest) -> Task[Study]:
    with tempfile.TemporaryDirectory() as directory:
        output = Path(directory, request.output)
        results = yield from visitor.lab.run(request.replace(output=output))
        create_report(results).save(output)
        return Study(results, {name: (output / name).read_bytes() for name in REPORT_FILE_NAMES})


def _start_study(visitor: Visitor, _: object) -> None:
    visitor.jobs["study_run"].start()
    visitor.set_value("study.source", "run")
    if _get_options(visitor).view == "claims":
        visitor.set_value("study.view", "scores")


def _open_study(visitor: Visitor, upload: object) -> None:
    visitor.uploads["study"] = visitor.read_document(upload, "The study", lambda path: Study(read_study_results(path)))
    visitor.set_value("study.source", UPLOAD)


def _get_source_properties(visitor: Visitor) -> Properties:
    """The saved study is displayed until the visitor's first run has finished."""
    choices = [("Saved: London set", "saved"), *list_upload_choices(visitor, "study")]
    choices += [("Your last run", "run")] if visitor.jobs["study_run"].completed else []
    source = _get_options(visitor).source
    value = source if source in dict(choices).values() else "saved"
    return {"choices": choices, "value": value, "visible": len(choices) > 1}


def _get_study(visitor: Visitor) -> Study:
    source, completed = _get_source_properties(visitor)["value"], visitor.jobs["study_run"].completed
    if source != "saved":
        return cast(Study, completed[1] if completed and source == "run" else visitor.uploads["study"])
    if not (paths := list_shipped_studies()):
        raise InputError("This installation has no saved study. Run or open one below.")
    return read_shipped_study(paths.get(visitor.get_model(_get_options(visitor)), next(iter(paths.values()))))


def _get_selection(visitor: Visitor) -> Selection:
    """A selection that the current study lacks falls back to its best-known attack, and to all pairs."""
    study, options = _get_study(visitor), _get_options(visitor)
    if not study.results.attacks:
        raise InputError("This study scored no pair. Its report lists the reasons.")
    attack = options.attack if options.attack in study.results.attacks else select_main_attacks(study.results, 1)[0]
    selection = Selection(study, attack, options.score_bin, options.pair_offset)
    return selection if options.score_bin is None or selection.list_pairs() else replace(selection, bin_index=None)


def _select_attack(visitor: Visitor, name: object) -> None:
    visitor.set_value("study.attack", name)
    _select_bin(visitor, None)


def _select_bin(visitor: Visitor, index: object) -> None:
    visitor.set_value("study.score_bin", index)
    visitor.set_value("study.pair_offset", 0)


def _select_next_pair(visitor: Visitor, _: object) -> None:
    visitor.set_value("study.pair_offset", _get_options(visitor).pair_offset + 1)


def _open_claim(visitor: Visitor, name: object) -> None:
    study = _get_study(visitor)
    if row := next((row for row in study.claim_rows if row.claim.name == name), None):
        open_claim(visitor, study, row)


def _get_threshold(visitor: Visitor) -> float:
    return _get_options(visitor).threshold or round(visitor.lab.scorer.primary_threshold * 200) / 200


def _is_view(view: str) -> Callable[[Visitor], bool]:
    return lambda visitor: _get_options(visitor).view == view


def _return_study(visitor: Visitor, study: Study) -> Task[Study]:
    yield from ()
    return study


def _create_context(visitor: Visitor, study: Study) -> dict[str, Any]:
    return {
        "report": create_report(study.results),
        "command": format_study_command(study.results),
        "general_rule": GENERAL_RULE,
        "summarize_verdicts": summarize_verdicts,
        "format_tradeoff": format_tradeoff,
        "create_tradeoff_plot": create_tradeoff_plot,
    }


def _create_display_job(name: str, view: str, **fields: Any) -> JobSpec:
    defaults: dict[str, Any] = {
        "run": _return_study,
        "create_context": _create_context,
        "estimate_seconds": lambda *_: None,
    }
    return JobSpec(name, "Show", _get_study, is_visible=_is_view(view), **defaults | fields)


def _build_views(layout: Layout) -> None:
    with layout.add_tab("study.view", "claims", "Claims"):
        layout.add_region("study_claims.table")
        layout.add_job(_create_display_job("study_claims", "claims"))
        layout.actions["study.open_claim"] = Action(_open_claim)
    with layout.add_tab("study.view", "scores", "Scores"), gr.Row():
        with gr.Column(scale=2, min_width=300):
            layout.add_region("study_scores.attacks")
            layout.add_job(_create_display_job("study_scores", "scores", get_view=_get_selection))
        with gr.Column(scale=3, min_width=300):
            layout.add_region("study_scores.histogram")
            layout.add_region("study_faces.pair")
            layout.add_job(
                JobSpec(
                    "study_faces",
                    "Show the faces",
                    _get_selection,
                    is_visible=_is_view("scores"),
                    run=run_pair_morph,
                    create_context=lambda *_: {},
                    estimate_seconds=estimate_pair_seconds,
                )
            )
        layout.actions["study.select_attack"] = Action(_select_attack)
        layout.actions["study.select_bin"] = Action(_select_bin)
        layout.actions["study.next_pair"] = Action(_select_next_pair)
    with layout.add_tab("study.view", "threshold", "Threshold"):
        slider = gr.Slider(0.2, 0.9, 0.5, step=0.005, label="Threshold", buttons=[])
        layout.bind("study.threshold", slider, lambda visitor: {"value": _get_threshold(visitor)})
        layout.add_region("study_tradeoff.plot")
        layout.add_job(_create_display_job("study_tradeoff", "threshold", get_view=_get_threshold))
    with layout.add_tab("study.view", "report", "Report"):
        layout.add_job(_create_display_job("study_report", "report"))
        layout.add_region("study_report.report")
        layout.add_region("study_report.export")


def _build(layout: Layout) -> None:
    source = gr.Radio([], label="Study to show", visible=False, elem_classes="inline-controls")
    layout.bind("study.source", source, _get_source_properties)
    with gr.Tabs() as views:
        _build_views(layout)
    layout.bind("study.view", views)
    with gr.Accordion("Run a small study on the examples, or open a saved one", open=False):
        layout.bind("study.presets", gr.CheckboxGroup(list(PRESETS), label="Presets to study"))
        layout.bind("study.pair_count", gr.Slider(1, _MAX_PAIRS, 10, step=1, label="Closest pairs"))
        layout.add_job(
            JobSpec(
                "study_run",
                "Run the study",
                _create_run_request,
                is_automatic=False,
                run=_run_study,
                create_context=lambda *_: {},
                estimate_seconds=lambda *_: None,
            )
        )
        layout.actions["study_run.start"] = Action(_start_study)
        layout.add_region("study_run.summary")
        with gr.Row(elem_classes="buttons"):
            button = gr.UploadButton("Open a study's results.json", size="sm", scale=0, min_width=0)
            layout.bind_upload("study.open", button, _open_study, "study")
            layout.add_message("study")


_LEAD = "Which claims of the two papers hold over many pairs? Click a claim or a score to see the faces behind it."
TAB = TabSpec("study", "Study", _LEAD, StudyOptions(), _build)

"""The De-morph tab: can the two subjects be recovered?"""

from typing import Annotated

import gradio as gr

from morphlab.demorphing.base import DEFAULT_STRENGTH, MAX_STRENGTH
from morphlab.demorphing.registry import DEMORPHERS
from morphlab.diffusion.schedule import TIMESTEPS
from morphlab.errors import InputError
from morphlab.experiments.requests import DemorphRequest
from morphlab.ui.components.image_source import (
    PROBE_CHOICES,
    SOURCE_CHOICES,
    ProbeSource,
    Source,
    add_source_picker,
    add_source_upload,
    get_probe_input,
    get_source_input,
)
from morphlab.ui.components.subject_picker import select_next_pair
from morphlab.ui.jobs import JobSpec
from morphlab.ui.layout import Layout, Properties, TabSpec
from morphlab.ui.state import TabOptions
from morphlab.ui.tabs.morph import create_morph_request
from morphlab.ui.visitor import Visitor
from morphlab.validation import Range

_REFERENCE_METHOD = "reference"


class DemorphOptions(TabOptions):
    """The De-morph tab's controls. `method` is a de-morpher's name, "reference", or None for the default."""

    method: str | None = None
    source: Source = "morph"
    reference: ProbeSource = "probe"
    strength: Annotated[float, Range(0, MAX_STRENGTH)] = DEFAULT_STRENGTH
    level: Annotated[int, Range(0, TIMESTEPS)] = 100


def _get_method(visitor: Visitor) -> str:
    return visitor.state.get_options(DemorphOptions).method or visitor.lab.default_demorph_method


def _uses_reference(visitor: Visitor) -> bool:
    return _get_method(visitor) == _REFERENCE_METHOD


def _create_request(visitor: Visitor) -> DemorphRequest:
    options, morph_request = visitor.state.get_options(DemorphOptions), create_morph_request(visitor)
    pair = morph_request.pair
    request = DemorphRequest(
        model=morph_request.model,
        image=get_source_input(visitor, "demorph.source", "morph.png"),
        truths={"morph": (pair.a, pair.b), "photo": (pair.a,)}.get(options.source, ()),
    )
    if not _uses_reference(visitor):
        return request.replace(method=_get_method(visitor))
    if (reference := get_probe_input(visitor, "demorph.reference", "reference.jpg")) is None:
        raise InputError("This method needs a reference: choose or upload another photo of one subject.")
    return request.replace(reference=reference, strength=options.strength)


def _get_level_properties(visitor: Visitor) -> Properties:
    completed = visitor.jobs["demorph"].completed
    levels = completed[1].levels if completed else ()
    return {"visible": True, "maximum": levels[0].t} if levels else {"visible": False}


def _select_held_out_pair(visitor: Visitor, _: object) -> None:
    method = None if _uses_reference(visitor) else _get_method(visitor)
    held_out_pairs = visitor.services.scheduler.call(lambda: visitor.lab.get_demorpher(method).held_out_pairs)
    find_name = visitor.services.subjects.find_name
    pairs = [(a, b) for first, second in held_out_pairs if (a := find_name(first)) and (b := find_name(second))]
    if not pairs:
        raise InputError("None of this de-morpher's held-out pairs is on offer. Start the server with --faces.")
    select_next_pair(visitor, pairs)
    visitor.set_value("demorph.source", "morph")


def _build(layout: Layout) -> None:
    methods = [*((spec.label, spec.name) for spec in DEMORPHERS), ("With a reference", _REFERENCE_METHOD)]
    with gr.Row():
        radio = gr.Radio(methods, label="Method", min_width=280)
        layout.bind("demorph.method", radio, lambda visitor: {"value": _get_method(visitor)})
        add_source_picker(layout, "demorph.source", "Input", SOURCE_CHOICES)
    layout.add_job(
        JobSpec(
            "demorph", "De-morph", _create_request, get_view=lambda visitor: visitor.state.get_value("demorph.level")
        )
    )
    layout.add_region("demorph.images")
    with gr.Row(visible=False) as reference_controls:
        add_source_picker(layout, "demorph.reference", "Reference", PROBE_CHOICES)
        label = "Strength: the reference's fraction"
        layout.bind("demorph.strength", gr.Slider(0, MAX_STRENGTH, DEFAULT_STRENGTH, step=0.01, label=label))
    layout.show_when("demorph.reference_controls", reference_controls, _uses_reference)
    layout.add_region("demorph.table")
    with gr.Row(elem_classes="buttons"):
        layout.add_button("demorph.next_pair", "Next held-out pair", _select_held_out_pair, "held_out")
        layout.add_message("held_out")
    with gr.Accordion("Use your own morph or reference", open=False), gr.Row():
        add_source_upload(layout, "demorph.source", "Your morph", "demorph.reference")
        add_source_upload(layout, "demorph.reference", "Your reference")
    slider = gr.Slider(0, TIMESTEPS, 100, step=1, label="Noise level t", visible=False)
    layout.bind("demorph.level", slider, _get_level_properties)
    layout.add_region("demorph.levels")
    layout.add_region("demorph.export")


_LEAD = "Recover the subjects from a morph: alone, if the de-morpher was trained on them, or with a reference photo."
TAB = TabSpec("demorph", "De-morph", _LEAD, DemorphOptions(), _build, model_tab="morph")

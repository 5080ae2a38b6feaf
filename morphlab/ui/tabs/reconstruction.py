"""The Reconstruction tab: which forward solver returns the face best, at what cost?"""

from typing import ClassVar, Literal

import gradio as gr
from pydantic import Field

from morphlab.errors import InputError
from morphlab.experiments import paper
from morphlab.experiments.requests import ReconstructionTableRequest
from morphlab.models.registry import MODELS
from morphlab.morphing.settings import MAX_STEPS, QUIRKS
from morphlab.ui.components.settings import add_settings_controls, resolve_settings
from morphlab.ui.jobs import JobSpec
from morphlab.ui.layout import Layout, TabSpec
from morphlab.ui.state import SettingsChoice, TabOptions, parse_value
from morphlab.ui.visitor import Visitor
from morphlab.validation import check_integer

_MAX_COUNTS = 6


class ReconstructionOptions(TabOptions):
    """The Reconstruction tab's controls. `counts` is the text that lists the values of N_F."""

    preferred_model: ClassVar[str | None] = "diffae-small"
    slot: Literal["a", "b"] = "a"
    counts: str = Field(default=" ".join(map(str, paper.FORWARD_STEPS)), max_length=80)
    settings: SettingsChoice = SettingsChoice.from_settings(paper.ROUND_TRIP, MODELS.get("diffae"))


def _create_request(visitor: Visitor) -> ReconstructionTableRequest:
    options = visitor.state.get_options(ReconstructionOptions)
    words = options.counts.replace(",", " ").split()
    if not 1 <= len(words) <= _MAX_COUNTS:
        raise InputError(f"Enter 1 to {_MAX_COUNTS} step counts, such as 20 50 100.")
    return ReconstructionTableRequest(
        model=visitor.get_model(options),
        face=visitor.get_subject(options.slot).create_inputs(options.slot.upper())[0],
        settings=resolve_settings(visitor, "reconstruction.settings"),
        counts=tuple(check_integer("N_F", parse_value(word), 1, MAX_STEPS) for word in words),
    )


def _build(layout: Layout) -> None:
    with gr.Row(elem_classes="inline-controls"):
        layout.bind("reconstruction.slot", gr.Radio([("A", "a"), ("B", "b")], label="Subject", min_width=150))
        layout.bind("reconstruction.counts", gr.Textbox(label="Encoding steps N_F to try", max_lines=1, scale=2))
    layout.add_job(JobSpec("reconstruction", "Reconstruct", _create_request))
    layout.add_region("reconstruction.images")
    layout.add_region("reconstruction.errors")
    add_settings_controls(layout, "reconstruction.settings", "Reconstruction: ", ("solver", "steps", "grid", *QUIRKS))
    layout.add_region("reconstruction.export")


_LEAD = "One face, encoded and decoded again. The flatter the gray error map, the better the forward solver."
TAB = TabSpec("reconstruction", "Reconstruction", _LEAD, ReconstructionOptions(), _build)

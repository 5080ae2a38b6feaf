"""The Morph tab: what does the morph look like, and does it match both subjects?"""

from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr
import numpy as np

from morphlab.experiments.requests import BlendSweepRequest, MorphRequest
from morphlab.experiments.results import BlendSweepResult, MorphResult
from morphlab.faces.frame import FRAME_SIZE
from morphlab.morphing.records import read_settings
from morphlab.morphing.settings import Fraction
from morphlab.reporting.images import render_noise, save_animation
from morphlab.tasks import Task
from morphlab.ui.components.settings import add_settings_controls, resolve_settings
from morphlab.ui.jobs import JobSpec, create_export_context, run_request
from morphlab.ui.layout import Layout, TabSpec
from morphlab.ui.prefetch import SliderSpec
from morphlab.ui.state import SettingsChoice, TabOptions
from morphlab.ui.visitor import Message, Visitor

_WHITE_NOISE = render_noise(np.random.default_rng(0).standard_normal((FRAME_SIZE, FRAME_SIZE, 3)))


class MorphOptions(TabOptions):
    """The Morph tab's controls."""

    blend: Fraction = 0.5
    settings: SettingsChoice = SettingsChoice()


def create_morph_request(visitor: Visitor) -> MorphRequest:
    """Return the request of the Morph tab, which other tabs call the current morph."""
    options = visitor.state.get_options(MorphOptions)
    settings = resolve_settings(visitor, "morph.settings", blend=options.blend)
    return MorphRequest(model=visitor.get_model(options), pair=visitor.get_pair(), settings=settings)


def _create_morph_context(visitor: Visitor, result: MorphResult) -> dict[str, Any]:
    return create_export_context(visitor, result) | {"white_noise": _WHITE_NOISE}


def _create_sweep_request(visitor: Visitor) -> BlendSweepRequest:
    request = create_morph_request(visitor)
    return BlendSweepRequest(model=request.model, pair=request.pair, settings=request.settings.replace(blend=0.5))


def _create_sweep_context(visitor: Visitor, result: BlendSweepResult) -> dict[str, Any]:
    return create_export_context(visitor, result) | {"save_animation": partial(save_animation, result)}


def _measure_lpips(visitor: Visitor, request: MorphRequest) -> Task[dict[str, float]]:
    lpips = visitor.lab.lpips
    result: MorphResult = yield from visitor.lab.run(request)
    return result.distances(lpips)


def _restore_settings(visitor: Visitor, upload: object) -> None:
    path = visitor.services.upload_directory.get_upload_path(upload, "The morph")
    settings, recorded_model = visitor.services.scheduler.call(lambda: read_settings(path))
    options = visitor.state.get_options(MorphOptions)
    visitor.set_value("morph.settings", SettingsChoice.from_settings(settings, visitor.get_model_spec(options)))
    visitor.set_value("morph.blend", settings.blend)
    model = Path(visitor.get_model(options)).stem
    note = "" if recorded_model in (None, model) else f" It was made with {recorded_model}; the model here is {model}."
    visitor.message = Message("restore", f"Restored the settings of {path.name}.{note}")


def _build(layout: Layout) -> None:
    layout.add_region("morph.images")
    with gr.Row(elem_id="readout"):
        with gr.Column(min_width=280, elem_classes="card"):
            layout.bind("morph.blend", gr.Slider(0, 1, 0.5, step=0.01, label="Blend, from A to B"))
            slider = SliderSpec("morph.blend", "Blend", ("images", "scores"), run_request)
            layout.add_job(
                JobSpec("morph", "Morph", create_morph_request, create_context=_create_morph_context, slider=slider)
            )
            layout.add_region("morph.summary")
        with gr.Column(min_width=280, elem_classes="card"):
            layout.add_region("morph.scores")
    add_settings_controls(layout, "morph.settings")
    layout.add_region("morph.noise")
    layout.add_region("morph.export")
    with gr.Accordion("Blend sweep", open=False):
        layout.add_job(
            JobSpec(
                "blend_sweep",
                "Sweep the blend",
                _create_sweep_request,
                is_automatic=False,
                create_context=_create_sweep_context,
            )
        )
        layout.add_region("blend_sweep.figure")
        layout.add_region("blend_sweep.export")
    with gr.Accordion("Perceptual distance (LPIPS)", open=False):
        layout.add_job(
            JobSpec(
                "lpips",
                "Measure LPIPS",
                create_morph_request,
                is_automatic=False,
                run=_measure_lpips,
                create_context=lambda *_: {},
            )
        )
        layout.add_region("lpips.distances")
    with gr.Row(elem_classes="buttons"):
        button = gr.UploadButton("Restore settings from a morph", size="sm", scale=0, min_width=0)
        layout.bind_upload("morph.restore", button, _restore_settings, "restore")
        layout.add_message("restore")


TAB = TabSpec(
    "morph", "Morph", "Drag the blend, and find where one image matches both subjects.", MorphOptions(), _build
)

"""The Noise tab: can random noise replace encoding, and which part of the latent code carries identity?"""

from collections.abc import Callable
from typing import Annotated, ClassVar, Literal

import gradio as gr

from morphlab.experiments import paper
from morphlab.experiments.comparison import run_noise_level
from morphlab.experiments.requests import IdentityRequest, NoiseRequest
from morphlab.experiments.results import NoiseResult
from morphlab.morphing.settings import MAX_SEED, Fraction
from morphlab.reporting.paper import NOISE_FINDING, create_paper_table
from morphlab.tasks import Task
from morphlab.ui.components.settings import add_settings_controls, resolve_settings
from morphlab.ui.jobs import JobSpec
from morphlab.ui.layout import Layout, TabSpec
from morphlab.ui.prefetch import SliderSpec
from morphlab.ui.state import SettingsChoice, TabOptions
from morphlab.ui.visitor import Visitor
from morphlab.validation import Range


class NoiseOptions(TabOptions):
    """The Noise tab's controls. The identity grid has its own two blends."""

    preferred_model: ClassVar[str | None] = "diffae-small"
    view: Literal["injection", "identity"] = "injection"
    blend: Fraction = 0.5
    z_blend: Fraction = 0.5
    level: Fraction = 0.5
    seed: Annotated[int, Range(0, MAX_SEED)] = 0
    settings: SettingsChoice = SettingsChoice()


def _create_request(visitor: Visitor) -> NoiseRequest:
    options = visitor.state.get_options(NoiseOptions)
    settings = resolve_settings(visitor, "noise.settings", level=options.level, seed=options.seed)
    return NoiseRequest(model=visitor.get_model(options), pair=visitor.get_pair(), settings=settings)


def _create_identity_request(visitor: Visitor) -> IdentityRequest:
    options = visitor.state.get_options(NoiseOptions)
    settings = resolve_settings(
        visitor, "noise.settings", blend=options.blend, z_blend=options.z_blend, seed=options.seed
    )
    return IdentityRequest(model=visitor.get_model(options), pair=visitor.get_pair(), settings=settings)


def _run_level(visitor: Visitor, request: NoiseRequest) -> Task[NoiseResult]:
    return run_noise_level(request, visitor.lab.get_morpher(request.model), visitor.lab.scorer)


def _is_view(view: str) -> Callable[[Visitor], bool]:
    return lambda visitor: visitor.state.get_options(NoiseOptions).view == view


def _build_injection(layout: Layout) -> None:
    layout.add_region("noise.images")
    with gr.Row():
        layout.bind("noise.level", gr.Slider(0, 1, 0.5, step=0.01, label="Noise level, t / T", scale=3))
        layout.bind("noise.seed", gr.Number(0, label="Seed", step=1, min_width=90))
    slider = SliderSpec("noise.level", "Noise level", ("images", "scores"), _run_level)
    layout.add_job(JobSpec("noise", "Add noise", _create_request, is_visible=_is_view("injection"), slider=slider))
    layout.add_region("noise.scores")
    layout.add_region("noise.levels")
    layout.add_region("noise.export")
    layout.add_text(NOISE_FINDING)
    gr.HTML(create_paper_table(paper.NOISE).to_html())


def _build_identity(layout: Layout) -> None:
    with gr.Row():
        with gr.Column(scale=3, min_width=300):
            layout.add_region("identity.grid")
        with gr.Column(scale=2, min_width=280):
            layout.add_region("identity.finding")
            layout.add_region("identity.energy")
            for name, label in (("z_blend", "Blend of z"), ("blend", "Blend of x_T")):
                layout.bind(f"noise.{name}", gr.Slider(0, 1, 0.5, step=0.05, label=label, buttons=[]))
            layout.add_job(JobSpec("identity", "Decode", _create_identity_request, is_visible=_is_view("identity")))
    layout.add_region("identity.export")


def _build(layout: Layout) -> None:
    with gr.Tabs() as views:
        with layout.add_tab("noise.view", "injection", "Injection"):
            _build_injection(layout)
        with layout.add_tab("noise.view", "identity", "Where identity lives"):
            _build_identity(layout)
    layout.bind("noise.view", views)
    add_settings_controls(layout, "noise.settings", "Noise: ", ("solver", "steps", "grid", "register"))


_LEAD = "Replace the encoded latent with random noise, and watch the similarity."
TAB = TabSpec("noise", "Noise", _LEAD, NoiseOptions(), _build)

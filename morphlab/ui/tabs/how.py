"""The "How it works" tab: the pipeline, drawn with the current pair's own images."""

from typing import Any

from morphlab.experiments.requests import MorphRequest
from morphlab.experiments.stages import MorphStages, compute_stages
from morphlab.reporting.stages import create_stages
from morphlab.tasks import Progress, Task, run_subtask
from morphlab.ui.components.glossary import format_text
from morphlab.ui.jobs import JobSpec
from morphlab.ui.layout import Layout, TabSpec
from morphlab.ui.state import TabOptions
from morphlab.ui.tabs.morph import create_morph_request
from morphlab.ui.visitor import Visitor


class HowOptions(TabOptions):
    """The tab has no controls of its own: it explains the Morph tab's morph."""


def _create_request(visitor: Visitor) -> MorphRequest:
    """Return the current morph's request, with the model's default settings if it encodes no x_T."""
    request = create_morph_request(visitor)
    if request.settings.method == "dim":
        return request
    return request.replace(settings=visitor.lab.create_settings(model=request.model, blend=request.settings.blend))


def _run_stages(visitor: Visitor, request: MorphRequest) -> Task[MorphStages]:
    # A subtask, because the template cannot render the morph's preview.
    morph = yield from run_subtask(Progress("Morphing", 0, 1), visitor.lab.run(request))
    return (yield from compute_stages(morph, visitor.lab.get_morpher(request.model)))


def _create_context(visitor: Visitor, result: MorphStages) -> dict[str, Any]:
    return {"stages": create_stages(result), "format_text": format_text}


def _build(layout: Layout) -> None:
    layout.add_region("how.pipeline")
    layout.add_job(
        JobSpec("how", "Draw the pipeline", _create_request, run=_run_stages, create_context=_create_context)
    )


_LEAD = "From two photos to one morph. Choose a stage, or play them all."
TAB = TabSpec("how", "How it works", _LEAD, HowOptions(), _build, model_tab="morph")

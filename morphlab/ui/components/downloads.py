"""The optional models and data, each with its size and licence, and a button that downloads it."""

from functools import partial
from typing import Any

import gradio as gr

from morphlab.catalog import get_artifact, list_artifacts
from morphlab.ui.layout import Action, Layout
from morphlab.ui.rendering import Fragment
from morphlab.ui.visitor import Visitor


def add_downloads_panel(layout: Layout) -> None:
    """Add the panel. It can start a download only where the visitor is the machine's own user."""
    downloads, is_allowed = layout.services.downloads, layout.services.config.is_loopback
    if is_allowed:
        layout.actions["download"] = Action(lambda _, name: downloads.start(get_artifact(name).name), "download")
        layout.actions["download.stop"] = Action(lambda *_: downloads.stop())
    with gr.Accordion("Models and data", open=False, elem_id="downloads"):
        lead = "Nothing is downloaded until you ask." if is_allowed else "The host can add these with morphlab fetch."
        layout.add_text(lead)
        layout.add_message("download")
        for artifact in list_artifacts():
            context = {"artifact": artifact, "downloads": downloads, "is_allowed": is_allowed}
            with gr.Row(elem_classes="download"):
                for block, options in (("artifact", {}), ("artifact_button", {"scale": 0, "min_width": 0})):
                    render = partial(_render_block, layout, block, context)
                    layout.add_region(f"{block}.{artifact.name}", render, **options)


def _render_block(layout: Layout, block: str, context: dict[str, Any], visitor: Visitor) -> Fragment:
    return layout.render(block, **context)

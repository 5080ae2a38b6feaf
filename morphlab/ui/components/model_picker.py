"""The open tab's model, and the header that names the matchers and device."""

from pathlib import Path

import gradio as gr

from morphlab.models.device import describe_device_fallback
from morphlab.ui.layout import Layout
from morphlab.ui.rendering import Fragment
from morphlab.ui.tabs import TABS
from morphlab.ui.visitor import Visitor


def add_header(layout: Layout) -> None:
    """Add the title, with the open tab's model, the matchers and the device."""
    fallback_reason = describe_device_fallback()

    def render_header(visitor: Visitor) -> Fragment:
        matchers = ", ".join(matcher.name for matcher in visitor.lab.scorer.matchers)
        facts = {"Model": _get_model_name(visitor), "Matcher": matchers, "Device": str(visitor.lab.device)}
        return layout.render("header", facts=facts, fallback_reason=fallback_reason)

    layout.add_region("header", render_header)


def add_model_picker(layout: Layout) -> None:
    """Add radio buttons that override the open tab's model."""

    def render_caveat(visitor: Visitor) -> Fragment:
        return layout.render("caveat", spec=visitor.get_model_spec(visitor.state.options[_get_model_tab(visitor)]))

    with gr.Column(elem_classes="card", min_width=140, elem_id="model"):
        layout.bind(
            "model",
            gr.Radio(list(layout.services.models), label="Model on this tab"),
            lambda visitor: {"value": _get_model_name(visitor)},
            lambda visitor, name: visitor.set_value(f"{_get_model_tab(visitor)}.model", name),
            location="model",
        )
        layout.add_message("model")
        layout.add_region("caveat", render_caveat)


def _get_model_tab(visitor: Visitor) -> str:
    return next(tab.model_tab or tab.name for tab in TABS if tab.name == visitor.state.tab)


def _get_model_name(visitor: Visitor) -> str:
    return Path(visitor.get_model(visitor.state.options[_get_model_tab(visitor)])).name

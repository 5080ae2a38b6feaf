"""Choosing the image that a tab examines, and the photo that it is compared with."""

from collections.abc import Mapping
from typing import Literal

import gradio as gr

from morphlab.experiments.requests import FaceInput, MorphRequest
from morphlab.ui.components.photo_input import create_photo_input, list_upload_choices
from morphlab.ui.layout import Layout, Properties
from morphlab.ui.state import UPLOAD
from morphlab.ui.tabs.morph import create_morph_request
from morphlab.ui.visitor import Visitor

SOURCE_CHOICES = {"morph": "The current morph", "photo": "Photo A (bona fide)"}
PROBE_CHOICES = {"probe": "Probe of A", "none": "None"}
type Source = Literal["morph", "photo", ":upload"]
type ProbeSource = Literal["probe", "none", ":upload"]


def get_source_input(visitor: Visitor, path: str, argument: str) -> FaceInput | MorphRequest:
    """Return the image that the `Source` at `path` selects. A command calls an upload `argument`."""
    source = visitor.state.get_value(path)
    if source == UPLOAD:
        return visitor.get_uploaded_input(path, argument)
    return create_morph_request(visitor) if source == "morph" else visitor.get_pair().a


def get_probe_input(visitor: Visitor, path: str, argument: str) -> FaceInput | None:
    """Return the photo that the `ProbeSource` at `path` selects, if any. A command calls an upload `argument`."""
    source = visitor.state.get_value(path)
    if source == UPLOAD:
        return visitor.get_uploaded_input(path, argument)
    return visitor.get_pair().probe_a if source == "probe" else None


def add_source_picker(layout: Layout, path: str, label: str, choices: Mapping[str, str]) -> None:
    """Add radio buttons for the option at `path`: `choices` (labels by value), and the upload `path` if it exists."""
    fixed_choices = [(text, value) for value, text in choices.items()]

    def get_properties(visitor: Visitor) -> Properties:
        return {"choices": [*fixed_choices, *list_upload_choices(visitor, path)]}

    layout.bind(path, gr.Radio(fixed_choices, label=label, min_width=240), get_properties)


def add_source_upload(layout: Layout, path: str, label: str, probe_path: str | None = None) -> None:
    """Add a photo input whose upload is selected as the option at `path`.

    Args:
        layout: The tab's layout.
        path: The option, which is also the upload's name.
        label: The input's label.
        probe_path: An option that changes from "probe" to "none", as the probe of A is unrelated to the upload.
    """

    def select_upload(visitor: Visitor, upload: object) -> None:
        visitor.uploads[path] = visitor.read_face(upload, label)
        visitor.set_value(path, UPLOAD)
        if probe_path and visitor.state.get_value(probe_path) == "probe":
            visitor.set_value(probe_path, "none")

    with gr.Column(min_width=140):
        layout.bind_upload(f"{path}.upload", create_photo_input(label, path.replace(".", "-")), select_upload, path)
        layout.add_message(path)

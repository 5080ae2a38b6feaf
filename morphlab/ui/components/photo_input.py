"""Photo inputs: by file, camera or clipboard."""

import gradio as gr

from morphlab.ui.state import UPLOAD
from morphlab.ui.visitor import Visitor


def create_photo_input(label: str, element_id: str, visible: bool = True) -> gr.Image:
    """Return an input for `Layout.bind_upload`. The file reaches morphlab's own decoder unchanged."""
    return gr.Image(
        label=label,
        elem_id=element_id,
        elem_classes="uploader",
        placeholder="Drop or click",
        sources=["upload", "webcam", "clipboard"],
        type="filepath",
        image_mode=None,
        buttons=[],
        # Faces are not symmetric, so a mirrored frame would match other photos less well.
        webcam_options=gr.WebcamOptions(mirror=False),
        interactive=True,
        visible=visible,
        min_width=140,
    )


def list_upload_choices(visitor: Visitor, name: str, label: str = "Your upload") -> list[tuple[str, str]]:
    """Return the choice that selects the upload `name`, or no choice if the visitor has not uploaded it."""
    return [(label, UPLOAD)] if name in visitor.uploads else []

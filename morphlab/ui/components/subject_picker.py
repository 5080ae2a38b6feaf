"""Choosing subjects A and B: an example, a subject of --faces or London, or the visitor's own photos."""

from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path

import gradio as gr

from morphlab.datasets.examples import SIMILAR_PAIRS
from morphlab.io.photos import read_photo
from morphlab.ui.components.photo_input import create_photo_input, list_upload_choices
from morphlab.ui.layout import Action, Layout, Properties
from morphlab.ui.rendering import Fragment
from morphlab.ui.state import UPLOAD
from morphlab.ui.visitor import Visitor

_THUMBNAIL_SIZE = 160


def add_subject_pickers(layout: Layout) -> None:
    """Add both pickers, and the button for the next pair."""
    with gr.Row(elem_id="pickers"):
        for slot in "ab":
            with gr.Column(min_width=140, elem_classes="card"):
                _add_picker(layout, slot)
    layout.add_button("next_pair", "Next similar pair", lambda visitor, _: select_next_pair(visitor, SIMILAR_PAIRS))


def select_next_pair(visitor: Visitor, pairs: Sequence[tuple[str, str]]) -> None:
    """Select the element of `pairs` after the selected pair, or the first if the selected pair is not among them."""
    current_pair = visitor.state.a, visitor.state.b
    visitor.set_subjects(pairs[(pairs.index(current_pair) + 1) % len(pairs) if current_pair in pairs else 0])


def _add_picker(layout: Layout, slot: str) -> None:
    """Add the selected subject's name and photos, and the popover that static/chooser.js opens from them."""
    letter, probe_name, services = slot.upper(), f"probe_{slot}", layout.services
    render_block = partial(services.renderer.render_block, "chooser.html", slot=slot)

    def get_choices(visitor: Visitor) -> Properties:
        names = [(name, name) for name in services.subjects.names]
        return {"choices": [*list_upload_choices(visitor, slot, "Your photo"), *names]}

    # The cached fragment keeps its thumbnails in memory, and is shared by all visitors.
    @lru_cache(maxsize=1)
    def render_gallery(photos: tuple[tuple[str, Path], ...]) -> Fragment:
        add_export = services.renderer.files.add_export
        urls = {name: add_export("thumbnail.jpg", partial(_write_thumbnail, photo)) for name, photo in photos}
        return render_block("gallery", urls=urls)

    def replace_photo(visitor: Visitor, upload: object) -> None:
        visitor.uploads[slot] = visitor.read_face(upload, f"Photo {letter}")
        remove_probe(visitor, None)  # the new photo may be of another subject
        visitor.set_value(slot, UPLOAD)

    def replace_probe(visitor: Visitor, upload: object) -> None:
        visitor.uploads[probe_name] = visitor.read_face(upload, f"Probe of {letter}")

    def remove_probe(visitor: Visitor, _: object) -> None:
        visitor.uploads.pop(probe_name, None)

    layout.bind(slot, gr.Dropdown([], value=None, label=f"Subject {letter}"), get_choices, location=slot)
    layout.add_region(f"subject.{slot}", lambda visitor: render_block("subject", subject=visitor.get_subject(slot)))
    layout.add_message(slot)
    with gr.Column(elem_id=f"chooser-{slot}", elem_classes="chooser"):
        layout.add_region(f"gallery.{slot}", lambda _: render_gallery(services.subjects.list_photos()))
        with gr.Row():
            photo_input = create_photo_input(f"Your photo {letter}", f"photo-{slot}")
            probe_input = create_photo_input(f"Probe of {letter} (optional)", f"probe-{slot}", visible=False)
        notice = f"Use only photos of people who agreed. {services.config.privacy_notice}"
        layout.add_text(f"{notice} They are deleted within an hour of closing this page.", "footnote")
    layout.bind_upload(f"{slot}.upload", photo_input, replace_photo, slot)
    layout.bind_upload(f"{probe_name}.upload", probe_input, replace_probe, slot)
    layout.show_when(probe_name, probe_input, lambda visitor: visitor.state.get_value(slot) == UPLOAD)
    layout.actions[f"{probe_name}.remove"] = Action(remove_probe)


def _write_thumbnail(photo_path: Path, output_path: Path) -> None:
    """Write the unaligned photo, reduced: aligning a whole data set would take a minute."""
    photo = read_photo(photo_path)
    scale = _THUMBNAIL_SIZE / max(photo.pixels.size)
    width, height = (max(1, round(scale * side)) for side in photo.pixels.size)
    photo.render((width, height)).save(output_path, quality=85)

"""Builds the page: a header, the subjects and model beside the tabs, the downloads and a footer."""

import json
from pathlib import Path
from typing import Any

import gradio as gr
from gradio_client.utils import is_file_obj, traverse

from morphlab.ui.api import add_endpoints
from morphlab.ui.components.downloads import add_downloads_panel
from morphlab.ui.components.glossary import add_glossary
from morphlab.ui.components.model_picker import add_header, add_model_picker
from morphlab.ui.components.subject_picker import add_subject_pickers
from morphlab.ui.controller import Controller
from morphlab.ui.layout import Layout, listen
from morphlab.ui.scheduler import MAX_TASKS
from morphlab.ui.state import PageState
from morphlab.ui.tabs import TABS
from morphlab.ui.tabs.lesson import add_lesson_panel
from morphlab.ui.uploads import UploadDirectory
from morphlab.ui.visitor import Services

_STATIC_DIRECTORY = Path(__file__).parent / "static"


class _Page(gr.Blocks):
    upload_directory: UploadDirectory

    async def preprocess_data(self, block_fn: Any, inputs: list[Any], *arguments: Any, **options: Any) -> Any:
        """Refuse a file that is not an upload: Gradio would download a URL before an endpoint sees it."""

        def check_file(file: dict[str, Any]) -> None:
            if not self.upload_directory.contains(file["path"]):
                raise gr.Error("Files must be uploaded: a path or a URL is not read.", print_exception=False)

        traverse(inputs, check_file, is_file_obj)
        return await super().preprocess_data(block_fn, inputs, *arguments, **options)


def create_page(services: Services) -> tuple[gr.Blocks, Controller]:
    """Build the page from `TABS` and the registries.

    Returns:
        The Gradio app, which includes the API, and the controller of its visitors.
    """
    page = _Page(title="morphlab", analytics_enabled=False, fill_width=True)
    page.upload_directory = services.upload_directory
    shared, layouts = Layout(services), {tab.name: Layout(services) for tab in TABS}
    with page:
        add_header(shared)
        shared.add_message("page")
        with gr.Row(elem_id="workspace"):
            with gr.Column(scale=0, min_width=250, elem_id="sidebar"):
                add_lesson_panel(shared)
                add_subject_pickers(shared)
                add_model_picker(shared)
            with gr.Column(min_width=300, elem_id="tabs"):
                with gr.Tabs() as tabs:
                    for tab in TABS:
                        with shared.add_tab("tab", tab.name, tab.title):
                            shared.add_text(tab.lead)
                            tab.build(layouts[tab.name])
                shared.bind("tab", tabs)
                add_downloads_panel(shared)
        gr.HTML(shared.render("footer").html)
        add_glossary(shared)
        _connect_client([shared, *layouts.values()])
        add_endpoints(services)
    # Each API call holds a thread. The scheduler refuses calls beyond MAX_TASKS, and needs a free thread to do so.
    page.max_threads = MAX_TASKS + 32
    page.queue(max_size=MAX_TASKS)
    defaults = PageState(tab=TABS[0].name, options={tab.name: tab.options for tab in TABS})
    return page, Controller(shared, layouts, defaults)


def get_page_assets() -> dict[str, Any]:
    """Return the theme, style sheet and scripts, as keyword arguments of `gr.mount_gradio_app`."""
    # System fonts only: a web font would be a request to another machine.
    theme = gr.themes.Base(
        primary_hue="indigo",
        neutral_hue="slate",
        radius_size="lg",
        font=["system-ui", "sans-serif"],
        font_mono=["ui-monospace", "monospace"],
    ).set(
        body_background_fill="*neutral_50",
        body_text_color_subdued="*neutral_600",
        body_text_color_subdued_dark="*neutral_400",
        block_background_fill_dark="*neutral_900",
        block_title_text_color="*body_text_color",
        block_title_text_weight="600",
        checkbox_label_background_fill_selected="*primary_600",
        checkbox_label_background_fill_selected_dark="*primary_600",
        checkbox_label_text_color_selected="white",
        checkbox_label_text_color_selected_dark="white",
        checkbox_label_padding="4px 10px",
        button_primary_background_fill="*primary_600",
    )
    scripts = "".join(f"<script>{path.read_text('utf-8')}</script>" for path in sorted(_STATIC_DIRECTORY.glob("*.js")))
    return {"theme": theme, "css_paths": sorted(_STATIC_DIRECTORY.glob("*.css"), reverse=True), "head": scripts}


def _connect_client(layouts: list[Layout]) -> None:
    """Start client.js, and give it an event whose outputs are all controls: only a listener can set a component."""
    controls = {name: control.component for layout in layouts for name, control in layout.controls.items()}
    bridge = gr.HTML(elem_id="bridge", js_on_load="morphlab.runSyncLoop(() => trigger('submit'))")
    script = f"() => morphlab.getControlUpdates({json.dumps(list(controls))})"
    update = listen(bridge.submit, script, outputs=list(controls.values()))
    listen(update.then, "() => morphlab.notifyControlsUpdated()")

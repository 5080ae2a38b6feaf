"""Connects Gradio components to the visitor's state. Every listener runs in the browser and calls static/client.js."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import gradio as gr
from markupsafe import Markup

from morphlab.errors import InputError
from morphlab.ui.jobs import JobSpec
from morphlab.ui.rendering import Fragment
from morphlab.ui.state import TabOptions
from morphlab.ui.visitor import Services, Visitor

type Handler = Callable[[Visitor, Any], object]
type Properties = dict[str, Any]


@dataclass(frozen=True)
class Action:
    """Something that the browser can ask for.

    Attributes:
        apply: Changes the visitor, given the action's untrusted value.
        location: The region "message.LOCATION" displays its errors.
        keeps_invalid_value: Whether the control keeps a rejected value, as a box must while the user is typing.
    """

    apply: Handler
    location: str = "page"
    keeps_invalid_value: bool = False


@dataclass(frozen=True)
class Control:
    """A Gradio component, and the function that derives its properties, such as `value`, from the visitor."""

    component: Any
    get_properties: Callable[[Visitor], Properties]


@dataclass
class Layout:
    """The controls, regions, jobs and actions of one tab, or of the part of the page that all tabs share."""

    services: Services
    controls: dict[str, Control] = field(default_factory=dict)
    regions: dict[str, Callable[[Visitor], Fragment]] = field(default_factory=dict)
    jobs: list[JobSpec] = field(default_factory=list)
    actions: dict[str, Action] = field(default_factory=dict)
    _first_tabs: dict[str, str] = field(default_factory=dict)

    def bind(
        self,
        name: str,
        component: Any,
        get_properties: Callable[[Visitor], Properties] | None = None,
        apply: Handler | None = None,
        location: str = "page",
    ) -> None:
        """Keep `component` equal to the state.

        Args:
            name: The path of its value in `PageState`, unless `get_properties` and `apply` are both given.
            component: A Gradio input. Its initial value is replaced when the page loads.
            get_properties: Returns properties to set. `value` defaults to the one at the path `name`.
            apply: Handles an edit. Defaults to setting the value at the path `name`.
            location: Where an error is displayed.
        """

        def get_all_properties(visitor: Visitor) -> Properties:
            properties = get_properties(visitor) if get_properties else {}
            return properties if "value" in properties else properties | {"value": visitor.state.get_value(name)}

        def apply_edit(visitor: Visitor, value: object) -> None:
            if is_typed and value is None:
                raise InputError(f"Enter a value for “{component.label}”.")
            if apply:
                apply(visitor, value)
            else:
                visitor.set_value(name, value)

        self.controls[name] = Control(component, get_all_properties)
        is_typed = isinstance(component, gr.Slider | gr.Number | gr.Textbox)
        self.actions[name] = Action(apply_edit, location, is_typed)
        if not isinstance(component, gr.Tabs):
            component.interactive = True
            arguments = f"{json.dumps(name)}, value, {json.dumps(component.value)}"
            listen(component.change, f"(value) => morphlab.editControl({arguments})", component)

    def show_when(self, name: str, component: Any, is_visible: Callable[[Visitor], bool]) -> None:
        """Display `component`, which needs a unique `name`, only while `is_visible` holds."""
        self.controls[name] = Control(component, lambda visitor: {"visible": is_visible(visitor)})

    def add_tab(self, name: str, value: str, title: str) -> gr.Tab:
        """Add a `gr.Tab` that sets the path `name` to `value`. Bind its `gr.Tabs` to `name`: "tab" or "TAB.view"."""
        tab = gr.Tab(title, id=value, elem_id=f"{value}-tab")
        # The first tab fires `select` when it is mounted, which is not an edit.
        arguments = json.dumps([name, value, self._first_tabs.setdefault(name, value)])
        listen(tab.select, f"() => morphlab.editControl(...{arguments})")
        return tab

    def add_button(self, name: str, label: str, apply: Handler, location: str = "page") -> None:
        """Add a button that sends the action `name`."""
        self.actions[name] = Action(apply, location)
        button = gr.Button(label, size="sm", scale=0, min_width=0)
        listen(button.click, f"() => morphlab.sendAction({json.dumps(name)})")

    def bind_upload(self, name: str, component: Any, apply: Handler, location: str) -> None:
        """Send each file that `component` receives as the action `name`, and empty `component` for the next one.

        An empty value is never sent, so a previous upload stays until a usable one replaces it.
        """
        self.actions[name] = Action(apply, location)
        script = f"(file) => {{ if (file) morphlab.sendAction({json.dumps(name)}, file); return null; }}"
        listen(component.input if isinstance(component, gr.Image) else component.upload, script, component, component)

    def add_region(self, name: str, render: Callable[[Visitor], Fragment] | None = None, **options: Any) -> None:
        """Add the region `name`: one that `render` fills, or else "JOB.BLOCK". `options` are those of `gr.HTML`."""
        if render:
            self.regions[name] = render
        element = Markup('<morphlab-region name="{}" class="{}"></morphlab-region>')
        gr.HTML(element.format(name, "" if render else "result"), elem_classes="region", **options)

    def add_message(self, location: str) -> None:
        """Add the region that displays the messages of `location`."""
        self.add_region(
            f"message.{location}",
            lambda visitor: self.render("message", message=visitor.message, location=location),
        )

    def add_job(self, spec: JobSpec) -> None:
        """Register `spec`, and add its status line with its start or Cancel button."""
        self.jobs.append(spec)
        self.actions[f"{spec.name}.start"] = Action(lambda visitor, _: visitor.jobs[spec.name].start())
        self.actions[f"{spec.name}.cancel"] = Action(lambda visitor, _: visitor.jobs[spec.name].cancel())
        self.add_status(spec)

    def add_status(self, spec: JobSpec) -> None:
        """Add a further status line for a registered job."""
        # Two regions, because replacing the button along with the progress bar would lose a click.
        with gr.Row(elem_classes="job"):
            self.add_region(f"{spec.name}.status", lambda visitor: self.render("status", job=visitor.jobs[spec.name]))
            self.add_region(
                f"{spec.name}.button",
                lambda visitor: self.render("button", job=visitor.jobs[spec.name]),
                scale=0,
                min_width=0,
            )

    def render(self, block: str, /, **context: Any) -> Fragment:
        """Render `block` of templates/page.html."""
        return self.services.renderer.render_block("page.html", block, **context)

    def add_text(self, text: str, style: str = "lead") -> None:
        """Add a static paragraph with the CSS class `style`. `text` is escaped unless it is `Markup`."""
        gr.HTML(Markup('<p class="{}">{}</p>').format(style, text))


@dataclass(frozen=True)
class TabSpec:
    """A tab. Add it to `morphlab.ui.tabs.TABS`.

    Attributes:
        name: The first part of the paths of its options.
        lead: One sentence on what to look for.
        options: The default options.
        build: Adds its controls, jobs and regions to a layout.
        model_tab: The name of the tab whose model it uses, if not its own.
    """

    name: str
    title: str
    lead: str
    options: TabOptions
    build: Callable[[Layout], None]
    model_tab: str | None = None


def listen(event: Any, script: str, inputs: Any = None, outputs: Any = None) -> Any:
    """Run the JavaScript function `script` at `event`, without a request to the server."""
    return event(None, inputs, outputs, js=script, api_visibility="private", show_progress="hidden")

"""The controls of one `SettingsChoice`: a preset, and the solver's fields in an accordion."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import gradio as gr

from morphlab.models.registry import ModelSpec
from morphlab.morphing.presets import PRESETS, find_preset
from morphlab.morphing.settings import CHOICE_FIELDS, MAX_STEPS, QUIRKS, Settings, get_choices
from morphlab.ui.layout import Layout, Properties
from morphlab.ui.state import SettingsChoice
from morphlab.ui.visitor import Visitor

_SOLVER_FIELDS = ("forward_solver", "forward_steps", "solver", "steps", "grid", "interpolation")
_ALL_FIELDS = (*_SOLVER_FIELDS, "pre_morph", "register", *QUIRKS)


def resolve_settings(visitor: Visitor, path: str, **changes: Any) -> Settings:
    """Return the `SettingsChoice` at `path`, with `changes`, as the settings for the model of its tab."""
    choice: SettingsChoice = visitor.state.get_value(path)
    return choice.resolve(_get_model_spec(visitor, path), **changes)


def add_settings_controls(
    layout: Layout,
    path: str,
    prefix: str = "",
    fields: Sequence[str] | None = None,
    on_edit: Callable[[Visitor], object] = lambda visitor: None,
) -> None:
    """Add the controls of the `SettingsChoice` at `path`.

    Args:
        layout: The tab's layout.
        path: The option's path.
        prefix: Text before each label, such as "Left: ".
        fields: The fields of `Settings` to offer, without a choice of preset. By default, presets and all fields.
        on_edit: Called after each edit.
    """

    def get_preset(visitor: Visitor) -> Properties:
        return {"value": find_preset(resolve_settings(visitor, path), _get_model_spec(visitor, path))}

    def set_preset(visitor: Visitor, preset: str) -> None:
        # Registration stays the visitor's choice under any preset.
        changes = {name: value for name, value in visitor.state.get_value(path).changes.items() if name == "register"}
        visitor.set_value(path, SettingsChoice(preset=preset, changes=changes))
        on_edit(visitor)

    def get_field(name: str, visitor: Visitor) -> Properties:
        settings = resolve_settings(visitor, path)
        return {"value": getattr(settings, name), "interactive": name in settings.get_effective_values()}

    def set_field(name: str, visitor: Visitor, value: object) -> None:
        choice = visitor.state.get_value(path)
        visitor.set_value(path, choice.replace(changes=choice.changes | {name: value}))
        on_edit(visitor)

    if fields is None:
        info = None if prefix else "Dashed: baselines with no diffusion."
        presets = gr.Radio(list(PRESETS), label=f"{prefix}Preset", info=info, elem_classes="presets")
        layout.bind(f"{path}.preset", presets, get_preset, set_preset)
    with gr.Accordion(f"{prefix}Solver settings", open=False), gr.Row(elem_classes="fields"):
        for name in fields or _ALL_FIELDS:
            component = _create_field(name, f"{prefix}{Settings.model_fields[name].title}")
            layout.bind(f"{path}.{name}", component, partial(get_field, name), partial(set_field, name))


def _get_model_spec(visitor: Visitor, path: str) -> ModelSpec:
    return visitor.get_model_spec(visitor.state.options[path.partition(".")[0]])


def _create_field(name: str, label: str) -> Any:
    if name in CHOICE_FIELDS:
        return gr.Radio([(text, value) for value, text in get_choices(name).items()], label=label)
    default = Settings.model_fields[name].default
    if isinstance(default, bool):
        return gr.Checkbox(label=label)
    return gr.Slider(1, MAX_STEPS, default, step=1, label=label, buttons=[])

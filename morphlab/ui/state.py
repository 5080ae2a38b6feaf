"""The typed state of one visitor's page, and the part of it that is stored in the URL."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any, ClassVar, Self
from urllib.parse import parse_qsl, urlencode

from pydantic import model_serializer, model_validator

from morphlab.datasets.examples import SIMILAR_PAIRS
from morphlab.models.registry import ModelSpec
from morphlab.morphing.presets import PRESETS, create_settings, find_nearest_preset
from morphlab.morphing.settings import Settings
from morphlab.validation import FrozenModel, check_choice

# The value of an option that selects one of the visitor's uploads. It is never written to the URL.
UPLOAD = ":upload"


def parse_value(text: str) -> Any:
    """Return the JSON value in `text`, or `text` itself if it is not JSON."""
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return text


def _format_value(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


class SettingsChoice(FrozenModel):
    """A preset and the changes to it, which give a `Settings` for any model. Serialized as "dim-a,steps=20".

    Attributes:
        preset: A preset's name, or None for the model's default.
        changes: Values by field of `Settings`.
    """

    preset: str | None = None
    changes: dict[str, Any] = {}  # noqa: RUF012

    @classmethod
    def from_settings(cls, settings: Settings, spec: ModelSpec) -> Self:
        """Return the choice that resolves to `settings` on the model `spec`, except for the blend."""
        preset, changes = find_nearest_preset(settings, spec)
        return cls(preset=preset, changes={name: value for name, value in changes.items() if name != "blend"})

    def resolve(self, spec: ModelSpec, **changes: Any) -> Settings:
        """Return the settings for the model `spec`, with the further `changes`."""
        return create_settings(spec, self.preset, **self.changes | changes)

    @model_validator(mode="before")
    @classmethod
    def _parse_text(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        preset, *changes = value.split(",")
        pairs = (change.partition("=") for change in changes)
        return {"preset": preset or None, "changes": {name: parse_value(text) for name, _, text in pairs}}

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        if self.preset is not None:
            check_choice("preset", self.preset, PRESETS)
        Settings(**self.changes)
        return self

    @model_serializer
    def _format_text(self) -> str:
        return ",".join([self.preset or "", *(f"{name}={_format_value(item)}" for name, item in self.changes.items())])


class TabOptions(FrozenModel):
    """Base class of one tab's options. A field with `Field(exclude=True)` is never written to or read from the URL.

    Attributes:
        preferred_model: The model that the tab opens on, unless the server's own is not the built-in default.
        model: The visitor's choice of model, which overrides that.
    """

    preferred_model: ClassVar[str | None] = None
    model: str | None = None


class PageState(FrozenModel):
    """The values of all controls. A value's path is "tab", "a", "b" or "TAB_NAME.FIELD".

    Attributes:
        tab: The name of the open tab.
        a: The name of subject A, or `UPLOAD`; likewise `b`.
        options: Each tab's options, by the tab's name.
    """

    tab: str
    a: str = SIMILAR_PAIRS[0][0]
    b: str = SIMILAR_PAIRS[0][1]
    options: dict[str, TabOptions]

    def get_options[Options: TabOptions](self, options_type: type[Options]) -> Options:
        """Return the options of the tab that declares `options_type`."""
        return next(options for options in self.options.values() if isinstance(options, options_type))

    def get_value(self, path: str) -> Any:
        """Return the value at `path`."""
        tab, _, field = path.rpartition(".")
        return getattr(self.options[tab] if tab else self, field)

    def replace_value(self, path: str, value: object) -> Self:
        """Return a copy that has `value` at `path`, or raise `InputError` if `value` is invalid."""
        tab, _, field = path.rpartition(".")
        if tab:
            return self.replace(options=self.options | {tab: self.options[tab].replace(**{field: value})})
        if field == "tab":
            check_choice("tab", value, self.options)
        return self.replace(**{field: value})

    def dump_values(self) -> dict[str, Any]:
        """Return the serialized values by path, except those of excluded fields."""
        values = self.model_dump(exclude={"options"})
        for tab, options in self.options.items():
            values |= {f"{tab}.{field}": value for field, value in options.model_dump(mode="json").items()}
        return values


type ShareFilter = Callable[[str, Any], bool]


def format_query(state: PageState, defaults: PageState, is_shareable: ShareFilter) -> str:
    """Return a URL query with each value of `state` that differs from `defaults` and for which `is_shareable` holds."""
    default_values = defaults.dump_values()
    return urlencode(
        {
            path: _format_value(value)
            for path, value in state.dump_values().items()
            if value != default_values[path] and is_shareable(path, value)
        }
    )


def parse_query(query: str, state: PageState, defaults: PageState, is_shareable: ShareFilter) -> dict[str, Any]:
    """Return the values by path that make `state` agree with `query`.

    A path that `query` omits gets its default, unless its current value cannot be in a URL. Unknown keys are ignored.
    """
    texts, default_values, changes = dict(parse_qsl(query.lstrip("?"), True)), defaults.dump_values(), {}
    for path, value in state.dump_values().items():
        default = default_values[path]
        if path in texts:
            changes[path] = texts[path] if isinstance(default, str) else parse_value(texts[path])
        elif value != default and is_shareable(path, value):
            changes[path] = default
    return changes

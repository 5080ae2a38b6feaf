"""Adds the registries' current entries to --help."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from cyclopts.help import DefaultFormatter, HelpPanel

from morphlab.catalog import list_artifacts
from morphlab.cli.settings import SETTINGS_GROUP
from morphlab.demorphing.registry import DEMORPHERS
from morphlab.models.backbones import BACKBONES
from morphlab.models.registry import MODELS
from morphlab.morphing.presets import PRESETS
from morphlab.morphing.settings import CHOICE_FIELDS, get_choices
from morphlab.recognition.registry import CROP_NAMES, MATCHERS

if TYPE_CHECKING:
    from rich.console import Console, ConsoleOptions


def _list_choices(group: object) -> dict[str, Collection[str]]:
    """Return the valid names of the parameters in the help panel titled `group`, by flag or positional label."""
    if group == SETTINGS_GROUP:
        return {"--preset": PRESETS, **{f"--{field.replace('_', '-')}": get_choices(field) for field in CHOICE_FIELDS}}
    return {
        "--method": DEMORPHERS.names,
        "--model": MODELS.names,
        "--matcher": MATCHERS.names,
        "--backbone": BACKBONES.names,
        "--crop": CROP_NAMES,
        "ARTIFACT": [artifact.name for artifact in list_artifacts()],
    }


class RegistryHelpFormatter(DefaultFormatter):
    """Reads the choices when help is rendered, so that entries that plugins register are listed too."""

    def __call__(self, console: Console, options: ConsoleOptions, panel: HelpPanel) -> None:
        choices = _list_choices(panel.title)
        entries = [
            entry.copy(choices=tuple(choices[label])) if (label := entry.display_labels[0]) in choices else entry
            for entry in panel.entries
        ]
        super().__call__(console, options, panel.copy(entries=entries))

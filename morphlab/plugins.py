"""Loads the installed packages that add entries to morphlab's registries."""

from importlib.metadata import entry_points

from morphlab.errors import MorphlabError

ENTRY_POINT_GROUP = "morphlab.plugins"


def load_plugins() -> None:
    """Import the module of every `morphlab.plugins` entry point. Modules that are already imported are not rerun.

    Raises:
        MorphlabError: Importing a plugin raised an exception, which is chained as the cause.
    """
    for entry_point in entry_points(group=ENTRY_POINT_GROUP):
        try:
            entry_point.load()
        except Exception as error:
            raise MorphlabError(
                f"Cannot load the plugin {entry_point.name!r} ({entry_point.value}): {type(error).__name__}: {error}"
            ) from error

"""Reads the settings that a morph's PNG records."""

from morphlab.io.photos import PhotoSource
from morphlab.io.provenance import read_recorded_settings
from morphlab.morphing.settings import Settings


def read_settings(source: PhotoSource) -> tuple[Settings, str | None]:
    """Return the settings recorded in the morph `source`, and its model's name, which is None for a baseline.

    Raises:
        InputError: The image has no record, or the record is invalid.
    """
    values, model = read_recorded_settings(source)
    return Settings.model_validate(values), model

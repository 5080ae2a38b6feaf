"""Named settings, and their adaptation to a model."""

from collections.abc import Collection
from typing import Any

from morphlab.models.registry import MODELS, ModelSpec
from morphlab.morphing.settings import Settings
from morphlab.validation import check_choice

PRESETS = {
    "turbo": Settings(forward_solver="dpm++2m", forward_steps=10, solver="dpm++2m", steps=10, grid="log-snr"),
    "fast-dim-ode": Settings(forward_solver="ddim", forward_steps=100, solver="dpm++2m", steps=50),
    "fast-dim": Settings(solver="dpm++2m", steps=50),
    "dim-a": Settings(),
    "dim-c": Settings(pre_morph=True),
    "landmark": Settings(method="landmark"),
    "registered": Settings(method="registered"),
    "average": Settings(method="average"),
}


def create_settings(spec: ModelSpec, /, preset: str | None = None, **changes: Any) -> Settings:
    """Create the settings of a preset for one model.

    Args:
        spec: The model, which supplies the default preset, the `turbo` values and the default of `register`.
        preset: A key of `PRESETS`, or None for the model's default.
        **changes: Fields of `Settings` to override. A value of None is ignored.

    Returns:
        The validated settings.

    Raises:
        InputError: The preset, a field name or a value is invalid.
    """
    preset = spec.default_preset if preset is None else preset
    check_choice("preset", preset, PRESETS)
    for name in changes:
        check_choice("A setting's name", name, Settings.model_fields)
    defaults = {"register": spec.registers_by_default, **(spec.turbo_overrides if preset == "turbo" else {})}
    return PRESETS[preset].replace(**defaults | {name: value for name, value in changes.items() if value is not None})


def find_nearest_preset(
    settings: Settings, spec: ModelSpec, fields: Collection[str] | None = None
) -> tuple[str, dict[str, Any]]:
    """Find the preset from which the fewest changes lead to `settings`.

    Args:
        settings: The target.
        spec: The model whose presets are searched.
        fields: The fields to compare. Defaults to those that affect the image.

    Returns:
        The preset's name, and the changes as keywords for `create_settings`.
    """
    values = settings.get_effective_values() if fields is None else settings.model_dump(include=set(fields))
    candidates = []
    for name, preset in PRESETS.items():
        if preset.method == ("dim" if settings.uses_model else settings.method):
            defaults = create_settings(spec, name)
            candidates.append((name, {key: value for key, value in values.items() if value != getattr(defaults, key)}))
    return min(candidates, key=lambda candidate: len(candidate[1]))


def find_preset(settings: Settings, spec: ModelSpec | None = None) -> str | None:
    """Return the preset of `spec` (default: of any model) that equals `settings` up to blends and registration."""
    candidates = (find_nearest_preset(settings, model) for model in ([spec] if spec else MODELS))
    return next((name for name, changes in candidates if changes.keys() <= {"blend", "z_blend", "register"}), None)

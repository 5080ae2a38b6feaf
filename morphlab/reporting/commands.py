"""Derives the shell command that reproduces a request."""

import shlex
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from morphlab.experiments import requests
from morphlab.models.registry import MODELS, ModelSpec, resolve_model
from morphlab.morphing.presets import find_nearest_preset
from morphlab.morphing.settings import QUIRKS, Settings
from morphlab.recognition.registry import DEFAULT_CROP

_OUTPUT_STEMS: dict[type[requests.BaseRequest], str] = {
    requests.MorphRequest: "morph",
    requests.BlendSweepRequest: "blend-sweep",
    requests.CompareRequest: "compare",
    requests.StepSweepRequest: "step-sweep",
    requests.TraceRequest: "trace",
    requests.IdentityRequest: "identity",
    requests.NoiseRequest: "noise",
    requests.ReconstructRequest: "reconstruction",
    requests.ReconstructionTableRequest: "reconstruction-table",
    requests.DemorphRequest: "demorph",
    requests.DetectRequest: "detect",
}


@dataclass(frozen=True)
class LabOptions:
    """The arguments of `Lab` that affect results and are not part of a request."""

    precision: str = "auto"
    crop: str = DEFAULT_CROP
    calibration: Path | None = None
    demorpher: Path | None = None
    detector: Path | None = None
    matchers: tuple[str, ...] = ()


def get_output_stem(request: requests.Request) -> str:
    """Return the file name, without a suffix, of the outputs of `request`. It is distinct for each feature."""
    return _OUTPUT_STEMS[type(request)]


def format_command(request: requests.Request, options: LabOptions | None = None) -> str:
    """Format `build_commands(request, options)` as one line for a POSIX shell."""
    return " && ".join(shlex.join(["morphlab", *arguments]) for arguments in build_commands(request, options))


def build_commands(request: requests.Request, options: LabOptions | None = None) -> list[list[str]]:
    """Build the commands that reproduce `request`.

    Args:
        request: Any request. One whose image is a `MorphRequest` needs two commands.
        options: Those of the `Lab` that runs it. Files are named without their directories, which are the server's.

    Returns:
        The arguments of each command, without the program name.
    """
    options = options or LabOptions()
    source = getattr(request, "image", None)
    commands = build_commands(source, options) if isinstance(source, requests.MorphRequest) else []
    flags = {
        "model": request.model if request.model in MODELS.names else Path(request.model).name,
        "precision": options.precision != LabOptions.precision and options.precision,
        "crop": options.crop != LabOptions.crop and options.crop,
        "calibration": options.calibration and options.calibration.name,
        "demorpher": isinstance(request, requests.DemorphRequest) and options.demorpher and options.demorpher.name,
        "detector": isinstance(request, requests.DetectRequest) and options.detector and options.detector.name,
    }
    arguments = _build_arguments(request, resolve_model(request.model)[0], get_output_stem(request))
    arguments += [word for name, value in flags.items() if value for word in (f"--{name}", value)]
    arguments += [word for matcher in options.matchers for word in ("--matcher", Path(matcher).name)]
    return [*commands, [str(argument) for argument in arguments]]


def format_settings_spec(settings: Settings, spec: ModelSpec) -> str:
    """Format `settings` as one word for `--settings`, such as "dim-a,steps=20", given the model `spec`."""
    preset, changes = find_nearest_preset(settings, spec)
    words = (f"{name}={str(value).lower() if isinstance(value, bool) else value}" for name, value in changes.items())
    return ",".join([preset, *words])


def _build_arguments(request: requests.Request, spec: ModelSpec, stem: str) -> list[object]:
    image, figure = ["-o", f"{stem}.png"], ["--figure", f"{stem}.pdf"]
    match request:
        case requests.CompareRequest():
            specs = [format_settings_spec(settings, spec) for settings in request.settings]
            sides = ["--settings", *specs, *(["--morph", request.external.argument] if request.external else [])]
            return ["compare", *_build_pair(request.pair), *sides, "--gain", request.gain, *figure]
        case requests.IdentityRequest():
            fields = {"seed", *request.settings.get_effective_values()} - {"register", "pre_morph"}
            return ["identity", *_build_pair(request.pair), *_build_flags(request.settings, spec, fields), *figure]
        case requests.ReconstructRequest():
            settings = request.settings.for_reconstruction()
            fields = settings.get_effective_values().keys() - {"register"}
            return ["reconstruct", request.face.argument, *_build_flags(settings, spec, fields), *image]
        case requests.ReconstructionTableRequest():
            flags = _build_flags(request.settings.for_reconstruction(), spec, ("solver", "steps", "grid", *QUIRKS))
            return ["reconstruct", request.face.argument, *flags, "--table", *request.counts, *figure]
        case requests.DemorphRequest(reference=reference):
            method = ["--reference", reference.argument, "--strength", request.strength] if reference else []
            truths = ["--truths", *(truth.argument for truth in request.truths)] if request.truths else []
            source = _get_image_argument(request.image)
            return ["demorph", source, *(method or ["--method", request.method]), *truths, *image, *figure]
        case requests.DetectRequest(live=live):
            changes = request.model_dump(exclude={"model", "image", "live"}, exclude_defaults=True)
            flags = [word for name, value in changes.items() for word in (f"--{name.replace('_', '-')}", value)]
            live_flag = ["--live", live.argument] if live else []
            return ["detect", _get_image_argument(request.image), *live_flag, *flags, *figure]
        case requests.NoiseRequest():
            fields = {"level", "seed", *request.settings.replace(method="dim").get_effective_values()} - {"method"}
            flags = _build_flags(request.settings.replace(method="dim"), spec, fields)
            return ["noise", *_build_pair(request.pair), *flags, *image, *figure]
    # `morph` and `noise` imply the method; `sweep` does not.
    implied = {"method"} if isinstance(request, requests.MorphRequest) else set()
    fields = request.settings.get_effective_values().keys() - implied
    arguments = [*_build_pair(request.pair), *_build_flags(request.settings, spec, fields)]
    match request:
        case requests.BlendSweepRequest():
            return ["sweep", "blend", *arguments, "--frames", request.frames, "--animation", f"{stem}.gif", *figure]
        case requests.StepSweepRequest():
            return ["sweep", "n", *arguments, "--counts", *request.counts, *figure]
        case requests.TraceRequest():
            return ["sweep", "time", *arguments, *figure]
    return ["noise" if request.settings.method == "noise" else "morph", *arguments, *image]


def _get_image_argument(image: requests.FaceInput | requests.MorphRequest) -> str:
    return image.argument if isinstance(image, requests.FaceInput) else f"{get_output_stem(image)}.png"


def _build_pair(pair: requests.PairInput) -> list[str]:
    arguments = [pair.a.argument, pair.b.argument]
    for letter, photo, probe in (("a", pair.a, pair.probe_a), ("b", pair.b, pair.probe_b)):
        # On the command line an example brings its own probe. Naming the photo itself cancels that.
        has_default = photo.argument.startswith("example:") and not photo.argument.endswith(":second")
        if (argument := (probe or photo).argument) != photo.argument + ":second" * has_default:
            arguments += [f"--second-{letter}", argument]
    return arguments


def _build_flags(settings: Settings, spec: ModelSpec, fields: Collection[str]) -> list[object]:
    preset, changes = find_nearest_preset(settings, spec, fields)
    flags: list[object] = ["--preset", preset]
    for name, value in changes.items():
        flag = name.replace("_", "-")
        flags += [f"--{flag}" if value else f"--no-{flag}"] if isinstance(value, bool) else [f"--{flag}", value]
    return flags

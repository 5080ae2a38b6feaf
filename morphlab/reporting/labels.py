"""Short texts that name settings, faces, scores and the runtime."""

import math
from collections.abc import Iterable, Sequence

from morphlab.experiments.requests import FaceInput
from morphlab.experiments.results import CompareResult, Distance, GeneratedImage, Runtime, TraceFrame
from morphlab.models.registry import MODELS, ModelSpec
from morphlab.morphing.presets import find_preset
from morphlab.morphing.settings import QUIRKS, Settings, get_choices
from morphlab.recognition.scorer import Score
from morphlab.reporting.table import format_number

CONTROL = "No diffusion"
EXTERNAL_CAVEAT = "Another tool's morph is aligned like a photo, so its pixel distances include any misalignment."
COMPOSITED = "registered and composited"


def label_forward_solver(settings: Settings) -> str:
    """Name the forward solver, with any of DiffAE's quirks that are switched off: "DiffAE without clamp"."""
    disabled = [name for name in QUIRKS if settings.forward_solver == "diffae" and not getattr(settings, name)]
    return " without ".join(filter(None, [get_choices("forward_solver")[settings.forward_solver], "/".join(disabled)]))


def label_encoding(settings: Settings) -> str:
    """Name the forward solver and its step count: "DDIM, N_F = 100"."""
    return f"{label_forward_solver(settings)}, N_F = {settings.forward_steps}"


def label_solvers(settings: Settings) -> str:
    """Name the encoding and the sampler of a diffusion morph with their step counts: "DiffAE 250 + DDIM 100"."""
    encoding = f"{label_forward_solver(settings)} {settings.forward_steps}"
    source = f"noise {settings.level:g} (seed {settings.seed})" if settings.method == "noise" else encoding
    return f"{source} + {get_choices('solver')[settings.solver]} {settings.steps}"


def label_settings(settings: Settings, spec: ModelSpec | None = None, with_solvers: bool = False) -> str:
    """Name everything in `settings` that affects the image, except `blend`.

    Args:
        settings: The settings to name.
        spec: The model whose presets are recognized. Defaults to every model.
        with_solvers: Whether to spell out a preset's solvers.

    Returns:
        A label such as "turbo, registered and composited".
    """
    preset = find_preset(settings, spec)
    if not settings.uses_model:
        return settings.method + " and composited" * settings.is_composited
    is_custom_dim = not preset and settings.method == "dim"
    parts = [
        f"{preset} ({label_solvers(settings)})" if preset and with_solvers else preset or label_solvers(settings),
        not preset and settings.grid != "t" and f"{settings.grid} grid",
        is_custom_dim and settings.interpolation != "slerp" and settings.interpolation,
        is_custom_dim and settings.pre_morph and "pre-morph",
        settings.z_blend not in (None, settings.blend) and f"z blend {settings.z_blend:g}",
        settings.is_composited and COMPOSITED,
    ]
    return ", ".join(part for part in parts if part)


def label_comparison(settings_list: Sequence[Settings], spec: ModelSpec | None = None) -> list[str]:
    """Name each item of `settings_list` so that the labels are distinct and state what differs."""
    diffusion = [settings for settings in settings_list if settings.uses_model]
    is_any_registered = any(settings.register for settings in diffusion)
    labels = [
        label_settings(settings, spec, with_solvers=len(set(map(label_solvers, diffusion))) > 1)
        + ", unregistered" * (settings.uses_model and not settings.register and is_any_registered)
        + f", blend {settings.blend:g}" * any(other.blend != settings.blend for other in settings_list)
        for settings in settings_list
    ]
    return [f"{label} ({index})" if labels.count(label) > 1 else label for index, label in enumerate(labels, 1)]


def label_morphs(result: CompareResult) -> list[str]:
    """Name each of `result.sides`, as `label_comparison` does."""
    names = label_comparison(result.request.settings, MODELS.get(result.control.runtime.architecture))
    return [*names, result.request.external.name] if result.request.external else names


def label_result(result: GeneratedImage) -> str:
    """Name the settings of `result` by the presets of its own model."""
    return label_settings(result.settings, MODELS.get(result.runtime.architecture))


def label_control(settings: Settings) -> str:
    """Name the control that blends the two faces without the model."""
    return f"{CONTROL}: {COMPOSITED if settings.is_composited else 'pixel average'}"


def label_face(role: str, photo: FaceInput) -> str:
    """Name `photo` by its `role`, and by its own name where that adds information: "A: Man 1"."""
    return role if photo.name in role else f"{role}: {photo.name}"


def label_frame(frame: TraceFrame) -> str:
    """Name one frame of a trace: "Decoding, 3 of 6"."""
    if frame.stage in ("Output", "Compositing"):
        return "The model's output" if frame.stage == "Output" else "Composited into the photos"
    return f"{frame.stage}{' A' * (frame.stage == 'Encoding')}, {frame.step} of {frame.step_count}"


def format_cost(result: GeneratedImage) -> str:
    """Format the NFE and the solver time of `result`."""
    return f"{result.nfe} NFE, " + ("precomputed" if result.is_precomputed else f"{result.solver_seconds:.2f} s")


def format_lpips(lpips: float | None) -> str:
    """Format an LPIPS distance, which is None until the backbone is fetched."""
    return format_number(lpips, ".4f", "not fetched")


def format_distance(distance: Distance, omits_missing: bool = False) -> str:
    """Format the PSNR and LPIPS of `distance`. With `omits_missing`, an LPIPS of None is not mentioned."""
    if math.isinf(distance.psnr):
        return "identical pixels"
    if omits_missing and distance.lpips is None:
        return f"PSNR {distance.psnr:.1f} dB"
    return f"PSNR {distance.psnr:.1f} dB, LPIPS {format_lpips(distance.lpips)}"


def format_similarities(scores: Sequence[Score]) -> str:
    """Format the first matcher's `scores`: "dlib: A 0.612, B 0.587". Empty for a preview."""
    first = [score for score in scores if score.matcher == scores[0].matcher]
    values = ", ".join(f"{score.person} {format_number(score.similarity, missing='no face')}" for score in first)
    return f"{first[0].matcher}: {values}" if first else ""


def format_verdict(score: Score) -> str:
    """Format the similarity and the decision of `score`: "0.612, match"."""
    return f"{format_number(score.similarity, missing='no face')}, {score.verdict}"


def format_threshold(score: Score) -> str:
    """Format the matcher and the threshold of `score`."""
    return f"{score.matcher}, {score.threshold_description}"


def describe_score(score: Score) -> str:
    """Describe `score` in one line, with its probe and threshold."""
    similarity = "no face found" if score.similarity is None else f"similarity {score.similarity:.3f}"
    target = f"{score.person}'s {score.probe}"
    return f"{score.matcher}, against {target}: {similarity}, {score.verdict} ({score.threshold_description})"


def describe_runtime(runtime: Runtime, scores: Sequence[Score] = ()) -> str:
    """Describe the model, its caveat and the matchers, with the thresholds of any `scores`."""
    matchers = "; ".join(dict.fromkeys(map(format_threshold, scores))) or ", ".join(runtime.matchers)
    caveat = MODELS.get(runtime.architecture).caveat
    return f"Model: {runtime.model} ({runtime.device}). Matcher: {matchers}. {caveat}".rstrip()


def join_caption(sentences: Iterable[str], photos: Iterable[FaceInput | None]) -> str:
    """Join `sentences` and the distinct data credits of `photos`."""
    return " ".join([*sentences, *dict.fromkeys(photo.credit for photo in photos if photo and photo.credit)])

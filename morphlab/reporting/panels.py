"""The labeled images of each result, shared by the page and the exported figures. All functions accept previews."""

from morphlab.experiments import results
from morphlab.experiments.requests import FaceInput, MorphRequest, PairInput
from morphlab.morphing.dim import get_start_time
from morphlab.reporting import labels
from morphlab.reporting.figure import Panel
from morphlab.reporting.images import render_difference, render_logit_map, render_noise

ERROR_GAIN = 8


def create_scored_panel(result: results.GeneratedImage | results.ScoredImage, title: str) -> Panel:
    """Show `result` with `title`, its cost if it used the model, and its similarities."""
    cost = labels.format_cost(result) if isinstance(result, results.GeneratedImage) and result.nfe else ""
    lines = [title, cost, labels.format_similarities(result.scores)]
    return Panel(result.image, "\n".join(line for line in lines if line))


def create_face_panel(role: str, photo: FaceInput) -> Panel:
    """Show the aligned `photo` with its `role` and name."""
    return Panel(photo.face.image, labels.label_face(role, photo))


def surround_with_faces(pair: PairInput, *panels: Panel) -> list[Panel]:
    """Put `panels` between faces A and B of `pair`."""
    return [create_face_panel("A", pair.a), *panels, create_face_panel("B", pair.b)]


def create_x_T_panels(result: results.MorphResult) -> list[Panel]:
    """Show the x_T of A, the blend and B; or the noised blend; or nothing for a baseline."""
    settings = result.settings
    names = ["x_T of A", "Blended x_T", "x_T of B"] if settings.method == "dim" else [f"Noised to {settings.level:g}"]
    noises = zip([] if result.x_T is None else result.x_T, names, strict=False)
    return [Panel(render_noise(x_T, get_start_time(settings)), name) for x_T, name in noises]


def create_difference_panels(result: results.CompareResult) -> list[Panel]:
    """Show each later morph, then the control, minus the first morph."""
    first, gain = result.morphs[0].image, result.request.gain
    images = [*(side.image for side in result.sides[1:]), result.control.image]
    distances = [f"\n{labels.format_distance(item, omits_missing=True)}" for item in result.distances] or [""] * len(
        result.sides
    )
    return [
        Panel(render_difference(image, first, gain), f"Minus the first morph, x{gain:g}{distance}")
        for image, distance in zip(images, distances, strict=True)
    ]


def create_frame_panels(frame: results.TraceFrame) -> list[Panel]:
    """Show x_t and the predicted image of one frame of a trace."""
    prediction = "Predicted image" if frame.stage in ("Encoding", "Decoding") else labels.label_frame(frame)
    return [Panel(render_noise(frame.x_t, frame.t), f"x_t at t = {frame.t:.0f}"), Panel(frame.prediction, prediction)]


def create_injection_panels(result: results.NoiseResult) -> list[Panel]:
    """Show the control, the noised blend, its decoding and the encoded morph: the paper's Figure 4."""
    suffix = f", {labels.COMPOSITED}" * result.injected.settings.is_composited
    return [
        create_scored_panel(result.control, labels.label_control(result.control.settings)),
        *create_x_T_panels(result.injected),
        create_scored_panel(result.injected, f"From noise{suffix}"),
        create_scored_panel(result.encoded, f"Encoded morph{suffix}"),
    ]


def create_level_panels(result: results.NoiseResult) -> list[Panel]:
    """Show the morph at each noise level."""
    suffix = ", composited" * result.injected.settings.is_composited
    return [Panel(morph.image, f"Level {morph.settings.level:g}{suffix}") for morph in result.levels]


def create_white_noise_panels(result: results.NoiseResult) -> list[Panel]:
    """Show face A decoded from its own x_T and from white noise: the paper's Figure 3."""
    rows = (
        (result.from_encoded, "A's encoded x_T", "Decoded from it"),
        (result.from_white, "White noise", "Decoded from it, same z"),
    )
    return [
        panel
        for decoded, noise_label, title in rows
        if decoded and decoded.x_T is not None
        for panel in (Panel(render_noise(decoded.x_T[0]), noise_label), create_scored_panel(decoded, title))
    ]


def create_error_panel(output: results.ReconstructionResult | results.ReconstructionControl, face: FaceInput) -> Panel:
    """Show `output` minus the original `face`, with the MSE and LPIPS."""
    label = f"Error x{ERROR_GAIN}\nMSE {output.mse:.1e}"
    label += "" if output.lpips is None else f"\nLPIPS {labels.format_lpips(output.lpips)}"
    return Panel(render_difference(output.image, face.face.image, ERROR_GAIN), label)


def create_reconstruction_panels(result: results.ReconstructionResult) -> list[Panel]:
    """Show a reconstruction, its error and its x_T."""
    assert result.x_T is not None
    return [
        create_scored_panel(result, labels.label_encoding(result.settings)),
        create_error_panel(result, result.request.face),
        Panel(render_noise(result.x_T[0]), "x_T"),
    ]


def create_control_panels(result: results.ReconstructionTableResult) -> list[Panel]:
    """Show the original face, the prediction from z alone, and that prediction's error."""
    control, face = result.control, result.request.face
    label = f"{labels.CONTROL}: z alone\n{labels.format_similarities(control.scores)}"
    return [create_face_panel("Original", face), Panel(control.image, label), create_error_panel(control, face)]


def label_input(source: FaceInput | MorphRequest) -> str:
    """Name the image that is de-morphed or examined."""
    if isinstance(source, MorphRequest):
        return f"Input: morph of {source.pair.a.name} and {source.pair.b.name}"
    return labels.label_face("Input", source)


def label_outputs(result: results.DemorphResult) -> list[str]:
    """Name the outputs. A reference's output is called the hidden subject only if the similarities support that."""
    if not result.request.reference:
        return [f"Output {number}" for number in range(1, len(result.images) + 1)]
    output_matches, input_matches = ((row[0] or 0) > result.threshold for row in result.similarities)
    return ["Estimated hidden subject" if input_matches and not output_matches else "Output"]


def list_target_roles(result: results.DemorphResult) -> list[str]:
    """Name the role of each of `result.request.targets`."""
    return ["Reference"] * bool(result.request.reference) + ["True A", "True B"][: len(result.request.truths)]


def create_demorph_panels(result: results.DemorphResult) -> list[Panel]:
    """Show the input, the outputs, the reference and the true subjects."""
    outputs = [
        Panel(image, label + f"\nNearer to training subject {subject} than to the input" * bool(subject))
        for image, label, subject in zip(result.images, label_outputs(result), result.nearest_subjects, strict=True)
    ]
    targets = map(create_face_panel, list_target_roles(result), result.request.targets, strict=True)
    return [Panel(result.image, label_input(result.request.image)), *outputs, *targets]


def create_noise_level_panels(level: results.NoiseLevelImages) -> list[Panel]:
    """Show a de-morpher's input and outputs at one noise level."""
    names = ("Input", "Output 1", "Output 2")
    return [Panel(image, f"{name}, t = {level.t}") for image, name in zip(level.images, names, strict=True)]


def create_detection_panels(result: results.DetectionResult) -> list[Panel]:
    """Show the examined image, the S-MAD logit map, and the live photo if there is one."""
    live = result.request.live
    return [
        Panel(result.image, label_input(result.request.image)),
        Panel(render_logit_map(result.image, result.logit_map), "S-MAD logit map\nOrange: morph\nBlue: bona fide"),
        *([create_face_panel("Live photo", live)] if live else []),
    ]

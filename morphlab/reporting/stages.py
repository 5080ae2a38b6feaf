"""The stages of a diffusion morph as images and explanations. Brackets in a text mark glossary terms."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw
from torch import Tensor

from morphlab.experiments.stages import MorphStages
from morphlab.faces.face import Face
from morphlab.faces.frame import CANVAS_EXTENT, FRAME_SIZE, lerp, resize_image, to_image, to_pixels
from morphlab.models.tensors import to_pixel_arrays
from morphlab.reporting.figure import Panel
from morphlab.reporting.images import render_difference
from morphlab.reporting.labels import format_verdict
from morphlab.reporting.panels import ERROR_GAIN, create_x_T_panels

_LANDMARK_IMAGE_SIZE = 384
_MARK_COLOR = (230, 110, 0)


@dataclass(frozen=True)
class Stage:
    """One stage of the pipeline.

    Attributes:
        title: Its name.
        text: Its explanation.
        panels: Its images. The first represents it in the overview.
        uses_diffusion: Whether it works on the diffusion autoencoder's codes.
        is_skipped: Whether the morph's settings leave it out.
    """

    title: str
    text: str
    panels: list[Panel]
    uses_diffusion: bool = False
    is_skipped: bool = False


def create_stages(stages: MorphStages) -> list[Stage]:
    """Return the nine stages from two photos to the matcher's verdict."""
    morph, pair = stages.morph, stages.morph.request.pair
    faces = {"A": pair.a.face, "B": pair.b.face}
    x_T_a, x_T_blend, x_T_b = create_x_T_panels(morph)
    z_a, z_blend, z_b = (_render_z(z, morph.runtime.z_is_thumbnail) for z in stages.z)
    z_text = (
        "In this model [z] is just a thumbnail, so it already holds most of the likeness. The paper's [DiffAE] "
        "learns a z of 512 numbers."
        if morph.runtime.z_is_thumbnail
        else f"A trained encoder reduces each face to [z]: {stages.z[0].numel()} numbers, drawn here as gray cells."
    )
    return [
        Stage(
            "Landmarks",
            "A face detector finds 68 [landmarks] in each photo: on the jaw, brows, eyes, nose and lips.",
            [Panel(_render_landmarks(face), f"Landmarks of {letter}") for letter, face in faces.items()],
        ),
        Stage(
            "Alignment",
            "[Alignment] rotates, scales and crops each photo, so that the eyes and mouth are where the model "
            "expects them.",
            [Panel(face.image, f"Aligned {letter}") for letter, face in faces.items()],
        ),
        _create_registration_stage(stages),
        Stage("z", z_text, [Panel(z_a, "z of A"), Panel(z_b, "z of B")], uses_diffusion=True),
        Stage(
            "x_T",
            f"A [solver] runs the [diffusion model] towards noise in {morph.settings.forward_steps} steps. The "
            "result, [x_T], looks random, but holds the detail that z leaves out.",
            [x_T_a, x_T_b],
            uses_diffusion=True,
        ),
        Stage(
            "Blend",
            "The two z are interpolated linearly, and the two x_T "
            f"{'by [slerp]' if morph.settings.interpolation == 'slerp' else 'too'}. This is the idea of [DiM]: blend "
            "the codes, not the pixels.",
            [Panel(z_blend, "Blended z"), x_T_blend],
            uses_diffusion=True,
        ),
        _create_decoding_stage(stages),
        _create_compositing_stage(stages),
        _create_probe_stage(stages),
    ]


def _create_registration_stage(stages: MorphStages) -> Stage:
    if not (pair := stages.registered):
        text = "These settings skip [registration], as the paper does: the model must reconcile the two shapes itself."
        panels = [Panel(stages.morph.face_a, "A, not warped"), Panel(stages.morph.face_b, "B, not warped")]
        return Stage("Registration", text, panels, is_skipped=True)
    text = (
        "[Registration] warps both faces to their mean shape. It uses no diffusion and is not in the paper, but it "
        "supplies much of the likeness to both [subjects|subject]."
    )
    panels = [Panel(to_image(pair.pixels_a), "A in the mean shape"), Panel(to_image(pair.pixels_b), "B in that shape")]
    return Stage("Registration", text, panels)


def _create_decoding_stage(stages: MorphStages) -> Stage:
    morph, pair = stages.morph, stages.registered
    inputs = (
        (pair.pixels_a, pair.pixels_b) if pair else (morph.request.pair.a.face.pixels, morph.request.pair.b.face.pixels)
    )
    average = to_image(lerp(*inputs, morph.settings.blend))
    decoded = morph.image if stages.decoded is None else to_image(stages.decoded)
    gain = ERROR_GAIN if pair else 2
    text = (
        f"The solver returns from the blended x_T to an image in {morph.settings.steps} steps, guided by the blended "
        f"z: {morph.nfe} [NFE] with the encoding. The last image is all that diffusion adds to a plain blend."
    )
    panels = [
        Panel(decoded, "Decoded"),
        Panel(average, "Plain blend\nNo diffusion"),
        Panel(render_difference(decoded, average, gain), f"What diffusion adds\nThe difference, x{gain}"),
    ]
    return Stage("Decoding", text, panels, uses_diffusion=True)


def _create_compositing_stage(stages: MorphStages) -> Stage:
    morph = Panel(stages.morph.image, "The morph")
    if not (pair := stages.registered):
        text = "These settings skip [compositing]: every pixel of the morph is the model's output, as in the paper."
        return Stage("Compositing", text, [morph], is_skipped=True)
    pixels = np.asarray(morph.image, np.float32)
    tinted = lerp(lerp(pixels, np.array(_MARK_COLOR, np.float32), 0.6), pixels, pair.blend_mask[..., None])
    text = (
        "[Compositing] keeps the model's output only over the face. Hair, ears, clothes and background are pasted in "
        "from one photo, warped and tinted, because blending them would leave ghosts."
    )
    return Stage("Compositing", text, [morph, Panel(to_image(tinted), "Pasted in\nThe orange area")])


def _create_probe_stage(stages: MorphStages) -> Stage:
    morph, pair = stages.morph, stages.morph.request.pair
    panels = []
    for letter, photo, probe in (("A", pair.a, pair.probe_a), ("B", pair.b, pair.probe_b)):
        verdicts = [f"{score.matcher}: {format_verdict(score)}" for score in morph.scores if score.person == letter]
        title = f"{letter}'s probe" if probe else f"{letter}'s source photo, which inflates the score"
        panels.append(Panel((probe or photo).face.image, "\n".join([title, *verdicts])))
    text = (
        "A [matcher] compares the morph with a [probe] of each subject. The attack works if both "
        "[similarities|similarity] exceed the [threshold]."
    )
    return Stage("Probes", text, [panels[0], Panel(morph.image, "The morph"), panels[1]])


def _render_landmarks(face: Face) -> Image.Image:
    image = to_image(resize_image(face.canvas, _LANDMARK_IMAGE_SIZE))
    draw = ImageDraw.Draw(image)
    for x, y in to_pixels(face.landmarks, _LANDMARK_IMAGE_SIZE, CANVAS_EXTENT):
        draw.circle((float(x), float(y)), 3, _MARK_COLOR, "white")
    return image


def _render_z(z: Tensor, is_thumbnail: bool) -> Image.Image:
    """Render a thumbnail as it is, and a vector as a square of gray cells."""
    if is_thumbnail:
        pixels = to_pixel_arrays(z)[0]
    else:
        values = z.detach().flatten().float().cpu().numpy()
        side = math.ceil(math.sqrt(len(values)))
        levels = np.pad(128 + 50 * values / (values.std() + 1e-9), (0, side**2 - len(values)), constant_values=255)
        pixels = np.dstack([levels.reshape(side, side)] * 3)
    return to_image(pixels).resize((FRAME_SIZE, FRAME_SIZE), Image.Resampling.NEAREST)

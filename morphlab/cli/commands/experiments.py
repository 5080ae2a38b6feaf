"""The commands that run the diffusion model on one pair or face."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from morphlab.cli.arguments import Number, Numbers, PairArguments, PhotoArgument, load_input
from morphlab.cli.console import run_request
from morphlab.cli.options import LabFlags
from morphlab.cli.output import FigureOutputFlags, ImageOption, OutputFlags
from morphlab.cli.settings import (
    IdentityFlags,
    MorphFlags,
    NoiseFlags,
    ReconstructionFlags,
    SpecsOption,
    SweepFlags,
    parse_settings_spec,
    read_settings_flags,
)
from morphlab.errors import InputError


def morph(
    pair: PairArguments,
    *,
    output: Annotated[Path, Parameter(alias="-o", metavar="OUT.png")],
    lpips: bool = False,
    settings_flags: MorphFlags = MorphFlags(),
    output_flags: OutputFlags = OutputFlags(),
    lab_flags: LabFlags = LabFlags(),
) -> None:
    """Morph two photos into a PNG, and score it.

    Args:
        output: The path for the morph.
        lpips: Also measure the LPIPS distance to each face.
    """
    output_flags.check_paths(pair.photos, [output])

    from morphlab.experiments.requests import MorphRequest

    lab = lab_flags.create_lab()
    settings = lab.create_settings(**read_settings_flags(settings_flags))
    metric = lab.lpips if lpips else None
    result = run_request(lab, MorphRequest(model=lab.default_model, pair=pair.load(lab), settings=settings))
    output_flags.emit_image(result, output, None, **({"lpips": result.distances(metric)} if metric else {}))


def compare(
    pair: PairArguments,
    *,
    settings: SpecsOption = None,
    paper_figure: Literal[2, 5] | None = None,
    morph: PhotoArgument | None = None,
    gain: Number = 16,
    output_flags: FigureOutputFlags = FigureOutputFlags(),
    lab_flags: LabFlags = LabFlags(),
) -> None:
    """Morph one pair under two or more settings, and measure the distances between the results.

    By default, the paper's DDIM 100 is compared with DPM++ 2M 20.

    Args:
        paper_figure: Instead of --settings, use the settings of this figure of the paper.
        morph: Another tool's morph of this pair, as the last side. One setting is then enough.
        gain: The amplification of the difference image, 1 to 64.
    """
    if settings and paper_figure:
        raise InputError("--settings and --paper-figure are mutually exclusive.")
    output_flags.check_paths([*pair.photos, morph])

    from morphlab.experiments import paper
    from morphlab.experiments.requests import EXTERNAL_MORPH_NAME, CompareRequest

    lab = lab_flags.create_lab()
    if settings:
        sides = tuple(lab.create_settings(**parse_settings_spec(spec)) for spec in settings)
    elif morph and not paper_figure:
        sides = (lab.create_settings(),)
    else:
        paper_sides = paper.FIGURES[paper_figure] if paper_figure else paper.DEFAULT_COMPARISON
        sides = paper.adapt_to_model(paper_sides, lab.get_model_spec())
    external = load_input(lab, morph, "The morph", EXTERNAL_MORPH_NAME) if morph else None
    request = CompareRequest(model=lab.default_model, pair=pair.load(lab), settings=sides, gain=gain, external=external)
    output_flags.emit_table(run_request(lab, request))


def sweep(
    variable: Literal["blend", "n", "time"],
    /,
    pair: PairArguments,
    *,
    frames: Number = 11,
    animation: Path | None = None,
    counts: Numbers = None,
    settings_flags: SweepFlags = SweepFlags(),
    output_flags: FigureOutputFlags = FigureOutputFlags(),
    lab_flags: LabFlags = LabFlags(),
) -> None:
    """Sweep the blend from A to B or the sampler's step count N, or show every step of one morph.

    Args:
        variable: The swept variable.
        frames: The number of frames of a blend sweep.
        animation: Write a blend sweep as an animated .png or .gif.
        counts: The step counts of a sweep over n. Default: 3 5 10 20 50 100.
    """
    if animation and variable != "blend":
        raise InputError(f"--animation requires `sweep blend`; got `sweep {variable}`.")
    output_flags.check_paths(pair.photos, animation=animation)

    from morphlab.experiments.requests import STEP_COUNTS, BlendSweepRequest, StepSweepRequest, TraceRequest
    from morphlab.reporting.images import save_animation

    lab = lab_flags.create_lab()
    settings = lab.create_settings(**read_settings_flags(settings_flags))
    request_type, fields = {
        "blend": (BlendSweepRequest, {"frames": frames}),
        "n": (StepSweepRequest, {"counts": counts or STEP_COUNTS}),
        "time": (TraceRequest, {}),
    }[variable]
    result = run_request(lab, request_type(model=lab.default_model, pair=pair.load(lab), settings=settings, **fields))
    if animation:
        save_animation(result, animation)
    output_flags.emit_table(result, [animation] if animation else [])


def noise(
    pair: PairArguments,
    *,
    output: ImageOption = None,
    settings_flags: NoiseFlags = NoiseFlags(),
    output_flags: OutputFlags = OutputFlags(),
    lab_flags: LabFlags = LabFlags(),
) -> None:
    """Morph by adding noise to the average of two faces, instead of encoding them.

    Args:
        output: The path for the morph.
    """
    output_flags.check_paths(pair.photos, [output])

    from morphlab.experiments.requests import MorphRequest, NoiseRequest

    lab = lab_flags.create_lab()
    settings = lab.create_settings(**read_settings_flags(settings_flags) | {"method": "noise"})
    request = MorphRequest(model=lab.default_model, pair=pair.load(lab), settings=settings)
    result = run_request(lab, request)
    figure_result = run_request(lab, NoiseRequest(**dict(request))) if output_flags.figure else None
    output_flags.emit_image(result, output, figure_result)


def identity(
    pair: PairArguments,
    *,
    settings_flags: IdentityFlags = IdentityFlags(),
    output_flags: FigureOutputFlags = FigureOutputFlags(),
    lab_flags: LabFlags = LabFlags(),
) -> None:
    """Cross the z of A, the blend and B with their x_T and with white noise, to see which part carries identity."""
    output_flags.check_paths(pair.photos)

    from morphlab.experiments.requests import IdentityRequest

    lab = lab_flags.create_lab()
    settings = lab.create_settings(**read_settings_flags(settings_flags))
    request = IdentityRequest(model=lab.default_model, pair=pair.load(lab), settings=settings)
    output_flags.emit_table(run_request(lab, request))


def reconstruct(
    photo: PhotoArgument,
    /,
    *,
    output: ImageOption = None,
    table: Numbers = None,
    settings_flags: ReconstructionFlags = ReconstructionFlags(),
    output_flags: OutputFlags = OutputFlags(),
    lab_flags: LabFlags = LabFlags(),
) -> None:
    """Encode one face, decode it again, and measure the reconstruction error.

    Args:
        photo: A photo, or an example such as 'example:Man 1'.
        output: The path for the reconstruction.
        table: Run every forward solver at these N_F, as in Table IV. Default: 20 50 100 250, with the paper's sampler.
    """
    if table is not None and output:
        raise InputError("--table produces many images. Use --figure instead of -o.")
    output_flags.check_paths([photo], [output])

    from morphlab.experiments import paper
    from morphlab.experiments.requests import ReconstructionTableRequest, ReconstructRequest

    lab, keywords = lab_flags.create_lab(), read_settings_flags(settings_flags)
    if table is not None and "preset" not in keywords:
        keywords = paper.ROUND_TRIP.get_effective_values() | keywords
    settings = lab.create_settings(**keywords)
    request = ReconstructRequest(model=lab.default_model, face=load_input(lab, photo, "Photo"), settings=settings)
    if table is None:
        result = run_request(lab, request)
        output_flags.emit_image(result, output, mse=result.mse, lpips=result.lpips)
    else:
        counts = tuple(table or paper.FORWARD_STEPS)
        output_flags.emit_table(run_request(lab, ReconstructionTableRequest(**dict(request), counts=counts)))

"""The figure of each result. Its rows and plots are also the layout on the page."""

import math
from collections.abc import Sequence
from itertools import groupby, starmap

import numpy as np

from morphlab.experiments import paper, results
from morphlab.experiments.requests import FaceInput, MorphRequest, PairInput
from morphlab.models.registry import MODELS
from morphlab.morphing.settings import get_choices
from morphlab.recognition.scorer import Score
from morphlab.reporting import identity, labels, panels
from morphlab.reporting.descriptions import describe_result
from morphlab.reporting.detection import create_reading_plot, describe_detectors
from morphlab.reporting.figure import MAX_COLUMNS, Figure, Panel, Plot, Series, split_row
from morphlab.reporting.paper import NOISE_FINDING
from morphlab.reporting.result_tables import create_table

_ROW_LENGTH = 6


def create_figure(result: results.Result) -> Figure:
    """Describe the figure of `result`. Nothing is drawn until `Figure.save` or `Plot.to_svg`."""
    match result:
        case results.MorphResult(request=request):
            caption = _create_caption(f"Blend {result.settings.blend:g}.", request.pair, result.runtime, result.scores)
            morph = panels.create_scored_panel(result, labels.label_result(result))
            return Figure(caption, [panels.surround_with_faces(request.pair, morph)])
        case results.CompareResult():
            return _create_comparison_figure(result)
        case results.BlendSweepResult():
            first = result.morphs[0]
            frames = [Panel(morph.image, f"Blend {morph.settings.blend:.2f}") for morph in result.morphs]
            text = f"From A to B with {labels.label_result(first)}. {describe_result(result)[0]}"
            caption = _create_caption(text, result.request.pair, first.runtime, first.scores)
            plots = _plot_similarities(result.morphs, result.blends, "Blend, from A to B", result.matching_ranges)
            return Figure(caption, _split_evenly(frames), plots)
        case results.NoiseResult():
            return _create_noise_figure(result)
        case results.StepSweepResult():
            return _create_step_sweep_figure(result)
        case results.TraceResult():
            return _create_trace_figure(result)
        case results.IdentityResult(request=request):
            sentences = [
                f"Each z (rows) decoded from each x_T (columns) by {labels.label_solvers(request.settings)}, with "
                f"nothing composited. The blend is {request.z_blends[1]:g} in z and {request.settings.blend:g} in x_T.",
                *describe_result(result),
                "Below are each x_T and its local energy, which is brighter where it is higher.",
            ]
            caption = _create_caption(" ".join(sentences), request.pair, result.runtime, result.rows[0][0].scores)
            return Figure(caption, [*identity.create_grid_panels(result), *identity.create_x_T_rows(result)])
        case results.ReconstructionResult():
            row = [
                panels.create_face_panel("Original", result.request.face),
                *panels.create_reconstruction_panels(result),
            ]
            return Figure(_describe_reconstruction(result), [row])
        case results.ReconstructionTableResult():
            return _create_reconstruction_figure(result)
        case results.DemorphResult(request=request):
            levels = _select_evenly(result.levels, _ROW_LENGTH)
            strips = zip(*map(panels.create_noise_level_panels, levels), strict=True)
            sentences = [*describe_result(result), f"Matcher: {result.matcher}.", create_table(result).note]
            caption = labels.join_caption(sentences, [*_list_photos(request.image), *request.targets])
            return Figure(caption, [panels.create_demorph_panels(result), *strips])
        case results.DetectionResult(request=request):
            sentences = [*describe_result(result), describe_detectors(result)]
            caption = labels.join_caption(sentences, [*_list_photos(request.image), request.live])
            plots = [create_reading_plot(reading) for reading in result.readings if reading.held_out][:2]
            return Figure(caption, [panels.create_detection_panels(result)], plots)


def _list_photos(source: FaceInput | MorphRequest) -> list[FaceInput]:
    return [source.pair.a, source.pair.b] if isinstance(source, MorphRequest) else [source]


def _split_evenly(items: Sequence[Panel]) -> list[Sequence[Panel]]:
    """Split `items` into as few rows as `MAX_COLUMNS` allows, of nearly equal length."""
    return split_row(items, math.ceil(len(items) / math.ceil(len(items) / MAX_COLUMNS)))


def _select_evenly[Item](items: Sequence[Item], count: int) -> list[Item]:
    return [items[index] for index in np.linspace(0, len(items) - 1, min(count, len(items))).round().astype(int)]


def _create_caption(text: str, pair: PairInput, runtime: results.Runtime, scores: Sequence[Score] = ()) -> str:
    a, b = (f"{face.name} ({role})" if face.name != role else role for role, face in (("A", pair.a), ("B", pair.b)))
    subjects = f"Morph of {a} and {b}."
    return labels.join_caption([subjects, text, labels.describe_runtime(runtime, scores)], [pair.a, pair.b])


def _plot_similarities(
    morphs: Sequence[results.MorphResult], x: Sequence[float], x_label: str, bands: Sequence[tuple[float, float]] = ()
) -> list[Plot]:
    """Create one plot per matcher, with one curve per subject."""
    return [
        Plot(
            f"Similarity, by {matcher}",
            x_label,
            "Similarity",
            [
                Series(f"{score.person}'s {score.probe}", x, [morph.scores[index].similarity for morph in morphs])
                for index, score in enumerate(morphs[0].scores)
                if score.matcher == matcher
            ],
            y_marks={} if threshold is None else {f"threshold {threshold:.3f}": threshold},
            bands=bands,
        )
        for matcher, threshold in {score.matcher: score.threshold for score in morphs[0].scores}.items()
    ]


def _create_comparison_figure(result: results.CompareResult) -> Figure:
    pair, first = result.request.pair, result.morphs[0]
    names = [*labels.label_morphs(result), labels.label_control(result.control.settings)]
    morphs = zip([*result.sides, result.control], names, strict=True)
    top = panels.surround_with_faces(pair, *starmap(panels.create_scored_panel, morphs))
    text = f"The first morph has blend {first.settings.blend:g}. Below each other morph is its difference from it."
    if result.external:
        text += f" {labels.EXTERNAL_CAVEAT}"
    caption = _create_caption(text, pair, first.runtime, first.scores)
    bottom = [None, None, *panels.create_difference_panels(result)]
    # Long rows are split in step, so that each difference stays below its morph.
    blocks = zip(split_row(top, MAX_COLUMNS), split_row([*bottom, None], MAX_COLUMNS), strict=True)
    return Figure(caption, [row for block in blocks for row in block if any(row)])


def _create_noise_figure(result: results.NoiseResult) -> Figure:
    pair, injected = result.request.pair, result.injected
    text = f"Noise instead of encoding: {labels.label_result(injected)}. {NOISE_FINDING}"
    if injected.runtime.z_is_thumbnail:
        text += " This model's z is a thumbnail, which holds far more than DiffAE's, so noise does less harm here."
    rows = [
        panels.surround_with_faces(pair, *panels.create_injection_panels(result)),
        panels.create_level_panels(result),
        panels.create_white_noise_panels(result),
    ]
    plots = _plot_similarities(result.levels, [morph.settings.level for morph in result.levels], "Noise level, t / T")
    return Figure(_create_caption(text, pair, injected.runtime, injected.scores), rows, plots)


def _create_step_sweep_figure(result: results.StepSweepResult) -> Figure:
    settings, solvers, grids = result.request.settings, get_choices("solver"), list(get_choices("grid"))
    groups = groupby(result.points, lambda point: (point.settings.solver, point.settings.grid))
    curves = {key: list(points) for key, points in groups}
    row = [
        Panel(point.image, f"{solvers[settings.solver]}, N = {point.settings.steps}\n{point.psnr:.1f} dB")
        for point in curves[settings.solver, settings.grid]
    ]
    series = [
        Series(
            f"{solvers[solver]}, {grid}",
            [point.settings.steps for point in points],
            [point.psnr for point in points],
            list(solvers).index(solver),
            grids.index(grid),
        )
        for (solver, grid), points in curves.items()
    ]
    plot = Plot("Error against cost", "NFE of the sampler", "PSNR, dB (higher is closer)", series, x_scale="log")
    text = (
        f"Every sampler starts from the x_T of {labels.label_encoding(settings)}"
        f"{', of the registered pair' * settings.register}. The images are the model's own output on the grid "
        f"{settings.grid}, with nothing composited. Errors are against {solvers[result.converged_settings.solver]} "
        f"with {result.converged_settings.steps} steps."
    )
    caption = _create_caption(text, result.request.pair, result.runtime)
    return Figure(caption, [[*row, Panel(result.converged, "Converged")]], [plot])


def _create_trace_figure(result: results.TraceResult) -> Figure:
    encoding, decoding, *final = (list(frames) for _, frames in groupby(result.frames, lambda frame: frame.stage))
    rows: list[list[Panel]] = []
    for frames in (_select_evenly(encoding, _ROW_LENGTH), _select_evenly(decoding, _ROW_LENGTH - len(final))):
        noisy, predicted = zip(*map(panels.create_frame_panels, frames), strict=True)
        titles = map(labels.label_frame, frames)
        rows += [
            [Panel(panel.image, f"{title}\n{panel.label}") for title, panel in zip(titles, noisy, strict=True)],
            [*predicted],
        ]
    rows[-1] += [panels.create_frame_panels(frame)[1] for (frame,) in final]
    name = labels.label_settings(result.request.settings, MODELS.get(result.runtime.architecture))
    text = f"The model's input x_t and its prediction at selected steps of {name}. The last image is the morph."
    return Figure(_create_caption(text, result.request.pair, result.runtime), rows)


def _describe_reconstruction(result: results.ReconstructionResult, *sentences: str) -> str:
    settings, face = result.settings, result.request.face
    sampler = f"{get_choices('solver')[settings.solver]}, N = {settings.steps}, on the grid {settings.grid}"
    runtime = labels.describe_runtime(result.runtime, result.scores)
    return labels.join_caption([f"{face.name} encoded, then decoded by {sampler}.", *sentences, runtime], [face])


def _create_reconstruction_figure(result: results.ReconstructionTableResult) -> Figure:
    by_solver: dict[str, list[results.ReconstructionResult]] = {}
    for item in result.reconstructions:
        by_solver.setdefault(item.settings.forward_solver, []).append(item)
    rows = [panels.create_control_panels(result)] + [
        [panel for item in items for panel in panels.create_reconstruction_panels(item)[:2]]
        for _, items in groupby(result.reconstructions, lambda item: item.settings.forward_steps)
    ]
    plots = []
    for metric, published in (("mse", paper.MSE), ("lpips", paper.LPIPS))[: 1 if result.control.lpips is None else 2]:
        series = []
        for color, (solver, items) in enumerate(by_solver.items()):
            # The floor keeps an exact reconstruction on the logarithmic axis.
            x, y = [item.settings.forward_steps for item in items], [max(getattr(item, metric), 1e-9) for item in items]
            series.append(Series(labels.label_forward_solver(items[0].settings), x, y, color))
            if values := published.get(solver):
                name = f"Paper's {get_choices('forward_solver')[solver]}"
                series.append(Series(name, list(values), list(values.values()), color, dash=2))
        plots.append(Plot(f"{metric.upper()} against cost", "N_F", metric.upper(), series, "points", "log", "log"))
    caption = _describe_reconstruction(result.reconstructions[0], "Dotted: the paper's Table IV, with DiffAE.")
    return Figure(caption, rows, plots)

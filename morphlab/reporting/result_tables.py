"""The table of each result."""

from collections.abc import Sequence
from itertools import groupby

from morphlab.experiments import paper, results
from morphlab.reporting import labels
from morphlab.reporting.descriptions import DEMORPHING_CAUTION, describe_result
from morphlab.reporting.detection import create_detection_table
from morphlab.reporting.identity import create_identity_table
from morphlab.reporting.panels import label_outputs, list_target_roles
from morphlab.reporting.table import Table, format_number


def create_table(result: results.Result) -> Table:
    """Format the numbers of `result` as a table."""
    match result:
        case results.MorphResult():
            return _create_morph_table("Scores", [result], [labels.label_result(result)])
        case results.CompareResult():
            names = [*labels.label_morphs(result), labels.label_control(result.control.settings)]
            return _create_morph_table("Ours, on this pair", [*result.sides, result.control], names, result.distances)
        case results.IdentityResult():
            return create_identity_table(result)
        case results.NoiseResult():
            morphs = [result.injected, result.encoded, result.control]
            names = [*map(labels.label_result, morphs[:2]), labels.label_control(result.control.settings)]
            return _create_morph_table("Noise injection, on this pair", morphs, names)
        case results.BlendSweepResult():
            rows = [[f"{item.settings.blend:.2f}", labels.format_similarities(item.scores)] for item in result.morphs]
            return Table("Blend sweep", ["Blend", "Similarity"], rows, *describe_result(result))
        case results.StepSweepResult():
            curves = groupby(result.points, lambda point: f"{point.settings.solver} on {point.settings.grid}")
            rows = [[name, *(f"{point.psnr:.1f}" for point in points)] for name, points in curves]
            header = ["N", *map(str, sorted(set(result.request.counts)))]
            return Table("PSNR against the converged solution, dB", header, rows)
        case results.TraceResult():
            return Table(
                "Steps", ["Step", "t"], [[labels.label_frame(item), f"{item.t:.1f}"] for item in result.frames]
            )
        case results.ReconstructionResult():
            return _create_reconstruction_table([result])
        case results.ReconstructionTableResult():
            return _create_reconstruction_table(result.reconstructions, result.control)
        case results.DemorphResult():
            return _create_demorph_table(result)
        case results.DetectionResult():
            return create_detection_table(result)


def _create_morph_table(
    title: str,
    morphs: Sequence[results.MorphResult | results.ScoredImage],
    names: Sequence[str],
    distances: Sequence[results.Distance] = (),
) -> Table:
    def format_cost(morph: results.MorphResult | results.ScoredImage) -> list[str]:
        return (
            ["n/a", "n/a"]
            if isinstance(morph, results.ScoredImage)
            else [str(morph.nfe), "precomputed" if morph.is_precomputed else f"{morph.solver_seconds:.2f}"]
        )

    assert isinstance(morphs[0], results.MorphResult)
    scores = morphs[0].scores
    header = ["Settings", "NFE", "Seconds", *(f"{score.matcher} to {score.person}" for score in scores)]
    rows = [
        [name, *format_cost(morph), *map(labels.format_verdict, morph.scores)]
        for name, morph in zip(names, morphs, strict=True)
    ]
    if distances:
        for row, cell in zip(
            [header, *rows], ["Against the first", "", *map(labels.format_distance, distances)], strict=True
        ):
            row.insert(3, cell)
    note = "Seconds are solver time, and include the encoding even where it was shared."
    return Table(title, header, rows, f"{note} {labels.describe_runtime(morphs[0].runtime, scores)}")


def _create_reconstruction_table(
    reconstructions: Sequence[results.ReconstructionResult], control: results.ReconstructionControl | None = None
) -> Table:
    def format_errors(item: results.ReconstructionResult | results.ReconstructionControl) -> list[str]:
        return [f"{item.mse:.1e}", labels.format_lpips(item.lpips), labels.format_similarities(item.scores)]

    solvers = [item.settings.forward_solver for item in reconstructions]
    rows = [
        [
            labels.label_encoding(item.settings),
            *format_errors(item),
            *(
                format_number(published.get(item.settings.forward_solver, {}).get(item.settings.forward_steps), spec)
                for published, spec in ((paper.MSE, ".1e"), (paper.LPIPS, ".4f"))
            ),
        ]
        for item in sorted(reconstructions, key=lambda item: solvers.index(item.settings.forward_solver))
    ]
    rows += [[f"{labels.CONTROL}: z alone", *format_errors(control), "none", "none"]] if control else []
    header = ["Forward solver", "MSE", "LPIPS", "Similarity", "Paper's MSE", "Paper's LPIPS"]
    runtime = labels.describe_runtime(reconstructions[0].runtime, reconstructions[0].scores)
    note = f"The paper's Table IV is a mean over the London set, with DiffAE and all its quirks. {runtime}"
    return Table("Error against the aligned photo", header, rows, note)


def _create_demorph_table(result: results.DemorphResult) -> Table:
    def format_decision(similarity: float | None) -> str:
        is_match = similarity is not None and similarity > result.threshold
        return f"{format_number(similarity, missing='no face')}, {'match' if is_match else 'no match'}"

    names = [*label_outputs(result), "Baseline: a copy of the input"]
    rows = [[name, *map(format_decision, row)] for name, row in zip(names, result.similarities, strict=True) if row]
    note = f"Similarity of the two outputs: {format_decision(result.output_similarity)}. " * (len(result.images) == 2)
    note += f"Threshold {result.threshold:.3f}. {DEMORPHING_CAUTION}"
    return Table(f"Similarity, by {result.matcher}", ["Image", *list_target_roles(result)], rows, note)

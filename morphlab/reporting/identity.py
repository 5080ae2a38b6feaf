"""The panels, table and finding of the grid of z against x_T."""

from statistics import fmean

from morphlab.experiments.results import IdentityResult, ScoredImage
from morphlab.reporting import labels
from morphlab.reporting.figure import Panel
from morphlab.reporting.images import render_local_energy, render_noise
from morphlab.reporting.table import Table

# The source of each row's z, and of each column's x_T.
ROW_NAMES, COLUMN_NAMES = ("A", "blend", "B"), ("A", "blend", "B", "noise")


def create_grid_panels(result: IdentityResult) -> list[list[Panel]]:
    """Show each cell with its z, its x_T and its similarities."""
    return [
        [
            Panel(cell.image, f"z: {z}, x_T: {x_T}\n{labels.format_similarities(cell.scores)}".strip())
            for x_T, cell in zip(COLUMN_NAMES, row, strict=True)
        ]
        for z, row in zip(ROW_NAMES, result.rows, strict=True)
    ]


def create_x_T_rows(result: IdentityResult) -> list[list[Panel]]:
    """Show each column's x_T, and below it its local energy."""
    columns = list(zip(COLUMN_NAMES, result.x_T, strict=True))
    return [
        [Panel(render_noise(x_T), f"x_T: {name}") for name, x_T in columns],
        [Panel(render_local_energy(x_T), f"Energy: {name}") for name, x_T in columns],
    ]


def compute_identity_shifts(result: IdentityResult) -> dict[str, float] | None:
    """Compute how far the output moves toward subject B when only "z", or only "x_T", changes from A's to B's.

    Returns:
        The mean change, over the grid's corners, in the first matcher's similarity to B minus that to A. None if a
        corner has no score.
    """
    corners = [[_compute_preference(row[0]), _compute_preference(row[2])] for row in (result.rows[0], result.rows[2])]
    values = [value for row in corners for value in row if value is not None]
    if len(values) < 4:
        return None
    aa, ab, ba, bb = values  # z's subject, then x_T's
    return {"z": fmean([ba - aa, bb - ab]), "x_T": fmean([ab - aa, bb - ba])}


def describe_identity(result: IdentityResult) -> list[str]:
    """State how much z and x_T each move the identity. Empty for a preview."""
    if not (shifts := compute_identity_shifts(result)):
        return []
    return [
        f"Replacing A's z with B's moves the face {shifts['z']:+.2f} toward B; replacing x_T moves it "
        f"{shifts['x_T']:+.2f} (similarity to B minus similarity to A)."
        + " This model's z is a thumbnail of the face."
        * result.runtime.z_is_thumbnail
    ]


def create_identity_table(result: IdentityResult) -> Table:
    """Format every matcher's similarities, with one row per cell."""
    scores = result.rows[0][0].scores
    rows = [
        [z, x_T, *map(labels.format_verdict, cell.scores)]
        for z, row in zip(ROW_NAMES, result.rows, strict=True)
        for x_T, cell in zip(COLUMN_NAMES, row, strict=True)
    ]
    header = ["z", "x_T", *(f"{score.matcher} to {score.person}" for score in scores)]
    return Table("Similarity of each z and x_T", header, rows, labels.describe_runtime(result.runtime, scores))


def _compute_preference(cell: ScoredImage) -> float | None:
    similarities = [score.similarity for score in cell.scores[:2] if score.similarity is not None]
    return similarities[1] - similarities[0] if len(similarities) == 2 else None

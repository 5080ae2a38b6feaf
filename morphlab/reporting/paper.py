"""The published results of Fast-DiM, for display beside ours."""

from morphlab.experiments.paper import MATCHERS, SOURCE, PaperTable
from morphlab.reporting.table import Table

SAMPLER_FINDING = (
    "The paper finds that 50 steps of DPM++ 2M match 100 of DDIM, reports a slight loss at 20, and recommends 50."
)
NOISE_FINDING = (
    "The paper found that noise cannot replace encoding: z alone does not hold enough of a subject's identity, and the "
    "encoded x_T is not white noise but carries the rest. Less noise does better only because the result nears the "
    "pixel average."
)


def create_paper_table(table: PaperTable) -> Table:
    """Format one of the paper's tables of MMPMR."""
    rows = [[row.label, *(f"{value:.2f}" for value in row.mmpmr)] for row in table.rows]
    return Table(f"The paper's {table.title}: MMPMR, %", ["Attack", *MATCHERS], rows, SOURCE)

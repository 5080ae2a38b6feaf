"""A table of formatted cells, for a terminal or a web page."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import rich.console
import rich.table
from markupsafe import Markup

from morphlab.reporting.html import render_template


@dataclass(frozen=True)
class Table:
    """A titled table. The first cell of each row is its header. `str(table)` gives aligned plain text."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""

    def to_html(self) -> Markup:
        """Render as an HTML table with escaped cells."""
        return render_template("table.html", table=self)

    def __str__(self) -> str:
        grid, buffer = rich.table.Table(*self.header, box=None, pad_edge=False), io.StringIO()
        for row in self.rows:
            grid.add_row(*row)
        # Cells hold user text, so markup is off. The width prevents wrapping, which keeps one row per line.
        rich.console.Console(file=buffer, width=10_000, color_system=None, markup=False, emoji=False).print(grid)
        lines = [self.title, *map(str.rstrip, buffer.getvalue().splitlines()), self.note]
        return "\n".join(filter(None, lines)) + "\n"


def format_number(value: float | None, spec: str = ".3f", missing: str = "none") -> str:
    """Format `value` with the format `spec`, or return `missing` if it is None."""
    return missing if value is None else format(value, spec)

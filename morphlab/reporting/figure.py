"""Figure contents as plain data. The page renders the parts individually; `Figure.save` renders them together."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from markupsafe import Markup
from PIL import Image

from morphlab.errors import InputError

MAX_COLUMNS = 7  # Longer rows of a saved figure wrap.


class Panel(NamedTuple):
    """An image and the label below it."""

    image: Image.Image
    label: str


@dataclass(frozen=True)
class Series:
    """One curve or histogram.

    Attributes:
        label: Legend entry.
        x: X coordinates, or the samples of a histogram.
        y: Y coordinates, where None leaves a gap. In a histogram, the count of each sample (default 1).
        color: Index of the color and marker. Defaults to the index of the series.
        dash: Index of the line style: solid, dashed, dotted.
    """

    label: str
    x: Sequence[float]
    y: Sequence[float | None] = ()
    color: int | None = None
    dash: int = 0


@dataclass(frozen=True)
class Plot:
    """One set of axes. `x_marks` and `y_marks` are labeled reference lines; `bands` are shaded ranges of x."""

    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    kind: Literal["points", "curves", "histogram"] = "points"
    x_scale: Literal["linear", "log", "probit"] = "linear"
    y_scale: Literal["linear", "log", "probit"] = "linear"
    x_marks: Mapping[str, float] = field(default_factory=dict)
    y_marks: Mapping[str, float] = field(default_factory=dict)
    bands: Sequence[tuple[float, float]] = ()

    def to_svg(self) -> Markup:
        """Render as an inline SVG element whose text and axes inherit the page's text color."""
        from morphlab.reporting.rendering import render_plot_svg

        return render_plot_svg(self)


@dataclass(frozen=True)
class Figure:
    """A caption, rows of image panels (None is an empty cell), and plots."""

    caption: str
    rows: Sequence[Sequence[Panel | None]] = ()
    plots: Sequence[Plot] = ()

    def save(self, path: str | os.PathLike[str], with_caption: bool = True) -> None:
        """Write the figure at a journal's column width (3.5 in) or text width (7 in).

        Args:
            path: A .png, .pdf or .svg file.
            with_caption: Whether to draw the caption. Pass False to typeset `caption` separately.

        Raises:
            InputError: The suffix is unsupported.
        """
        from morphlab.reporting.rendering import save_figure

        save_figure(self, check_figure_path(path), with_caption)

    def save_without_caption(self, path: str | os.PathLike[str]) -> None:
        """Write the figure for a document that typesets `caption` itself."""
        self.save(path, with_caption=False)


def split_row[Item](items: Sequence[Item], length: int) -> list[Sequence[Item]]:
    """Split `items` into rows of at most `length`."""
    return [items[start : start + length] for start in range(0, len(items), length)]


def check_figure_path(path: str | os.PathLike[str]) -> Path:
    """Return `path` as a Path.

    Raises:
        InputError: The suffix is not .png, .pdf or .svg.
    """
    if Path(path).suffix.lower() not in (".png", ".pdf", ".svg"):
        raise InputError(f"A figure must be a .png, .pdf or .svg file; got {path}.")
    return Path(path)

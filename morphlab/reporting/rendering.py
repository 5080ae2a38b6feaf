"""Renders figures with matplotlib, which is slow to import and is therefore imported only here."""

import io
import math
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.font_manager import FontProperties, get_font_names
from matplotlib.textpath import text_to_path
from matplotlib.ticker import LogLocator, NullLocator
from scipy.special import ndtr, ndtri

from morphlab.io.atomic import write_atomically
from morphlab.io.provenance import create_text_chunks
from morphlab.reporting.figure import MAX_COLUMNS, Figure, Plot, split_row
from morphlab.reporting.html import render_template

# The Okabe-Ito colorblind-safe palette, without the colors that have low contrast on white or black.
_COLORS = ("#0089cf", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#7f7f7f", "#56b4e9", "#8c6bd6")
# Hollow, and of different shapes, so that coinciding curves remain visible.
_MARKERS = "osx^Dv+p"
_LINE_STYLES = ("-", "--", ":")
_TEXT_COLOR = "#111213"
_PROBIT_TICKS = (0.1, 0.5, 2, 5, 20, 50, 80, 95)
# DejaVu Sans has no CJK glyphs. matplotlib takes missing glyphs from those of these fonts that are installed.
_FALLBACK_FONTS = (
    "Microsoft YaHei",
    "Arial Unicode MS",
    "WenQuanYi Zen Hei",
    "Droid Sans Fallback",
    "Noto Sans CJK JP",
    "Noto Sans CJK SC",
)
# In inches.
_COLUMN_WIDTH, _LINE_HEIGHT, _CHARACTER_WIDTH, _AXES_HEIGHT = 3.5, 0.115, 0.053, 2.3
# In image pixels.
_PANEL_SIZE, _PANEL_GAP = 256, 8
_MIN_DPI, _LABEL_POINTS = 300, 6.3
_STYLE: Any = {
    **dict.fromkeys(("text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"), _TEXT_COLOR),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.facecolor": "none",
    "legend.frameon": False,
    "legend.fontsize": 6.5,
    "font.size": 7,
    "font.family": ["DejaVu Sans", *(name for name in _FALLBACK_FONTS if name in get_font_names())],
    "lines.linewidth": 1.1,
    "text.parse_math": False,  # Labels contain user text.
    "pdf.fonttype": 42,  # Embedded TrueType: publishers reject Type 3 fonts.
    "svg.fonttype": "none",
    "svg.hashsalt": "morphlab",
}
_RC_LOCK = threading.Lock()


@contextmanager
def _apply_style() -> Iterator[None]:
    # matplotlib's rcParams and font cache are shared by all threads.
    with _RC_LOCK, matplotlib.rc_context(_STYLE):
        yield


def render_plot_svg(plot: Plot) -> Markup:
    """Render `plot` as an inline SVG element."""
    with _apply_style():
        height, buffer = _get_plot_height(plot), io.StringIO()
        canvas = Canvas((_COLUMN_WIDTH, height))
        _draw_plot(canvas, plot, 0, height, _COLUMN_WIDTH)
        metadata = dict.fromkeys(("Date", "Type", "Format", "Creator"))
        canvas.savefig(buffer, format="svg", transparent=True, metadata=metadata)
    view_box, body = re.findall(r'<svg[^>]*viewBox="([^"]*)"[^>]*>(.*)', buffer.getvalue(), re.DOTALL)[0]
    body = re.sub(r"<style.*?</style>", "", body, flags=re.DOTALL).replace(_TEXT_COLOR, "currentColor")
    return render_template("plot.html", title=plot.title, view_box=view_box, body=Markup(body))


def save_figure(figure: Figure, path: Path, with_caption: bool) -> None:
    """Write `figure` in the format of the suffix of `path`, with the synthetic-image notice in its metadata."""
    file_format, text = path.suffix[1:].lower(), create_text_chunks("figure", {"caption": figure.caption})
    metadata: dict[str, Any] = {
        "png": text,
        "pdf": {"Creator": text["Software"], "Subject": text["Description"], "CreationDate": None},
        "svg": {"Creator": text["Software"], "Description": text["Description"], "Date": None},
    }
    with _apply_style(), write_atomically(path) as temporary_path:
        _draw_figure(figure, with_caption).savefig(temporary_path, format=file_format, metadata=metadata[file_format])


def _draw_figure(figure: Figure, with_caption: bool) -> Canvas:
    rows = [part for row in figure.rows for part in split_row(row, MAX_COLUMNS)]
    column_count = max(map(len, rows), default=0)
    is_single_column = column_count <= 3 and len(figure.plots) <= 1
    width = _COLUMN_WIDTH * (1 if is_single_column else 2)
    # The resolution is chosen so that each image pixel covers a whole number of PNG pixels.
    pixel = width / (max(column_count, 3 if is_single_column else 5) * (_PANEL_SIZE + _PANEL_GAP) + _PANEL_GAP)
    size, gap = _PANEL_SIZE * pixel, _PANEL_GAP * pixel

    def get_text_height(texts: Sequence[str]) -> float:
        return math.ceil(_LINE_HEIGHT * max(len(text.splitlines()) for text in texts) / pixel) * pixel + gap

    labels = [[_wrap_text(panel.label, size) if panel else "" for panel in row] for row in rows]
    plot_rows = split_row(figure.plots, 2)
    plot_heights = [math.ceil(max(map(_get_plot_height, plots)) / pixel) * pixel for plots in plot_rows]
    caption = _wrap_text(figure.caption, width - 4 * gap) if with_caption else ""
    height = gap + sum(size + gap + get_text_height(row) for row in labels) + sum(plot_heights)
    height += get_text_height([caption])

    # The epsilon keeps matplotlib from truncating the pixel size by one.
    canvas, top = Canvas((width + 1e-6, height + 1e-6), dpi=math.ceil(_MIN_DPI * pixel) / pixel), height - gap
    text_style: Any = {"va": "top", "size": _LABEL_POINTS, "transform": canvas.dpi_scale_trans}
    for row, row_labels in zip(rows, labels, strict=True):
        for index, panel in enumerate(row):
            if panel:
                left = (width + gap) / 2 + (index - column_count / 2) * (size + gap)
                axes = _add_axes(canvas, left, top - size, size, size)
                axes.imshow(panel.image, interpolation="none")
                axes.set_axis_off()
                canvas.text(left + size / 2, top - size - 0.035, row_labels[index], ha="center", **text_style)
        top -= size + gap + get_text_height(row_labels)
    for plots, plot_height in zip(plot_rows, plot_heights, strict=True):
        plot_width = min(width / len(plots), 1.4 * _COLUMN_WIDTH)
        for index, plot in enumerate(plots):
            _draw_plot(canvas, plot, width / 2 + (index - len(plots) / 2) * plot_width, top, plot_width)
        top -= plot_height
    canvas.text(gap, top, caption, **text_style)
    return canvas


def _wrap_text(text: str, width: float) -> str:
    """Wrap `text` to `width` inches by the font's metrics. A number stays on the line of the preceding word."""
    font, lines = FontProperties(size=_LABEL_POINTS), []
    for paragraph in text.split("\n"):
        first, *words = re.split(r" (?![\d=])", paragraph)
        lines.append(first)
        for word in words:
            if text_to_path.get_text_width_height_descent(f"{lines[-1]} {word}", font, False)[0] <= 72 * width:
                lines[-1] += f" {word}"
            else:
                lines.append(word)
    return "\n".join(lines)


def _add_axes(canvas: Canvas, *box_inches: float) -> Axes:
    left, bottom, width, height = np.divide(box_inches, np.tile(canvas.get_size_inches(), 2))
    return canvas.add_axes((left, bottom, width, height))


def _count_legend_columns(plot: Plot) -> int:
    label_length = max((len(series.label) for series in plot.series), default=0)
    return max(1, min(3, int(_COLUMN_WIDTH / (_CHARACTER_WIDTH * (label_length + 7)))))


def _get_plot_height(plot: Plot) -> float:
    return _AXES_HEIGHT + 0.1 + 0.14 * math.ceil(len(plot.series) / _count_legend_columns(plot))


def _draw_plot(canvas: Canvas, plot: Plot, left: float, top: float, width: float) -> None:
    """Draw with fixed margins, because matplotlib's layout engines take longer than the drawing itself."""
    axes = _add_axes(canvas, left + 0.6, top - _AXES_HEIGHT + 0.4, width - 0.72, _AXES_HEIGHT - 0.66)
    axes.set(xlabel=plot.x_label, ylabel=plot.y_label)
    axes.set_title(plot.title, loc="left", size=7.5, weight="bold")
    _draw_series(axes, plot)
    for scale, axis, set_scale in (
        (plot.x_scale, axes.xaxis, axes.set_xscale),
        (plot.y_scale, axes.yaxis, axes.set_yscale),
    ):
        if scale == "log":
            set_scale("log")
            low, high = axis.get_view_interval()
            axis.set_major_locator(LogLocator(subs=(1,) if high > 300 * low else (1, 2, 5)))
            axis.set_major_formatter("{x:g}" if low > 1e-3 else "{x:.0e}")
            axis.set_minor_locator(NullLocator())
        elif scale == "probit":
            set_scale("function", functions=(lambda p: ndtri(np.clip(p, 0.05, 99.9) / 100), lambda z: 100 * ndtr(z)))
            axis.set_ticks(_PROBIT_TICKS, [f"{percent:g}" for percent in _PROBIT_TICKS])
            axis.set_view_interval(0.08, 99, ignore=True)
    ticks = sorted({x for series in plot.series for x in series.x})
    if plot.x_scale == "log" and len(ticks) <= 8:
        axes.set_xticks(ticks)
    text_style: Any = {"size": 6, "textcoords": "offset points"}
    for label, x in plot.x_marks.items():
        axes.axvline(x, color=_TEXT_COLOR, linewidth=0.7, linestyle="--")
        axes.annotate(label, (x, 1), (2, 0), xycoords=("data", "axes fraction"), rotation=90, va="top", **text_style)
    for label, y in plot.y_marks.items():
        axes.axhline(y, color=_TEXT_COLOR, linewidth=0.7, linestyle="--")
        axes.annotate(label, (0, y), (3, 2), xycoords=("axes fraction", "data"), **text_style)
    for low, high in plot.bands:
        axes.axvspan(low, high, color=_COLORS[2], alpha=0.18, linewidth=0)
    if plot.series:
        axes.legend(
            loc="upper center",
            bbox_to_anchor=(left + width / 2, top - _AXES_HEIGHT + 0.08),
            bbox_transform=canvas.dpi_scale_trans,
            ncols=_count_legend_columns(plot),
            columnspacing=1,
        )


def _draw_series(axes: Axes, plot: Plot) -> None:
    values = [x for series in plot.series for x in series.x] or [0.0]
    # Stored scores are rounded to 0.005, so the bin width is a multiple of 0.005 and the edges are offset from it.
    bin_width = 0.005 * (1 + (max(values) - min(values)) // 0.2)
    bins = (np.arange(min(values) // bin_width - 1, max(values) // bin_width + 2) * bin_width + 0.001).tolist()
    for index, series in enumerate(plot.series):
        style_index = (index if series.color is None else series.color) % len(_COLORS)
        style: Any = {"color": _COLORS[style_index], "label": series.label}
        if plot.kind == "histogram":
            counts = np.histogram(series.x, bins, weights=np.array(series.y, float) if series.y else None)[0]
            percentages = 100 * counts / max(1, counts.sum())
            axes.stairs(percentages, bins, fill=True, color=style["color"], alpha=0.2)
            axes.stairs(percentages, bins, linewidth=1, **style)
        else:
            marker = _MARKERS[style_index] if plot.kind == "points" else ""
            line_style = _LINE_STYLES[series.dash % len(_LINE_STYLES)]
            axes.plot(series.x, np.array(series.y, float), ls=line_style, marker=marker, ms=4, mfc="none", **style)

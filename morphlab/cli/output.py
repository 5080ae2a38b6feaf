"""Where a command's results go: images, a captioned figure, and text or JSON on standard output."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from morphlab.cli.arguments import resolve_photo
from morphlab.errors import InputError

if TYPE_CHECKING:
    from morphlab.experiments.results import MorphResult, ReconstructionResult, Result

ImageOption = Annotated[Path | None, Parameter(alias="-o", metavar="OUT.png")]
_FIGURE_HELP = "Write a captioned figure: .png, .pdf or .svg."


@Parameter(name="*", group="Output")
@dataclass(frozen=True, kw_only=True)
class OutputFlags:
    """The output flags of a command whose -o is an image."""

    figure: Annotated[Path | None, Parameter(help=_FIGURE_HELP)] = None
    separate_caption: bool = False
    "Print the figure's caption instead of drawing it, for typesetting."
    json: bool = False
    "Print the results as JSON."
    overwrite: bool = False
    "Also replace existing files that morphlab did not write."

    def check_paths(
        self, photos: Iterable[str | None], images: Iterable[Path | None] = (), animation: Path | None = None
    ) -> None:
        """Validate the output paths, before any model is loaded.

        Args:
            photos: The command's photo arguments. None is ignored.
            images: The PNG files that it will write. None is ignored.
            animation: The animation that it will write.

        Raises:
            InputError: An output has the wrong suffix, is named twice, is an input, or is an existing file that
                morphlab did not write while --overwrite is not given.
        """
        from morphlab.io.overwrite import check_replaceable
        from morphlab.io.provenance import check_png_path
        from morphlab.reporting.figure import check_figure_path
        from morphlab.reporting.images import check_animation_path

        outputs = [check_png_path(path) for path in images if path]
        outputs += [check_figure_path(self.figure)] if self.figure else []
        outputs += [check_animation_path(animation)] if animation else []
        if len({path.resolve() for path in outputs}) < len(outputs):
            raise InputError("Two outputs have the same path. Rename one of them.")
        inputs = [resolve_photo(photo) for photo in photos if photo]
        for output in filter(Path.exists, outputs):
            if any(path.exists() and output.samefile(path) for path in inputs):
                raise InputError(f"{output} is one of the input photos. Choose another output.")
            if not self.overwrite:
                check_replaceable(output)

    def emit_table(self, result: Result, written_paths: Sequence[Path] = ()) -> None:
        """Save the figure of `result`, and print its table or JSON summary, listing `written_paths` too."""
        from morphlab.reporting.views import create_table, describe_result, summarize

        lines = [*describe_result(result), str(create_table(result)), *(f"Wrote {path}" for path in written_paths)]
        self._emit(result, summarize(result), lines)

    def emit_image(
        self,
        result: MorphResult | ReconstructionResult,
        output: Path | None,
        figure_result: Result | None = None,
        **measures: Any,
    ) -> None:
        """Save the image and the figure of `result`, and print its scores or JSON summary.

        Args:
            result: A result with one image.
            output: The path for that image, if it is to be saved.
            figure_result: The result that --figure shows. Defaults to `result`.
            **measures: Further values to print, such as `mse`.
        """
        from morphlab.reporting.labels import describe_score
        from morphlab.reporting.views import describe_result, summarize

        lines = [*describe_result(result), *map(describe_score, result.scores), *result.notes]
        lines += [f"{name.upper()}: {value}" for name, value in measures.items() if value is not None]
        if output:
            result.save(output)
            lines.append(f"Wrote {output}")
        self._emit(figure_result or result, {"output": output and str(output), **summarize(result), **measures}, lines)

    def _emit(self, figure_result: Result, summary: dict[str, Any], lines: list[str]) -> None:
        from morphlab.reporting.views import create_figure

        if self.figure:
            figure = create_figure(figure_result)
            figure.save(self.figure, with_caption=not self.separate_caption)
            lines = [*lines, f"Wrote {self.figure}"]
            if self.separate_caption:
                lines, summary = [*lines, f"Caption: {figure.caption}"], summary | {"caption": figure.caption}
        print(json.dumps(summary, indent=2) if self.json else "\n".join(lines))


@Parameter(name="*", group="Output")
@dataclass(frozen=True, kw_only=True)
class FigureOutputFlags(OutputFlags):
    """The output flags of a command that has no single image, so that -o is its figure."""

    figure: Annotated[Path | None, Parameter(alias="-o", help=_FIGURE_HELP)] = None

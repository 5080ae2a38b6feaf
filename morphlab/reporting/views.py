"""The views of a result: as functions for the front ends, and as methods on the results that `Lab` returns."""

import os
from typing import Any, Self, cast

from morphlab.experiments import results
from morphlab.reporting.descriptions import describe_result
from morphlab.reporting.figure import Figure
from morphlab.reporting.images import save_animation
from morphlab.reporting.result_figures import create_figure
from morphlab.reporting.result_tables import create_table
from morphlab.reporting.summaries import summarize
from morphlab.reporting.table import Table

__all__ = ["create_figure", "create_table", "describe_result", "summarize"]


class Report:
    """Mixin that adds the views to a result class."""

    @classmethod
    def from_result(cls, result: results.Result) -> Self:
        """Copy the fields of `result`, an instance of the result class that `cls` extends."""
        return cls(**vars(result))

    def figure(self) -> Figure:
        """Return the captioned figure, whose `save` writes a PNG, PDF or SVG."""
        return create_figure(cast(results.Result, self))

    def table(self) -> Table:
        """Return the table of numbers."""
        return create_table(cast(results.Result, self))

    def summary(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return summarize(cast(results.Result, self))


class MorphReport(results.MorphResult, Report):
    """A `MorphResult` with its views."""


class BlendSweepReport(results.BlendSweepResult, Report):
    """A `BlendSweepResult` with its views."""

    def save_animation(self, path: str | os.PathLike[str]) -> None:
        """Write the sweep as an animated .png or .gif."""
        save_animation(self, path)


class CompareReport(results.CompareResult, Report):
    """A `CompareResult` with its views."""


class StepSweepReport(results.StepSweepResult, Report):
    """A `StepSweepResult` with its views."""


class TraceReport(results.TraceResult, Report):
    """A `TraceResult` with its views."""


class IdentityReport(results.IdentityResult, Report):
    """An `IdentityResult` with its views."""


class ReconstructionReport(results.ReconstructionResult, Report):
    """A `ReconstructionResult` with its views."""


class ReconstructionTableReport(results.ReconstructionTableResult, Report):
    """A `ReconstructionTableResult` with its views."""


class DemorphReport(results.DemorphResult, Report):
    """A `DemorphResult` with its views."""


class DetectionReport(results.DetectionResult, Report):
    """A `DetectionResult` with its views."""

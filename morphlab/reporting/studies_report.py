"""The report of any study: tables and plots, saved as one self-contained HTML page beside results.json."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from morphlab.evaluation.store import StoredModel
from morphlab.io.atomic import write_atomically
from morphlab.io.documents import DocumentFormat, write_json
from morphlab.reporting.figure import Figure, Plot
from morphlab.reporting.html import render_template
from morphlab.reporting.table import Table


@dataclass(frozen=True)
class StudyReport:
    """A view of a study's results. `str(report)` gives the text and the tables.

    Attributes:
        results: The results that are shown.
        results_format: Their stored format.
        title: The kind of study.
        description: What the study ran on.
        tables: The tables, in order.
        plots: The plots, in order.
        warnings: Findings that cast doubt on the results. They are shown first.
    """

    results: StoredModel
    results_format: DocumentFormat
    title: str
    description: str
    tables: Sequence[Table]
    plots: Sequence[Plot] = ()
    warnings: Sequence[str] = ()

    @property
    def data(self) -> dict[str, Any]:
        """The content of results.json."""
        return {"format": self.results_format.name, "version": self.results_format.version, **self.results.to_dict()}

    def figure(self) -> Figure:
        """Return the plots as one captioned figure."""
        return Figure(" ".join([f"{self.title}.", *self.warnings, self.description]), plots=self.plots)

    def html(self) -> str:
        """Return the report as a self-contained page."""
        return render_template("study_report.html", report=self)

    def save(self, directory: Path) -> None:
        """Write results.json and report.html in `directory`."""
        write_json(directory / "results.json", self.data)
        with write_atomically(directory / "report.html") as temporary_path:
            temporary_path.write_text(self.html(), "utf-8", errors="backslashreplace")

    def __str__(self) -> str:
        warnings = [f"Warning: {warning}" for warning in self.warnings]
        return "\n".join([*warnings, self.description, "", *map(str, self.tables)])

"""The views of study results that the front ends use: reports, the threshold trade-off, and the command."""

import shlex

import numpy as np

from morphlab.evaluation.detection import DetectionResults
from morphlab.evaluation.study_records import BINS_PER_UNIT
from morphlab.evaluation.study_results import StudyResults
from morphlab.evaluation.tabular_results import TABULAR_RESULTS_FORMAT, TabularResults
from morphlab.evaluation.tradeoff import compute_tradeoff
from morphlab.morphing.settings import Settings
from morphlab.reporting.commands import format_settings_spec
from morphlab.reporting.figure import Plot, Series
from morphlab.reporting.studies_detection import create_detection_report
from morphlab.reporting.studies_report import StudyReport
from morphlab.reporting.studies_vulnerability import create_vulnerability_report, find_model_spec, select_main_attacks
from morphlab.reporting.table import Table

__all__ = ["StudyReport", "create_report", "create_tradeoff_plot", "format_study_command", "format_tradeoff"]


def create_report(results: StudyResults | DetectionResults | TabularResults) -> StudyReport:
    """Return the report of a vulnerability, detection or de-morphing study."""
    if isinstance(results, StudyResults):
        return create_vulnerability_report(results)
    if isinstance(results, DetectionResults):
        return create_detection_report(results)
    tables = [Table(**dict(table)) for table in results.tables]
    return StudyReport(results, TABULAR_RESULTS_FORMAT, results.title, results.description, tables)


def format_study_command(results: StudyResults) -> str | None:
    """Return the command that reproduces `results`, or None if they record no options or an unregistered model."""
    options, spec = results.options, find_model_spec(results)
    if options is None or spec is None:
        return None
    arguments = ["morphlab", "study", options.subjects]
    for name in ("pairs", "closest", "morphs", "by", "table"):
        if value := getattr(options, name):
            arguments += [f"--{name}", str(value)]
    arguments += ["--every", str(options.every)] * (options.every > 1) + ["--paper"] * options.paper
    if options.settings:
        arguments += ["--settings", *(format_settings_spec(Settings(**values), spec) for values in options.settings)]
    return shlex.join([*arguments, "--model", options.model, "-o", "study"])


def format_tradeoff(results: StudyResults, threshold: float) -> list[str]:
    """Return FMR, FNMR and the main attacks' MMPMR at `threshold` of the study's first matcher, as text."""
    curves = compute_tradeoff(results, next(iter(results.matchers)), select_main_attacks(results, 2), [threshold])
    return [f"{name} {rate:.2%}" for name, (rate,) in curves.items()]


def create_tradeoff_plot(results: StudyResults, threshold: float) -> Plot:
    """Plot the rates of `format_tradeoff` against the threshold, and mark `threshold`."""
    matcher = next(iter(results.matchers))
    grid = (np.arange(0.2 * BINS_PER_UNIT, 0.9 * BINS_PER_UNIT + 1) / BINS_PER_UNIT).tolist()
    curves = compute_tradeoff(results, matcher, select_main_attacks(results, 2), grid)
    series = [Series(name, grid, [100 * rate for rate in rates]) for name, rates in curves.items()]
    marks = {f"{threshold:.3f}": threshold}
    return Plot(f"Rates against the threshold of {matcher}", "Threshold", "%", series, "curves", x_marks=marks)

"""The verdicts on the papers' claims as text."""

from collections.abc import Sequence
from dataclasses import dataclass

from morphlab.evaluation.claims.measures import Calculation, Statistic, Unit
from morphlab.evaluation.claims.results import ClaimResult, Estimate, Verdict
from morphlab.evaluation.claims.rules import MARGIN_FACTOR, MARGIN_POINTS, MIN_SUBJECT_COUNT, Bound, Claim
from morphlab.evaluation.claims.verdicts import CLAIMS
from morphlab.models.registry import MODELS
from morphlab.reporting.commands import format_settings_spec
from morphlab.reporting.table import Table

GENERAL_RULE = (
    "Each claim has a bound that derives from the paper's figures. It is reproduced if our whole 95% interval is on "
    "the claim's side of the bound, and not reproduced if it is wholly on the other side. Otherwise, or with fewer "
    f"than {MIN_SUBJECT_COUNT} subjects, it cannot be tested. A claimed effect must reach half of the paper's weakest. "
    f"The margin is {MARGIN_POINTS} points, or a factor of {MARGIN_FACTOR}: a rate may miss the paper's by that much, "
    "and an effect without a figure must exceed it. “As well” means within the margin while the control exceeds it. "
    "Differences are paired, and intervals are from a bootstrap over subjects. Our MMPMR is that of the first "
    "calibrated matcher; the paper's range covers its three. A verdict is about this model and these matchers."
)
_NUMBER_FORMATS: dict[Unit, str] = {"percent": ".1f", "points": "+.1f", "ratio": ".2f", "error": ".0e"}
_UNIT_SUFFIXES: dict[Unit, str] = {"percent": "%", "points": " points", "ratio": "×", "error": ""}  # noqa: RUF001


@dataclass(frozen=True)
class EstimateText:
    """What was measured, its value, and its interval in brackets. Parts that do not apply are empty."""

    label: str = ""
    value: str = "Not measured"
    interval: str = ""

    def __str__(self) -> str:
        return f"{self.label}{': ' * bool(self.label)}{self.value} {self.interval}".strip()


@dataclass(frozen=True)
class ClaimRow:
    """One claim, formatted. `details` holds the rule, the reason for the verdict, and the sample."""

    claim: Claim
    verdict: Verdict
    refutation: str
    paper_figure: str
    ours: EstimateText
    control: EstimateText
    details: str
    typical_subjects: tuple[str, ...]


def create_claim_rows(results: Sequence[ClaimResult]) -> list[ClaimRow]:
    """Format `results`. A result whose claim is not in `CLAIMS` is omitted."""
    return [_create_row(CLAIMS[result.name], result) for result in results if result.name in CLAIMS]


def summarize_verdicts(rows: Sequence[ClaimRow]) -> list[str]:
    """Return the number of claims with each verdict, such as "3 reproduced"."""
    return [f"{sum(row.verdict is verdict for row in rows)} {verdict}" for verdict in Verdict]


def create_claim_tables(results: Sequence[ClaimResult]) -> list[Table]:
    """Return the table of verdicts, and the table of each claim's rule and demonstration."""
    rows = create_claim_rows(results)
    verdicts = [[row.claim.statement, row.paper_figure, str(row.ours), str(row.control), row.verdict] for row in rows]
    details = [
        [row.claim.name, row.claim.source, f"{row.details} {row.refutation}".strip(), _describe_demonstration(row)]
        for row in rows
    ]
    return [
        Table("The papers' claims", ["Claim", "The paper's", "Ours", "Control", "Verdict"], verdicts, GENERAL_RULE),
        Table("The rule of each claim", ["Name", "Source", "Rule and result", "Shown by"], details),
    ]


def _create_row(claim: Claim, result: ClaimResult) -> ClaimRow:
    unit = claim.ours.unit if claim.ours else "percent"
    figure = claim.paper_figure
    paper_figure = figure if isinstance(figure, str) else _format_range(figure, unit) + _UNIT_SUFFIXES[unit]
    sentences = [f"Rule: ours must be {_format_bound(claim.bound, unit)}."] if claim.ours else []
    if claim.control and claim.control_bound:
        sentences.append(f"The control must be {_format_bound(claim.control_bound, claim.control.unit)}.")
    sentences.append(result.reason)
    if (ours := result.ours) and ours.interval:
        means = " against ".join(f"{mean:.3g}" for mean in ours.means)
        sentences.append(f"Mean: {means} (samples: {ours.sample_count}; subjects: {ours.subject_count}).")
    return ClaimRow(
        claim,
        result.verdict,
        claim.refutation if result.verdict is Verdict.NOT_REPRODUCED else "",
        paper_figure,
        _format_estimate(claim.ours, result.ours),
        _format_estimate(claim.control, result.control),
        " ".join(sentences),
        ours.typical_subjects if ours else (),
    )


def _format_range(values: Sequence[float], unit: Unit) -> str:
    return " to ".join(dict.fromkeys(format(value, _NUMBER_FORMATS[unit]) for value in (min(values), max(values))))


def _format_bound(bound: Bound, unit: Unit) -> str:
    return f"at {'most' if bound.is_upper else 'least'} {_format_range([bound.value], unit)}{_UNIT_SUFFIXES[unit]}"


def _format_estimate(statistic: Statistic | Calculation | None, estimate: Estimate | None) -> EstimateText:
    if statistic is None or estimate is None:
        return EstimateText()
    value = _format_range([estimate.value], statistic.unit) + _UNIT_SUFFIXES[statistic.unit]
    ends = [format(end, _NUMBER_FORMATS[statistic.unit]) for end in estimate.interval or ()]
    interval = f"({' to '.join(ends)})" if ends else ""
    return EstimateText(statistic.label, value, interval)


def _describe_demonstration(row: ClaimRow) -> str:
    demonstration = row.claim.demonstration
    parts = [format_settings_spec(settings, MODELS.get("diffae")) for settings in demonstration.settings]
    parts += [f"method {demonstration.method}"] if demonstration.method else []
    parts += [f"typical: {' and '.join(row.typical_subjects)}"] if row.typical_subjects else []
    return "; ".join([f"Tab {demonstration.tab}", *parts])

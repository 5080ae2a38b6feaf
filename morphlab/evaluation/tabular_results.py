"""The results of a de-morphing evaluation, whose stored format is the report's tables."""

from morphlab.evaluation.demorphing_trials import DemorphingCondition
from morphlab.evaluation.store import StoredModel
from morphlab.evaluation.study_records import Text
from morphlab.io.documents import DocumentFormat

TABULAR_RESULTS_FORMAT = DocumentFormat("demorphing-results", 1)


class ResultTable(StoredModel):
    """A table of text."""

    title: Text
    header: list[Text]
    rows: list[list[Text]]
    note: Text = ""

    def model_post_init(self, context: object) -> None:
        """The stored format has the key `note` even if it is empty."""
        self.model_fields_set.add("note")


class TabularResults(StoredModel):
    """Tables with a title and a description of what was evaluated. `assess demorpher` adds its `conditions`."""

    title: Text
    description: Text
    tables: list[ResultTable]
    conditions: tuple[DemorphingCondition, ...] = ()


def format_percent(fraction: float | None) -> str:
    """Return `fraction` as a percentage with one decimal and no sign, or "n/a" for None."""
    return "n/a" if fraction is None else f"{100 * fraction:.1f}"

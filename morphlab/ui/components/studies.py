"""A study as the page holds it, and the subjects, model and tab settings that show its pairs and claims."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from morphlab.datasets.london import LONDON
from morphlab.evaluation.claims.measures import Evidence
from morphlab.evaluation.claims.rules import Demonstration
from morphlab.evaluation.claims.verdicts import evaluate_claims
from morphlab.evaluation.study_results import StudyResults, read_study_results
from morphlab.models.registry import MODELS
from morphlab.reporting.studies_claims import ClaimRow, create_claim_rows
from morphlab.ui.state import SettingsChoice
from morphlab.ui.visitor import Message, Services, Visitor


@dataclass(frozen=True, eq=False)
class Study:
    """A study's results, and the content of its `files` by name. Compared by identity."""

    results: StudyResults
    files: dict[str, bytes] = field(default_factory=dict)
    is_shipped: bool = False

    @cached_property
    def claim_rows(self) -> list[ClaimRow]:
        """The stored verdicts. Without any, only the claims that need no records are decided."""
        return create_claim_rows(self.results.claims or evaluate_claims(Evidence(self.results)))

    @property
    def is_london(self) -> bool:
        """Whether its subjects are those of the London set."""
        return self.is_shipped or bool(self.results.dataset and self.results.dataset.name == LONDON.name)

    @property
    def title(self) -> str:
        """Its model, pair count and data set."""
        dataset = "the London set" if self.is_london else self.results.dataset and self.results.dataset.name
        return f"{self.results.model.name}, {self.results.pair_count} pairs" + (f" of {dataset}" if dataset else "")

    def find_model(self, services: Services) -> str | None:
        """Return the page's name of the study's model, or None if this server does not have it."""
        name = self.results.options.model if self.results.options else self.results.model.name
        is_available = MODELS.get(name).is_available if name in MODELS.names else name in services.models
        return name if is_available else None

    def find_subjects(self, services: Services, names: Sequence[str]) -> list[str]:
        """Return the page's name of each of the study's subjects `names`, or nothing unless this server has all."""
        known_names = services.subjects.names
        page_names = [f"London {name}" if self.is_london and name not in known_names else name for name in names]
        return page_names if set(page_names) <= set(known_names) else []


@cache
def read_shipped_study(path: Path) -> Study:
    """Read a study of `list_shipped_studies`, once."""
    return Study(read_study_results(path), is_shipped=True)


def open_claim(visitor: Visitor, study: Study, row: ClaimRow) -> None:
    """Open the tab that shows a claim, with the study's model and the claim's typical subjects where available."""
    demonstration, model = row.claim.demonstration, study.find_model(visitor.services)
    subjects = study.find_subjects(visitor.services, row.typical_subjects)
    # The tabs for de-morphing and detection examine the Morph tab's result.
    settings_tab = "morph" if demonstration.tab in ("demorph", "detect") else demonstration.tab
    defaults = {tab: type(visitor.state.options[tab])() for tab in (settings_tab, demonstration.tab)}
    visitor.state = visitor.state.replace(options=visitor.state.options | defaults)
    values = dict(zip("ab", subjects, strict=False)) | _get_tab_values(demonstration)
    for path, value in (values | {f"{settings_tab}.model": model, "tab": demonstration.tab}).items():
        visitor.set_value(path, value)
    missing = [] if model else [f"model ({study.results.model.name})"]
    missing += (
        [f"typical subjects ({', '.join(row.typical_subjects)})"] if row.typical_subjects and not subjects else []
    )
    if missing:
        text = (
            f"This server does not have the study's {' or '.join(missing)}, so others are shown. See Models and data."
        )
        visitor.message = Message("page", text)


def _get_tab_values(demonstration: Demonstration) -> dict[str, Any]:
    # Relative to the paper's network, so that `register` takes the default of the tab's model, as it does in a study.
    choices = [SettingsChoice.from_settings(settings, MODELS.get("diffae")) for settings in demonstration.settings]
    match demonstration.tab:
        case "compare":
            return {"compare.left": choices[0], "compare.right": choices[1]}
        case "noise":
            return {"noise.settings": "fast-dim", "noise.level": demonstration.settings[0].level}
    values: dict[str, Any] = {"morph.settings": choices[0]} if choices else {}
    if demonstration.method:
        values |= {"demorph.method": demonstration.method, "demorph.source": "morph" if choices else "photo"}
    return values

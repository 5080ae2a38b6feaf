"""The `assess demorpher` and `assess reference` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from morphlab.cli.arguments import SubjectDirectory
from morphlab.cli.console import run_with_progress
from morphlab.cli.options import LabFlags, WeightsOption
from morphlab.tasks import Task

if TYPE_CHECKING:
    from morphlab.evaluation.tabular_results import TabularResults

_OutputOption = Annotated[Path | None, Parameter(alias="-o", help="A directory for report.html and results.json.")]
_PresetsOption = Annotated[
    tuple[str, ...], Parameter(consume_multiple=True, help="The presets with which the morphs are made.")
]
_PRESETS = ("landmark", "turbo")
_DEFAULT_FLAGS = LabFlags()


def assess_demorpher(
    directory: SubjectDirectory,
    /,
    *,
    output: _OutputOption = None,
    strangers: SubjectDirectory | None = None,
    pairs: int = 100,
    presets: _PresetsOption = _PRESETS,
    demorpher: WeightsOption = None,
    flags: LabFlags = _DEFAULT_FLAGS,
) -> None:
    """Evaluate a de-morpher on the held-out pairs of its training subjects, beside two baselines.

    Args:
        directory: The subjects that it was trained on.
        strangers: Subjects that it was not trained on.
        pairs: The maximum number of pairs in each condition.
    """
    from morphlab.evaluation.demorphing import evaluate_demorpher

    lab = flags.create_lab(demorpher=demorpher)
    task = evaluate_demorpher(lab.get_demorpher(), lab.get_model(), lab.scorer, directory, strangers, pairs, presets)
    _run_evaluation(task, output)


def assess_reference(
    directory: SubjectDirectory,
    /,
    *,
    pairs: Path,
    output: _OutputOption = None,
    every: int = 1,
    presets: _PresetsOption = _PRESETS,
    flags: LabFlags = _DEFAULT_FLAGS,
) -> None:
    """Evaluate reference-based de-morphing, with the first subject's probe as the reference.

    Args:
        directory: A directory of subjects, or london or examples.
        pairs: A pair list.
        every: Use every N-th pair.
    """
    from morphlab.evaluation.reference_demorphing import evaluate_reference_demorphing

    lab = flags.create_lab()
    _run_evaluation(
        evaluate_reference_demorphing(lab.get_model(), lab.scorer, directory, pairs, every, presets), output
    )


def _run_evaluation(task: Task[TabularResults], output: Path | None) -> None:
    from morphlab.evaluation.store import check_directory_is_empty
    from morphlab.reporting.studies import create_report

    if output:
        check_directory_is_empty(output)
    report = create_report(run_with_progress(task))
    print(report)
    if output:
        report.save(output)

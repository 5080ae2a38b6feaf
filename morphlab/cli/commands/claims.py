"""The `claims` command."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter


def claims(
    study: Annotated[Path, Parameter(metavar="DIR")],
    /,
    *,
    demorphing: Annotated[Path | None, Parameter(metavar="DIR")] = None,
    output: Annotated[Path | None, Parameter(alias="-o", metavar="OUT.json")] = None,
) -> None:
    """Give a verdict on each claim of the two papers, from the records of a finished study. No model is needed.

    Args:
        study: The output directory of `study --paper`.
        demorphing: The output directory of `assess demorpher`, for SDeMorph's claims.
        output: Write the study's results with these verdicts, as a file that the Study tab opens.
    """
    from morphlab.evaluation.claims.verdicts import evaluate_stored_study
    from morphlab.evaluation.study_results import STUDY_RESULTS_FORMAT
    from morphlab.io.overwrite import check_replaceable
    from morphlab.reporting.studies import create_report
    from morphlab.reporting.studies_claims import create_claim_tables

    results = evaluate_stored_study(study, demorphing)
    if output:
        check_replaceable(output)
        STUDY_RESULTS_FORMAT.write(output, results.to_dict())
    report = create_report(results)
    print(*report.warnings, report.description, "", *create_claim_tables(results.claims), sep="\n")
    if output:
        print(f"Wrote {output}")

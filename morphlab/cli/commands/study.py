"""The `study` command."""

import os
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from morphlab.cli.arguments import Number, SubjectDirectory
from morphlab.cli.console import run_with_progress
from morphlab.cli.options import LabFlags
from morphlab.cli.settings import SpecsOption, parse_settings_spec


def study(
    subjects: SubjectDirectory,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    pairs: Path | None = None,
    closest: Number = None,
    morphs: Path | None = None,
    settings: SpecsOption = None,
    paper: bool = False,
    by: Annotated[str | None, Parameter(metavar="COLUMN")] = None,
    table: Path | None = None,
    every: Number = 1,
    lab_flags: LabFlags = LabFlags(),
) -> None:
    """Morph many pairs, and measure how often a morph matches both subjects (MMPMR). Run it again to resume.

    Args:
        subjects: A directory of subjects with at least two photos each; or london, or examples.
        output: The directory for the results.
        pairs: A list with two subjects or photos per line.
        closest: Instead of --pairs, use this many most similar pairs of each group.
        morphs: Instead of --pairs, score a directory of another tool's morphs, named like A-vs-B.png.
        paper: Add all settings of the paper's Tables II to VII, and a verdict on each of its claims.
        by: Group by this column of the subject table, such as gender.
        table: The subject table. Default: people.csv in the directory of subjects.
        every: Use every N-th pair.
    """
    from morphlab.evaluation.study_request import StudyRequest
    from morphlab.models.device import list_devices
    from morphlab.reporting.studies import create_report

    # torchrun sets these three variables.
    rank, local_rank = (int(os.environ.get(name, 0)) for name in ("RANK", "LOCAL_RANK"))
    world_size = int(os.environ.get("WORLD_SIZE", 1))
    gpus = [name for name in list_devices() if name.startswith("cuda:")]
    lab = lab_flags.create_lab(device=lab_flags.device or (gpus[local_rank % len(gpus)] if gpus else None))
    request = StudyRequest(
        model=lab.default_model,
        subjects=subjects,
        output=output,
        settings=tuple(lab.create_settings(**parse_settings_spec(spec)) for spec in settings or ()),
        pairs=pairs,
        closest=closest,
        morphs=morphs,
        by=by,
        table=table,
        every=every,
        paper=paper,
        rank=rank,
        world_size=world_size,
    )
    if (results := run_with_progress(lab.run(request))) is None:
        print(f"Process {rank + 1} of {world_size} has finished its shard. The last to finish writes the report.")
        return
    report = create_report(results)
    report.save(output)
    print(report, f"Wrote report.html, results.json, scores.csv and exports/ in {output}", sep="\n")

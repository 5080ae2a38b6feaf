"""The `assess detector` command."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from morphlab.cli.arguments import Number, SubjectDirectory
from morphlab.cli.console import run_with_progress
from morphlab.cli.options import LabFlags


def assess_detector(
    subjects: SubjectDirectory,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    pairs: Number = 12,
    live_pairs: Number = None,
    steps: Number = 400,
    ablation_steps: Number = None,
    batch_size: Number = 16,
    backbone: str = "resnet18",
    paper: Annotated[bool, Parameter(negative="--no-paper")] = True,
    morphs: Path | None = None,
    other: Path | None = None,
    baseline: Path | None = None,
    lab_flags: LabFlags = LabFlags(),
) -> None:
    """Train a detector, calibrate it, and test it by condition and on attacks left out. Run it again to resume.

    Args:
        subjects: A directory of subjects; or london, or examples.
        output: The directory for the report and the weights.
        pairs: The number of test pairs. Every other set grows with it.
        live_pairs: The number of morphs per split that D-MAD is measured on. Default: --pairs.
        steps: The number of training steps of the detector.
        ablation_steps: That of each detector that is trained on only some attacks; 0 for none. Default: --steps.
        batch_size: The number of patches per step.
        backbone: The pretrained backbone. Fetch it first.
        paper: Repeat Fast-DiM's Table VIII with --model. Its presets take hundreds of steps per morph.
        morphs: A directory of another tool's morphs, named like A-vs-B.png.
        other: A directory of bona fide photos from another source.
        baseline: Detector weights to calibrate and test in the same way, for comparison.
    """
    from morphlab.evaluation.detection import DETECTOR_FILE_NAME, DetectionStudyRequest, run_detection_study
    from morphlab.models.registry import MODELS
    from morphlab.reporting.studies import create_report

    request = DetectionStudyRequest(
        subjects=subjects,
        output=output,
        pairs=pairs,
        live_pairs=pairs if live_pairs is None else live_pairs,
        steps=steps,
        ablation_steps=steps if ablation_steps is None else ablation_steps,
        batch_size=batch_size,
        backbone=backbone,
        paper=paper,
        morphs=morphs,
        other=other,
        baseline=baseline,
    )
    lab = lab_flags.create_lab()
    shipped = [spec.name for spec in MODELS if not spec.artifact]
    models = [lab.get_model(name) for name in dict.fromkeys([lab.default_model, *shipped])]
    # `detect` always de-morphs with compact, so D-MAD's rates are measured with it.
    task = run_detection_study(request, models, lab.scorer, lambda: lab.get_reference_demorpher("compact"))
    report = create_report(run_with_progress(task))
    report.save(output)
    print(report, f"Use the detector with --detector {output / DETECTOR_FILE_NAME}", sep="\n")

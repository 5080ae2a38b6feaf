"""The `train` command."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from morphlab.cli.arguments import SubjectDirectory
from morphlab.cli.console import print_skipped, run_with_progress
from morphlab.cli.options import DeviceOption
from morphlab.training.request import SCHEDULES, NetworkName, TrainingRequest

_TIMED_STEP_COUNT = 2


def train(
    directory: SubjectDirectory,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    network: NetworkName = "compact",
    steps: int | None = None,
    batch: int | None = None,
    save_every: int = 200,
    seed: int = 0,
    aligned: bool = False,
    masks: Path | None = None,
    start: str | None = None,
    from_scratch: Annotated[int | None, Parameter(metavar="SIZE")] = None,
    hold_out: Path | None = None,
    first_photos: bool = False,
    others: Path | None = None,
    device: DeviceOption = None,
) -> None:
    """Train a diffusion model or fine-tune SDeMorph. Run it again to resume.

    Args:
        directory: Photos; for demorpher, a directory of subjects.
        output: Receives the checkpoint and the weights.
        network: The network to train.
        steps: Total number of steps. Default: 36000 for compact, 6000 for diffae-small, 1500 for demorpher.
        batch: Images per step. Default: 8 for compact, 48 for diffae-small, 32 for demorpher.
        save_every: Number of steps between checkpoints.
        seed: Seeds the initial weights and the samples.
        aligned: The photos (for demorpher, those of --others) are FFHQ crops already.
        masks: Foreground masks of those photos' aligned crops, as STEM.png. They enable background replacement.
        start: The model name or weights file to start from. Default for demorpher: the shipped weights.
        from_scratch: demorpher: start from random weights, with images of 128 or 256 px.
        hold_out: demorpher: a list of pairs to hold out, besides a random tenth.
        first_photos: demorpher: train on each subject's first photo only.
        others: demorpher: photos from which unseen identities are synthesized. Default: the examples.
    """
    options = locals() | {
        "steps": SCHEDULES[network][0] if steps is None else steps,
        "batch": SCHEDULES[network][1] if batch is None else batch,
    }
    request = TrainingRequest.model_validate(options)

    from morphlab.training.preparation import create_trainer

    trainer = run_with_progress(create_trainer(request, lambda reason: print_skipped([reason])))
    print(f"Starting at step {trainer.step} of {request.steps}. A loss of 1 is {trainer.baseline_description}.")
    # The first step is excluded from the timing, because it may compile the network.
    first_step, first_seconds = trainer.step + 1, 0.0
    for report in trainer.run(request.steps, request.save_every):
        if trainer.step == first_step:
            first_seconds = trainer.seconds
        seconds_per_step = (trainer.seconds - first_seconds) / max(1, trainer.step - first_step)
        minutes = (request.steps - trainer.step) * seconds_per_step / 60
        if trainer.step == first_step + _TIMED_STEP_COUNT:
            print(f"This will take about {minutes:.0f} minutes. Ctrl-C stops it; the same command resumes.", flush=True)
        if report:
            print(
                f"step {report.step}/{request.steps}  training loss {report.training_loss:.3f}  "
                f"held-out loss {report.held_out_loss:.3f}  {minutes:.0f} min left",
                flush=True,
            )
    print(f"Use the weights with {'--demorpher' if network == 'demorpher' else '--model'} {trainer.weights_path}")

"""Progress and warnings on standard error."""

import sys
from collections.abc import Iterable
from contextlib import closing, nullcontext
from typing import TYPE_CHECKING, Any

from morphlab.tasks import Task, run_to_completion

if TYPE_CHECKING:
    from morphlab.experiments.requests import Request
    from morphlab.lab import Lab


def run_with_progress[Result](task: Task[Result]) -> Result:
    """Run `task` and return its result. A progress bar is shown only if standard error is a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    display = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    with closing(task), display if sys.stderr.isatty() else nullcontext():
        bar = display.add_task("Starting")
        return run_to_completion(
            task, lambda state: display.update(bar, description=state.stage, completed=state.done, total=state.total)
        )


def run_request(lab: Lab, request: Request) -> Any:
    """Run `request` with a progress bar, after printing its estimated duration if the model is slow."""
    if seconds := lab.estimate_seconds(request):
        duration = f"{seconds:.0f} seconds" if seconds < 100 else f"{seconds / 60:.0f} minutes"
        print(f"With {request.model} on this CPU, this will take about {duration}. Ctrl-C cancels.", file=sys.stderr)
    return run_with_progress(lab.run(request))


def print_skipped(reasons: Iterable[str]) -> None:
    """Print one line per skipped input."""
    for reason in reasons:
        print(f"Skipped: {reason}", file=sys.stderr)

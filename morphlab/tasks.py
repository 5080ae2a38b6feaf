"""Cancellable tasks: generators that yield `Progress` and return a result. Closing the generator cancels the task."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Progress:
    """The state of a running task.

    Attributes:
        stage: Name of the current stage, such as "Encoding".
        done: Number of completed steps in the stage.
        total: Number of steps in the stage.
        preview: An incomplete result that can be displayed already, such as a morph without its scores.
        prediction: After a solver step, the model's estimate of the clean images.
        remaining_seconds: The predicted time until the task ends, if it is known.
    """

    stage: str
    done: int
    total: int
    preview: object = field(default=None, compare=False, repr=False)
    prediction: Tensor | None = field(default=None, compare=False, repr=False)
    remaining_seconds: float | None = field(default=None, compare=False, repr=False)


type Task[Result] = Generator[Progress, None, Result]


class TaskIterator[Result]:
    """Iterates over a task's progress. `result` is set when the iteration ends."""

    result: Result

    def __init__(self, task: Task[Result]) -> None:
        self._task = task

    def __iter__(self) -> Iterator[Progress]:
        self.result = yield from self._task


def run_subtask[Result](progress: Progress, task: Task[Result]) -> Task[Result]:
    """Run `task` inside a parent task, yielding the parent's `progress` at each of its cancellation points.

    Args:
        progress: The parent's progress. Its preview is yielded once, before the subtask starts.
        task: The subtask.

    Returns:
        The subtask's result.
    """
    iterator = TaskIterator(task)
    yield progress
    for _ in iterator:
        yield replace(progress, preview=None)
    return iterator.result


def run_sequentially[Result](tasks: Iterable[Task[Result]]) -> Task[list[Result]]:
    """Run `tasks` one after another, and return their results."""
    results = []
    for task in tasks:
        results.append((yield from task))
    return results


def run_concurrently[Result](tasks: Sequence[Task[Result]]) -> Task[list[Result]]:
    """Advance `tasks` by one step each in turn, and return their results."""
    iterators = [TaskIterator(task) for task in tasks]
    for steps in zip_longest(*iterators):
        yield next(filter(None, steps))
    return [iterator.result for iterator in iterators]


def run_to_completion[Result](task: Task[Result], callback: Callable[[Progress], object] | None = None) -> Result:
    """Run `task` synchronously.

    Args:
        task: The task to run.
        callback: Called with each `Progress` that the task yields.

    Returns:
        The task's result.
    """
    iterator = TaskIterator(task)
    for progress in iterator:
        if callback:
            callback(progress)
    return iterator.result

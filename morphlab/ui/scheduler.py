"""Runs the tasks of all clients on one worker thread, in time slices, so that a long task blocks nobody.

There is one thread because the models already use every core, and each thread that runs them keeps its own buffers.
"""

import itertools
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Self

from morphlab.errors import MorphlabError
from morphlab.tasks import Progress, Task

MAX_TASKS = 256
MAX_TASKS_PER_ADDRESS = 64
MAX_TASKS_PER_CLIENT = 16
SLICE_SECONDS = 0.05
# A task that is predicted to take longer than this becomes a background task.
INTERACTIVE_SECONDS = 5.0
# The limit for a task whose successor was queued before it started. Preempting each task of a backlog would make them
# all finish together at the end, as happens on a machine where an ordinary morph exceeds INTERACTIVE_SECONDS.
BACKLOG_SECONDS = 30.0
_MIN_PREDICTION_SECONDS = 0.3
_PAUSE_POLL_SECONDS = 0.1


class ServerBusyError(MorphlabError):
    """A limit on the number of tasks has been reached."""


@dataclass(eq=False)
class ScheduledTask[Result]:
    """A submitted task. `future.cancel()` stops it at its next yield.

    Attributes:
        owners: Its client, and that client's address.
        submit_index: The scheduler's sequence number at submission; likewise `first_slice` and `last_slice`.
        progress: The last value that the task yielded.
        predicted_seconds: The time used so far, plus the predicted remainder of the current stage.
        tickets: By index in `owners`: the sequence number at which it became that owner's next interactive task.
    """

    task: Task[Result]
    owners: tuple[Hashable, Hashable]
    is_paused: Callable[[], bool]
    submit_index: int
    future: Future[Result] = field(default_factory=Future)
    progress: Progress | None = None
    is_background: bool = False
    is_speculative: bool = False
    predicted_seconds: float = 0.0
    tickets: dict[int, int] = field(default_factory=dict)
    first_slice: int = 0
    last_slice: int = 0
    _used_seconds: float = 0.0
    _stage_start: tuple[int, float] = (0, 0.0)  # progress.done and _used_seconds at the stage's first yield

    def run_slice(self, seconds: float) -> None:
        """Advance the task by at least one step and for at least `seconds`, and resolve `future` if it ends."""
        deadline = time.monotonic() + seconds
        try:
            while not self.future.done():
                start_time = time.monotonic()
                self._record_step(next(self.task), time.monotonic() - start_time)
                if time.monotonic() >= deadline:
                    break
        except Exception as error:
            if not self.future.set_running_or_notify_cancel():
                return
            if isinstance(error, StopIteration):
                self.future.set_result(error.value)
            else:
                self.future.set_exception(error)

    def _record_step(self, progress: Progress, seconds: float) -> None:
        self._used_seconds += seconds
        if self.progress is None or self.progress.stage != progress.stage or self.progress.done > progress.done:
            self._stage_start = progress.done, self._used_seconds
        self.progress = progress
        step_count, stage_seconds = progress.done - self._stage_start[0], self._used_seconds - self._stage_start[1]
        is_predictable = step_count > 0 and stage_seconds > _MIN_PREDICTION_SECONDS
        remaining_seconds = stage_seconds / step_count * (progress.total - progress.done) if is_predictable else 0
        self.predicted_seconds = self._used_seconds + remaining_seconds


class Scheduler:
    """A context manager that owns the worker thread.

    Interactive tasks run to completion in arrival order, with one queue position per address, and within an address
    one per client. Background tasks get the remaining time, round-robin by address and then by client. Those within
    `BACKLOG_SECONDS` precede longer ones. Speculative tasks run, newest first, only while no other task can.

    Args:
        concurrency: The number of clients whose tasks advance in lockstep, so that `StepBatcher` can merge their steps.
    """

    def __init__(self, concurrency: int = 1) -> None:
        self._concurrency = concurrency
        self._tasks: list[ScheduledTask[Any]] = []
        self._condition = threading.Condition()
        self._sequence = itertools.count(1)
        self._is_stopping = False
        self._worker = threading.Thread(target=self._run_worker, name="morphlab-worker", daemon=True)

    def __enter__(self) -> Self:
        self._worker.start()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._condition:
            self._is_stopping = True
            for scheduled in self._tasks:
                scheduled.future.cancel()
            self._condition.notify()
        # A thread that is inside torch when the interpreter exits aborts the process.
        self._worker.join()

    def submit[Result](
        self,
        task: Task[Result],
        client: Hashable | None = None,
        is_paused: Callable[[], bool] = lambda: False,
        address: Hashable | None = None,
    ) -> ScheduledTask[Result]:
        """Queue `task`.

        Args:
            task: The task to run.
            client: Its owner, for fair scheduling and `MAX_TASKS_PER_CLIENT`. Defaults to a client of its own.
            is_paused: The task gets no time slice while this returns True.
            address: The IP address of a client that can open many sessions. Defaults to an address of its own.

        Returns:
            A handle with the task's progress and future.

        Raises:
            ServerBusyError: One of the `MAX_TASKS` limits has been reached, or the scheduler is stopping.
        """
        client = client or object()
        scheduled = ScheduledTask(task, (client, address or client), is_paused, next(self._sequence))
        with self._condition:
            runnable = self._list_runnable()
            for level, kind, limit in ((0, "client", MAX_TASKS_PER_CLIENT), (1, "address", MAX_TASKS_PER_ADDRESS)):
                if sum(other.owners[level] == scheduled.owners[level] for other in runnable) >= limit:
                    raise ServerBusyError(f"This {kind} has {limit} calls running. Wait for one to finish.")
            if len(runnable) >= MAX_TASKS or self._is_stopping:
                raise ServerBusyError("The server's queue is full. Try again shortly.")
            self._tasks.append(scheduled)
            self._condition.notify()
        return scheduled

    def submit_speculative[Result](
        self, task: Task[Result], is_paused: Callable[[], bool] = lambda: False
    ) -> ScheduledTask[Result]:
        """Queue `task`, which nobody is waiting for. It does not count toward `MAX_TASKS`."""
        scheduled = ScheduledTask(task, (None, None), is_paused, next(self._sequence), is_speculative=True)
        with self._condition:
            if self._is_stopping:
                scheduled.future.cancel()
            self._tasks.append(scheduled)
            self._condition.notify()
        return scheduled

    def call[Result](self, function: Callable[[], Result]) -> Result:
        """Run `function` on the worker thread, wait for it, and return its result."""
        if threading.current_thread() is self._worker:
            return function()

        def run_function() -> Task[Result]:
            yield from ()
            return function()

        return self.submit(run_function()).future.result()

    def _list_runnable(self, is_speculative: bool = False) -> list[ScheduledTask[Any]]:
        tasks = (task for task in self._tasks if task.is_speculative == is_speculative)
        return [task for task in tasks if not (task.future.done() or task.is_paused())]

    def _queue_by_owner(self, tasks: list[ScheduledTask[Any]], level: int) -> list[ScheduledTask[Any]]:
        """Return the first of `tasks` for each value of `owners[level]`, in the order in which they became first."""
        first_tasks: dict[Hashable, ScheduledTask[Any]] = {}
        for task in tasks:
            if first_tasks.setdefault(task.owners[level], task) is task:
                task.tickets.setdefault(level, next(self._sequence))
        return sorted(first_tasks.values(), key=lambda task: task.tickets[level])

    def _select_task(self) -> ScheduledTask[Any] | None:
        if not (runnable := self._list_runnable()):
            return next(reversed(self._list_runnable(is_speculative=True)), None)
        while client_queue := self._queue_by_owner([task for task in runnable if not task.is_background], 0):
            head, *others = self._queue_by_owner(client_queue, 1)
            successors = others or client_queue[1:]
            has_backlog = successors and successors[0].submit_index < head.first_slice
            if head.predicted_seconds <= (BACKLOG_SECONDS if has_backlog else INTERACTIVE_SECONDS):
                return head
            head.is_background = True
        runnable = [task for task in runnable if task.predicted_seconds <= BACKLOG_SECONDS] or runnable
        runnable.sort(key=lambda task: task.last_slice)
        last_slices = {owner: task.last_slice for task in runnable for owner in task.owners}
        return min(runnable, key=lambda task: [last_slices[owner] for owner in reversed(task.owners)])

    def _select_companions(self, selected: ScheduledTask[Any]) -> list[ScheduledTask[Any]]:
        """Return the oldest task of each of the next clients."""
        first_tasks = {selected.owners[0]: selected}
        for task in self._list_runnable():
            first_tasks.setdefault(task.owners[0], task)
        return list(first_tasks.values())[1 : self._concurrency]

    def _run_worker(self) -> None:
        while not self._is_stopping or self._tasks:
            self._run_next_slice()

    def _run_next_slice(self) -> None:
        with self._condition:
            finished = [task for task in self._tasks if task.future.done()]
            self._tasks = [task for task in self._tasks if task not in finished]
            selected = self._select_task()
            others = self._select_companions(selected) if selected and self._concurrency > 1 else []
            if not (selected or finished or self._is_stopping):
                self._condition.wait(_PAUSE_POLL_SECONDS if self._tasks else None)
        for scheduled in finished:
            scheduled.task.close()
        if selected:
            selected.last_slice = next(self._sequence)
            selected.first_slice = selected.first_slice or selected.last_slice
            for scheduled in (selected, *others):
                scheduled.run_slice(0 if others else SLICE_SECONDS)

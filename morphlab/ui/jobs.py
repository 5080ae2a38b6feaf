"""Jobs: the work behind a tab's results. A result is current only while its request equals the controls' request."""

import logging
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

from morphlab.errors import InputError, MorphlabError
from morphlab.reporting.commands import format_command, get_output_stem
from morphlab.reporting.views import create_figure
from morphlab.tasks import Progress, Task, TaskIterator
from morphlab.ui.prefetch import Prefetcher, SliderSpec
from morphlab.ui.rendering import Fragment
from morphlab.ui.scheduler import ScheduledTask

if TYPE_CHECKING:
    from morphlab.ui.visitor import Visitor

_logger = logging.getLogger(__name__)

type JobStatus = Literal["idle", "unconfirmed", "running", "cancelled", "failed", "done"]


def run_request(visitor: Visitor, request: Any) -> Task[Any]:
    """Run one of the library's requests."""
    return visitor.lab.run(request)


def create_export_context(visitor: Visitor, result: Any) -> dict[str, Any]:
    """Return the `figure`, `command` and file name `stem` of one of the library's results."""
    return {
        "figure": create_figure(result),
        "command": format_command(result.request, visitor.lab.options),
        "stem": get_output_stem(result.request),
    }


@dataclass(frozen=True)
class JobSpec:
    """One unit of work on a tab. Each block of templates/NAME.html becomes the region "NAME.BLOCK".

    The template gets `result`, `view` and `is_preview`, and for a final result also the values of `create_context`.

    Attributes:
        name: Unique among all tabs.
        start_label: The label of the button that starts it.
        create_request: Builds the request from the visitor's state. Raises `InputError` if there is none.
        is_automatic: Whether it starts by itself whenever it is visible and its request has changed.
        is_visible: Whether its regions are displayed while its tab is open.
        get_view: Returns the values that change how a result is rendered, but not the result.
        run: Computes the result, on the worker thread.
        create_context: Returns further template variables, on the worker thread.
        estimate_seconds: Returns the duration of a request that is too slow to start unasked, or None.
        slider: The slider whose results are computed ahead of time, if any.
    """

    name: str
    start_label: str
    create_request: Callable[[Visitor], Any]
    is_automatic: bool = True
    is_visible: Callable[[Visitor], bool] = lambda visitor: True
    get_view: Callable[[Visitor], Any] = lambda visitor: None
    run: Callable[[Visitor, Any], Task[Any]] = run_request
    create_context: Callable[[Visitor, Any], dict[str, Any]] = create_export_context
    estimate_seconds: Callable[[Visitor, Any], float | None] = lambda visitor, request: visitor.lab.estimate_seconds(
        request
    )
    slider: SliderSpec | None = None


@dataclass(frozen=True)
class JobKey:
    """Everything that a job's fragments depend on. `installed_count` is that of the `DownloadManager`."""

    request: Any
    installed_count: int
    view: Any

    def has_same_result(self, other: JobKey | None) -> bool:
        """Return whether `other` differs at most in its view."""
        return other is not None and (other.request, other.installed_count) == (self.request, self.installed_count)


@dataclass(eq=False)
class Job:
    """One visitor's instance of a `JobSpec`.

    Attributes:
        key: What the controls select now. None if they are invalid, as `input_error` says.
        completed: The key of the last run that finished, and its result.
        fragments: By block: the last rendered fragment, and the key that it was rendered for.
    """

    spec: JobSpec
    visitor: Visitor
    key: JobKey | None = None
    input_error: str | None = None
    completed: tuple[JobKey, Any] | None = None
    fragments: dict[str, tuple[JobKey, Fragment]] = field(default_factory=dict)
    prefetcher: Prefetcher | None = field(init=False)
    _is_visible: bool = False
    _scheduled: ScheduledTask[float | None] | None = None  # always for `key`; returns the estimate if unconfirmed

    def __post_init__(self) -> None:
        self.prefetcher = Prefetcher(self, self.spec.slider) if self.spec.slider else None

    @property
    def status(self) -> JobStatus:
        """The state of the run for `key`."""
        if self._scheduled is None:
            return "failed" if self.input_error else "idle"
        future = self._scheduled.future
        if not future.done():
            return "running"
        if future.cancelled():
            return "cancelled"
        return "failed" if future.exception() else "unconfirmed" if future.result() else "done"

    @property
    def is_active(self) -> bool:
        """Whether it is running and not paused."""
        return self.status == "running" and not self.is_paused()

    @property
    def is_stale(self) -> bool:
        """Whether any fragment was rendered for another key."""
        return any(key != self.key and fragment.html for key, fragment in self.fragments.values())

    @property
    def progress(self) -> Progress | None:
        """The progress of the run, once it has started."""
        return self._scheduled.progress if self._scheduled else None

    @property
    def estimated_seconds(self) -> float | None:
        """The estimate, while `status` is "unconfirmed"."""
        return self._scheduled.future.result() if self._scheduled else None

    @property
    def error_message(self) -> str | None:
        """The cause, while `status` is "failed"."""
        error = self._scheduled and self._scheduled.future.exception()
        if error is None:
            return self.input_error
        return str(error) if isinstance(error, MorphlabError) else "Internal error. The server's log has the details."

    def update(self, is_tab_open: bool) -> None:
        """Stop a run whose request has changed, and start one where that is automatic."""
        self._is_visible = is_tab_open and self.spec.is_visible(self.visitor)
        if not self._is_visible and self.status != "running":
            return
        try:
            if is_tab_open and self.visitor.invalid_input:
                raise InputError(self.visitor.invalid_input.message)
            request, view = self.spec.create_request(self.visitor), self.spec.get_view(self.visitor)
            key = JobKey(request, self.visitor.services.downloads.installed_count, view)
            # An unfinished run continues under another view, which `_render` reads from `self.key`.
            if not key.has_same_result(self.key) or (self.status == "done" and (key != self.key or self.is_stale)):
                self.reset()
            self.key, self.input_error = key, None
            if self._is_visible and self.status == "idle" and (self.spec.is_automatic or self._has_result(key)):
                self.start(is_confirmed=False)
        except MorphlabError as error:
            self.reset()
            self.key, self.input_error = None, str(error)
        if self.prefetcher:
            self.prefetcher.update()

    def start(self, is_confirmed: bool = True) -> None:
        """Run the job for `key`. Unless `is_confirmed`, a slow request only reports its estimated duration.

        Raises:
            ServerBusyError: The scheduler's queue is full.
        """
        if self.key and self.status != "running":
            task = self._run(self.key, is_confirmed)
            self._scheduled = self.visitor.services.scheduler.submit(task, self.visitor.id, self.is_paused)
            self._scheduled.future.add_done_callback(self._report_end)

    def cancel(self) -> None:
        """Stop the run. It restarts only on `start` or for another request."""
        if self._scheduled:
            self._scheduled.future.cancel()

    def reset(self) -> None:
        """Stop the run, and let the next `update` start it again."""
        self.cancel()
        self._scheduled = None

    def close(self) -> None:
        """Stop the run and the prefetching, because the visitor is gone."""
        self.cancel()
        if self.prefetcher:
            self.prefetcher.cancel()

    def is_paused(self) -> bool:
        """Return whether the page is disconnected, or the job is automatic and not displayed."""
        return self.visitor.is_disconnected or (self.spec.is_automatic and not self._is_visible)

    def render_blocks(self, blocks: Iterable[str], result: Any, view: Any, is_preview: bool) -> dict[str, Fragment]:
        """Render `result` with each of the `blocks` of the job's template."""
        context = {"result": result, "view": view, "is_preview": is_preview}
        context |= {} if is_preview else self.spec.create_context(self.visitor, result)
        renderer = self.visitor.services.renderer
        return {block: renderer.render_block(f"{self.spec.name}.html", block, **context) for block in blocks}

    def _has_result(self, key: JobKey) -> bool:
        return self.completed is not None and key.has_same_result(self.completed[0])

    def _report_end(self, future: Future[float | None]) -> None:
        if not future.cancelled() and (error := future.exception()) and not isinstance(error, MorphlabError):
            _logger.error("Job %r failed.", self.spec.name, exc_info=error)
        self.visitor.notify_change()

    def _run(self, key: JobKey, is_confirmed: bool) -> Task[float | None]:
        if not self._has_result(key):
            if not is_confirmed and (seconds := self.spec.estimate_seconds(self.visitor, key.request)):
                return seconds
            iterator = TaskIterator(self.spec.run(self.visitor, key.request))
            for progress in iterator:
                if progress.preview is not None:
                    self._render(key, progress.preview, is_preview=True)
                yield replace(progress, preview=None)
            self.completed = key, iterator.result
        assert self.completed is not None
        self._render(key, self.completed[1], is_preview=False)
        return None

    def _render(self, key: JobKey, result: Any, is_preview: bool) -> None:
        """A block that is empty in a preview keeps its previous fragment, which is out of date."""
        if (current_key := self.key) and current_key.has_same_result(key):
            key = current_key
        blocks = self.visitor.services.renderer.list_blocks(f"{self.spec.name}.html")
        fragments = self.render_blocks(blocks, result, key.view, is_preview)
        # Assigned, not mutated: a request thread may be iterating over the previous dictionary.
        self.fragments = self.fragments | {
            block: (key, fragment) for block, fragment in fragments.items() if fragment.html or not is_preview
        }
        self.visitor.notify_change()

"""Computes a slider's results ahead of time, so that static/client.js can swap them in without a request."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from morphlab.tasks import Task
from morphlab.ui.rendering import Fragment
from morphlab.ui.scheduler import ScheduledTask

if TYPE_CHECKING:
    from morphlab.ui.jobs import Job, JobKey
    from morphlab.ui.visitor import Visitor

POSITIONS = tuple(index / 20 for index in range(21))


@dataclass(frozen=True)
class SliderSpec:
    """A slider from 0 to 1 that sets one field of a request's `settings`.

    Attributes:
        control: The slider's path in `PageState`. Its last part is the field's name.
        label: Names the value on a frame.
        blocks: The template blocks that make up a frame. They are rendered as a preview.
        run: Computes the result that those blocks need.
    """

    control: str
    label: str
    blocks: tuple[str, ...]
    run: Callable[[Visitor, Any], Task[Any]]

    def replace_value(self, key: JobKey, value: float) -> JobKey:
        """Return the key that the controls would select with the slider at `value`."""
        settings = key.request.settings.replace(**{self.control.rpartition(".")[2]: value})
        return replace(key, request=key.request.replace(settings=settings))


class Prefetcher:
    """The frames of one visitor's slider, for the current values of all other controls."""

    def __init__(self, job: Job, slider: SliderSpec) -> None:
        self._job, self._slider = job, slider
        self._frames: dict[float, dict[str, Fragment]] = {}  # by the slider's value, then by block
        self._key: JobKey | None = None
        self._scheduled: ScheduledTask[None] | None = None

    @property
    def is_running(self) -> bool:
        """Whether more frames will follow."""
        return self._scheduled is not None and not self._scheduled.future.done()

    def update(self) -> None:
        """Discard the frames if another control has changed, and start on new ones once the job's result is shown."""
        job, visitor = self._job, self._job.visitor
        key = job.key and self._slider.replace_value(job.key, 0)
        if key != self._key:
            self.cancel()
            self._key, self._scheduled, self._frames = key, None, {}
        if key and job.status == "done" and not self._scheduled and visitor.services.config.prefetches:
            task = self._compute_frames(key, self._frames)
            self._scheduled = visitor.services.scheduler.submit_speculative(task, job.is_paused)

    def list_regions(self) -> dict[str, tuple[Fragment, dict[str, Any]]]:
        """Return each frame's blocks as regions named "JOB.BLOCK@VALUE", with their fields in a snapshot."""
        regions, slider = {}, self._slider
        for value, fragments in self._frames.copy().items():
            for block, fragment in fragments.items():
                target = f"{self._job.spec.name}.{block}"
                frame = {
                    "of": target,
                    "control": slider.control,
                    "value": value,
                    "label": f"{slider.label} {value:.2f}",
                }
                regions[f"{target}@{value}"] = fragment, {"is_stale": False, "frame": frame}
        return regions

    def cancel(self) -> None:
        """Stop computing frames."""
        if self._scheduled:
            self._scheduled.future.cancel()

    def _compute_frames(self, key: JobKey, frames: dict[float, dict[str, Fragment]]) -> Task[None]:
        visitor, slider = self._job.visitor, self._slider
        if visitor.lab.get_model(key.request.model).seconds_per_pass:
            return  # one pass of a slow model would delay other work by seconds
        while missing := [value for value in POSITIONS if value not in frames]:
            current = visitor.state.get_value(slider.control)
            value = min(missing, key=lambda position: abs(position - current))
            result = yield from slider.run(visitor, slider.replace_value(key, value).request)
            frames[value] = self._job.render_blocks(slider.blocks, result, key.view, is_preview=True)
            visitor.notify_change()

"""Downloads optional models and data, one at a time, for the machine's own user."""

from morphlab.errors import InputError, MorphlabError
from morphlab.evaluation.calibration import fetch_and_calibrate
from morphlab.lab import Lab
from morphlab.reporting.studies_calibration import format_fetch_result
from morphlab.tasks import Progress, Task
from morphlab.ui.scheduler import ScheduledTask, Scheduler
from morphlab.ui.subjects import SubjectCatalog


class DownloadManager:
    """The current or last download.

    Args:
        scheduler: Not the one that runs jobs, which must not wait for the network.

    Attributes:
        name: The artifact's name, or None before the first download.
        outcome: The lines that describe how it ended.
        error_message: Why it failed.
        installed_count: The number of successful downloads. Each can add a matcher, a threshold or LPIPS to results.
    """

    def __init__(self, lab: Lab, subjects: SubjectCatalog, scheduler: Scheduler) -> None:
        self._lab, self._subjects, self._scheduler = lab, subjects, scheduler
        self._scheduled: ScheduledTask[None] | None = None
        self.name: str | None = None
        self.outcome: list[str] = []
        self.error_message: str | None = None
        self.installed_count = 0

    @property
    def is_running(self) -> bool:
        """Whether a download is in progress."""
        return self._scheduled is not None and not self._scheduled.future.done()

    @property
    def progress(self) -> Progress | None:
        """The progress of the download, once it has started."""
        return self._scheduled.progress if self._scheduled else None

    def start(self, name: str) -> None:
        """Start to download the artifact `name`, or raise `InputError` if another download is in progress."""
        if self.is_running:
            raise InputError(f"{self.name} is still being downloaded.")
        self.name, self.outcome, self.error_message = name, [], None
        self._scheduled = self._scheduler.submit(self._download(name))

    def stop(self) -> None:
        """Stop the download in progress."""
        if self._scheduled and self._scheduled.future.cancel():
            self.outcome = ["Stopped."]

    def _download(self, name: str) -> Task[None]:
        try:
            result = yield from fetch_and_calibrate(name, self._lab.device, crop=self._lab.scorer.crop)
            self._lab.scorer.reload()
            self._subjects.reload()
            self.installed_count += 1
            self.outcome = format_fetch_result(result)
        except MorphlabError as error:
            self.error_message = str(error)

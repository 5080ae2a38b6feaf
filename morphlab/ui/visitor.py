"""Everything that the server keeps for one browser tab, and the services that all visitors share."""

import secrets
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from morphlab.errors import InputError
from morphlab.experiments.requests import FaceInput, PairInput
from morphlab.faces.face import Face
from morphlab.lab import Lab
from morphlab.models.registry import MODELS, ModelSpec, get_default_model
from morphlab.ui.config import ServerConfig
from morphlab.ui.downloads import DownloadManager
from morphlab.ui.jobs import Job, JobSpec
from morphlab.ui.rendering import Fragment, Renderer
from morphlab.ui.scheduler import Scheduler
from morphlab.ui.state import UPLOAD, PageState, TabOptions
from morphlab.ui.subjects import SubjectCatalog, SubjectFaces
from morphlab.ui.uploads import UploadDirectory, UploadMemory
from morphlab.validation import check_choice

# While one of its jobs runs, a page sends a request at least twice a second.
DISCONNECT_SECONDS = 4.0
MAX_DOCUMENT_MEGABYTES = 5
# Upper bounds on memory: of a `Face`, and of a parsed JSON document per megabyte of its text.
_FACE_MEGABYTES = 3
_DOCUMENT_EXPANSION = 40


@dataclass(frozen=True)
class Services:
    """The objects that all visitors share."""

    lab: Lab
    config: ServerConfig
    scheduler: Scheduler
    upload_directory: UploadDirectory
    subjects: SubjectCatalog
    downloads: DownloadManager
    renderer: Renderer = field(default_factory=Renderer)
    upload_memory: UploadMemory = field(default_factory=UploadMemory)

    @property
    def models(self) -> dict[str, str]:
        """The argument for `request.model` by the name on the page, which for a weights file omits its directory."""
        return {Path(source).name: source for source in (self.lab.default_model, *MODELS.names)}


@dataclass(frozen=True)
class Message:
    """The outcome of an action. It is displayed in the region "message.LOCATION" until the next action."""

    location: str
    text: str
    is_error: bool = False


@dataclass(frozen=True)
class InvalidInput:
    """A text or number box whose content was rejected. While there is one, the open tab has no current result."""

    control: str
    message: str


class Visitor:
    """One browser tab's state, uploads and jobs. Hold `lock` to change it; the worker thread only publishes results.

    Attributes:
        id: The secret that the browser keeps in sessionStorage.
        uploads: The decoded uploads, by the name of their input.
        fragments: The fragments of the last snapshot, whose files must stay available.
        version: Changes whenever the worker thread publishes something.
    """

    def __init__(self, services: Services, state: PageState, job_specs: Iterable[JobSpec]) -> None:
        self.services, self.state = services, state
        self.lab: Lab = services.lab
        self.id = secrets.token_urlsafe(24)
        self.jobs = {spec.name: Job(spec, self) for spec in job_specs}
        self.uploads: dict[str, Any] = {}
        self.fragments: list[Fragment] = []
        self.message: Message | None = None
        self.invalid_input: InvalidInput | None = None
        self.last_batch = ""
        self.last_request_time = time.monotonic()
        self.version = 0
        self.lock = threading.Lock()
        self._subjects: dict[str, SubjectFaces] = {}  # by slot

    @property
    def is_disconnected(self) -> bool:
        """Whether the page has stopped sending requests, because it is idle, closed or offline."""
        return time.monotonic() > self.last_request_time + DISCONNECT_SECONDS

    def notify_change(self) -> None:
        """Complete the page's pending poll."""
        self.version += 1

    def set_value(self, path: str, value: object) -> None:
        """Set one value of `state`.

        Raises:
            InputError: `value` is invalid, or names a subject or model that cannot be loaded. `state` is unchanged.
        """
        state = self.state.replace_value(path, value)
        if path in ("a", "b"):
            self._load_subject(path, state.get_value(path))
        elif path.endswith(".model") and value is not None:
            check_choice("model", value, self.services.models)
            self.lab.get_model_spec(self.services.models[str(value)])
        self.state = state

    def set_subjects(self, names: Iterable[str]) -> None:
        """Select the two `names` as subjects A and B."""
        for slot, name in zip("ab", names, strict=True):
            self.set_value(slot, name)

    def get_model(self, options: TabOptions) -> str:
        """Return the argument for `request.model` on the tab that has `options`."""
        if options.model:
            return self.services.models[options.model]
        if options.preferred_model and self.lab.default_model == get_default_model("cpu"):
            return options.preferred_model
        return self.lab.default_model

    def get_model_spec(self, options: TabOptions) -> ModelSpec:
        """Return the registry entry of `get_model(options)`."""
        return self.lab.get_model_spec(self.get_model(options))

    def get_subject(self, slot: str) -> SubjectFaces:
        """Return the subject that is selected in `slot`, "a" or "b"."""
        return self._load_subject(slot, self.state.get_value(slot))

    def get_pair(self) -> PairInput:
        """Return the selected subjects as the input of a request."""
        (a, probe_a), (b, probe_b) = (self.get_subject(slot).create_inputs(slot.upper()) for slot in "ab")
        return PairInput(a=a, b=b, probe_a=probe_a, probe_b=probe_b)

    def get_upload(self, name: str) -> Any:
        """Return the upload `name`, or raise `InputError` if there is none."""
        if name not in self.uploads:
            raise InputError("The selected upload is not on the server. Upload the file again.")
        return self.uploads[name]

    def get_uploaded_input(self, name: str, argument: str) -> FaceInput:
        """Return the uploaded face `name` as the input of a request, whose command calls it `argument`."""
        return FaceInput.from_face(self.get_upload(name), "Your upload", argument)

    def read_face(self, upload: object, role: str) -> Face:
        """Align the photo that the browser describes as `upload`. An `InputError` starts with `role`."""
        path = self.services.upload_directory.get_upload_path(upload, role)
        return self._load_upload(lambda: self.lab.load_face(path, role), _FACE_MEGABYTES, role)

    def read_document[Value](self, upload: object, role: str, read: Callable[[Path], Value]) -> Value:
        """Return `read(path)` for the JSON file that the browser describes as `upload`. It is a weak dictionary key."""
        path = self.services.upload_directory.get_upload_path(upload, role)
        if (megabytes := path.stat().st_size / 1e6 if path.is_file() else 0) > MAX_DOCUMENT_MEGABYTES:
            raise InputError(f"{role} ({path.name}) is larger than the page's limit of {MAX_DOCUMENT_MEGABYTES} MB.")
        return self._load_upload(lambda: read(path), megabytes * _DOCUMENT_EXPANSION, role)

    def _load_upload[Value](self, load: Callable[[], Value], megabytes: float, role: str) -> Value:
        return self.services.scheduler.call(lambda: self.services.upload_memory.load_upload(load, megabytes, role))

    def _load_subject(self, slot: str, name: str) -> SubjectFaces:
        if name == UPLOAD:
            return SubjectFaces(f"Photo {slot.upper()}", self.get_upload(slot), self.uploads.get(f"probe_{slot}"))
        if slot not in self._subjects or self._subjects[slot].name != name:
            self._subjects[slot] = self.services.scheduler.call(lambda: self.services.subjects.load_subject(name))
        return self._subjects[slot]

"""The server's private temporary directory, which holds uploads and API results, and the limits on both."""

import gc
import os
import secrets
import shutil
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from weakref import WeakKeyDictionary

from filelock import FileLock
from PIL import Image
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from morphlab.errors import InputError, StorageError
from morphlab.io.provenance import save_png

EXPIRY_SECONDS = 1800
CLIENT_QUOTA_MEGABYTES = 500
TOTAL_QUOTA_MEGABYTES = 2000
MEMORY_QUOTA_MEGABYTES = 1000
MAX_RESULT_FILES = 1000
# The limit on the body of any request but an upload, which is parsed in memory.
MAX_BODY_MEGABYTES = 1
# However small a file is, it takes one disk block, and its directory another.
_FILE_OVERHEAD_MEGABYTES = 2 * 4096 / 1e6
_DIRECTORY_PREFIX = "morphlab-server-"
_LOCK_NAME = "lock"
_GRADIO_VARIABLE = "GRADIO_TEMP_DIR"


@dataclass(frozen=True)
class UploadDirectory:
    """The directory in which Gradio stores uploads."""

    path: Path
    _result_paths: deque[Path] = field(default_factory=deque)

    def contains(self, path: object) -> bool:
        """Return whether `path`, which comes from a client, is a local path inside this directory."""
        return isinstance(path, str) and "://" not in path and Path(path).resolve().is_relative_to(self.path)

    def get_upload_path(self, upload: object, role: str) -> Path:
        """Return the path of `upload`, a client's description of a file.

        Raises:
            InputError: `upload` does not name a file in this directory. The message starts with `role`.
        """
        if not (isinstance(upload, dict) and self.contains(upload.get("path"))):
            raise InputError(f"{role} did not arrive. Files must be uploaded: a path or a URL is not read.")
        return Path(upload["path"])

    def store_result(self, image: Image.Image) -> Path:
        """Write `image` to an unguessable path and return it. Only the last `MAX_RESULT_FILES` are kept."""
        save_png(image, path := self.path / secrets.token_hex(32) / "image.png")
        self._result_paths.append(path)
        if len(self._result_paths) > MAX_RESULT_FILES:
            shutil.rmtree(self._result_paths.popleft().parent, ignore_errors=True)
        return path

    def delete_expired_files(self) -> None:
        """Delete the files and empty directories that were last modified more than `EXPIRY_SECONDS` ago."""
        for path in sorted(self.path.rglob("*"), reverse=True):
            with suppress(OSError):
                if path.stat().st_mtime < time.time() - EXPIRY_SECONDS:
                    (path.rmdir if path.is_dir() else path.unlink)()


@contextmanager
def open_upload_directory() -> Iterator[UploadDirectory]:
    """Create the directory, point Gradio to it, and delete it on exit. Directories of killed servers are deleted first.

    Raises:
        StorageError: The directory cannot be created.
    """
    try:
        _delete_orphaned_directories()
        directory = tempfile.TemporaryDirectory(prefix=_DIRECTORY_PREFIX, ignore_cleanup_errors=True)
    except OSError as error:
        raise StorageError(f"Cannot create a temporary directory: {error.strerror}. Set TMPDIR.") from error
    root = Path(directory.name).resolve()
    with directory, FileLock(root / _LOCK_NAME):
        (root / "files").mkdir()
        # Gradio has no argument for this directory, and reads the variable again for each request.
        previous_value, os.environ[_GRADIO_VARIABLE] = os.environ.get(_GRADIO_VARIABLE), str(root / "files")
        try:
            yield UploadDirectory(root / "files")
        finally:
            del os.environ[_GRADIO_VARIABLE]
            os.environ.update({_GRADIO_VARIABLE: previous_value} if previous_value else {})


def _delete_orphaned_directories() -> None:
    """A server locks its directory before it creates `files`, and the operating system unlocks it when it dies."""
    for path in Path(tempfile.gettempdir()).glob(f"{_DIRECTORY_PREFIX}*/files"):
        with suppress(OSError):  # filelock.Timeout is an OSError
            if not path.parent.is_symlink():
                with FileLock(path.parent / _LOCK_NAME, blocking=False):
                    pass
                shutil.rmtree(path.parent)


class UploadMemory:
    """Limits the decoded uploads of all visitors to `MEMORY_QUOTA_MEGABYTES`. Use it on the worker thread."""

    def __init__(self) -> None:
        self._megabytes: WeakKeyDictionary[object, float] = WeakKeyDictionary()

    def load_upload[Value](self, load: Callable[[], Value], megabytes: float, role: str) -> Value:
        """Return `load()`, and count it as `megabytes` for as long as anything refers to it.

        Raises:
            InputError: The quota would be exceeded. The message starts with `role`.
        """
        if not self._has_space(megabytes):
            gc.collect()  # Visitors and their jobs form reference cycles.
            if not self._has_space(megabytes):
                cause = f"all visitors' uploads fill the server's {MEMORY_QUOTA_MEGABYTES} MB of memory for them"
                raise InputError(f"{role} was not read: {cause}. Try again later.")
        self._megabytes[value := load()] = megabytes
        return value

    def _has_space(self, megabytes: float) -> bool:
        return sum(self._megabytes.values()) + megabytes <= MEMORY_QUOTA_MEGABYTES


@dataclass
class _Reservation:
    start_time: float
    address: str
    megabytes: float


class UploadQuotaMiddleware:
    """Refuses an upload once its IP address, or all clients together, have sent their quota in `EXPIRY_SECONDS`.

    It refuses any other request whose body exceeds `MAX_BODY_MEGABYTES`.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._reservations: list[_Reservation] = []

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST":
            await self._app(scope, receive, send)
            return
        try:
            await self._app(scope, self._check_request(scope, receive), send)
        except InputError as error:
            # A browser reports a network error instead of the response if its request body is left unread.
            while (await receive()).get("more_body"):
                pass
            await PlainTextResponse(str(error), 413)(scope, receive, send)
        except OSError as error:
            await PlainTextResponse(f"The server cannot store the upload: {error.strerror}.", 507)(scope, receive, send)

    def _check_request(self, scope: Scope, receive: Receive) -> Receive:
        """Raise `InputError` if the request exceeds a limit. Otherwise return the function that reads its body."""
        headers = Headers(scope=scope)
        if "transfer-encoding" in headers:
            raise InputError("A request needs a Content-Length header.")
        megabytes = int(headers.get("content-length", 0)) / 1e6
        if not scope["path"].rstrip("/").endswith("/upload"):
            if megabytes > MAX_BODY_MEGABYTES:
                raise InputError(f"The request is larger than the limit of {MAX_BODY_MEGABYTES} MB.")
            return receive
        reservation = self._reserve_space(scope["client"][0], megabytes)

        async def receive_files() -> Message:
            message = await receive()
            file_count = message.get("body", b"").lower().count(b"content-disposition:")
            reservation.megabytes += file_count * _FILE_OVERHEAD_MEGABYTES
            return message

        return receive_files

    def _reserve_space(self, address: str, megabytes: float) -> _Reservation:
        now = time.monotonic()
        reservations = [item for item in self._reservations if item.start_time > now - EXPIRY_SECONDS]
        reservations.append(_Reservation(now, address, megabytes + _FILE_OVERHEAD_MEGABYTES))
        for owner, quota, counted in (
            ("Your", CLIENT_QUOTA_MEGABYTES, [item for item in reservations if item.address == address]),
            ("The server's", TOTAL_QUOTA_MEGABYTES, reservations),
        ):
            if sum(item.megabytes for item in counted) > quota:
                raise InputError(f"{owner} upload quota of {quota} MB in {EXPIRY_SECONDS // 60} minutes is used up.")
        self._reservations = reservations
        return reservations[-1]

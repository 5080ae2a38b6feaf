"""Installs an artifact atomically, from its download or from a local path."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from morphlab.artifacts.files import verify_sha256
from morphlab.artifacts.registry import Artifact
from morphlab.artifacts.transfer import download_files
from morphlab.errors import DownloadError, InputError, StorageError
from morphlab.tasks import Progress, Task


def fetch_artifact(artifact: Artifact, source: Path | None = None) -> Task[bool]:
    """Download, validate and install `artifact`. A cancelled or interrupted download is resumed by the next call.

    Args:
        artifact: The artifact to install.
        source: A local file or directory to use instead of the download. It replaces an installed file.

    Returns:
        False if the artifact was installed already, and nothing was changed.

    Raises:
        InputError: The files are not those of `artifact`, or it has no download and `source` is None.
        DownloadError: A file could not be retrieved, or another process is downloading it.
        StorageError: The data directory could not be written.
    """
    if artifact.is_installed and (source is None or artifact.path.is_dir()):
        return False
    if source is None and not artifact.files:
        raise InputError(f"{artifact.name} has no direct download. {artifact.describe_manual_installation()}")
    if source is not None and not source.exists():
        raise InputError(f"{source} does not exist.")
    try:
        artifact.path.parent.mkdir(parents=True, exist_ok=True)
        if source is not None:
            yield from _install_artifact(artifact, source)
            shutil.rmtree(_get_download_root(artifact), ignore_errors=True)
            return True
        with _open_download_directory(artifact) as directory:
            yield from download_files(artifact, directory)
            for file in artifact.files:
                if file.sha256:
                    verify_sha256(directory / file.name, file.sha256, artifact.name)
            yield from _install_artifact(artifact, directory)
    except OSError as error:
        raise StorageError(f"Cannot store {artifact.name} in {artifact.path.parent}: {error.strerror}.") from error
    return True


def _install_artifact(artifact: Artifact, source: Path) -> Task[None]:
    yield Progress(f"Checking {artifact.name}", 0, 1)
    # On the target's file system, so that the last step is an atomic rename.
    with tempfile.TemporaryDirectory(prefix=".installing-", dir=artifact.path.parent) as temporary_directory:
        temporary_path = Path(temporary_directory, artifact.path.name)
        artifact.install(source, temporary_path)
        temporary_path.replace(artifact.path)


def _get_download_root(artifact: Artifact) -> Path:
    return artifact.path.with_name(f".download-{artifact.name}")


@contextmanager
def _open_download_directory(artifact: Artifact) -> Iterator[Path]:
    """Yield the locked download directory. It is kept afterwards only if it has data from which to resume."""
    root = _get_download_root(artifact)
    directory = root / "files"
    directory.mkdir(parents=True, exist_ok=True)
    # A task may be resumed by another thread than the one that started it.
    lock = filelock.FileLock(root / "lock", thread_local=False)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout as error:
        raise DownloadError(f"{artifact.name} is being downloaded by another process or task.") from error
    is_invalid = False
    try:
        yield directory
    except InputError:
        is_invalid = True
        raise
    finally:
        lock.release()
        if artifact.is_installed or is_invalid or not any(directory.iterdir()):
            shutil.rmtree(root, ignore_errors=True)

"""Atomic file replacement."""

import errno
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from morphlab.errors import InputError, StorageError
from morphlab.io.paths import to_printable

_STORAGE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to, then rename it to `path`. A failed write leaves an existing file intact.

    Args:
        path: The destination. Missing parent directories are created.

    Raises:
        InputError: `path` is not a writable location.
        StorageError: The disk is full or has failed.
    """
    temporary_path = path.parent / f".{path.name}.{secrets.token_hex(4)}.part"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary_path
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)
    except OSError as error:
        error_type = StorageError if error.errno in _STORAGE_ERRNOS else InputError
        raise error_type(f"Cannot write {to_printable(path)}: {error.strerror or error}.") from error

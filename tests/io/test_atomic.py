import errno
import os

import pytest

from morphlab.errors import InputError, StorageError
from morphlab.io.atomic import write_atomically


@pytest.mark.parametrize(("error_number", "error_type"), [(errno.ENOSPC, StorageError), (errno.EACCES, InputError)])
def test_failed_write_keeps_existing_file(tmp_path, error_number, error_type):
    path = tmp_path / "out.txt"
    path.write_text("old")

    def write_partially():
        with write_atomically(path) as temporary_path:
            temporary_path.write_text("partial")
            raise OSError(error_number, os.strerror(error_number))

    with pytest.raises(error_type, match=f"out.txt: {os.strerror(error_number)}"):
        write_partially()
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out.txt", "old")]

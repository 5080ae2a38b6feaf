import errno
import os
import subprocess
import sys
import tempfile

import pytest
from PIL import Image
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient

from morphlab import InputError
from morphlab.ui import uploads
from morphlab.ui.uploads import UploadMemory, UploadQuotaMiddleware, open_upload_directory


@pytest.fixture(autouse=True)
def temporary_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("TMPDIR", str(tmp_path))


def test_old_files_expire_and_directory_and_environment_are_restored(tmp_path):
    environment = dict(os.environ)
    with open_upload_directory() as directory:
        old_path, new_path = directory.path / "old.jpg", directory.path / "new.jpg"
        old_path.touch()
        new_path.touch()
        os.utime(old_path, (0, 0))
        directory.delete_expired_files()
        assert (old_path.exists(), new_path.exists()) == (False, True)
        assert directory.contains(str(new_path))
        assert not directory.contains(str(directory.path / ".." / "other"))
    assert (list(tmp_path.iterdir()), dict(os.environ)) == ([], environment)


def test_directory_of_killed_server_is_deleted_but_not_that_of_running_server(tmp_path):
    script = """
from morphlab.ui.uploads import open_upload_directory
with open_upload_directory() as directory:
    (directory.path / "face.jpg").touch()
    print(flush=True)
    input()
"""
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        with open_upload_directory():
            assert list(tmp_path.rglob("face.jpg"))
        process.kill()
    with open_upload_directory():
        assert not list(tmp_path.rglob("face.jpg"))


def test_quota_applies_per_client_and_in_total(monkeypatch):
    monkeypatch.setattr(uploads, "CLIENT_QUOTA_MEGABYTES", 2.1)
    monkeypatch.setattr(uploads, "TOTAL_QUOTA_MEGABYTES", 3.1)
    app = UploadQuotaMiddleware(PlainTextResponse("stored"))

    def upload_megabyte(client):
        return TestClient(app, client=(client, 1)).post("/gradio_api/upload", content=bytes(10**6)).text

    assert [upload_megabyte(client)[:12] for client in "aaabb"] == [
        "stored",
        "stored",
        "Your upload ",
        "stored",
        "The server's",
    ]
    monkeypatch.setattr(uploads, "EXPIRY_SECONDS", -1)
    assert upload_megabyte("a") == "stored"


def test_full_disk_is_reported_without_server_path():
    async def fail_to_store(scope, receive, send):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), "/private/path")

    response = TestClient(UploadQuotaMiddleware(fail_to_store)).post("/gradio_api/upload", content=b"a")
    assert (response.status_code, response.text) == (
        507,
        "The server cannot store the upload: No space left on device.",
    )


def test_tiny_files_are_charged_for_their_disk_blocks(monkeypatch):
    async def read_body(scope, receive, send):
        await Request(scope, receive).body()
        await PlainTextResponse("stored")(scope, receive, send)

    monkeypatch.setattr(uploads, "CLIENT_QUOTA_MEGABYTES", 1)
    client = TestClient(UploadQuotaMiddleware(read_body))
    files = [("files", ("a.jpg", b"a"))] * 100
    assert [client.post("/gradio_api/upload", files=files).status_code for _ in range(3)] == [200, 200, 413]


def test_other_requests_have_a_size_limit():
    client = TestClient(UploadQuotaMiddleware(PlainTextResponse("read")))
    assert client.post("/page/sync", content=bytes(10**6)).text == "read"
    assert "larger than the limit of 1 MB" in client.post("/page/sync", content=bytes(10**6 + 1)).text
    assert "needs a Content-Length" in client.post("/page/sync", content=iter([b"chunk"])).text


def test_memory_quota_is_released_with_the_upload():
    class Upload:
        def __init__(self):
            self.cycle = self

    memory, half_quota = UploadMemory(), uploads.MEMORY_QUOTA_MEGABYTES / 2
    loaded = [memory.load_upload(Upload, half_quota, "Photo A") for _ in range(2)]
    with pytest.raises(InputError, match=r"^Photo B was not read: .* 1000 MB of memory"):
        memory.load_upload(Upload, 1, "Photo B")
    loaded.pop()
    assert isinstance(memory.load_upload(Upload, half_quota, "Photo B"), Upload)


def test_only_the_latest_api_results_are_kept(monkeypatch):
    monkeypatch.setattr(uploads, "MAX_RESULT_FILES", 2)
    with open_upload_directory() as directory:
        paths = [directory.store_result(Image.new("RGB", (1, 1))) for _ in range(3)]
        assert [path.exists() for path in paths] == [False, True, True]

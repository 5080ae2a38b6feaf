"""Retry, resume, cancellation, authentication and proxies, against loopback servers."""

import random
import select
import shutil
import socket
import socketserver
import ssl
import subprocess
import threading
import time
from email.utils import formatdate

import anyio
import pytest

from morphlab.artifacts.fetch import fetch_artifact
from morphlab.artifacts.registry import Artifact, GitHubFile, HubFile
from morphlab.errors import DownloadError
from morphlab.tasks import run_to_completion

from fakes import serve_downloads
from helpers import find_free_port

CONTENT = random.Random(0).randbytes(2_000_000)
HUB_URL, GITHUB_URL = "/owner/model/resolve/main/weights.bin", "/owner/data/photo.jpg"
ARTIFACT = Artifact(
    "example",
    "A test artifact",
    2,
    "CC0",
    install=shutil.copytree,
    files=[GitHubFile("owner/data", "photo.jpg"), HubFile("owner/model", "weights.bin")],
    suffix="",
)


@pytest.fixture
def server(download_server):
    download_server.files |= {GITHUB_URL: b"photo", HUB_URL: CONTENT}
    return download_server


@pytest.fixture(autouse=True)
def retry_delays(monkeypatch):
    """Record the delays between attempts instead of sleeping."""
    delays = []

    async def record_delay(seconds):
        delays.append(seconds)
        await anyio.lowlevel.checkpoint()

    monkeypatch.setattr("morphlab.artifacts.transfer.anyio.sleep", record_delay)
    return delays


def fetch_weights():
    run_to_completion(fetch_artifact(ARTIFACT))
    assert sorted(path.name for path in ARTIFACT.path.parent.rglob("*")) == ["example", "photo.jpg", "weights.bin"]
    return (ARTIFACT.path / "weights.bin").read_bytes()


def get_header_values(server, path, name):
    requests = zip(server.requests, server.request_headers, strict=True)
    return [headers[name] for request_path, headers in requests if request_path == path]


def respond_with(status_code, **headers):
    return lambda handler: handler.send_head(status_code, **headers)


def truncate_at(end):
    return lambda handler: handler.send_content(CONTENT, end)


def test_retry_honors_retry_after_and_otherwise_backs_off(server, retry_delays):
    date = formatdate(time.time() + 200, usegmt=True)
    failures = [
        respond_with(429, **{"Retry-After": "7"}),
        respond_with(503),
        respond_with(429, **{"Retry-After": date}),
    ]
    server.files[HUB_URL] = [*failures, CONTENT]
    assert fetch_weights() == CONTENT
    assert retry_delays[:2] == [7, 1]
    assert 100 < retry_delays[2] <= 200
    assert server.requests.count(GITHUB_URL) == 1


def test_interrupted_transfer_resumes_at_its_offset(server):
    server.files[HUB_URL] = [truncate_at(1_980_000), CONTENT]
    assert fetch_weights() == CONTENT
    assert get_header_values(server, f"/cdn{HUB_URL}", "Range") == [None, "bytes=1980000-"]


@pytest.mark.parametrize("new_content", [CONTENT, CONTENT[::-1]], ids=["unchanged", "changed"])
def test_next_fetch_resumes_a_failed_one_unless_the_file_changed(server, new_content):
    server.files[HUB_URL] = truncate_at(1_500_000)
    with pytest.raises(DownloadError, match="interrupted"):
        fetch_weights()
    assert not ARTIFACT.is_installed

    server.files[HUB_URL] = new_content
    server.requests.clear()
    server.request_headers.clear()
    assert fetch_weights() == new_content
    assert get_header_values(server, f"/cdn{HUB_URL}", "Range") == ["bytes=1500000-"]
    assert GITHUB_URL not in server.requests


@pytest.mark.parametrize("response", [respond_with(416), respond_with(206, ETag='"other"')], ids=["416", "other ETag"])
def test_unusable_range_response_restarts_the_file(server, response):
    server.files[HUB_URL] = [truncate_at(1000), response, CONTENT]
    assert fetch_weights() == CONTENT
    assert get_header_values(server, f"/cdn{HUB_URL}", "Range") == [None, "bytes=1000-", None]


def test_closing_the_task_disconnects_a_stalled_transfer(server):
    disconnected = threading.Event()

    def stall(handler):
        handler.send_content(CONTENT, 1_200_000)
        handler.rfile.read()
        disconnected.set()

    server.files[HUB_URL] = [stall, CONTENT]
    task = fetch_artifact(ARTIFACT)
    next(progress for progress in task if (progress.done, progress.total) == (1, 2))
    # The task keeps yielding while no data arrives, so its consumer can cancel it.
    assert [next(task).done for _ in range(3)] == [1, 1, 1]
    task.close()
    assert disconnected.wait(10)
    assert server.requests.count(HUB_URL) == 1
    assert fetch_weights() == CONTENT
    assert get_header_values(server, f"/cdn{HUB_URL}", "Range") == [None, "bytes=1200000-"]


@pytest.mark.parametrize(
    ("response", "message", "attempt_count"),
    [
        (respond_with(401), "401 Unauthorized.*HF_TOKEN", 1),
        (respond_with(403), "403 Forbidden", 1),
        (respond_with(404), "404 Not Found", 1),
        (respond_with(429, **{"Retry-After": "3600"}), "retry in 3600 s", 1),
        (respond_with(500), "500 Internal Server Error", 6),
    ],
)
def test_http_error_names_the_file_and_cause(server, response, message, attempt_count):
    server.files[HUB_URL] = response
    with pytest.raises(DownloadError, match=rf"^Cannot download weights.bin from 127.0.0.1: .*{message}.*--from PATH$"):
        fetch_weights()
    assert server.requests.count(HUB_URL) == attempt_count


def test_unreachable_host_fails_without_retrying(server, data_directory, monkeypatch, retry_delays):
    monkeypatch.setenv("MORPHLAB_GITHUB", f"http://127.0.0.1:{find_free_port()}")
    with pytest.raises(DownloadError, match="offline"):
        fetch_weights()
    assert retry_delays == list(data_directory.iterdir()) == []


def test_mirror_without_a_scheme_is_named(server, monkeypatch):
    monkeypatch.setenv("MORPHLAB_GITHUB", "127.0.0.1")
    with pytest.raises(DownloadError, match="check HF_ENDPOINT and MORPHLAB_GITHUB"):
        fetch_weights()


def test_token_is_sent_only_to_the_hub(server, monkeypatch):
    with serve_downloads(monkeypatch) as hub:
        hub.files, hub.redirect_origin = server.files, server.url
        assert fetch_weights() == CONTENT
    assert get_header_values(hub, HUB_URL, "Authorization") == ["Bearer hf_test_token"]
    assert get_header_values(hub, GITHUB_URL, "Authorization") == [None]
    assert get_header_values(server, f"/cdn{HUB_URL}", "Authorization") == [None]


@pytest.mark.skipif(not shutil.which("openssl"), reason="requires the openssl command")
def test_untrusted_certificate_is_named_and_can_be_trusted(data_directory, tmp_path, monkeypatch):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    options = "-x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = ["openssl", "req", *options.split(), "-out", certificate, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with serve_downloads(monkeypatch, context) as server:
        server.files |= {GITHUB_URL: b"photo", HUB_URL: CONTENT}
        with pytest.raises(DownloadError, match=r"certificate is not trusted \(self.signed"):
            fetch_weights()
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert fetch_weights() == CONTENT


class Socks5Handler(socketserver.StreamRequestHandler):
    """Relays a SOCKS5 connection, without authentication, to a port on 127.0.0.1."""

    def handle(self):
        self.rfile.read(3)  # The greeting offers one method.
        self.wfile.write(b"\x05\x00")
        port = int.from_bytes(self.rfile.read(10)[8:])
        self.server.target_ports.add(port)
        self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
        with socket.create_connection(("127.0.0.1", port)) as target:
            peers = {self.request: target, target: self.request}
            while data := (source := select.select(peers, [], [])[0][0]).recv(2**16):
                peers[source].sendall(data)


def set_proxy(monkeypatch, url):
    for name in ("no_proxy", "http_proxy", "https_proxy", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    monkeypatch.setenv("ALL_PROXY", url)


def test_download_through_a_socks_proxy(server, monkeypatch):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Socks5Handler) as proxy:
        proxy.target_ports = set()
        threading.Thread(target=proxy.serve_forever, args=[0.02], daemon=True).start()
        set_proxy(monkeypatch, f"socks5://127.0.0.1:{proxy.server_address[1]}")
        try:
            assert fetch_weights() == CONTENT
        finally:
            proxy.shutdown()
    assert proxy.target_ports == {server.server_port}


def test_unsupported_proxy_scheme_is_named(server, monkeypatch):
    set_proxy(monkeypatch, f"socks4://127.0.0.1:{find_free_port()}")
    with pytest.raises(DownloadError, match=r"ALL_PROXY.*socks4"):
        fetch_weights()

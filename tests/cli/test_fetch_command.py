"""The `fetch` command, against a loopback server."""

import subprocess
import sys

import pytest

from morphlab import Lab
from morphlab.catalog import list_artifacts

from fakes import ARCFACE_URL, DIFFAE_URL, publish_arcface, send_slowly
from helpers import PHOTO_A, PHOTO_B, PROJECT_ROOT, run_cli, wait_until


def test_listing_and_morphing_download_nothing(download_server, data_directory, capsys):
    assert run_cli("fetch") == 0
    listing = capsys.readouterr().out
    assert listing.count("absent") == listing.count("MB. Licence:") == len(list_artifacts()) == 10
    assert len(Lab().morph(PHOTO_A, PHOTO_B, "average").scores) == 2
    assert download_server.requests == list(data_directory.rglob("*")) == []


def test_installed_artifact_is_listed_and_not_downloaded_again(download_server, monkeypatch, capsys):
    publish_arcface(download_server, monkeypatch)
    assert run_cli("fetch", "arcface") == 0
    text = capsys.readouterr().out
    assert "MB. Licence:" in text
    assert "arcface is ready." in text
    download_server.requests.clear()
    assert run_cli("fetch", "arcface") == 0
    assert "present" in capsys.readouterr().out
    assert download_server.requests == []


@pytest.mark.parametrize(("content", "message"), [(None, "404"), (b"PK", "zip")])
def test_failed_download_gives_one_line_and_status_2(download_server, data_directory, capsys, content, message):
    if content:
        download_server.files[ARCFACE_URL] = content
    assert run_cli("fetch", "arcface") == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (data_directory / "arcface.onnx").exists()


@pytest.mark.slow
def test_sigterm_stops_a_download_with_status_130(download_server, data_directory):
    download_server.files[DIFFAE_URL] = send_slowly
    with subprocess.Popen([sys.executable, "-m", "morphlab", "fetch", "diffae"], cwd=PROJECT_ROOT) as process:
        try:
            wait_until(lambda: download_server.requests or process.poll() is not None, timeout=180)
        finally:
            process.terminate()
    assert process.returncode == 130
    assert not (data_directory / "diffae.safetensors").exists()

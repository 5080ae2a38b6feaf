"""Fixtures shared by all tests."""

import os

import pytest

# Tests import gradio_client and insightface themselves, which send telemetry unless these are set first.
os.environ |= {"HF_HUB_DISABLE_TELEMETRY": "1", "ORT_DISABLE_TELEMETRY": "1"}


@pytest.fixture(scope="session", autouse=True)
def session_data_directory(tmp_path_factory):
    """Point MORPHLAB_HOME at an empty directory, so that no test reads or modifies the user's data."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        directory = tmp_path_factory.mktemp("data")
        monkeypatch.setenv("MORPHLAB_HOME", str(directory))
        yield directory


@pytest.fixture
def data_directory(tmp_path, monkeypatch):
    """A MORPHLAB_HOME for one test that fetches or calibrates. The directory does not exist yet."""
    monkeypatch.setenv("MORPHLAB_HOME", str(tmp_path / "data"))
    return tmp_path / "data"


@pytest.fixture(scope="session")
def lab(session_data_directory):
    """A `Lab` with the `compact` model, shared by the whole session."""
    from morphlab import Lab

    return Lab("compact")


@pytest.fixture
def download_server(data_directory, monkeypatch):
    """A loopback server that replaces the model hub and GitHub."""
    from fakes import serve_downloads

    with serve_downloads(monkeypatch) as server:
        yield server

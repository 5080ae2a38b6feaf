import pytest

from scenarios import create_inputs


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch, data_directory):
    """Run each test in a directory that holds the commands' input files, with an empty MORPHLAB_HOME."""
    create_inputs(tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path

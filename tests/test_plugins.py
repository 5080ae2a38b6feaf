import pytest

from morphlab.errors import MorphlabError
from morphlab.plugins import load_plugins

from helpers import run_cli


def test_failing_plugin_is_named_in_one_line(tmp_path, monkeypatch, capsys):
    metadata_directory = tmp_path / "broken-1.0.dist-info"
    metadata_directory.mkdir()
    (metadata_directory / "METADATA").write_text("Name: broken\nVersion: 1.0\n")
    (metadata_directory / "entry_points.txt").write_text("[morphlab.plugins]\nmine = broken_plugin\n")
    (tmp_path / "broken_plugin.py").write_text("raise RuntimeError('no weights')\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(MorphlabError, match=r"'mine' \(broken_plugin\): RuntimeError: no weights"):
        load_plugins()
    assert run_cli("fetch") == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert "broken_plugin" in message

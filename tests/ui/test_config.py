import pytest

from morphlab import InputError
from morphlab.ui.config import ServerConfig


def test_privacy_notice_says_where_photos_go():
    assert "no further than this machine" in ServerConfig().privacy_notice
    assert "no further than this machine" in ServerConfig("[::1]").privacy_notice
    assert "unencrypted" in ServerConfig("0.0.0.0").privacy_notice


def test_invalid_port_and_tls_files_are_reported(tmp_path):
    with pytest.raises(InputError, match="port must be a whole number from 1 to 65535"):
        ServerConfig(port=70000)
    with pytest.raises(InputError, match="--tls needs a PEM certificate"):
        ServerConfig(tls=(tmp_path / "cert.pem", tmp_path / "key.pem"))

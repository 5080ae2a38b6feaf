"""The installed package works without the checkout."""

import os
import shutil
import subprocess
import sys
import urllib.request

import pytest

from helpers import PHOTO_A, PHOTO_B, PROJECT_ROOT, read_png_record, start_server

pytestmark = pytest.mark.slow


def install_package(source, target_directory):
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
    subprocess.run([*command, source, "--target", target_directory], check=True)


def list_files(directory):
    paths = (path for path in directory.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(directory) for path in paths}


def test_git_url_installs_the_command_and_the_weights(tmp_path):
    if not (shutil.which("git") and (PROJECT_ROOT / ".git").exists()):
        pytest.skip("this is not a git checkout")
    install_package(f"git+{PROJECT_ROOT.as_uri()}", tmp_path)
    assert {path.name for path in tmp_path.rglob("*.safetensors")} == {
        path.name for path in (PROJECT_ROOT / "assets").glob("*.safetensors")
    }
    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    assert b"morphlab" in subprocess.check_output([tmp_path / "bin/morphlab", "--version"], env=env, cwd=tmp_path)


def test_installed_wheel_morphs_and_serves(tmp_path):
    site_directory = tmp_path / "site"
    install_package(PROJECT_ROOT, site_directory)
    assert list_files(PROJECT_ROOT / "morphlab") <= list_files(site_directory / "morphlab")
    assert list_files(PROJECT_ROOT / "assets") == list_files(site_directory / "morphlab/assets")
    env, command = {"PYTHONPATH": str(site_directory)}, site_directory / "bin/morphlab"

    def read_output(*arguments):
        return subprocess.check_output(arguments, env=os.environ | env, cwd=tmp_path, text=True)

    code = "from morphlab.io.paths import ASSETS_DIRECTORY; print(ASSETS_DIRECTORY)"
    assert read_output(sys.executable, "-c", code).startswith(str(site_directory))
    assert "0.1%" in read_output(command, "morph", PHOTO_A, PHOTO_B, "-o", "morph.png")
    assert read_png_record(tmp_path / "morph.png")["nfe"] == 12
    with start_server(directory=tmp_path, command=(command, "serve"), env=env) as url:
        assert b"Subject A" in urllib.request.urlopen(url).read()

"""run.py, against fake executables that log their arguments. Nothing is downloaded."""

import shutil
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement

import run

from helpers import PROJECT_ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the fake executables are shell scripts for Linux")

LOG_ARGUMENTS = 'echo "${0##*/} $*" >> "$LOG_PATH"'
# Reports a version that no real interpreter has. `-m venv --clear DIRECTORY` copies it into DIRECTORY.
FAKE_PYTHON = f"""
[ "$1" = --version ] && echo "Python 3.99.0" && exit
{LOG_ARGUMENTS}
[ "$2" = venv ] && install -D "$0" "$4/bin/python" && install "$0" "$4/bin/pip"
exit 0
"""
FAKE_UV = f"""{LOG_ARGUMENTS}
[ "$1" = python ] && install -D "$FAKE_PYTHON_PATH" "$4/cpython-3.99.0/bin/python3"
exit 0
"""
OFFLINE_UV = f"{LOG_ARGUMENTS}\nexit 2"
FAKE_MICROMAMBA = f'{LOG_ARGUMENTS}\ninstall -D "$FAKE_PYTHON_PATH" "$5/bin/python"'


def write_script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


@pytest.fixture
def run_script(tmp_path):
    """A function that runs a copy of run.py with only the given executables, and returns the process and their log."""
    for name in ("run.py", "requirements.txt", "pyproject.toml"):
        shutil.copy(PROJECT_ROOT / name, tmp_path)
    (tmp_path / ".python-version").write_text("3.99\n")
    bin_directory, log_path = tmp_path / "bin", tmp_path / "log"
    bin_directory.mkdir()
    (bin_directory / "install").symlink_to(shutil.which("install"))
    write_script(tmp_path / "fake-python", FAKE_PYTHON)
    env = {"PATH": bin_directory, "LOG_PATH": log_path, "FAKE_PYTHON_PATH": tmp_path / "fake-python"}

    def run_with_executables(executables):
        for name, body in executables.items():
            write_script(bin_directory / name, body)
        log_path.write_text("")
        command = [sys.executable, tmp_path / "run.py", "--no-browser"]
        return subprocess.run(command, env=env, capture_output=True, text=True), log_path.read_text()

    return run_with_executables


def test_missing_python_is_installed_with_uv_once(run_script, tmp_path):
    # A version manager's shim can exist for a version that is not installed.
    process, log = run_script({"uv": FAKE_UV, "python3.99": "exit 127"})
    assert process.returncode == 0, process.stderr
    assert f"uv python install --install-dir {tmp_path}/.tools/python" in log
    assert "pip install --no-deps --group insightface" in log
    server_command = f"python {tmp_path}/app.py --no-browser\n"
    assert log.endswith(server_command)
    assert run_script({})[1] == server_command


def test_installed_python_is_preferred(run_script):
    _, log = run_script({"uv": FAKE_UV, "python3.99": FAKE_PYTHON})
    assert log.startswith("python3.99 -m venv")


def test_network_with_only_registries_uses_conda_forge_and_default_torch(run_script):
    process, log = run_script({"uv": OFFLINE_UV, "micromamba": FAKE_MICROMAMBA})
    assert process.returncode == 0, process.stderr
    assert "--channel conda-forge python=3.99" in log
    assert "cpu build could not be downloaded" in process.stdout
    assert "app.py" in log


def test_unobtainable_python_is_reported_in_one_line(run_script, tmp_path):
    process, _ = run_script({"uv": OFFLINE_UV})
    assert process.returncode == 1
    (message,) = process.stderr.splitlines()
    assert "needs Python 3.99" in message
    assert not (tmp_path / ".venv").exists()


@pytest.mark.parametrize(
    ("cards", "uses_cuda"),
    [
        ("", False),
        ("NVIDIA H100, 9.0, 580.65.06", True),
        ("Tesla T4, 7.5, 591.44", True),
        ("GeForce GTX 1080, 6.1, 580.65.06", False),
        ("GeForce RTX 3090, 8.6, 535.183.01", False),
        ("Unknown, [N/A], 580.65.06", False),
        ("GeForce GTX 1080, 6.1, 580.65.06\nGeForce RTX 3090, 8.6, 580.65.06", True),
    ],
)
def test_torch_build_follows_the_card(run_script, cards, uses_cuda):
    process, log = run_script({"uv": FAKE_UV, "nvidia-smi": f"echo '{cards}'"})
    assert ("--torch-backend cpu --no-deps torch==" in log) != uses_cuda
    assert (".[insightface,cuda]" in log) == uses_cuda
    if cards and not uses_cuda:
        assert f"Not using the GPU ({cards})" in process.stdout


@pytest.mark.parametrize(
    ("platform", "use_cuda", "expected"), [("win32", True, "cu132"), ("win32", False, None), ("darwin", False, None)]
)
def test_torch_backend_on_other_platforms(platform, use_cuda, expected):
    assert run.select_torch_backend(platform, use_cuda) == expected


def test_cuda_backend_matches_the_pinned_torch():
    import torch

    if torch.version.cuda is None:
        pytest.skip("the CPU build of torch is installed")
    assert f"cu{torch.version.cuda.replace('.', '')}" == run.CUDA_BACKEND


@pytest.mark.parametrize(
    ("system", "machine", "expected"),
    [
        ("linux", "x86_64", "onnxruntime-gpu"),
        ("linux", "aarch64", "onnxruntime"),
        ("darwin", "arm64", "onnxruntime"),
        ("win32", "AMD64", "onnxruntime"),
    ],
)
def test_every_platform_gets_one_onnxruntime_and_one_opencv(system, machine, expected):
    extras = tomllib.loads((PROJECT_ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    lines = (PROJECT_ROOT / "requirements.txt").read_text().splitlines() + extras["cuda"] + extras["insightface"]
    names = {
        requirement.name
        for requirement in (Requirement(line) for line in lines if not line.startswith("#"))
        if not requirement.marker or requirement.marker.evaluate({"sys_platform": system, "platform_machine": machine})
    }
    assert {name for name in names if name.startswith(("onnxruntime", "opencv", "insightface"))} == {
        expected,
        "opencv-python-headless",
    }

"""The checks of the Dockerfile that need no Docker engine."""

import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from helpers import PROJECT_ROOT, find_free_port, run_cli, start_server

DOCKERFILE = (PROJECT_ROOT / "Dockerfile").read_text()
HEALTHCHECK_PATH = "scripts/healthcheck.py"
SERVE_ARGUMENTS = json.loads(re.search(r"^CMD (.*)", DOCKERFILE, re.MULTILINE)[1])


def test_hadolint_reports_nothing():
    hadolint = Path(sys.executable).with_name("hadolint")
    process = subprocess.run([hadolint, "Dockerfile"], cwd=PROJECT_ROOT, capture_output=True)
    assert (process.returncode, process.stdout) == (0, b"")


def test_copied_paths_are_the_build_inputs():
    copied = {source for line in re.findall(r"^COPY (.*)", DOCKERFILE, re.MULTILINE) for source in line.split()[:-1]}
    pyproject = tomllib.loads((PROJECT_ROOT / "pyproject.toml").read_text())
    wheel = pyproject["tool"]["hatch"]["build"]["targets"]["wheel"]
    expected = {"pyproject.toml", "requirements.txt", pyproject["project"]["readme"], HEALTHCHECK_PATH}
    expected |= {*wheel["packages"], *wheel["force-include"]}
    included = set(re.findall(r"^!(.*)", (PROJECT_ROOT / ".dockerignore").read_text(), re.MULTILINE))
    assert copied == expected == included
    assert [source for source in copied if not (PROJECT_ROOT / source).exists()] == []


def test_default_command_is_accepted(capsys):
    # The invalid port stops the command after the other options are parsed, and before it listens.
    assert run_cli(*SERVE_ARGUMENTS, "--port", "0") == 2
    assert re.search(r"port.*65535", capsys.readouterr().err)


def run_healthcheck(*server_arguments):
    """Run the health check on an idle process whose command line ends in `server_arguments`, as PID 1's would."""
    command = [sys.executable, "-c", "import sys; sys.stdin.read()", "serve", *server_arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        healthcheck = [sys.executable, PROJECT_ROOT / HEALTHCHECK_PATH, str(process.pid)]
        return subprocess.run(healthcheck, capture_output=True, text=True)


@pytest.mark.skipif(sys.platform != "linux", reason="the health check reads /proc")
class TestHealthcheck:
    def test_fails_without_a_server(self):
        port = find_free_port()
        process = run_healthcheck(f"--port={port}")
        assert process.returncode == 1
        assert f"port {port}" in process.stderr

    @pytest.mark.slow
    @pytest.mark.parametrize("uses_tls", [False, True])
    def test_follows_port_and_tls(self, tmp_path, uses_tls):
        openssl = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=morphlab -keyout key.pem -out cert.pem"
        subprocess.run(openssl.split(), cwd=tmp_path, check=True, capture_output=True)
        options = ["--tls", "cert.pem", "key.pem", "--password", "word"] if uses_tls else []
        with start_server(*options, directory=tmp_path) as url:
            process = run_healthcheck("--host", "0.0.0.0", "--port", url.rpartition(":")[2], *options)
        assert process.returncode == 0, process.stderr

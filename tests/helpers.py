"""Paths and functions shared by all tests."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

PROJECT_ROOT = Path(__file__).parent.parent
EXAMPLES_DIRECTORY = PROJECT_ROOT / "assets" / "examples"
SHARED_DIRECTORY = PROJECT_ROOT.parent / "shared"

requires_shared_data = pytest.mark.skipif(
    not SHARED_DIRECTORY.is_dir(), reason="the evaluation data in ../shared is absent"
)


def get_example_path(subject, probe=False):
    """Return the path of a bundled example: the neutral photo, or the smiling one if `probe` is true."""
    return EXAMPLES_DIRECTORY / subject / ("2-smiling.jpg" if probe else "1-neutral.jpg")


PHOTO_A, PROBE_A = get_example_path("Man 1"), get_example_path("Man 1", probe=True)
PHOTO_B, PROBE_B = get_example_path("Man 7"), get_example_path("Man 7", probe=True)


def run_cli(*arguments):
    """Run the `morphlab` command in this process and return its exit status."""
    from morphlab.cli import main

    return main([str(argument) for argument in arguments])


def load_image(path):
    with Image.open(path) as image:
        return image.convert("RGB")


def compute_psnr(first_image, second_image):
    """Return the PSNR in dB of two images in the range 0 to 255; infinity if they are equal."""
    mean_squared_error = np.mean((np.asarray(first_image, float) - np.asarray(second_image, float)) ** 2)
    return float(10 * np.log10(255**2 / mean_squared_error)) if mean_squared_error else float("inf")


def read_png_record(path):
    """Return the JSON in a PNG's `morphlab` text chunk."""
    with Image.open(path) as image:
        return json.loads(image.text["morphlab"])


def find_free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def wait_until(predicate, timeout=30, interval=0.05):
    """Poll `predicate` until it returns a true value, and return that value. Fail after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not (value := predicate()):
        assert time.monotonic() < deadline, f"{predicate} was still false after {timeout} s"
        time.sleep(interval)
    return value


@contextmanager
def start_server(*options, directory, command=(sys.executable, PROJECT_ROOT / "app.py"), env=None):
    """Run a server in a subprocess and yield its URL. Fail if it logs a traceback.

    Args:
        options: Options of `morphlab serve`.
        directory: The server's working and temporary directory. Its output goes to `server.log` there.
        command: The command that `options` are appended to.
        env: Environment variables to add to this process's.
    """
    log_path = directory / "server.log"
    with log_path.open("w") as log_file:
        process = subprocess.Popen(
            [str(argument) for argument in (*command, "--port", find_free_port(), "--no-browser", *options)],
            stdout=log_file,
            stderr=subprocess.STDOUT,
            cwd=directory,
            env={**os.environ, "TMPDIR": str(directory), **(env or {})},
        )

    def find_url():
        assert process.poll() is None, log_path.read_text()
        return re.search(r"morphlab is at (\S+)/", log_path.read_text())

    try:
        yield wait_until(find_url, timeout=180, interval=0.2)[1].replace("0.0.0.0", "127.0.0.1")
    finally:
        process.terminate()
        process.wait(30)
    assert "Traceback" not in log_path.read_text(), log_path.read_text()

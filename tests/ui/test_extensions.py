"""Installs the package in docs/extending.md, and uses each extension from the library, the command line and the page.

Everything runs in subprocesses, so this process's registries stay unchanged.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
import torch
from playwright.sync_api import expect
from safetensors.torch import save

from helpers import PHOTO_A, PHOTO_B, PROJECT_ROOT, compute_psnr, load_image, read_png_record, start_server
from page_actions import expand_accordion, expect_action, get_command, get_region, open_tab, select_radio

pytestmark = pytest.mark.slow

DOCUMENT = (PROJECT_ROOT / "docs/extending.md").read_text()
# A code block whose first line is a comment with a file name is that file.
DOCUMENTED_FILES = dict(re.findall(r"^```\w+\n# (\S+)\n(.*?)^```", DOCUMENT, re.MULTILINE | re.DOTALL))
DOCUMENTED_COMMANDS = {line.split()[1]: line for line in re.findall(r"^morphlab .*", DOCUMENT, re.MULTILINE)}


@pytest.fixture(scope="module")
def project_directory(tmp_path_factory):
    """Holds the documented files, two photos, and the installed package in `site`."""
    directory = tmp_path_factory.mktemp("extensions")
    (directory / "my_extensions").mkdir()
    for name, content in DOCUMENTED_FILES.items():
        (directory / name).write_text(content)
    shutil.copy(PHOTO_A, directory / "a.jpg")
    shutil.copy(PHOTO_B, directory / "b.jpg")
    run_python(directory, "-m", "my_extensions.model")
    run_python(directory, "-m", "pip", "install", "--quiet", "--no-deps", "--target", "site", ".")
    shutil.rmtree(directory / "my_extensions")
    return directory


@pytest.fixture(scope="module")
def library_output(project_directory):
    """The output of the documented script. Its morph is kept as library.png."""
    output = run_python(project_directory, "example.py")
    shutil.copy(project_directory / "morph.png", project_directory / "library.png")
    return output


def get_environment(directory):
    return {"PYTHONPATH": os.pathsep.join([str(directory / "site"), str(PROJECT_ROOT)]), "COLUMNS": "300"}


def run_python(directory, *arguments):
    env = os.environ | get_environment(directory)
    process = subprocess.run([sys.executable, *arguments], cwd=directory, env=env, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return process.stdout


def run_command(directory, command):
    return run_python(directory, "-m", *shlex.split(command))


def test_library_uses_the_model_solver_and_matcher(project_directory, library_output):
    assert library_output.strip() == str(["dlib", "dlib", "pixels", "pixels"])
    record = read_png_record(project_directory / "library.png")
    assert (record["model"], record["settings"]["solver"], record["nfe"]) == ("gaussian", "heun", 16)


def test_command_line_uses_the_model_solver_and_matcher(project_directory, library_output):
    output = json.loads(run_command(project_directory, f"{DOCUMENTED_COMMANDS['morph']} --json"))
    assert [(score["matcher"], score["similarity"] > 0.5) for score in output["scores"]] == [("pixels", True)] * 2
    assert compute_psnr(load_image(project_directory / "morph.png"), load_image(project_directory / "library.png")) > 60
    help_words = re.findall(r"\w+", run_command(project_directory, "morphlab morph --help"))
    assert {"gaussian", "heun", "pixels"} <= set(help_words)


def test_command_line_uses_the_demorpher_and_detector(project_directory, library_output):
    output = json.loads(run_command(project_directory, f"{DOCUMENTED_COMMANDS['demorph']} --json"))
    assert (output["method"], output["likeness"]) == ("copy", pytest.approx(1))
    assert "Smoothness of the skin" in run_command(project_directory, DOCUMENTED_COMMANDS["detect"])


def test_fetch_installs_the_download(project_directory, download_server, data_directory):
    weights = save({"layer4.2.conv3.weight": torch.ones(1)})
    download_server.files["/timm/resnet50.a1_in1k/resolve/main/model.safetensors"] = weights
    run_command(project_directory, DOCUMENTED_COMMANDS["fetch"])
    assert (data_directory / "resnet50.safetensors").exists()


def test_page_uses_the_extensions(project_directory, open_page, tmp_path):
    with start_server(directory=tmp_path, env=get_environment(project_directory)) as url:
        page = open_page(url=url)
        open_tab(page, "Detect")
        expect(page.get_by_text("Smoothness of the skin").first).to_be_visible()

        open_tab(page, "Morph")
        select_radio(page, "gaussian")
        expand_accordion(page, "Solver settings")
        with expect_action(page):
            page.get_by_role("radio", name="DPM++ 2M Heun").last.click()
        assert re.match(r"morphlab morph (?=.*--model gaussian)(?=.*--solver heun)", get_command(page, "morph"))
        expect(get_region(page, "morph.summary")).to_contain_text("16 network evaluations (NFE)")
        expect(get_region(page, "morph.scores")).to_contain_text("pixels")

        open_tab(page, "De-morph")
        select_radio(page, "Copy")
        assert "--method copy" in get_command(page, "demorph")
        page.close()

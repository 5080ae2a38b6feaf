"""Rewrites tests/compatibility/fixtures by running the released commit: python tests/compatibility/generate_fixtures.py

The commit is extracted from git, and its package is imported instead of the working tree's. Imports of `morphlab`
below therefore name that commit's modules. Takes about ten minutes and downloads nothing.
"""

import argparse
import contextlib
import importlib
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest import mock

import torch
from safetensors.torch import load_file, save_file

sys.path[1:1] = [str(Path(__file__).parents[1]), str(Path(__file__).parents[2])]

import scenarios
from helpers import PHOTO_A, PHOTO_B, PROBE_A, PROBE_B, PROJECT_ROOT, get_example_path
from scenarios import DEVICE_OPTIONS, FIXTURES_DIRECTORY, copy_file, run_command, run_json_command
from tensor_headers import read_header


def write_fixture(name, content):
    path = FIXTURES_DIRECTORY / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content, indent=1) + "\n")


def write_header(name, path):
    write_fixture(f"headers/{name}.json", read_header(Path(path)))


def copy_study(name):
    """Copy the study in the directory `name` to the fixtures, except for its report, images and weights."""
    ignore = shutil.ignore_patterns("*.html", "*.safetensors", "morphs")
    shutil.copytree(name, FIXTURES_DIRECTORY / "studies" / name, ignore=ignore, dirs_exist_ok=True)


def create_source_images():
    """Write the images that are inputs of the other steps."""
    from morphlab import Lab

    lab = Lab("compact", device="cpu", precision="float32")
    lab.morph(PHOTO_A, PHOTO_B, second_a=PROBE_A, second_b=PROBE_B).save(FIXTURES_DIRECTORY / "images/turbo.png")
    (FIXTURES_DIRECTORY / "subjects").mkdir(exist_ok=True)
    for subject in scenarios.SUBJECTS:
        lab.face(get_example_path(subject)).image.save(FIXTURES_DIRECTORY / f"subjects/{subject}.png", optimize=True)


def record_flags():
    from morphlab.cli import _COMMANDS

    flags = {}

    def visit_parser(command, parser):
        flags[command] = [flag for action in parser._actions[1:] for flag in action.option_strings]
        for action in parser._actions:
            if isinstance(action, argparse._SubParsersAction):
                for name, subparser in action.choices.items():
                    visit_parser(f"{command} {name}", subparser)

    for name, module in _COMMANDS.items():
        parser = argparse.ArgumentParser()
        module.add_options(parser)
        visit_parser(name, parser)
    write_fixture("flags.json", flags)


def record_commands():
    for name, command in scenarios.IMAGE_COMMANDS.items():
        write_fixture(f"output/{name}.json", run_json_command(f"{command} -o output.png"))
        shutil.move("output.png", FIXTURES_DIRECTORY / f"images/{name}.png")
    for name, command in scenarios.TABLE_COMMANDS.items():
        write_fixture(f"output/{name}.json", run_json_command(command))


def record_calibration():
    run_command("calibrate class --false-match-rate 0.1 -o calibration.json --device cpu")
    copy_file("calibration.json", FIXTURES_DIRECTORY / "calibration.json")


def record_studies():
    for name, command in scenarios.STUDY_COMMANDS.items():
        run_command(f"{command} -o {name} {DEVICE_OPTIONS}")
        copy_study(name)
    # The first of two processes leaves every other record missing.
    with mock.patch.dict(os.environ, RANK="0", WORLD_SIZE="2"):
        run_command(f"{scenarios.STUDY_COMMANDS['pairs']} -o half-finished {DEVICE_OPTIONS}")
    copy_study("half-finished")
    run_command(f"{scenarios.REFERENCE_STUDY_COMMAND} -o reference {DEVICE_OPTIONS}")
    copy_study("reference")


def record_artifacts():
    """Install randomly initialised networks, then run the released readers on files rebuilt from their headers."""
    import timm
    import torchvision
    from morphlab.downloads.catalogue import find_item
    from morphlab.downloads.installers import INSTALLERS
    from morphlab.files import ASSETS, fetched

    from morphlab.models.diffae import DiffAE
    from morphlab.models.iresnet import IResNet

    networks = {
        "diffae": DiffAE,
        "adaface": lambda: IResNet(adaface_variant=True),
        "elasticface": lambda: IResNet(adaface_variant=False),
        "lpips": lambda: torch.nn.ModuleDict({"features": torchvision.models.vgg16().features}),
        "resnet18": lambda: timm.create_model("resnet18"),
    }
    for name, create_network in networks.items():
        source = Path(name, "model.safetensors")
        (source.parent / "pretrained_model").mkdir(parents=True)
        if name == "adaface":
            (source.parent / "pretrained_model/model.yaml").write_text("color_space: BGR")
        save_file(create_network().state_dict(), source)
        INSTALLERS[name](replace(find_item(name), sha256=None), source, fetched(name))
        write_header(name, fetched(name))
        if name in scenarios.ARTIFACT_COMMANDS:
            scenarios.build_from_header(name, fetched(name))
            command = f"{scenarios.ARTIFACT_COMMANDS[name]} -o output.png"
            write_fixture(f"output/{name}.json", run_json_command(command))
            if name == "diffae":
                shutil.move("output.png", FIXTURES_DIRECTORY / "images/diffae.png")
        fetched(name).unlink()
    write_header("expression-basis", ASSETS / "expression.safetensors")


def record_detection_study():
    from morphlab.files import fetched

    scenarios.build_from_header("resnet18", fetched("resnet18"))
    # A study starts only in an empty directory, so the cached morphs are added once study.json exists.
    study = importlib.import_module("morphlab.studies.detection")
    gather = study.gather

    def gather_with_cached_morphs(*arguments):
        scenarios.create_detection_morphs(Path("detection"), ["dim-c", "dim-a", "fast-dim", "fast-dim-ode"])
        return gather(*arguments)

    with mock.patch.object(study, "gather", gather_with_cached_morphs):
        run_command(f"{scenarios.DETECTION_STUDY_COMMAND} -o detection {DEVICE_OPTIONS}")
    copy_study("detection")
    write_header("detector-weights", "detection/detector.safetensors")
    write_header("detector-fold", "detection/folds/000010.safetensors")
    scenarios.build_from_header("detector-weights", Path("detector.safetensors"))
    write_fixture("output/own-detector.json", run_json_command("detect morph.png --detector detector.safetensors"))


def record_compact_training():
    from morphlab.models.weights import load_compact, save_compact

    from morphlab.models.compact import CompactModel, CompactShape
    from morphlab.models.model import weights_path

    torch.manual_seed(0)
    model = CompactModel(CompactShape(widths=(4, 4, 4)))
    model.prior = load_compact(weights_path("compact")).prior
    save_compact(model, Path("start.safetensors"), {})
    run_command(f"{scenarios.COMPACT_TRAINING_COMMAND} -o run --steps 4")
    shutil.copytree("run", FIXTURES_DIRECTORY / "compact-run", dirs_exist_ok=True)
    command = "morph a.jpg b.jpg --model run/compact.safetensors -o output.png"
    write_fixture("output/own-compact.json", run_json_command(command))
    shutil.move("output.png", FIXTURES_DIRECTORY / "images/own-compact.png")
    run_command(f"{scenarios.COMPACT_TRAINING_COMMAND} -o run --steps 7")
    tensors = load_file("run/checkpoint.safetensors")
    resumed = {name: tensor for name, tensor in tensors.items() if name.startswith(("model/unet", "average/unet"))}
    save_file(resumed, FIXTURES_DIRECTORY / "compact-resumed.safetensors")


def record_demorphers():
    run_command(f"{scenarios.DEMORPHER_TRAINING_COMMAND} -o demorpher-run --steps 150")
    weights_path = "demorpher-run/demorpher.safetensors"
    for name, path in (("weights", "demorpher"), ("checkpoint", "checkpoint"), ("morphs", "morphs")):
        write_header(f"demorpher-{name}", f"demorpher-run/{path}.safetensors")
    tensors = load_file(weights_path)
    faces = {name: tensors[name] for name in ("mean", "components", "people")}
    save_file(faces, FIXTURES_DIRECTORY / "demorpher-faces.safetensors")
    for demorpher, option in (("trained", f"--demorpher {weights_path}"), ("shipped", "")):
        for name, photo in scenarios.DEMORPHER_INPUTS.items():
            output = run_json_command(f"demorph {photo} --truths a.jpg b.jpg {option}")
            write_fixture(f"output/demorph-{demorpher}-{name}.json", output)
    run_command(f"assess demorpher gallery --demorpher {weights_path} -o demorphing {DEVICE_OPTIONS}")
    copy_study("demorphing")


STEPS = {
    step.__name__.removeprefix("record_"): step
    for step in (
        record_flags,
        record_commands,
        record_calibration,
        record_artifacts,
        record_compact_training,
        record_demorphers,
        record_detection_study,
        record_studies,
    )
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", nargs="*", choices=STEPS, help="the fixtures to rewrite (default: all)")
    step_names = parser.parse_args().steps or STEPS
    archive = subprocess.check_output(["git", "archive", scenarios.RELEASED_COMMIT], cwd=PROJECT_ROOT)
    with tempfile.TemporaryDirectory() as temporary_directory, contextlib.chdir(temporary_directory):
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar_file:
            tar_file.extractall("released", filter="data")
        sys.path.insert(0, str(Path("released").resolve()))
        assert "morphlab" not in sys.modules, "The working tree's package was imported before the released one."
        os.environ["MORPHLAB_HOME"] = str(Path("data").resolve())
        create_source_images()
        scenarios.create_inputs(Path())
        scenarios.create_training_inputs(Path())
        for name in step_names:
            print(f"Recording {name}", flush=True)
            STEPS[name]()


if __name__ == "__main__":
    main()

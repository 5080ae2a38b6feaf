"""The inputs and commands that generate_fixtures.py runs with the released code, and the tests with the current code.

Everything here goes through the documented interface, so it runs unchanged on both.
"""

import contextlib
import io
import json
import shlex
import shutil
from pathlib import Path

from PIL import Image
from safetensors.torch import load_file

from helpers import PHOTO_A, PHOTO_B, PROBE_A, PROBE_B, get_example_path, run_cli
from tensor_headers import build_tensor_file

RELEASED_COMMIT = "0fec7eb"
FIXTURES_DIRECTORY = Path(__file__).parent / "fixtures"
# Reduced precision depends on the CPU, so every reference is computed in float32.
DEVICE_OPTIONS = "--device cpu --precision float32"

PAIR = "a.jpg b.jpg --second-a a2.jpg --second-b b2.jpg"
FEW_STEPS = "--forward-steps 4 --steps 3"
# Commands that write NAME.png.
IMAGE_COMMANDS = {
    "turbo": f"morph {PAIR} --figure figure.pdf",
    "landmark": "morph 'example:Man 1' 'example:Man 7' --preset landmark --blend 0.3",
    "registered": "morph a.jpg b.jpg --preset registered",
    "average": "morph 'example:Man 1:second' b.jpg --preset average",
    "dim-a": f"morph {PAIR} --preset dim-a {FEW_STEPS} --no-jump",
    "dim-c": f"morph {PAIR} --preset dim-c {FEW_STEPS} --blend 0.6",
    "unipc": f"morph {PAIR} {FEW_STEPS} --solver unipc --forward-solver ddim --grid log-snr --interpolation lerp "
    "--no-register --model compact",
    "noise": f"noise {PAIR} --level 0.3 --seed 7 --steps 3",
    "reconstruction": f"reconstruct a.jpg --forward-solver diffae --no-clamp --no-stride {FEW_STEPS}",
    "reference": "demorph morph.png --reference a2.jpg --strength 0.35 --truths a.jpg b.jpg",
}
# Commands whose result is their JSON.
TABLE_COMMANDS = {
    "compare": f"compare {PAIR} --settings turbo dim-a,solver=unipc,steps=3,forward_steps=4 --gain 8 -o figure.png",
    "sweep-blend": f"sweep blend {PAIR} {FEW_STEPS} --frames 3 --animation animation.gif -o figure.png",
    "sweep-n": f"sweep n {PAIR} {FEW_STEPS} --counts 2 -o figure.png",
    "sweep-time": f"sweep time {PAIR} {FEW_STEPS} -o figure.png",
    "reconstruction-table": "reconstruct a.jpg --table 2 4 --steps 2 --figure figure.png",
    "detect": "detect morph.png --live a2.jpg --figure figure.png",
}
STUDY_COMMANDS = {
    "pairs": "study class --pairs pairs.csv --settings landmark turbo,steps=2,forward_steps=2 --by gender",
    "paper": "study class --closest 1 --every 4 --paper",
    "morphs": "study class --morphs their-morphs --by gender --table class/people.csv",
}
DETECTION_STUDY_COMMAND = "assess detector ten-subjects --pairs 1 --steps 1 --backbone resnet18"
REFERENCE_STUDY_COMMAND = "assess reference class --pairs pairs.csv --every 3"
COMPACT_TRAINING_COMMAND = "train crops --aligned --start start.safetensors --batch 2 --seed 1 --device cpu"
DEMORPHER_TRAINING_COMMAND = "train gallery --network demorpher --batch 8 --first-photos --device cpu"
# The inputs of the de-morpher: a morph of two of its training subjects, and a bona fide photo.
DEMORPHER_INPUTS = {"morph": "morph.png", "bona-fide": "a2.jpg"}

SUBJECTS = ("Man 1", "Man 7", "Woman 1", "Woman 2")
DETECTION_SUBJECTS = tuple(f"{gender} {number}" for gender in ("Man", "Woman") for number in range(1, 6))


def read_fixture(name):
    return json.loads((FIXTURES_DIRECTORY / name).read_text())


def run_command(command):
    """Run a `morphlab` command line in this process, require status 0, and return its standard output."""
    with contextlib.redirect_stdout(io.StringIO()) as output:
        status = run_cli(*shlex.split(command))
    assert status == 0, f"`morphlab {command}` exited with status {status}"
    return output.getvalue()


def run_json_command(command):
    return json.loads(run_command(f"{command} {DEVICE_OPTIONS} --json"))


def copy_file(source, destination):
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, destination)


def create_inputs(directory):
    """Write the files that the commands name into `directory`."""
    morph_path = FIXTURES_DIRECTORY / "images/turbo.png"
    sources = {"a.jpg": PHOTO_A, "a2.jpg": PROBE_A, "b.jpg": PHOTO_B, "b2.jpg": PROBE_B, "morph.png": morph_path}
    sources["their-morphs/Man 1+Man 7.png"] = morph_path
    for name, source in sources.items():
        copy_file(source, directory / name)
    for name, subjects in (("class", SUBJECTS), ("ten-subjects", DETECTION_SUBJECTS)):
        for subject in subjects:
            shutil.copytree(get_example_path(subject).parent, directory / name / subject)
    (directory / "class/people.csv").write_text("name,gender\nMan 1,m\nMan 7,m\nWoman 1,f\nWoman 2,f\n")
    (directory / "pairs.csv").write_text("Man 1,Man 7\nWoman 1,Woman 2\nMan 1,Nobody\n")


def create_training_inputs(directory):
    """Write the training sets. They are aligned crops, because a checkpoint holds a checksum of the aligned pixels."""
    shutil.copytree(FIXTURES_DIRECTORY / "subjects", directory / "gallery")
    (directory / "crops").mkdir()
    for subject in SUBJECTS:
        with Image.open(directory / "gallery" / f"{subject}.png") as image:
            for angle in (0, 90, 180):
                image.rotate(angle).save(directory / "crops" / f"{subject} {angle:03}.png")


def create_detection_morphs(study_directory, presets):
    """Fill a detection study's morph cache for `presets` with copies of one image. Real morphs would take minutes."""
    for preset in presets:
        for fold in range(1, 6):
            copy_file(FIXTURES_DIRECTORY / "images/turbo.png", study_directory / f"morphs/{preset}/{fold}-001.png")


def build_from_header(name, path, known_tensors=None):
    return build_tensor_file(read_fixture(f"headers/{name}.json"), path, known_tensors)


def build_demorpher_weights(path):
    """Write the de-morpher of `SUBJECTS`. The tensors that hold their faces are the trained ones."""
    return build_from_header("demorpher-weights", path, load_file(FIXTURES_DIRECTORY / "demorpher-faces.safetensors"))


# For each downloaded file: a command that reads it from MORPHLAB_HOME.
ARTIFACT_COMMANDS = {
    "diffae": "noise a.jpg b.jpg --model diffae --level 0.02 --steps 1",
    "adaface": "morph a.jpg b.jpg --preset average --crop resize",
    "elasticface": "morph a.jpg b.jpg --preset average --crop five-point",
    "lpips": "morph a.jpg b.jpg --preset average --lpips",
}

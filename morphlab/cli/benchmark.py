"""Times every feature. Durations depend on the machine, so the targets are ratios within one run."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from PIL import Image, ImageOps

from morphlab.datasets.subjects import Subject, find_subjects
from morphlab.errors import InputError
from morphlab.lab import Lab
from morphlab.reporting.table import Table
from morphlab.tasks import run_to_completion

type _Feature = Callable[[Lab, Path, Path, Path], Any]

_LARGE_SIZE = (8000, 6000)
# Each feature as a library call, which receives the photos A, B and A2 (a probe of A), and as a command.
_FEATURES: dict[str, tuple[_Feature, str]] = {
    "morph": (lambda lab, a, b, _: lab.morph(a, b), "morph A B -o out.png"),
    "noise": (lambda lab, a, b, _: lab.inject_noise(a, b), "noise A B"),
    "compare": (
        lambda lab, a, b, _: lab.compare(a, b, "turbo", {"preset": "turbo", "solver": "unipc"}),
        "compare A B --settings turbo turbo,solver=unipc",
    ),
    "blend sweep": (lambda lab, a, b, _: lab.sweep_blend(a, b), "sweep blend A B"),
    "reconstruct": (lambda lab, a, *_: lab.reconstruct(a), "reconstruct A"),
    "SDeMorph": (lambda lab, a, *_: lab.demorph(a), "demorph A"),
    "de-morph, reference": (lambda lab, _, b, probe: lab.demorph(b, probe), "demorph B --reference A2"),
    "detect": (lambda lab, a, _, probe: lab.detect(a, probe), "detect A --live A2"),
}


def run_benchmarks(directory: Path, device: str | None, names: Collection[str]) -> Iterator[Table]:
    """Yield a table of timings for each benchmark in `names`: "ratios", "library" and "commands".

    Raises:
        InputError: `directory` has fewer than eight subjects with two photos each.
    """
    subjects = [subject for subject in find_subjects(directory) if subject.probes]
    if len(subjects) < 8:
        raise InputError(f"The benchmark needs eight subjects with two photos each; {directory} has {len(subjects)}.")
    lab = Lab("compact", device=device)
    if "ratios" in names:
        yield _measure_ratios(lab, subjects[2:8])
    with tempfile.TemporaryDirectory() as name:
        small, warmup = ([a.photo, b.photo, a.probes[0]] for a, b in (subjects[:2], subjects[2:4]))
        large = [write_enlarged_photo(path, Path(name, f"{index}.jpg")) for index, path in enumerate(small)]
        photo_sets = {"Small photos": small, "48 MP photos": large}
        if "library" in names:
            yield _measure_library(lab, photo_sets, warmup)
        if "commands" in names:
            yield _measure_commands(str(lab.device), photo_sets, Path(name))


def write_enlarged_photo(photo: Path, target: Path) -> Path:
    """Write `photo`, scaled and padded to 48 megapixels, to `target`, and return `target`."""
    with Image.open(photo) as image:
        ImageOps.pad(image.convert("RGB"), _LARGE_SIZE, color="gray").save(target, quality=90)
    return target


def _measure_seconds(function: Callable[..., object], *arguments: Any, **keywords: Any) -> float:
    start_time = time.perf_counter()
    function(*arguments, **keywords)
    return time.perf_counter() - start_time


def _measure_library(lab: Lab, photo_sets: Mapping[str, Sequence[Path]], warmup: Sequence[Path]) -> Table:
    def measure_feature(feature: _Feature, photos: Sequence[Path]) -> float:
        """The models are loaded and the caches are empty."""
        feature(lab, *warmup)
        lab.forget()
        return _measure_seconds(feature, lab, *photos)

    def measure_decoding(photos: Sequence[Path]) -> float:
        return sum(_measure_seconds(Image.open(path).load) for path in photos[:2])

    measures: dict[str, Callable[[Sequence[Path]], float]] = {
        name: partial(measure_feature, feature) for name, (feature, _) in _FEATURES.items()
    }
    measures["decoding two photos"] = measure_decoding
    rows = [[name, *(f"{measure(photos):.2f}" for photos in photo_sets.values())] for name, measure in measures.items()]
    return Table("Library: seconds from new photos to scores", ["", *photo_sets], rows, lab.describe())


def _measure_commands(device: str, photo_sets: Mapping[str, Sequence[Path]], directory: Path) -> Table:
    def measure_command(line: str, photos: Sequence[Path]) -> str:
        paths = dict(zip(("A", "B", "A2"), (str(path.resolve()) for path in photos), strict=False))
        command = [sys.executable, "-m", "morphlab", *(paths.get(word, word) for word in line.split())]
        return f"{_measure_seconds(subprocess.run, command, check=True, cwd=directory, stdout=subprocess.DEVNULL):.2f}"

    flags = f"--model compact --device {device}"
    rows = [["--help", measure_command("--help", []), ""]]
    rows += [
        [name, *(measure_command(f"{line} {flags}", photos) for photos in photo_sets.values())]
        for name, (_, line) in _FEATURES.items()
    ]
    rows.append(["study, three pairs", measure_command(f"study examples --closest 3 -o study {flags}", []), ""])
    return Table("Command line: seconds, start-up included", ["", *photo_sets], rows)


def _measure_ratios(lab: Lab, subjects: Sequence[Subject]) -> Table:
    faces = [lab.load_face(subject.photo) for subject in subjects]
    pairs = list(zip(faces[::2], faces[1::2], strict=True))
    lab.morph(*pairs[0])

    def measure_preset(preset: str, register: bool) -> float:
        timings = []
        for pair in pairs if preset == "turbo" else pairs[:1]:
            lab.forget()
            timings.append(lab.morph(*pair, preset, register=register).seconds)
        return median(timings)

    rows = []
    for label, register in (("with registration", True), ("without", False)):
        turbo = measure_preset("turbo", register)
        for preset in ("fast-dim-ode", "dim-a"):
            slow = measure_preset(preset, register)
            rows.append([f"{preset} over turbo, {label}", f"{slow:.2f}", f"{turbo:.2f}", f"{slow / turbo:.1f}"])
    encoding = run_to_completion(lab.get_morpher().encode_pair(*pairs[0], lab.create_settings())).seconds
    morphs = [lab.morph(*pairs[0], blend=blend) for blend in (0.2, 0.3, 0.4, 0.6, 0.7, 0.8)]
    total, decoding = median(m.seconds for m in morphs), median(m.solver_seconds - encoding for m in morphs)
    rows.append(["A blend change over its decoding", f"{total:.3f}", f"{decoding:.3f}", f"{total / decoding:.2f}"])
    return Table("Ratios, from an aligned pair to the image", ["", "Seconds", "Seconds", "Ratio"], rows)

"""Generates a detection study's morphs: diffusion in batches on the device, and registration in the worker pool."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched
from pathlib import Path

import numpy as np
import torch

from morphlab.evaluation.detection_samples import Pair, Sample, Split
from morphlab.evaluation.workers import Deferred, WorkerPool
from morphlab.faces.face import Face
from morphlab.faces.frame import Array, to_image
from morphlab.faces.registration import register_faces
from morphlab.io.tensor_files import TensorFormat
from morphlab.models.model import Model
from morphlab.models.tensors import to_pixel_arrays, to_tensor
from morphlab.morphing import dim
from morphlab.morphing.baselines import create_baseline_morph
from morphlab.morphing.presets import create_settings
from morphlab.morphing.settings import Settings
from morphlab.tasks import Progress, Task, run_subtask

LANDMARK = "landmark"
PAPER_TRAINING_PRESET = "dim-c"
PAPER_PRESETS = (PAPER_TRAINING_PRESET, "dim-a", "fast-dim", "fast-dim-ode")
_MORPHS_FORMAT = TensorFormat("detection-morphs", 1)
_CUDA_BATCH_SIZE = 48


@dataclass(frozen=True)
class Attack:
    """One way to morph a pair.

    Attributes:
        kind: Its name in the results.
        family: `LANDMARK` or the model's name. A family is left out of training as a whole.
        settings: The settings of its morphs.
        model: The diffusion autoencoder, if `settings` needs one.
    """

    kind: str
    family: str
    settings: Settings
    model: Model | None = None

    def select_pairs(self, pairs: Sequence[Pair]) -> list[Pair]:
        """Return the pairs to morph. The paper's presets are slow, so they get only those that Table VIII needs."""
        if self.kind not in PAPER_PRESETS:
            return list(pairs)
        test_pairs = [pair for pair in pairs if pair.split is Split.TEST]
        training_count = len(test_pairs) if self.kind == PAPER_TRAINING_PRESET else 0
        return test_pairs + [pair for pair in pairs if pair.split is Split.TRAINING and pair.rank < training_count]


def list_attacks(models: Sequence[Model], paper_model: Model | None) -> list[Attack]:
    """Return the two landmark attacks, three for each of `models`, and the paper's, unregistered, on `paper_model`."""
    attacks = [
        Attack(LANDMARK, LANDMARK, Settings(method="landmark")),
        Attack("spliced", LANDMARK, Settings(method="registered")),
    ]
    for model in models:
        variants = {
            f"turbo ({model.name})": create_settings(model.spec, "turbo", register=False),
            f"turbo ({model.name}, registered)": create_settings(model.spec, "turbo", register=True),
            f"ddim ({model.name})": create_settings(model.spec, "dim-a", register=False, forward_steps=20, steps=10),
        }
        attacks += [Attack(kind, model.name, settings, model) for kind, settings in variants.items()]
    if paper_model:
        attacks += [
            Attack(preset, paper_model.name, create_settings(paper_model.spec, preset, register=False), paper_model)
            for preset in PAPER_PRESETS
        ]
    return attacks


def generate_morphs(
    attacks: Sequence[Attack], pairs: Sequence[Pair], cache_directory: Path, pool: WorkerPool
) -> Task[list[Sample]]:
    """Morph `pairs` by each of `attacks`. The morphs of an attack are stored in `cache_directory`, and reused."""
    paths = {attack.kind: cache_directory / f"{number:02}.safetensors" for number, attack in enumerate(attacks)}

    def save_morphs(attack: Attack, frames: Sequence[Array]) -> None:
        tensors = {"morphs": torch.from_numpy(np.stack(frames))}
        _MORPHS_FORMAT.write(paths[attack.kind], tensors, {"synthetic": True, "kind": attack.kind})

    missing = [attack for attack in attacks if not _MORPHS_FORMAT.matches(paths[attack.kind])]
    pooled = [attack for attack in missing if attack.settings.register or not attack.model]
    # The workers register the pairs while the device runs the unregistered attacks.
    registrations = [pool.submit(_register_pair, *pair.faces) for pair in pairs if any(a.model for a in pooled)]
    unregistered = [attack for attack in missing if attack not in pooled]

    def run_unregistered(attack: Attack) -> Task[None]:
        inputs = [Deferred(partial(_get_frames, pair)) for pair in attack.select_pairs(pairs)]
        save_morphs(attack, (yield from _run_model(attack, inputs)))

    for attack in unregistered:
        if attack.kind not in PAPER_PRESETS:
            yield from run_unregistered(attack)
    outputs = {}
    for attack in pooled:
        outputs[attack.kind] = (yield from _run_model(attack, registrations)) if attack.model else [None] * len(pairs)
    settings = [attack.settings for attack in pooled]
    jobs = [
        pool.submit(_render_morphs, pair.faces, settings, decoded)
        for pair, *decoded in zip(pairs if pooled else [], *outputs.values(), strict=True)
    ]
    for attack in unregistered:
        if attack.kind in PAPER_PRESETS:
            yield from run_unregistered(attack)
    for done, job in enumerate(jobs):
        yield Progress("Compositing morphs", done, len(jobs))
        _ = job.value
    for number, attack in enumerate(pooled):
        save_morphs(attack, [job.value[number] for job in jobs])

    return [
        Sample(attack.kind, pair.split, pixels, pair.live)
        for attack in attacks
        for pair, pixels in zip(
            attack.select_pairs(pairs), _MORPHS_FORMAT.read(paths[attack.kind])[0]["morphs"].numpy(), strict=True
        )
    ]


def _run_model(attack: Attack, inputs: Sequence[Deferred[list[Array]]]) -> Task[list[Array]]:
    """Return the model's uint8 output for each pair of frames in `inputs`."""
    model, settings, outputs = attack.model, attack.settings, list[Array]()
    assert model
    for batch in batched(inputs, _CUDA_BATCH_SIZE if model.device.type == "cuda" else 1):
        progress = Progress(f"Morphing by {attack.kind}", len(outputs), len(inputs))
        images = to_tensor([pixels for job in batch for pixels in job.value]).to(model.device)
        latents = yield from run_subtask(progress, dim.encode(model, images, settings))
        blends = [dim.blend_latents(pair, settings.blend) for pair in dim.split_latents(latents, len(batch))]
        end = yield from run_subtask(progress, dim.decode(model, dim.concatenate_latents(blends), settings))
        outputs += list(to_pixel_arrays(end.x).round().astype(np.uint8))
    return outputs


def _get_frames(pair: Pair) -> list[Array]:
    return [face.pixels for face in pair.faces]


def _register_pair(a: Face, b: Face) -> list[Array]:
    registered = register_faces(a, b)
    return [registered.pixels_a, registered.pixels_b]


def _render_morphs(faces: tuple[Face, Face], settings: list[Settings], outputs: list[Array | None]) -> list[Array]:
    """Return one morph per item of `settings`: the composite of the model's output, or else the baseline."""
    # Registering again costs less than sending a registration's 10 MB between processes twice.
    registered = register_faces(*faces)
    morphs = [
        create_baseline_morph(*faces, item, registered) if output is None else registered.compose(item.blend, output)
        for item, output in zip(settings, outputs, strict=True)
    ]
    return [np.asarray(to_image(morph)) for morph in morphs]

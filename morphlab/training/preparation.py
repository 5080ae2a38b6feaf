"""Reads the photos of a `TrainingRequest`, and builds its trainer."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from morphlab.datasets.examples import EXAMPLES_DIRECTORY
from morphlab.datasets.index import SubjectIndex
from morphlab.datasets.pairs import read_pair_list
from morphlab.datasets.subjects import find_photos
from morphlab.demorphing.gallery import GALLERY_WEIGHTS
from morphlab.errors import InputError
from morphlab.faces.face import align_face
from morphlab.faces.frame import FRAME_SIZE, OVERSAMPLED_SIZE, Array, crop_frame
from morphlab.faces.landmarks import refine_landmarks
from morphlab.io.photos import read_photo
from morphlab.models.compact import load_compact
from morphlab.models.device import select_device
from morphlab.models.diffae_small import SmallDiffAE, load_diffae_small
from morphlab.models.registry import resolve_model
from morphlab.models.sdemorph import SHIPPED_WEIGHTS, BranchedUNet, load_sdemorph
from morphlab.recognition.scorer import Scorer
from morphlab.tasks import Progress, Task
from morphlab.training.compact import CompactTrainer
from morphlab.training.demorpher import DemorpherTrainer, select_held_out_pairs
from morphlab.training.diffae_small import SYNTHESIS_SIZE, SmallDiffAETrainer
from morphlab.training.loop import Trainer, seed_torch
from morphlab.training.request import TrainingRequest
from morphlab.training.synthesis import FaceBatch


def create_trainer(request: TrainingRequest, on_skip: Callable[[str], object]) -> Task[Trainer]:
    """Read the photos of `request` and build its trainer, which resumes a checkpoint in `request.output`.

    Args:
        request: The run's options.
        on_skip: Called with the reason for each photo that is skipped.

    Raises:
        InputError: There are too few usable photos, an option is invalid, or the checkpoint has other options.
    """
    device = select_device(request.device)
    if request.network == "demorpher":
        return (yield from _create_demorpher_trainer(request, device, on_skip))
    start = resolve_model(request.start)[1] if request.start else None
    frames = yield from read_frames(find_photos(request.directory, recursive=True), request.aligned, on_skip)
    arguments = request.output, device, request.batch, request.seed
    if request.network == "compact":
        return CompactTrainer(
            torch.from_numpy(np.stack(list(frames.values()))), *arguments, load_compact(start) if start else None
        )
    with seed_torch(request.seed, device):
        model = load_diffae_small(start) if start else SmallDiffAE(load_compact(resolve_model("compact")[1]))
    # The sources are larger than the synthesized faces, so that warping costs no sharpness.
    return SmallDiffAETrainer(_create_face_batch(frames, SYNTHESIS_SIZE * 5 // 4, request.masks), *arguments, model)


def read_frames(paths: Sequence[Path], aligned: bool, on_skip: Callable[[str], object]) -> Task[dict[Path, Array]]:
    """Return the aligned crop of each usable photo, as uint8 (512, 512, 3).

    Args:
        paths: The photos.
        aligned: Whether they are FFHQ crops already.
        on_skip: Called with the reason for each photo that is skipped.

    Raises:
        InputError: No photo is usable.
    """
    frames = {}
    for index, path in enumerate(paths):
        yield Progress("Reading photos", index, len(paths))
        try:
            photo = read_photo(path)
            if aligned and photo.pixels.width != photo.pixels.height:
                raise InputError(f"{photo.name} is not square, so it is not an aligned crop.")
            size = (OVERSAMPLED_SIZE, OVERSAMPLED_SIZE)
            frames[path] = np.array(photo.render(size) if aligned else crop_frame(align_face(photo).canvas))
        except InputError as error:
            on_skip(str(error))
    if not frames:
        raise InputError(f"Training needs photos of faces; none of the {len(paths)} files is usable.")
    return frames


def _resize(frame: Array, size: int) -> Image.Image:
    return Image.fromarray(frame).resize((size, size), Image.Resampling.LANCZOS)


def _create_face_batch(frames: dict[Path, Array], size: int, mask_directory: Path | None = None) -> FaceBatch:
    images = torch.from_numpy(np.stack([_resize(frame, size) for frame in frames.values()])).permute(0, 3, 1, 2) / 255
    landmarks = torch.from_numpy(np.stack([refine_landmarks(frame) for frame in frames.values()])).float()
    masks = torch.ones_like(images[:, :1])
    if mask_directory:
        for mask, path in zip(masks, frames, strict=True):
            image = read_photo(mask_directory / f"{path.stem}.png", "The mask").render((size, size))
            mask.copy_(torch.from_numpy(np.array(image.convert("L"))) / 255)
    return FaceBatch(images, landmarks, masks)


def _create_demorpher_trainer(
    request: TrainingRequest, device: torch.device, on_skip: Callable[[str], object]
) -> Task[Trainer]:
    if GALLERY_WEIGHTS.matches(request.output / "demorpher.safetensors"):
        raise InputError(
            f"{request.output} holds a gallery lookup, which needs no further training: use it with "
            f"--demorpher {request.output / 'demorpher.safetensors'}. Train SDeMorph in an empty directory."
        )
    with seed_torch(request.seed, device):
        size = request.from_scratch
        network = BranchedUNet(size) if size else load_sdemorph(Path(request.start or SHIPPED_WEIGHTS))[0]
    index = SubjectIndex(request.directory)
    entries = read_pair_list(request.hold_out, index) if request.hold_out else []
    if invalid := next((entry for entry in entries if entry.problem), None):
        raise InputError(f"{request.hold_out}, {invalid.location}: {invalid.problem}")
    names = {
        path: subject.name
        for subject in index.subjects
        for path in (subject.photo, *(() if request.first_photos else subject.probes))
    }
    frames = yield from read_frames(list(names), False, on_skip)
    subjects = [names[path] for path in frames]
    required = {frozenset(subject.name for subject in entry.subjects) for entry in entries}
    held_out = select_held_out_pairs(list(dict.fromkeys(subjects)), required, request.seed)
    scorer, embeddings = Scorer(device), dict[str, list[list[float]]]()
    for subject, frame in zip(subjects, frames.values(), strict=True):
        if (embedding := scorer.dlib_matcher.compute_embedding(_resize(frame, FRAME_SIZE))) is not None:
            embeddings.setdefault(subject, []).append(embedding.round(4).tolist())
    other_paths = find_photos(request.others or EXAMPLES_DIRECTORY, recursive=True)
    other_frames = yield from read_frames(other_paths, request.aligned, on_skip)
    return DemorpherTrainer(
        _create_face_batch(frames, network.image_size),
        subjects,
        _create_face_batch(other_frames, network.image_size, request.masks),
        held_out,
        request.output,
        device,
        request.batch,
        request.seed,
        network,
        {"embeddings": embeddings},
    )

"""Fine-tunes a single-image morph detector, with the paper's label smoothing."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from morphlab.detection.preprocessing import CROP_JPEG_QUALITY, CROP_SIZE, FACE_BOX
from morphlab.faces.face import Face
from morphlab.faces.frame import Array
from morphlab.models.detector import DetectorNetwork, create_pretrained_detector
from morphlab.models.device import translate_memory_errors
from morphlab.tasks import Progress, Task
from morphlab.training.degradations import compress_jpeg, degrade_randomly
from morphlab.training.distortions import jitter_color, sample_bernoulli, sample_uniform
from morphlab.training.loop import autocast, compute_rate_factor, seed_torch
from morphlab.training.optimizer import Optimizer
from morphlab.training.synthesis import FaceBatch, create_morphs
from morphlab.training.warping import compute_spline_flow, warp

_PEAK_LEARNING_RATE, _LABEL_SMOOTHING = 1e-3, 0.15
# A region is the face box with a margin. A window of it is degraded, and the window's center is resampled to a patch.
_MARGIN, _WINDOW_SIZE, _PATCH_SIZE = 16, 128, 112
_REGION = np.s_[..., FACE_BOX[1] - _MARGIN : FACE_BOX[3] + _MARGIN, FACE_BOX[0] - _MARGIN : FACE_BOX[2] + _MARGIN]
_NEIGHBOR_COUNT, _SYNTHESIS_BATCH_SIZE = 24, 64


def crop_regions(frames: Sequence[Array], device: torch.device) -> Tensor:
    """Return the part of each uint8 frame that training uses, as uint8 (N, 3, 176, 176) on `device`."""
    return torch.from_numpy(np.stack([frame.transpose(2, 0, 1)[_REGION] for frame in frames])).to(device)


def synthesize_regions(faces: Sequence[Face], count: int, device: torch.device) -> tuple[Tensor, list[Tensor]]:
    """Warp and blend random pairs of `faces` that have a similar shape.

    Args:
        faces: At least two faces of one source.
        count: The number of images of each kind.
        device: The device on which they are computed and returned.

    Returns:
        Faces that are only warped, and so are bona fide in texture; and landmark morphs with and without splicing,
        and self-morphs, which blend a face with its mirror image or with a distorted copy. All are as `crop_regions`
        returns them.
    """
    images = torch.stack([torch.from_numpy(face.pixels.astype(np.uint8)) for face in faces]).to(device).movedim(3, 1)
    landmarks = torch.from_numpy(np.stack([face.landmarks for face in faces])).float().to(device)
    source = FaceBatch(images, landmarks, torch.ones(len(faces), 1, 1, 1, device=device))
    neighbors = torch.cdist(landmarks.flatten(1), landmarks.flatten(1)).argsort()[:, 1 : _NEIGHBOR_COUNT + 1]
    regions = defaultdict(list)
    with seed_torch(0, device), translate_memory_errors():
        for indices in torch.split(torch.randint(len(faces), (count,), device=device), _SYNTHESIS_BATCH_SIZE):
            partners = neighbors[indices, torch.randint_like(indices, neighbors.shape[1])]
            a, b = (FaceBatch(f.images / 255, f.landmarks, f.masks) for f in (source[indices], source[partners]))
            blend, half = sample_uniform(0.35, 0.65, a.images), len(a) // 2
            # The inner lips coincide in a closed mouth, and would tear a spline.
            flow = compute_spline_flow(a.landmarks.lerp(b.landmarks, blend[..., 0])[:, :60], a.landmarks[:, :60])
            copy = a[:half].mirror() + FaceBatch(jitter_color(a.images, 0.3), a.landmarks, a.masks)[half:]
            batches = (
                warp(a.images, flow),
                create_morphs(a, b, blend, splice_probability=0, jitter=0.005),
                create_morphs(a, b, blend, splice_probability=1, jitter=0.005),
                create_morphs(a, copy, blend, splice_probability=0.5, jitter=0.04),
            )
            for index, batch in enumerate(batches):
                regions[index].append((255 * batch[_REGION]).round().byte())
    warped, *morphs = map(torch.cat, regions.values())
    return warped, morphs


def sample_patches(regions: Tensor) -> Tensor:
    """Return a randomly placed, degraded, flipped and scaled patch of each of `regions`, as the network's input."""
    count, device = len(regions), regions.device
    offsets = torch.randint(regions.shape[-1] - _WINDOW_SIZE + 1, (2, count, 1, 1, 1), device=device)
    rows, columns = offsets + torch.arange(_WINDOW_SIZE, device=device)
    strips = regions.gather(2, rows.mT.expand(count, 3, -1, regions.shape[-1]))
    images = degrade_randomly(strips.gather(3, columns.expand(count, 3, _WINDOW_SIZE, -1)) / 255)
    # The remaining steps imitate `crop_face_region`.
    scale = _PATCH_SIZE / _WINDOW_SIZE * (FACE_BOX[2] - FACE_BOX[0]) / CROP_SIZE * sample_uniform(0.88, 1.12, images)
    angle, flip = sample_uniform(-0.05, 0.05, images), 1 - 2 * sample_bernoulli(0.5, images)
    cosine, sine, zero = scale * angle.cos(), scale * angle.sin(), torch.zeros_like(scale)
    transforms = torch.cat([flip * cosine, -sine, zero, flip * sine, cosine, zero], 1).view(count, 2, 3)
    grid = F.affine_grid(transforms, [count, 3, _PATCH_SIZE, _PATCH_SIZE], align_corners=False)
    patches = F.grid_sample(images, grid, "bicubic", "reflection", align_corners=False).clamp(0, 1)
    return 2 * compress_jpeg(patches, CROP_JPEG_QUALITY + sample_uniform(-3, 3, patches), subsample=False) - 1


def train_detector(
    backbone: str, bona_fide: Sequence[Tensor], morphs: Sequence[Sequence[Tensor]], steps: int, batch_size: int
) -> Task[DetectorNetwork]:
    """Train on batches that are half bona fide, on the device of the images.

    Args:
        backbone: The name of an installed backbone.
        bona_fide: Sets of regions, which are sampled equally often.
        morphs: Families of sets of regions. The families are sampled equally often, as are the sets of a family.
        steps: The number of optimizer steps.
        batch_size: The number of patches per step.

    Returns:
        The network, in evaluation mode.
    """
    regions = torch.cat([*bona_fide, *(group for family in morphs for group in family)])
    device, bona_fide_count = regions.device, sum(map(len, bona_fide))
    bona_fide_weights, morph_weights = _compute_weights([bona_fide]), _compute_weights(morphs)
    with seed_torch(0, device):
        network = create_pretrained_detector(backbone).to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        half_count = steps * ((batch_size + 1) // 2)
        halves = [
            weights.multinomial(half_count, True).view(steps, -1) for weights in (bona_fide_weights, morph_weights)
        ]
    batches, optimizer = torch.cat([halves[0], bona_fide_count + halves[1]], 1).to(device), Optimizer(network)
    labels = (batches[0] >= bona_fide_count) * (1 - _LABEL_SMOOTHING) + _LABEL_SMOOTHING / 2
    for step, indices in enumerate(batches):
        with translate_memory_errors():
            with seed_torch(step, device):
                patches = sample_patches(regions[indices]).contiguous(memory_format=torch.channels_last)
            with autocast(device):
                logits = network(patches).mean((1, 2, 3))
            loss = F.binary_cross_entropy_with_logits(logits, labels)
            optimizer.step(loss, _PEAK_LEARNING_RATE * compute_rate_factor(step, steps, decay_fraction=0.7))
        yield Progress("Training", step + 1, steps)
    trained: DetectorNetwork = network.eval().requires_grad_(False)
    return trained


def _compute_weights(families: Sequence[Sequence[Tensor]]) -> Tensor:
    return torch.cat(
        [torch.full([len(group)], 1 / len(group) / len(family)) for family in families for group in family]
    )

"""Batched thin-plate warps and soft masks on the training device. Coordinates span [-1, 1] over the aligned crop."""

import torch
from torch import Tensor
from torch.nn import functional as F

FIELD_SIZE = 64  # smooth fields are computed at this size, and upsampled


def create_grid(size: int, device: torch.device) -> Tensor:
    """Return the (x, y) of each pixel center, shaped (size, size, 2)."""
    return F.affine_grid(torch.eye(2, 3, device=device)[None], [1, 1, size, size], align_corners=False)[0]


def upsample(fields: Tensor, size: int) -> Tensor:
    """Resize smooth (N, C, H, W) `fields` to `size` pixels."""
    return F.interpolate(fields, size, mode="bilinear")


def blur(images: Tensor, sigma: float) -> Tensor:
    """Apply a Gaussian filter of `sigma` pixels."""
    # Importing torchvision takes seconds, and `Lab` imports this module.
    from torchvision.transforms.v2.functional import gaussian_blur

    blurred: Tensor = gaussian_blur(images, [2 * round(2.5 * sigma) + 1] * 2, [sigma] * 2)
    return blurred


def compute_spline_flow(target: Tensor, source: Tensor, size: int = 256) -> Tensor:
    """Return the thin-plate flow (N, 2, 64, 64) that moves the points `source` (N, K, 2) onto `target`.

    It is evaluated at every fourth pixel of an image of `size` pixels.
    """
    anchors = 2.1 * create_grid(3, target.device).flatten(0, 1)
    centers = torch.cat([target, torch.cat([anchors[:4], anchors[5:]]).expand(len(target), -1, -1)], dim=1)

    def evaluate_basis(points: Tensor) -> Tensor:
        squared_distance = (points[:, :, None] - centers[:, None]).square().sum(-1)
        return torch.cat([torch.xlogy(squared_distance, squared_distance) / 2, F.pad(points, (1, 0), value=1)], dim=-1)

    rows = evaluate_basis(centers)
    system = torch.cat([rows, F.pad(rows[..., -3:].mT, (0, 3))], dim=1)
    system.diagonal(dim1=1, dim2=2)[:, :-3] += 3e-3  # smoothing, since landmarks may nearly coincide
    coefficients = torch.linalg.solve_ex(system, F.pad(source - target, (0, 0, 0, 11)))[0]
    flow: Tensor = evaluate_basis(create_grid(size // 4, target.device).view(1, -1, 2).expand(len(target), -1, -1))
    return upsample(torch.unflatten((flow @ coefficients).mT, 2, (size // 4, size // 4)), FIELD_SIZE)


def warp(images: Tensor, flow: Tensor, size: int = 256) -> Tensor:
    """Sample `images` in [0, 1] at each position of a grid of `size` pixels, plus `flow`."""
    grid = create_grid(size, flow.device) + upsample(flow, size).permute(0, 2, 3, 1)
    return F.grid_sample(images, grid, "bicubic", "reflection", align_corners=False).clamp(0, 1)


def create_proximity_mask(points: Tensor, radius: float) -> Tensor:
    """Return a soft mask (N, 1, 64, 64) that is 1 within `radius` of any of `points` (N, K, 2)."""
    distance = torch.cdist(create_grid(FIELD_SIZE, points.device).view(1, -1, 2).expand(len(points), -1, -1), points)
    return blur(((radius - distance.amin(-1)) / 0.06 + 0.5).clamp(0, 1).view(-1, 1, FIELD_SIZE, FIELD_SIZE), 1.0)


def create_face_mask(landmarks: Tensor) -> Tensor:
    """Return a soft mask (N, 1, 64, 64) of the face from the forehead to the chin."""
    jaw, nose_tip = landmarks[:, :17], landmarks[:, 30:31]
    forehead = torch.stack([landmarks[:, 18:26, 0], landmarks[:, 18:26, 1] - 0.13], dim=-1)
    cheeks = [jaw.lerp(nose_tip, 0.15), jaw.lerp(nose_tip, 0.45)]
    return create_proximity_mask(torch.cat([landmarks[:, 17:], forehead, *cheeks], dim=1), 0.12)


def sample_outline_flow(landmarks: Tensor, scale: float) -> Tensor:
    """Return a smooth random flow that is zero in the face, and so varies the outline of hair, ears and neck."""
    flow = F.interpolate(torch.randn(len(landmarks), 2, 6, 6, device=landmarks.device), FIELD_SIZE, mode="bicubic")
    return scale * flow * (1 - blur(create_proximity_mask(landmarks, 0.2), 3.0))


def find_outline_points(masks: Tensor) -> Tensor:
    """Return 13 points (N, 13, 2) at which rays from the center leave the foreground `masks`, from ear to ear."""
    angles = torch.linspace(-0.1, 1.1, 13, device=masks.device) * torch.pi
    directions = torch.stack([angles.cos(), -angles.sin()], dim=-1)
    rays = directions[:, None] * torch.linspace(0, 1.2, 48, device=masks.device)[:, None]
    coverage = F.grid_sample(masks, rays.expand(len(masks), -1, -1, -1), align_corners=False)[:, 0].mean(-1)
    return (1.2 * coverage).clamp(min=0.62)[..., None] * directions

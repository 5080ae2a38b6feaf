"""Interpolation between two noise tensors."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

type Interpolation = Callable[[Tensor, Tensor, float], Tensor]


def lerp(u: Tensor, v: Tensor, blend: float) -> Tensor:
    """Interpolate linearly: (1 - blend) u + blend v."""
    return u.lerp(v, blend)


def slerp(u: Tensor, v: Tensor, blend: float) -> Tensor:
    """Interpolate along the arc from `u` to `v`, which preserves the norm that `lerp` reduces."""
    from torch.nn.functional import cosine_similarity

    cosine = float(cosine_similarity(u.cpu().double().flatten(), v.cpu().double().flatten(), dim=0))
    theta = math.acos(max(-1.0, min(1.0, cosine)))
    if math.sin(theta) < 1e-3:
        return lerp(u, v, blend)
    return (math.sin((1 - blend) * theta) * u + math.sin(blend * theta) * v) / math.sin(theta)


INTERPOLATIONS: dict[str, Interpolation] = {"slerp": slerp, "lerp": lerp}

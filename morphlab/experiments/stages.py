"""The intermediate values of one diffusion morph, for explaining the pipeline."""

from dataclasses import dataclass

from torch import Tensor

from morphlab.experiments.results import MorphResult
from morphlab.faces.frame import Array
from morphlab.faces.registration import RegisteredPair
from morphlab.models.tensors import to_pixel_arrays
from morphlab.morphing import dim
from morphlab.morphing.morpher import Morpher
from morphlab.tasks import Task


@dataclass(frozen=True, eq=False)
class MorphStages:
    """A DiM morph and what preceded it.

    Attributes:
        morph: The morph, with its x_T and scores.
        registered: The pair's registration, or None if the settings skip it.
        z: The semantic codes of A, the blend and B.
        decoded: The model's output before compositing, or None if the morph is that output.
    """

    morph: MorphResult
    registered: RegisteredPair | None
    z: tuple[Tensor, Tensor, Tensor]
    decoded: Array | None


def compute_stages(morph: MorphResult, morpher: Morpher) -> Task[MorphStages]:
    """Recover the stages of `morph`, whose method must be "dim", from the caches of `morpher` where possible."""
    pair, settings = morph.request.pair, morph.settings
    registered = morpher.prepare_input((pair.a.face, pair.b.face), settings).registered
    latents = yield from morpher.encode_pair(pair.a.face, pair.b.face, settings)
    blended = dim.blend_latents(latents, settings.blend, settings.interpolation, settings.z_blend)
    decoded = to_pixel_arrays((yield from dim.decode(morpher.model, blended, settings)).x)[0] if registered else None
    return MorphStages(morph, registered, (latents.z[:1], blended.z, latents.z[1:]), decoded)

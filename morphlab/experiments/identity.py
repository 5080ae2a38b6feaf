"""The pipeline that crosses the two parts of the latent code, to show which of them carries identity."""

from dataclasses import replace

import torch

from morphlab.experiments.generation import create_probes, get_runtime
from morphlab.experiments.requests import IdentityRequest
from morphlab.experiments.results import IdentityResult, ScoredImage
from morphlab.faces.frame import to_image
from morphlab.io.provenance import mark_synthetic
from morphlab.models.tensors import to_channels_last_arrays, to_pixel_arrays
from morphlab.morphing import dim
from morphlab.morphing.morpher import Morpher
from morphlab.recognition.scorer import Scorer
from morphlab.tasks import Progress, Task, run_subtask


def run_identity_grid(request: IdentityRequest, morpher: Morpher, scorer: Scorer) -> Task[IdentityResult]:
    """Decode each z of `request.z_blends` from each x_T. The preview is the grid without scores."""
    settings, pair = request.settings, request.pair
    latents = yield from morpher.encode_pair(pair.a.face, pair.b.face, settings)
    blend = dim.blend_latents(latents, settings.blend, settings.interpolation)
    x_T = torch.cat([latents.x[:1], blend.x, latents.x[1:], dim.sample_noise(blend.x, settings.seed)])
    rows = []
    for index, z_blend in enumerate(request.z_blends):
        z = dim.blend_latents(latents, settings.blend, settings.interpolation, z_blend).z
        task = dim.decode(morpher.model, dim.LatentState(torch.cat([z] * len(x_T)), x_T), settings)
        end = yield from run_subtask(Progress("Decoding row", index, len(request.z_blends)), task)
        record = {"z_blend": z_blend, "sampler": settings.get_effective_values()}
        images = (mark_synthetic(to_image(pixels), "face morph", record) for pixels in to_pixel_arrays(end.x))
        rows.append(tuple(map(ScoredImage, images)))
    result = IdentityResult(request, tuple(rows), to_channels_last_arrays(x_T), get_runtime(morpher.model, scorer))
    probes = create_probes(pair)
    for index, row in enumerate(rows):
        yield Progress("Scoring row", index, len(rows), None if index else result)
        rows[index] = tuple(ScoredImage(cell.image, scorer.score(cell.image, probes)) for cell in row)
    return replace(result, rows=tuple(rows))

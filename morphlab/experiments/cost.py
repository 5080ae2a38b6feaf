"""The cost of a request, in single-image evaluations of its model."""

from morphlab.experiments import requests
from morphlab.experiments.comparison import NOISE_LEVELS
from morphlab.experiments.reconstruction import list_table_settings
from morphlab.experiments.sampling import CONVERGED_STEPS, list_sweep_settings
from morphlab.morphing.morpher import Morpher
from morphlab.morphing.presets import create_settings


def count_passes(request: requests.Request, morpher: Morpher) -> int:
    """Estimate the evaluations that `request` needs. Only those of its first morph allow for the cache of `morpher`."""
    match request:
        case requests.CompareRequest(pair=pair):
            return morpher.count_passes(pair.a.face, pair.b.face, *request.settings)
        case requests.MorphRequest(pair=pair):
            return morpher.count_passes(pair.a.face, pair.b.face, request.settings)
        case requests.BlendSweepRequest(settings=settings):
            per_frame = settings.uses_model * (settings.steps + 2 * settings.forward_steps * settings.pre_morph)
            return count_passes(request.create_morph_request(), morpher) + request.frames * per_frame
        case requests.StepSweepRequest():
            decoding = CONVERGED_STEPS + sum(settings.steps for settings in list_sweep_settings(request))
            return count_passes(request.create_morph_request(), morpher) + decoding
        case requests.TraceRequest(settings=settings):
            return 2 * settings.forward_steps + settings.steps
        case requests.IdentityRequest(settings=settings):
            return 2 * settings.forward_steps + 12 * settings.steps
        case requests.NoiseRequest(settings=settings):
            return 3 * settings.forward_steps + (len(NOISE_LEVELS) + 3) * settings.steps
        case requests.ReconstructRequest(settings=settings):
            return settings.forward_steps + settings.steps
        case requests.ReconstructionTableRequest():
            return sum(settings.forward_steps + settings.steps for settings in list_table_settings(request))
    passes = count_passes(request.image, morpher) if isinstance(request.image, requests.MorphRequest) else 0
    if isinstance(request, requests.DemorphRequest) and request.reference:
        settings = create_settings(morpher.model.spec)
        passes += 2 * settings.forward_steps + settings.steps
    return passes

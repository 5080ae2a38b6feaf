"""A model with one weight and a closed-form denoiser, for page tests that need many results."""

from torch.nn import functional as F

from morphlab.diffusion.schedule import get_noise_level
from morphlab.io.tensor_files import TensorFormat
from morphlab.models.registry import MODELS, ModelSpec

WEIGHTS_FORMAT = TensorFormat("stand-in-weights", 1)


class StandInModel:
    """z is a thumbnail, and the remaining detail is white Gaussian noise of the stored variance."""

    z_is_thumbnail = True

    def __init__(self, path):
        self.variance = WEIGHTS_FORMAT.read(path)[0]["variance"]

    def encode(self, images):
        return F.avg_pool2d(images, 8)

    def denoise(self, x_t, t, z):
        level, mean = get_noise_level(t), F.interpolate(z, scale_factor=8)
        gain = level.alpha * self.variance / (level.alpha**2 * self.variance + level.sigma**2)
        return mean + gain * (x_t - level.alpha * mean)

    def optimize_for_inference(self, device, dtype):
        self.variance = self.variance.to(device)


def register_stand_in_model(monkeypatch, name, weights):
    """Register a `StandInModel` for the duration of the test. `weights` is a path or an `Artifact`."""
    turbo_overrides = {"forward_steps": 4, "steps": 4}
    spec = ModelSpec(name, name, "A stand-in.", weights, WEIGHTS_FORMAT.name, StandInModel, "turbo", turbo_overrides)
    monkeypatch.setitem(MODELS._entries, name, spec)

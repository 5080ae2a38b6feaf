"""Compares a GPU's results with the CPU's. Skipped without a GPU."""

import copy
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from benchmarks.synthetic_weights import create_synthetic_diffae, create_synthetic_image
from morphlab.errors import DeviceMemoryError
from morphlab.models.device import disable_tf32, select_device, select_dtype, translate_memory_errors
from morphlab.models.iresnet import IResNet
from morphlab.models.model import Model, load_model
from morphlab.models.registry import MODELS
from morphlab.morphing import dim
from morphlab.morphing.presets import create_settings
from morphlab.tasks import run_to_completion
from morphlab.training.compact import CompactTrainer

DEVICE, CPU = select_device(), torch.device("cpu")
pytestmark = pytest.mark.skipif(DEVICE == CPU, reason="requires a GPU")


def compute_relative_error(result, expected):
    return float((result.cpu() - expected).norm() / expected.norm())


def create_faces(size):
    return torch.cat([create_synthetic_image(size), create_synthetic_image(size).flip(3)])


def create_morph(model, size, **changes):
    settings = create_settings(MODELS.get("diffae"), "turbo", **changes)
    latents = run_to_completion(dim.encode(model, create_faces(size).to(model.device), settings))
    assert (latents.x.dtype, latents.x.device.type) == (torch.float32, model.device.type)
    return run_to_completion(dim.decode(model, dim.blend_latents(latents, 0.5), settings)).x


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-3), ("auto", 2e-2)])
def test_compact_morph(precision, tolerance):
    expected = create_morph(load_model("compact", CPU, "float32"), 256)
    assert compute_relative_error(create_morph(load_model("compact", DEVICE, precision), 256), expected) < tolerance


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-3), ("auto", 2e-2)])
def test_diffae_pass_and_morph(precision, tolerance):
    reference, x = create_synthetic_diffae(), create_faces(64)
    optimized = copy.deepcopy(reference)
    dtype = select_dtype(DEVICE, precision)
    optimized.optimize_for_inference(DEVICE, dtype)
    with disable_tf32():
        noise = optimized.predict_noise(x.to(DEVICE), 100, optimized.encode(x.to(DEVICE)))
    assert compute_relative_error(noise, reference.predict_noise(x, 100, reference.encode(x))) < tolerance
    model = Model("diffae", MODELS.get("diffae"), optimized, DEVICE, dtype, "diffae", MODELS.get("diffae").weights_path)
    assert create_morph(model, 64, steps=3, forward_steps=3).isfinite().all()


def test_threads_that_share_a_model_get_their_own_results():
    model = load_model("compact", DEVICE)

    def denoise_batch(index):
        x = create_faces(256)[: 1 + index % 2].roll(7 * index, 3).to(DEVICE)
        return model.denoise(x, 20 + 10 * index, model.encode(x))

    with ThreadPoolExecutor(8) as pool:
        concurrent_results = list(pool.map(denoise_batch, range(24)))
    assert all(
        torch.allclose(result, denoise_batch(index), atol=1e-5) for index, result in enumerate(concurrent_results)
    )


@disable_tf32()
def test_iresnet():
    network, x = IResNet(False).eval().requires_grad_(False), create_faces(112)
    expected = network(x)
    assert compute_relative_error(network.to(DEVICE, memory_format=torch.channels_last)(x.to(DEVICE)), expected) < 1e-3


def test_training_learns_and_resumes(tmp_path):
    images = torch.cat([create_synthetic_image(256).roll(9 * index, 3) for index in range(10)])
    images = ((images + 1) * 127.5).byte().permute(0, 2, 3, 1).contiguous()
    list(CompactTrainer(images, tmp_path, DEVICE, batch_size=2).run(30))
    *_, report = CompactTrainer(images, tmp_path, DEVICE, batch_size=2).run(80)
    assert report.held_out_loss < 1


@pytest.mark.skipif(DEVICE.type != "cuda", reason="requires CUDA")
def test_gpu_is_usable_after_out_of_memory_error():
    with pytest.raises(DeviceMemoryError, match="ran out of memory"), translate_memory_errors():
        torch.empty(2**40, device=DEVICE)
    assert torch.ones(3, device=DEVICE).sum() == 3

"""Our DiffAE against the official code's outputs on synthetic weights. MORPHLAB_GOLDEN_256=1 adds the 256 px cases."""

import copy
import json
import os
import sys
import types

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from benchmarks.synthetic_weights import create_synthetic_diffae, create_synthetic_image
from morphlab import InputError, Lab
from morphlab.diffusion.grids import get_forward_levels, get_strided_levels
from morphlab.diffusion.schedule import CLEAN
from morphlab.diffusion.solvers import SOLVERS, integrate
from morphlab.experiments.requests import MorphRequest, PairInput
from morphlab.models.diffae import load_diffae
from morphlab.morphing.presets import find_preset

from fakes import create_constant_diffae
from helpers import PHOTO_A, PHOTO_B, SHARED_DIRECTORY, requires_shared_data

requires_golden_256 = pytest.mark.skipif(not os.environ.get("MORPHLAB_GOLDEN_256"), reason="set MORPHLAB_GOLDEN_256=1")
IMAGE_SIZES = [64, pytest.param(256, marks=requires_golden_256)]


@pytest.fixture(scope="module")
def network():
    """DiffAE in the memory layout that inference uses."""
    network = create_synthetic_diffae()
    network.optimize_for_inference(torch.device("cpu"), torch.float32)
    return network


@pytest.fixture(scope="module")
def golden():
    return np.load(SHARED_DIRECTORY / "reference/diffae_ffhq256_golden.npz")


def compute_max_error(image, expected):
    stored = image[0] if image.shape[-1] == 64 else image[0, :, ::5, ::5]
    return np.abs(stored.numpy() - expected).max()


@pytest.mark.slow
@requires_shared_data
def test_tensor_names_shapes_and_synthetic_weights(network, golden):
    keys, state = (
        json.loads((SHARED_DIRECTORY / "reference/diffae_ffhq256_keys.json").read_text()),
        network.state_dict(),
    )
    assert {name: list(tensor.shape) for name, tensor in state.items()} == keys
    assert [state[name].flatten()[-1] for name in keys] == pytest.approx(golden["weights_last"], abs=1e-7)


@pytest.mark.slow
@requires_shared_data
@pytest.mark.parametrize("size", [64, 256])
def test_semantic_code(network, golden, size):
    assert compute_max_error(create_synthetic_image(size), golden[f"x_{size}"]) < 1e-6
    assert np.abs(network.encode(create_synthetic_image(size))[0].numpy() - golden[f"z_{size}"]).max() < 5e-5


@pytest.mark.slow
@requires_shared_data
@pytest.mark.parametrize("size", IMAGE_SIZES)
def test_every_block_and_the_predicted_noise(network, golden, size):
    activations, x = [], create_synthetic_image(size)

    def record_activation(module, inputs, output):
        activations.append(output.flatten()[100003 * np.arange(128) % output.numel()].numpy())

    hooks = [network.get_submodule(name).register_forward_hook(record_activation) for name in golden["tap_names"]]
    z = network.encode(x)
    noise_at_t10 = network.predict_noise(x, 10, z)
    for hook in hooks:
        hook.remove()
    assert golden["tap_names"][np.abs(activations - golden[f"taps_{size}"]).max(1) > 5e-5].tolist() == []
    assert compute_max_error(noise_at_t10, golden[f"eps_t10_{size}"]) < 5e-5
    assert compute_max_error(network.predict_noise(x, 900, z), golden[f"eps_t900_{size}"]) < 5e-5


@pytest.mark.slow
@requires_shared_data
@pytest.mark.parametrize("size", IMAGE_SIZES)
def test_encode_and_render_through_our_solvers(network, golden, size):
    z = network.encode(create_synthetic_image(size))

    def solve(x, levels):
        return list(integrate(lambda x_t, t: network.denoise(x_t, t, z), x, levels, SOLVERS.get("diffae")))[-1]

    x_T = solve(create_synthetic_image(size), get_forward_levels("strided", 4, jump=True))
    assert compute_max_error(x_T, golden[f"xT_{size}"]) < 2e-4
    assert (
        compute_max_error((solve(x_T, [*get_strided_levels(4)[::-1], CLEAN]) + 1) / 2, golden[f"render_{size}"]) < 2e-3
    )


@pytest.mark.slow
def test_output_is_batch_invariant_and_close_in_bfloat16(network):
    x = torch.cat([create_synthetic_image(64), create_synthetic_image(64).flip(3)])
    # Emulated bfloat16 is slow, so the U-Net runs at its smallest size.
    x, z = x[..., ::2, ::2], network.encode(x)
    batched = network.predict_noise(x, 100.5, z)
    assert torch.allclose(batched[1:], network.predict_noise(x[1:], 100.5, z[1:]), atol=1e-4)
    bfloat16_network = copy.deepcopy(network)
    bfloat16_network.optimize_for_inference(torch.device("cpu"), torch.bfloat16)
    assert bfloat16_network.denoise(x, 100.5, z).dtype == torch.float32
    assert (bfloat16_network.predict_noise(x, 100.5, z) - batched).norm() < 0.03 * batched.norm()


def create_training_state():
    extras = {"x_T": torch.zeros(2), "conds_mean": torch.zeros(2), "ema_model.latent_net.0.weight": torch.zeros(2)}
    return create_constant_diffae(1.0, "model.") | create_constant_diffae(0.5, "ema_model.") | extras


def save_lightning_checkpoint(path, monkeypatch):
    name = "pytorch_lightning.callbacks.model_checkpoint"
    key = type("ModelCheckpoint", (), {"__module__": name})
    with monkeypatch.context() as patch:
        for module in ("pytorch_lightning", "pytorch_lightning.callbacks", name):
            patch.setitem(sys.modules, module, types.SimpleNamespace(ModelCheckpoint=key))
        torch.save({"epoch": 3, "callbacks": {key: {"best": 1.0}}, "state_dict": create_training_state()}, path)


LAYOUTS = {
    "last.ckpt": save_lightning_checkpoint,
    "model.pt": lambda path, _: torch.save(create_training_state(), path),
    "ema.safetensors": lambda path, _: save_file({k: v.half() for k, v in create_constant_diffae(0.5).items()}, path),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_loads_the_ema_weights(name, tmp_path, monkeypatch):
    LAYOUTS[name](tmp_path / name, monkeypatch)
    assert all((weight == 0.5).all() for weight in load_diffae(tmp_path / name).parameters())
    (tmp_path / name).unlink()


@pytest.mark.parametrize("change", [{"out.2.bias": None}, {"out.2.bias": torch.zeros(4)}, {"extra": torch.zeros(1)}])
def test_loading_is_strict(change, tmp_path):
    torch.save(create_constant_diffae(0.0) | change, tmp_path / "w.pt")
    with pytest.raises(InputError, match="does not contain the weights of DiffAE"):
        load_diffae(tmp_path / "w.pt")


@pytest.mark.parametrize(
    ("is_zip", "message"), [(True, "not a checkpoint of plain tensors"), (False, "older than PyTorch 1.6")]
)
def test_pickled_code_is_not_run(tmp_path, is_zip, message):
    class CreatesDirectory:
        def __reduce__(self):
            return os.makedirs, (str(tmp_path / "executed"),)

    torch.save({"state_dict": CreatesDirectory()}, tmp_path / "w.ckpt", _use_new_zipfile_serialization=is_zip)
    with pytest.raises(InputError, match=message):
        load_diffae(tmp_path / "w.ckpt")
    assert not (tmp_path / "executed").exists()


@pytest.mark.slow
def test_lab_estimates_cpu_time_and_morphs_with_diffae(tmp_path):
    torch.save(create_constant_diffae(0.0), tmp_path / "zero.pt")
    lab = Lab(tmp_path / "zero.pt", device="cpu")
    spec, default, turbo = lab.get_model_spec(), lab.create_settings(), lab.create_settings("turbo")
    assert (find_preset(default, spec), default.register) == ("fast-dim-ode", False)
    assert (turbo.steps, turbo.grid, find_preset(turbo, spec)) == (10, "log-snr", "turbo")

    pair = PairInput(a=lab.load_input(PHOTO_A), b=lab.load_input(PHOTO_B))
    request = MorphRequest(model=lab.default_model, pair=pair, settings=default)
    assert lab.estimate_seconds(request) == pytest.approx(250 * lab.get_model().seconds_per_pass)
    assert not lab.estimate_seconds(request.replace(settings=lab.create_settings("landmark")))

    # With zero predicted noise the solvers only rescale, so blend=0 must reproduce face A.
    result = lab.morph(PHOTO_A, PHOTO_B, blend=0, steps=1, forward_steps=1)
    assert (result.nfe, result.record["model"]) == (2, "diffae (zero.pt)")
    assert np.abs(np.asarray(result.image, dtype=int) - result.face_a).max() <= 1

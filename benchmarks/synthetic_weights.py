"""Deterministic synthetic weights and images, for testing and timing networks without their trained weights."""

import math
import zlib

import numpy as np
import torch


def create_synthetic_tensor(name, shape):
    """Return float32 values seeded by `name`, scaled so that activations keep their magnitude."""
    uniform = 2 * np.random.default_rng(zlib.crc32(name.encode("ascii"))).random(shape) - 1
    if len(shape) > 1:
        gain = 0.5 if "emb_layers" in name or "out_layers" in name else 1.0
        values = gain * math.sqrt(3 / math.prod(shape[1:])) * uniform
    else:
        values = 1 + 0.2 * uniform if name.endswith("weight") else 0.1 * uniform
    return torch.as_tensor(values).float()


def create_synthetic_diffae():
    """Return DiffAE in evaluation mode, with `create_synthetic_tensor` for every weight."""
    # tests/compatibility/generate_fixtures.py imports this module before it selects which `morphlab` to import.
    from morphlab.models.diffae import DiffAE

    with torch.device("meta"):
        network = DiffAE()
    weights = {name: create_synthetic_tensor(name, tensor.shape) for name, tensor in network.state_dict().items()}
    network.load_state_dict(weights, assign=True)
    return network.eval().requires_grad_(False)


def create_synthetic_image(size):
    """Return a (1, 3, size, size) test pattern in [-1, 1]."""
    channel, row, column = np.ogrid[:3, :size, :size]
    waves = 0.6 * np.sin(7 * column / size + 2 * channel) * np.cos(5 * row / size - channel)
    texture = (3 * row + 5 * column + 7 * channel + row * column) % 17 / 8 - 1
    return torch.from_numpy(waves + 0.4 * texture).float()[None]

"""Describes a safetensors file by its header, and rebuilds a file of the same layout from that description.

Most weights files are too large to commit. Their headers hold everything that a reader depends on: the metadata, and
each tensor's name, dtype and shape.
"""

import json
import struct

import torch
from safetensors.torch import save_file

from benchmarks.synthetic_weights import create_synthetic_tensor

DTYPES = {"F16": torch.float16, "F32": torch.float32, "I64": torch.int64}


def read_header(path):
    """Return the parsed `morphlab` metadata, and each tensor's dtype and shape as a string such as "F32 64 3"."""
    with path.open("rb") as file:
        (header_size,) = struct.unpack("<Q", file.read(8))
        entries = json.loads(file.read(header_size))
    metadata = json.loads(entries.pop("__metadata__")["morphlab"])
    tensors = {name: " ".join(map(str, [entry["dtype"], *entry["shape"]])) for name, entry in sorted(entries.items())}
    return {"metadata": metadata, "tensors": tensors}


def create_tensor(name, description):
    """Return a tensor whose values depend only on `name` and the shape. Variances and counters are positive."""
    dtype, *shape = description.split()
    values = create_synthetic_tensor(name, tuple(map(int, shape)))
    is_positive = name.endswith(("running_var", "exp_avg_sq", "step", "num_batches_tracked"))
    return (1 + values.abs() if is_positive else values).to(DTYPES[dtype])


def build_tensor_file(header, path, known_tensors=None):
    """Write a file with `header` to `path` and return `path`. Tensors not in `known_tensors` are synthetic."""
    tensors = {name: create_tensor(name, description) for name, description in header["tensors"].items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file(tensors | (known_tensors or {}), path, {"morphlab": json.dumps(header["metadata"])})
    return path

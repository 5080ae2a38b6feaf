"""Reading other projects' checkpoints without running pickled code, and loading tensors strictly."""

import pickle
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from morphlab.errors import InputError


class _ModelCheckpointPlaceholder:
    """Replaces the one class that PyTorch Lightning uses as a dictionary key in its checkpoints."""


_SAFE_GLOBALS = (_ModelCheckpointPlaceholder, "pytorch_lightning.callbacks.model_checkpoint.ModelCheckpoint")
_PARSE_ERRORS = (OSError, SafetensorError, RuntimeError, EOFError, AttributeError, LookupError, ValueError)


def read_checkpoint(path: Path) -> dict[str, Tensor]:
    """Read the tensors of a safetensors file, a state dict or a PyTorch Lightning checkpoint.

    Args:
        path: The file. Any suffix but ".safetensors" is read with `torch.load(weights_only=True)`.

    Returns:
        The tensors by name, on the CPU and possibly memory-mapped.

    Raises:
        InputError: The file is corrupt, or contains pickled objects other than tensors.
    """
    try:
        with torch.serialization.safe_globals([_SAFE_GLOBALS]):
            # mmap avoids reading gigabytes of optimizer state.
            content: Any = (
                load_file(path)
                if path.suffix == ".safetensors"
                else torch.load(path, map_location="cpu", weights_only=True, mmap=True)
            )
        return {name: value for name, value in content.get("state_dict", content).items() if isinstance(value, Tensor)}
    except pickle.UnpicklingError as error:
        raise InputError(f"{path.name} is not a checkpoint of plain tensors, so it was not loaded.") from error
    except _PARSE_ERRORS as error:
        raise InputError(f"{path.name} is corrupt, truncated, older than PyTorch 1.6, or not a checkpoint.") from error


def select_prefix(tensors: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    """Return the tensors whose names start with `prefix`, with the prefix removed."""
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}


def load_strictly[Network: nn.Module](
    build: Callable[[], Network], tensors: Mapping[str, Tensor], source: Path, description: str
) -> Network:
    """Build a network on the meta device and assign `tensors` to it, so that no weight can stay random.

    Args:
        build: The network's constructor. Non-persistent buffers must be created with an explicit device.
        tensors: The complete state dict. Floating-point tensors are converted to float32.
        source: The file that `tensors` came from, for the error message.
        description: The expected network, for the error message.

    Returns:
        The network in evaluation mode, without gradients.

    Raises:
        InputError: A tensor is missing, unexpected or of the wrong shape.
    """
    with torch.device("meta"):
        network = build()
    # Copying detaches the weights from a memory-mapped file, which may be deleted next.
    state_dict = {
        name: tensor.to(torch.float32 if tensor.is_floating_point() else tensor.dtype, copy=True)
        for name, tensor in tensors.items()
    }
    try:
        network.load_state_dict(state_dict, assign=True)
    except RuntimeError as error:
        raise InputError(f"{source.name} does not contain the weights of {description}.") from error
    return network.eval().requires_grad_(False)

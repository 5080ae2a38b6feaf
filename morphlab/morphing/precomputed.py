"""Solver results for the bundled examples, which are shipped so that the page's slow tabs open at once."""

import hashlib
import math
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import torch

from morphlab.io.paths import PRECOMPUTED_DIRECTORY
from morphlab.io.tensor_files import TensorFormat
from morphlab.models.model import Model
from morphlab.morphing.dim import LatentState

PRECOMPUTED_STATES = TensorFormat("precomputed-states", 1)

type CacheKey = tuple[object, ...]  # `Face.key` of each face, then the settings that affect the state


class PrecomputedStates:
    """The shipped states of one model. They are used only with the weights that they were computed with.

    Args:
        model: The loaded model.
        example_names: The name of each aligned example photo, by `Face.key`, which may differ between CPUs. States are
            found only for faces that are in it.
    """

    def __init__(self, model: Model, example_names: Mapping[bytes, str]) -> None:
        self._model, self._example_names = model, example_names
        self.path: Path = PRECOMPUTED_DIRECTORY / f"{model.spec.name}.safetensors"

    def find_state(self, key: CacheKey) -> LatentState | None:
        """Return the state that is stored for `key`, or None. Its `seconds` is NaN: no solver ran on this machine."""
        name = self._format_key(key)
        if name is None or name not in self._content[1]:
            return None
        tensors, nfes = self._content
        z, x = (tensors[f"{name}/{part}"].to(self._model.device) for part in "zx")
        return LatentState(z, x / 127.5 - 1 if x.dtype == torch.uint8 else x.float(), nfes[name], math.nan)

    def write_states(self, states: Mapping[CacheKey, LatentState]) -> None:
        """Replace the file with `states`. A state with an empty z is a decoded image, which is stored in 8 bits."""
        named = {str(self._format_key(key)): state for key, state in states.items()}
        tensors: dict[str, torch.Tensor] = {}
        for name, state in named.items():
            x = state.x.half() if state.z.numel() else ((state.x + 1) * 127.5).round().to(torch.uint8)
            tensors |= {f"{name}/z": state.z, f"{name}/x": x}
        nfes = {name: state.nfe for name, state in named.items()}
        PRECOMPUTED_STATES.write(self.path, tensors, {"weights_sha256": self._hash_weights(), "nfe": nfes})

    @cached_property
    def _content(self) -> tuple[dict[str, torch.Tensor], dict[str, int]]:
        if not self.path.is_file():
            return {}, {}
        tensors, metadata = PRECOMPUTED_STATES.read(self.path)
        return (tensors, metadata["nfe"]) if metadata["weights_sha256"] == self._hash_weights() else ({}, {})

    def _hash_weights(self) -> str:
        return hashlib.sha256(self._model.path.read_bytes()).hexdigest()

    def _format_key(self, key: CacheKey) -> str | None:
        if any(isinstance(part, bytes) and part not in self._example_names for part in key):
            return None
        return repr([self._example_names[part] if isinstance(part, bytes) else part for part in key])

"""Versioned safetensors files. Reading one never unpickles."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safetensors import SafetensorError, safe_open

from morphlab.errors import InputError
from morphlab.io.atomic import write_atomically

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class TensorFormat:
    """A safetensors format, identified by `format` and `version` in the JSON under the metadata key "morphlab"."""

    name: str
    version: int

    def write(self, path: Path, tensors: Mapping[str, Tensor], metadata: Mapping[str, Any]) -> None:
        """Write `tensors` and the JSON-serializable `metadata` to `path` atomically."""
        # This imports torch, which takes seconds, and `morphlab --help` imports this module.
        from safetensors.torch import save

        header = json.dumps({"format": self.name, "version": self.version, **metadata})
        cpu_tensors = {key: tensor.detach().cpu().contiguous() for key, tensor in tensors.items()}
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(save(cpu_tensors, {"morphlab": header}))

    def write_half(self, path: Path, tensors: Mapping[str, Tensor], metadata: Mapping[str, Any]) -> None:
        """Write floating-point tensors as float16, except variances (keys ending in "_var"), which could overflow."""
        converted = {
            key: tensor.half() if tensor.is_floating_point() and not key.endswith("_var") else tensor
            for key, tensor in tensors.items()
        }
        self.write(path, converted, metadata)

    def matches(self, path: Path) -> bool:
        """Return whether `path` is a readable file of this format, in any version."""
        try:
            with safe_open(path, "pt") as file:
                return _read_metadata(file).get("format") == self.name
        except OSError, SafetensorError:
            return False

    def read(self, path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """Read a file of this format.

        Returns:
            The tensors by name, and the metadata.

        Raises:
            InputError: The file is unreadable, has another format, or has a newer version.
        """
        try:
            with safe_open(path, "pt") as file:
                metadata = _read_metadata(file)
                version = metadata.get("version")
                if metadata.get("format") != self.name or not isinstance(version, int):
                    raise InputError(f"{path} is not a morphlab {self.name} file.")
                if version > self.version:
                    raise InputError(f"{path} was written by a newer morphlab (format version {version}).")
                return {key: file.get_tensor(key).clone() for key in file.keys()}, metadata  # noqa: SIM118
        except (OSError, SafetensorError) as error:
            raise InputError(f"Cannot read {path} as a {self.name} file: {error}.") from error


def _read_metadata(file: Any) -> dict[str, Any]:
    """Return an empty dict if the metadata is absent or is not a JSON object."""
    try:
        metadata = json.loads((file.metadata() or {})["morphlab"])
    except KeyError, ValueError, RecursionError:
        return {}
    return metadata if isinstance(metadata, dict) else {}

"""The matchers that run on ONNX Runtime, and the installation of InsightFace's ArcFace model."""

import os
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

from morphlab.artifacts.files import find_file, verify_sha256
from morphlab.errors import DeviceMemoryError, InputError, MorphlabError
from morphlab.faces.frame import Array
from morphlab.recognition import registry
from morphlab.recognition.calibration import get_user_calibration_path, remove_calibrations
from morphlab.recognition.crops import CROP_SIZE, to_network_input

_ARCFACE_FILE = "w600k_r50.onnx"
_INPUT_DTYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}
_OUT_OF_MEMORY_MESSAGES = ("out of memory", "Failed to allocate memory", "ALLOC_FAILED")


def import_onnxruntime() -> Any:
    """Import ONNX Runtime with its telemetry disabled, for which it reads an environment variable on import."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    return onnxruntime


def create_session_arguments(device: torch.device) -> dict[str, Any]:
    """Return the keywords of `InferenceSession` that run a model on `device`, or on the CPU as a fallback."""
    onnxruntime, providers = import_onnxruntime(), list[Any](["CPUExecutionProvider"])
    # The GPU build lists CUDA even on a machine without it, so torch's device decides.
    if device.type == "cuda" and "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        # The provider needs libraries, such as cuRAND, that are installed by pip but not loaded by torch.
        onnxruntime.preload_dlls()
        providers.insert(0, ("CUDAExecutionProvider", {"device_id": device.index or 0}))
    options = onnxruntime.SessionOptions()
    # Spinning idle threads would take CPU time from the diffusion model.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return {"sess_options": options, "providers": providers}


@contextmanager
def translate_onnx_errors(error_class: type[MorphlabError], message: str) -> Iterator[None]:
    """Within the context, raise `DeviceMemoryError` for an allocation failure, and `error_class` for other errors."""
    try:
        yield
    except Exception as error:  # ONNX Runtime's exceptions have no narrower base class.
        if any(text in str(error) for text in _OUT_OF_MEMORY_MESSAGES):
            raise DeviceMemoryError(f"{message}: out of memory. Free GPU memory, or use --device cpu.") from error
        raise error_class(f"{message}: {' '.join(str(error).split()).rstrip('.')}.") from error


class OnnxEmbedder:
    """Implements `Embedder` for a graph whose input is a 112 px RGB crop in [-1, 1], in NCHW or NHWC layout.

    Raises:
        InputError: `path` is not such a graph.
    """

    def __init__(self, path: Path, device: torch.device) -> None:
        with translate_onnx_errors(InputError, f"{path.name} cannot be loaded as an ONNX model"):
            self._session = import_onnxruntime().InferenceSession(path, **create_session_arguments(device))
        self._name, self.runtime = path.name, self._session.get_providers()[0]
        inputs = self._session.get_inputs()
        # A dynamic dimension is a string or None.
        shapes = [[size if isinstance(size, int) else CROP_SIZE for size in item.shape[1:]] for item in inputs]
        self._is_channels_last = shapes == [[CROP_SIZE, CROP_SIZE, 3]]
        if not (self._is_channels_last or shapes == [[3, CROP_SIZE, CROP_SIZE]]) or inputs[0].type not in _INPUT_DTYPES:
            actual = ", ".join(f"{item.type} {item.shape}" for item in inputs)
            raise InputError(f"{path.name} must have one float input of shape [N, 3, 112, 112]; got {actual}.")
        self._input = inputs[0]

    def embed_crop(self, crop: Array) -> Array:
        batch: Array = to_network_input(crop).astype(_INPUT_DTYPES[self._input.type])
        feed = {self._input.name: batch.transpose(0, 2, 3, 1) if self._is_channels_last else batch}
        with translate_onnx_errors(MorphlabError, f"{self._name} failed on a 112 px crop"):
            return np.asarray(self._session.run(None, feed)[0], np.float32).ravel()


def install_arcface(source: Path, target: Path) -> None:
    """Copy buffalo_l's recognition model from `source`, which is the model, its zip file or their directory.

    Raises:
        InputError: `source` does not contain the published model.
    """
    path = find_file(source, _ARCFACE_FILE, "*.zip")
    if path.suffix == ".zip":
        try:
            with zipfile.ZipFile(path) as archive:
                (member,) = (name for name in archive.namelist() if Path(name).name == _ARCFACE_FILE)
                with archive.open(member) as compressed, target.open("wb") as output:
                    shutil.copyfileobj(compressed, output)
        except (zipfile.BadZipFile, zlib.error, ValueError) as error:
            raise InputError(f"{path.name} is not a valid zip file that contains {_ARCFACE_FILE}.") from error
    else:
        shutil.copyfile(path, target)
    verify_sha256(target, registry.ARCFACE_SHA256, "arcface")
    OnnxEmbedder(target, torch.device("cpu"))
    remove_calibrations(get_user_calibration_path(), "arcface")

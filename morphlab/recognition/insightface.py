"""InsightFace's model packs, loaded through the optional `insightface` package."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from morphlab.errors import InputError, MorphlabError
from morphlab.faces.frame import Array
from morphlab.recognition.onnx import create_session_arguments, import_onnxruntime, translate_onnx_errors


def find_model_pack(pack: str) -> Path:
    """Return the directory of `pack`, which is a name in ~/.insightface/models or a path. Nothing is downloaded.

    Raises:
        InputError: There is no such directory.
    """
    root = Path.home() / ".insightface/models"
    for directory in (root / pack, Path(pack).expanduser()):
        if pack and directory.is_dir():
            return directory.resolve()
    installed = ", ".join(sorted(path.name for path in root.glob("*/"))) or "none"
    raise InputError(
        f"The InsightFace model pack {pack!r} is neither a directory nor in {root}, which has {installed}."
    )


class InsightFaceEmbedder:
    """Implements `Embedder` with a pack's recognition model. insightface determines the input's normalization.

    Attributes:
        path: The recognition model's file.

    Raises:
        InputError: insightface is not installed, or `directory` has no recognition model.
    """

    def __init__(self, directory: Path, device: torch.device) -> None:
        self._model = _load_recognition_model(directory, device)
        self.path, self.runtime = Path(self._model.model_file), self._model.session.get_providers()[0]

    def embed_crop(self, crop: Array) -> Array:
        with translate_onnx_errors(MorphlabError, f"{self.path.name} failed on a 112 px crop"):
            return np.asarray(self._model.get_feat(np.ascontiguousarray(crop[..., ::-1]))).ravel()


def _load_recognition_model(directory: Path, device: torch.device) -> Any:
    import_onnxruntime()
    try:
        from insightface.model_zoo import get_model
        from insightface.model_zoo.package_manifest import has_model_package_manifest
    except ImportError as error:
        raise InputError(
            f"InsightFace's model packs need the package {error.name}. run.py installs it; with pip, run: "
            "pip install --no-deps insightface && pip install onnx scikit-image requests tqdm"
        ) from error
    with translate_onnx_errors(InputError, f"insightface cannot load the model pack {directory}"):
        if has_model_package_manifest(directory):
            return get_model(str(directory), model_task="recognition", **create_session_arguments(device))
        # A pack without a manifest also has detection and landmark models. Some zip files add a directory level.
        for path in sorted(directory.rglob("*.onnx"), reverse=True):
            model = get_model(str(path), **create_session_arguments(device))
            if getattr(model, "taskname", None) == "recognition":
                return model
    raise InputError(f"The InsightFace model pack {directory} has no recognition model.")

import shutil
import subprocess
import sys

import pytest
import torch

from morphlab.artifacts.fetch import fetch_artifact
from morphlab.errors import InputError
from morphlab.models.model import load_model
from morphlab.models.registry import MODELS, get_default_model, resolve_model
from morphlab.tasks import run_to_completion

from fakes import DIFFAE_URL, create_constant_diffae, serialize_checkpoint
from helpers import PROJECT_ROOT

CPU = torch.device("cpu")


def test_registries_are_listed_without_heavy_imports():
    script = "import sys, morphlab.catalog, morphlab.diffusion.solvers; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], cwd=PROJECT_ROOT, text=True).split()
    assert "morphlab.recognition.registry" in modules
    assert not {"torch", "dlib", "cv2", "httpx"} & set(modules)


def test_weights_file_is_assigned_to_its_model_by_format(tmp_path):
    shutil.copyfile(MODELS.get("compact").weights_path, tmp_path / "mine.safetensors")
    (tmp_path / "last.ckpt").touch()
    model = load_model(tmp_path / "mine.safetensors", CPU, "float32")
    assert (model.name, model.device_description) == ("compact (mine.safetensors)", "cpu, float32")
    assert model.seconds_per_pass is None
    assert resolve_model(tmp_path / "last.ckpt")[0].name == "diffae"


@pytest.mark.parametrize(
    ("source", "message"), [("diffae", "morphlab fetch diffae"), ("other", "model must be compact"), (3, "got '3'")]
)
def test_unavailable_model_is_an_input_error(source, message):
    with pytest.raises(InputError, match=message):
        resolve_model(source)


@pytest.mark.slow
def test_fetched_diffae_is_the_default_only_on_a_gpu(download_server, data_directory):
    download_server.files[DIFFAE_URL] = serialize_checkpoint(create_constant_diffae(0.0, "ema_model."))
    artifact = MODELS.get("diffae").artifact
    assert get_default_model("cuda") == "compact"
    assert run_to_completion(fetch_artifact(artifact))
    assert list(data_directory.rglob("*")) == [data_directory / "diffae.safetensors"]
    assert (get_default_model("cuda"), get_default_model("cpu")) == ("diffae", "compact")
    assert load_model("diffae", CPU).name == "diffae"

    download_server.requests.clear()
    assert not run_to_completion(fetch_artifact(artifact))
    assert download_server.requests == []
    artifact.path.unlink()  # 640 MB

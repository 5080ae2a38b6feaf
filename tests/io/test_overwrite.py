import pytest
import torch
from matplotlib.figure import Figure
from PIL import Image

from morphlab import InputError
from morphlab.io.documents import DocumentFormat
from morphlab.io.overwrite import check_replaceable, is_morphlab_file
from morphlab.io.provenance import create_text_chunks, mark_synthetic
from morphlab.io.tensor_files import TensorFormat


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".gif"])
def test_only_marked_image_is_replaceable(tmp_path, suffix):
    path = tmp_path / f"holiday{suffix}"
    check_replaceable(path)
    mark_synthetic(Image.new("RGB", (8, 8)), "face morph", {}).save(path)
    check_replaceable(path)
    Image.new("RGB", (8, 8)).save(path)
    with pytest.raises(InputError, match=f"holiday{suffix} exists and was not written by morphlab"):
        check_replaceable(path)


@pytest.mark.parametrize("suffix", [".pdf", ".svg"])
def test_figure_is_recognized_by_creator(tmp_path, suffix):
    path = tmp_path / f"figure{suffix}"
    Figure().savefig(path, metadata={"Creator": create_text_chunks("figure", {})["Software"]})
    assert is_morphlab_file(path)
    Figure().savefig(path)
    assert not is_morphlab_file(path)


def test_documents_and_weights_are_recognized(tmp_path):
    DocumentFormat("calibration", 1).write(tmp_path / "c.json", {})
    TensorFormat("compact-weights", 1).write(tmp_path / "w.safetensors", {"weight": torch.ones(1)}, {})
    (tmp_path / "other.json").write_text('{"format": "notebook", "version": 1}')
    assert [is_morphlab_file(tmp_path / name) for name in ("c.json", "w.safetensors", "other.json")] == [
        True,
        True,
        False,
    ]

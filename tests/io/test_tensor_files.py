import pytest
import torch
from safetensors.torch import save_file

from morphlab import InputError
from morphlab.io.tensor_files import TensorFormat

FORMAT = TensorFormat("weights", 1)


def test_write_half_keeps_variances_and_integers(tmp_path):
    tensors = {"weight": torch.ones(2), "running_var": torch.tensor([1e6]), "count": torch.tensor(3)}
    FORMAT.write_half(tmp_path / "w", tensors, {"step": 7})
    loaded, metadata = FORMAT.read(tmp_path / "w")
    assert [loaded[key].dtype for key in tensors] == [torch.float16, torch.float32, torch.int64]
    assert metadata == {"format": "weights", "version": 1, "step": 7}
    assert FORMAT.matches(tmp_path / "w")
    assert not TensorFormat("checkpoint", 1).matches(tmp_path / "w")


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ('{"format": "weights", "version": 2}', "newer morphlab"),
        ('{"format": "weights"}', "not a morphlab weights file"),
        ("[]", "not a morphlab weights file"),
        ("{", "not a morphlab weights file"),
        pytest.param("[" * 10**6, "not a morphlab weights file", id="deep nesting"),
    ],
)
def test_invalid_header_raises_input_error(tmp_path, header, message):
    save_file({"weight": torch.ones(2)}, tmp_path / "w", {"morphlab": header})
    with pytest.raises(InputError, match=message):
        FORMAT.read(tmp_path / "w")

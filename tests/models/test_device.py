"""Selection of the device and the precision, with the hardware mocked."""

import pytest
import torch

from morphlab.errors import DeviceMemoryError, InputError
from morphlab.models.device import (
    describe_device_fallback,
    disable_tf32,
    select_device,
    select_dtype,
    translate_memory_errors,
)

NO_KERNEL = RuntimeError("CUDA error: no kernel image is available for execution on the device\nCUDA kernel errors ...")


def mock_hardware(monkeypatch, cuda_count, has_mps=False, errors=None, has_driver=False):
    """`errors` maps a device's name to the exception that its kernels raise."""

    def create_ones(size, device):
        if device in (errors or {}):
            raise errors[device]
        return torch.full((size,), 1.0)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda_count > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: cuda_count)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: has_mps)
    monkeypatch.setattr(torch, "ones", create_ones)
    monkeypatch.setattr("shutil.which", lambda name: name if has_driver else None)


@pytest.mark.parametrize(
    ("cuda_count", "has_mps", "expected"), [(2, True, "cuda"), (0, True, "mps"), (0, False, "cpu")]
)
def test_preferred_device_is_selected_unless_overridden(monkeypatch, cuda_count, has_mps, expected):
    mock_hardware(monkeypatch, cuda_count, has_mps)
    assert (select_device().type, select_device("cpu").type) == (expected, "cpu")
    assert describe_device_fallback() is None
    with pytest.raises(InputError, match="device must be one of"):
        select_device("cuda:2")


def test_gpu_without_kernels_falls_back_to_cpu_with_the_cause(monkeypatch):
    mock_hardware(monkeypatch, 1, errors={"cuda": NO_KERNEL, "cuda:0": NO_KERNEL})
    assert select_device() == torch.device("cpu")
    assert describe_device_fallback().endswith("no kernel image is available for execution on the device.")
    with pytest.raises(InputError, match=r"'cuda' cannot run torch .*no kernel image"):
        select_device("cuda")


def test_second_gpu_is_selected_if_first_is_unusable(monkeypatch):
    mock_hardware(monkeypatch, 2, errors={"cuda": NO_KERNEL, "cuda:0": NO_KERNEL})
    assert select_device() == torch.device("cuda:1")
    assert describe_device_fallback() is None


@pytest.mark.parametrize(
    "error",
    [
        RuntimeError("The NVIDIA driver on your system is too old"),
        AssertionError("Torch not compiled with CUDA enabled"),
    ],
)
def test_gpu_that_torch_does_not_list_is_explained(monkeypatch, error):
    mock_hardware(monkeypatch, 0, errors={"cuda": error}, has_driver=True)
    assert select_device() == torch.device("cpu")
    assert str(error) in describe_device_fallback()


@pytest.mark.parametrize(
    ("device", "cpu_capability", "cuda_capability", "dtype"),
    [
        ("cpu", "AVX512", None, torch.bfloat16),
        ("cpu", "AVX2", None, torch.float32),
        ("cuda", "AVX512", (6, 1), torch.float32),
        ("cuda", "AVX2", (7, 5), torch.float16),
        ("mps", "AVX512", None, torch.float32),
    ],
)
def test_reduced_precision_requires_hardware_support(monkeypatch, device, cpu_capability, cuda_capability, dtype):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: cpu_capability)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: cuda_capability)
    assert select_dtype(torch.device(device)) == dtype
    assert select_dtype(torch.device(device), "float32") == torch.float32


def test_tf32_flag_is_restored_after_an_error(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    with pytest.raises(KeyError, match="False"), disable_tf32():
        raise KeyError(torch.backends.cudnn.allow_tf32)
    assert torch.backends.cudnn.allow_tf32


def test_only_memory_errors_are_translated():
    with pytest.raises(DeviceMemoryError, match="--device cpu"), translate_memory_errors():
        raise RuntimeError("MPS backend out of memory")
    with pytest.raises(RuntimeError, match="shape mismatch"), translate_memory_errors():
        raise RuntimeError("shape mismatch")

"""Selection of the device and the inference precision, and translation of out-of-memory errors."""

import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from morphlab.errors import DeviceMemoryError, InputError

_TF32_LOCK = threading.RLock()


def list_devices() -> list[str]:
    """Return the names of the devices that torch reports, in order of preference."""
    cuda = [f"cuda:{index}" for index in range(torch.cuda.device_count())] if torch.cuda.is_available() else []
    return [*(["cuda", *cuda] if cuda else []), *(["mps"] if torch.backends.mps.is_available() else []), "cpu"]


def probe_cuda_device(name: str) -> str | None:
    """Run one kernel on the CUDA device `name`. Return the first line of its error, or None if it succeeds.

    `torch.cuda.is_available()` is also true for a GPU for which this build of torch has no kernels.
    """
    try:
        torch.ones(1, device=name).add_(1).item()
    except (RuntimeError, AssertionError) as error:  # A build without CUDA raises AssertionError.
        return str(error).strip().partition("\n")[0].rstrip(".")
    return None


def select_device(name: str | None = None) -> torch.device:
    """Return the device called `name`, or by default the first usable one of CUDA, MPS and the CPU.

    Raises:
        InputError: This machine has no such device, or it cannot run a kernel.
    """
    devices = list_devices()
    if name is None:
        name = next(device for device in devices if not (device.startswith("cuda") and probe_cuda_device(device)))
    elif name not in devices:
        raise InputError(f"device must be one of {', '.join(devices)} on this machine; got {name!r}.")
    elif name.startswith("cuda") and (cause := probe_cuda_device(name)):
        raise InputError(f"device {name!r} cannot run torch {torch.__version__}: {cause}.")
    return torch.device(name)


def describe_device_fallback() -> str | None:
    """Return a sentence on why this machine's NVIDIA GPU is unusable, or None if it is usable or there is none."""
    has_nvidia_gpu = torch.cuda.is_available() or shutil.which("nvidia-smi")
    cause = probe_cuda_device("cuda") if has_nvidia_gpu and select_device().type != "cuda" else None
    return cause and f"The NVIDIA GPU is not used, because torch {torch.__version__} cannot run on it: {cause}."


def supports_bfloat16(device: torch.device) -> bool:
    """Return whether `device` has bfloat16 instructions. Emulated bfloat16 is several times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    uses_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return device.type == "cpu" and uses_avx512 and torch.cpu._is_avx512_bf16_supported()


def select_dtype(device: torch.device, precision: str = "auto") -> torch.dtype:
    """Return the dtype in which a U-Net runs on `device`.

    Raises:
        InputError: `precision` is neither "auto" nor "float32".
    """
    if precision not in ("auto", "float32"):
        raise InputError(f"precision must be one of auto, float32; got {precision!r}.")
    if precision == "float32":
        return torch.float32
    # On tensor cores float16 is as fast as bfloat16, with three more mantissa bits. DiffAE was trained in it.
    if device.type == "cuda" and torch.cuda.get_device_capability(device) >= (7, 0):
        return torch.float16
    return torch.bfloat16 if supports_bfloat16(device) else torch.float32


@contextmanager
def disable_tf32() -> Iterator[None]:
    """Within the context, stop cuDNN from rounding the inputs of float32 convolutions to 10 mantissa bits."""
    with _TF32_LOCK:
        was_allowed, torch.backends.cudnn.allow_tf32 = torch.backends.cudnn.allow_tf32, False
        try:
            yield
        finally:
            torch.backends.cudnn.allow_tf32 = was_allowed


@contextmanager
def translate_memory_errors() -> Iterator[None]:
    """Within the context, raise `DeviceMemoryError` in place of torch's out-of-memory errors."""
    try:
        yield
    except RuntimeError as error:
        # Only CUDA's allocator has an exception class for it; MPS and cuDNN raise a plain RuntimeError.
        if not (isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)):
            raise
        # The traceback references the failed pass's tensors.
        error.__traceback__ = None
        torch.cuda.empty_cache()
        raise DeviceMemoryError(
            "The GPU ran out of memory. Close other programs that use it, choose the compact model, "
            "or start with --device cpu."
        ) from None

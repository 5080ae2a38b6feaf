"""CUDA graphs. On a fast GPU, launching a forward pass's kernels from Python takes longer than running them."""

import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

# Graphs reuse their input and output buffers, and CUDA allows one capture at a time.
_GRAPH_LOCK = threading.Lock()


class _Capture(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: Sequence[Tensor]
    output: Tensor


class CudaGraphRunner:
    """Captures one function as a CUDA graph per combination of input shapes, and replays it.

    Attributes:
        enabled: While False, and for inputs that are not on CUDA, the function is called directly.
    """

    def __init__(self) -> None:
        self.enabled = False
        self._captures: dict[tuple[torch.Size, ...], _Capture] = {}

    def run(self, function: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
        """Return `function(*inputs)`. The function's control flow must not depend on the values of `inputs`."""
        if not (self.enabled and inputs[0].is_cuda):
            return function(*inputs)
        shapes = tuple(tensor.shape for tensor in inputs)
        with _GRAPH_LOCK, torch.cuda.device(inputs[0].device):
            with torch.inference_mode():
                if shapes not in self._captures:
                    self._captures[shapes] = _capture_graph(function, inputs)
                capture = self._captures[shapes]
                for buffer, tensor in zip(capture.inputs, inputs, strict=True):
                    buffer.copy_(tensor)
                capture.graph.replay()
            return capture.output.clone()


def _capture_graph(function: Callable[..., Tensor], inputs: Sequence[Tensor]) -> _Capture:
    graph, buffers = torch.cuda.CUDAGraph(), [tensor.clone() for tensor in inputs]
    function(*buffers)  # Warm-up: cuDNN selects its kernels on the first call, which cannot be captured.
    with torch.cuda.graph(graph, stream=torch.cuda.Stream(), capture_error_mode="thread_local"):  # type: ignore[no-untyped-call]
        output = function(*buffers)
    # A capture can still fail when the context exits, so only a completed one is returned and cached.
    return _Capture(graph, buffers, output)

"""The graph cache, with CUDA's capture API mocked. tests/test_gpu.py runs real graphs."""

from contextlib import contextmanager, nullcontext
from unittest.mock import Mock

import pytest
import torch

from morphlab.models.cuda_graphs import CudaGraphRunner


class FakeCudaTensor(torch.Tensor):
    is_cuda = True


def test_failed_capture_is_retried_and_successful_capture_is_cached(monkeypatch):
    graphs = []

    @contextmanager
    def capture_graph(graph, **options):
        graphs.append(graph)
        yield
        if len(graphs) == 1:
            raise RuntimeError("operation failed due to a previous error during capture")

    monkeypatch.setattr(torch.cuda, "graph", capture_graph)
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    monkeypatch.setattr(torch.cuda, "CUDAGraph", Mock)
    monkeypatch.setattr(torch.cuda, "Stream", Mock)
    runner, x = CudaGraphRunner(), torch.ones(2).as_subclass(FakeCudaTensor)
    runner.enabled = True

    with pytest.raises(RuntimeError, match="during capture"):
        runner.run(torch.neg, x)
    for _ in range(2):
        assert runner.run(torch.neg, x).tolist() == [-1, -1]
    assert [graph.replay.call_count for graph in graphs] == [0, 2]

"""Muon for the hidden weight matrices and AdamW for the other parameters, with one flat state."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from morphlab.models.device import supports_bfloat16


def select_hidden_weights(network: nn.Module) -> list[Tensor]:
    """Return the convolution and linear weights of `network`, except those of output heads and modulations."""
    return [
        parameter
        for name, parameter in network.named_parameters()
        if parameter.ndim in (2, 4) and "head" not in name and "modulation" not in name
    ]


def _view_as_matrix(weight: Tensor) -> Tensor:
    """Return a 2-D view of a channels-last `weight`, because `torch.optim.Muon` accepts only matrices."""
    return weight.movedim(1, -1).view(len(weight), -1)


class _Float32Orthogonalization(TorchFunctionMode):
    """Replaces `torch.optim.Muon`'s cast to bfloat16, which is many times slower where it is emulated."""

    def __torch_function__(
        self, function: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        if function is Tensor.to and kwargs and kwargs.get("dtype") == torch.bfloat16:
            kwargs = kwargs | {"dtype": torch.float32}
        return function(*args, **kwargs or {})


class Optimizer:
    """Updates `muon_weights` with Muon, and the other parameters of `network` with AdamW."""

    def __init__(self, network: nn.Module, muon_weights: Sequence[Tensor] = ()) -> None:
        self._network = network
        self._matrices = {weight: _view_as_matrix(weight.detach()) for weight in muon_weights}
        others = [parameter for parameter in network.parameters() if parameter not in self._matrices]
        self._optimizers: dict[str, torch.optim.Optimizer] = {
            "adam": torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=0.0, fused=True)
        }
        if muon_weights:
            self._optimizers["muon"] = torch.optim.Muon(
                self._matrices.values(), weight_decay=0.05, ns_steps=4, adjust_lr_fn="match_rms_adamw"
            )

    def step(self, loss: Tensor, learning_rate: float) -> None:
        """Backpropagate `loss`, clip the gradient's norm to 1, and update the parameters."""
        self._network.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(self._network.parameters(), 1.0)
        for weight, matrix in self._matrices.items():
            matrix.grad = None if weight.grad is None else _view_as_matrix(weight.grad)
        for optimizer in self._optimizers.values():
            optimizer.param_groups[0]["lr"] = learning_rate
            with nullcontext() if supports_bfloat16(loss.device) else _Float32Orthogonalization():
                optimizer.step()

    def state_dict(self) -> dict[str, Tensor]:
        """Return the state as tensors named `optimizer.index.key`."""
        return {
            f"{name}.{index}.{key}": value
            for name, optimizer in self._optimizers.items()
            for index, state in optimizer.state_dict()["state"].items()
            for key, value in state.items()
        }

    def load_state_dict(self, tensors: Mapping[str, Tensor]) -> None:
        """Restore the state from the output of `state_dict`."""
        states = {name: optimizer.state_dict() for name, optimizer in self._optimizers.items()}
        for flat_key, value in tensors.items():
            name, index, key = flat_key.split(".")
            states[name]["state"].setdefault(int(index), {})[key] = value
        for name, optimizer in self._optimizers.items():
            optimizer.load_state_dict(states[name])

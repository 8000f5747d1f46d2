"""A linear layer for training, which on the CPU multiplies in NumPy.

NumPy's matrix products are twice as fast as torch's on AMD processors, and as fast on others.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


def fast_linear(inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """A replacement for `functional.linear`, with the same result."""
    if not inputs.is_cpu or torch.is_autocast_enabled("cpu"):
        return functional.linear(inputs, weight, bias)
    rows: Tensor = _NumpyLinear.apply(inputs.flatten(end_dim=-2), weight, bias)  # type: ignore[no-untyped-call]
    return rows.view(*inputs.shape[:-1], -1)


class _NumpyLinear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(rows, weight)
        return _product(rows, weight.T).add_(bias)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:
        rows, weight = context.saved_tensors
        (gradient,) = gradients
        rows_gradient = _product(gradient, weight) if context.needs_input_grad[0] else None
        return rows_gradient, _product(gradient.T, rows), gradient.sum(dim=0)


def _product(left: Tensor, right: Tensor) -> Tensor:
    return torch.from_numpy(left.detach().numpy() @ right.detach().numpy())

"""Muon (Jordan et al., 2024): gradient descent with momentum, whose steps are orthogonalised."""

import math
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from shapebm.arrays import Floats
from shapebm.training.stage import Component, Stateful

_MOMENTUM = 0.95
_NEWTON_SCHULZ = 3.4445, -4.775, 2.0315
_ITERATIONS = 5
_ADAM_STEP = 0.2  # the usual root mean square of Adam's steps, so that one rate serves both


class Muon(Stateful):
    """An optimiser of weight matrices and convolution kernels.

    torch's own Muon always uses bfloat16, which is very slow on processors that only emulate it.
    """

    def __init__(self, weights: Mapping[str, Tensor], decay: float, dtype: torch.dtype) -> None:
        self._weights, self._decay, self._dtype = weights, decay, dtype
        self._momenta = {name: torch.zeros_like(weight) for name, weight in weights.items()}

    def step(self, rate: float) -> None:
        """Take one step at the learning rate `rate`, and clear the gradients."""
        for name, weight in self._weights.items():
            assert weight.grad is not None
            momentum = self._momenta[name].lerp_(weight.grad, 1 - _MOMENTUM)
            matrix = weight.grad.lerp_(momentum, _MOMENTUM).flatten(1)
            step = _orthogonalised(matrix.to(self._dtype)).reshape(weight.shape)
            size = _ADAM_STEP * math.sqrt(max(matrix.shape))
            weight.detach().mul_(1 - rate * self._decay).sub_(step, alpha=rate * size)
            weight.grad = None

    def _components(self) -> dict[str, Component]:
        return dict(self._momenta)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """`matrix`, with its singular values brought near 1 by the Newton-Schulz iteration."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / matrix.norm().clamp(min=1e-12)
    if matrix.is_cpu and matrix.dtype == torch.float32:
        return torch.from_numpy(_orthogonalised_in_numpy(matrix.numpy()))
    a, b, c = _NEWTON_SCHULZ
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix


def _orthogonalised_in_numpy(matrix: Floats) -> Floats:
    """The same iteration, on the smaller Gram matrix. This form needs at least float32."""
    a, b, c = _NEWTON_SCHULZ
    gram, identity = matrix @ matrix.T, np.eye(len(matrix), dtype=np.float32)
    product = factor = a * identity + b * gram + c * (gram @ gram.T)
    for _ in range(_ITERATIONS - 1):
        gram = factor @ gram @ factor
        factor = a * identity + b * gram + c * (gram @ gram.T)
        product = factor @ product
    return np.asarray(product @ matrix)

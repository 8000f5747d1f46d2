"""The operations of `networks.blocks` in torch, for training."""

from collections.abc import Mapping

from torch import Tensor
from torch.nn import functional

from shapebm.networks.blocks import Operations
from shapebm.training.linear import fast_linear

IDENTITY_GAINS = {".second": 0.0, ".answer": 0.0, ".modulate": 0.0}
"""Gains for `random_arrays`, with which each residual block starts as the identity."""


def torch_operations(weights: Mapping[str, Tensor]) -> Operations[Tensor]:
    def linear(name: str, tokens: Tensor) -> Tensor:
        return fast_linear(tokens, weights[f"{name}.weight"], weights[f"{name}.bias"])

    return Operations(linear, functional.silu, _normalise, functional.scaled_dot_product_attention)


def _normalise(tokens: Tensor) -> Tensor:
    return functional.rms_norm(tokens, tokens.shape[-1:], eps=1e-4)

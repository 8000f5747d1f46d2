"""Drawing one layer from its logits, in torch."""

import numpy as np
import torch
from torch import Tensor


def torch_generator(rng: np.random.Generator, device: torch.device) -> torch.Generator:
    """A torch generator on `device`, seeded from `rng`."""
    return torch.Generator(device).manual_seed(int(rng.integers(2**63)))


def with_background(part_logits: Tensor) -> Tensor:
    """Put the background's logit, 0, before the parts': [n, parts, H, W] to [n, labels, H, W]."""
    return torch.nn.functional.pad(part_logits, (0, 0, 0, 0, 1, 0))


def draw_binary(probabilities: Tensor, generator: torch.Generator) -> Tensor:
    return (_uniform_like(probabilities, generator) < probabilities).to(probabilities.dtype)


def draw_pixels(probabilities: Tensor, generator: torch.Generator) -> Tensor:
    """Draw from probabilities, [n, labels, height, width], as planes, [n, parts, height, width]."""
    if probabilities.shape[1] == 2:
        return draw_binary(probabilities.narrow(1, 1, 1), generator)
    bounds = probabilities.cumsum(dim=1)
    parts = bounds.shape[1] - 1
    # Scaling by the total keeps rounding from ever choosing a label of probability zero.
    # `passed` is 1 for each label below the drawn one, so its differences are the one-hot planes.
    total = bounds.narrow(1, parts, 1)
    passed = (_uniform_like(total, generator) * total >= bounds).to(probabilities.dtype)
    return passed.narrow(1, 0, parts) - passed.narrow(1, 1, parts)


def _uniform_like(like: Tensor, generator: torch.Generator) -> Tensor:
    return torch.rand(like.shape, generator=generator, dtype=like.dtype, device=like.device)

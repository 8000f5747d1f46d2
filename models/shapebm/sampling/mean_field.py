"""The factorised approximation to p(h1, h2 | v)."""

import torch
from torch import Tensor

from shapebm.machines.shape_bm import ShapeBM


def mean_field(machine: ShapeBM, pixels: Tensor, top: Tensor, passes: int) -> tuple[Tensor, Tensor]:
    """Iterate Eqs. 12 and 13 on means, for one pass or more, from a first guess at h2.

    pixels: [n, parts, height, width]; top: [n or 1, top_units].
    Returns the means of h1 and h2, [n, hidden_units] and [n, top_units].
    """
    bottom_up = machine.bottom_up(pixels)
    for _ in range(passes):
        hidden = torch.sigmoid(bottom_up + machine.top_down(top))
        top = torch.sigmoid(machine.top_logits(hidden))
    return hidden, top

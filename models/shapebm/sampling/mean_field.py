"""The factorised approximation to p(h1, h2 | v)."""

import numpy as np
import torch
from torch import Tensor

from shapebm.arrays import Floats, Labels
from shapebm.machines.factor_analyser import FactorAnalyser
from shapebm.machines.shape_bm import ShapeBM

_SETTLING_PASSES = 10


def mean_field(
    machine: ShapeBM, pixels: Tensor, top: Tensor, passes: int, hidden_field: Tensor | float = 0
) -> tuple[Tensor, Tensor]:
    """Iterate Eqs. 12 and 13 on means, for one pass or more, from a first guess at h2.

    pixels: [n, parts, height, width]; top: [n or 1, top_units].
    Returns the means of h1 and h2, [n, hidden_units] and [n, top_units].
    """
    bottom_up = machine.bottom_up(pixels) + hidden_field
    for _ in range(passes if machine.geometry.top_units else 1):
        hidden = torch.sigmoid(bottom_up + machine.top_down(top))
        top = torch.sigmoid(machine.top_logits(hidden))
    return hidden, top


def free_energy(machine: ShapeBM, shapes: Labels) -> Floats:
    """Mean field's bound on minus the log of each shape's unnormalised probability: [n]."""
    pixels = machine.planes(torch.tensor(shapes).to(machine.device))
    if isinstance(machine, FactorAnalyser):
        return np.asarray(machine.surprise(pixels).numpy(force=True))
    means = settled_means(machine, shapes)
    energy = machine.energy(pixels, *means)
    on = torch.cat(means, dim=1)
    entropy = (torch.special.entr(on) + torch.special.entr(1 - on)).sum(dim=1)
    return np.asarray((energy - entropy).numpy(force=True), np.float32)


def settled_means(
    machine: ShapeBM, shapes: Labels, hidden_field: Floats | None = None
) -> tuple[Tensor, Tensor]:
    """`mean_field` for shapes, [n, height, width], from an undecided h2.

    A factor analyser gives its likeliest factors, each as the share of the prior that lies below.
    """
    pixels = machine.planes(torch.tensor(shapes).to(machine.device))
    if isinstance(machine, FactorAnalyser):
        factors = machine.likeliest_factors(pixels)
        return torch.special.ndtr(factors), factors[:, :0]
    undecided = torch.full_like(machine.top_bias, 0.5).unsqueeze(0)
    field = 0 if hidden_field is None else torch.tensor(hidden_field).to(machine.device)
    return mean_field(machine, pixels, undecided, _SETTLING_PASSES, field)

"""The hidden layer of the Beta-Bernoulli process RBM (Mittelman, Lee, Kuipers and Savarese, 2013).

Each unit h has a switch f, and only their product reaches the pixels. `delta` is a unit's input
from the pixels and its bias, and `pi` the prior of its switch. Both are [n, hidden_units].
"""

import torch
from torch import Tensor


def active_probability(delta: Tensor, pi: Tensor) -> Tensor:
    """p(f h = 1), by Eq. 14. With pi = 1 this is the plain RBM's Eq. 3."""
    return torch.sigmoid(delta + torch.log(pi / (2 - pi)))


def draw_hidden(delta: Tensor, pi: Tensor, uniform: Tensor) -> tuple[Tensor, Tensor]:
    """h and f together (Eq. 14), from one `uniform` number each.

    (h, f) = (1, 1), (0, 1), (1, 0) and (0, 0) weigh pi exp(delta), pi, 1 - pi and 1 - pi.
    """
    active = active_probability(delta, pi)
    selected = active + (1 - active) * pi / (2 - pi)
    f = uniform < selected
    h = torch.where(f, uniform < active, uniform < (1 + selected) / 2)
    return h, f

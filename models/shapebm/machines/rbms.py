"""The RBMs of Mittelman, Lee, Kuipers and Savarese (2013), in torch.

This module has the BBP-RBM's hidden layer, and the banks of machines in a photo network.

In a BBP-RBM each unit h has a switch f, and only their product reaches the pixels. `delta` is a
unit's input from the pixels and its bias, and `pi` the prior of its switch: [n, hidden_units].

A bank is several independent machines of one size, which are computed together. Visible states are
[n, machines, inputs], and hidden ones [n, machines, units]. In the BBP form, `hidden` stands for
the product f h.
"""

from dataclasses import dataclass

import torch
from torch import Tensor


def active_probability(delta: Tensor, pi: Tensor) -> Tensor:
    """p(f h = 1), by Eq. 14. With pi = 1 this is the plain RBM's Eq. 3."""
    return torch.sigmoid(delta + torch.log(pi / (2 - pi)))


def draw_hidden(delta: Tensor, pi: Tensor, uniform: Tensor) -> tuple[Tensor, Tensor]:
    """Draw h and f together (Eq. 14), from one `uniform` number for each unit.

    The states (h, f) = (1, 1), (0, 1), (1, 0) and (0, 0) have the unnormalised probabilities
    pi exp(delta), pi, 1 - pi and 1 - pi.
    """
    active = active_probability(delta, pi)
    selected = active + (1 - active) * pi / (2 - pi)
    f = uniform < selected
    h = torch.where(f, uniform < active, uniform < (1 + selected) / 2)
    return h, f


@dataclass(frozen=True, eq=False)
class BinaryBank:
    """RBMs with binary inputs (Eqs. 1 to 4)."""

    weights: Tensor  # W: [machines, units, inputs]
    visible_bias: Tensor  # c: [machines, inputs]
    hidden_bias: Tensor  # b: [machines, units]

    def totals(self, visible: Tensor) -> Tensor:
        """The count D that scales the hidden bias, [n, machines, 1]. For binary inputs it is 1."""
        return torch.ones_like(visible[..., :1])

    def energy(self, visible: Tensor, hidden: Tensor) -> Tensor:
        """The energy of each machine (Eqs. 2 and 5); returns [n, machines]."""
        return -(hidden * self.delta(visible)).sum(dim=2) - (visible * self.visible_bias).sum(dim=2)

    def delta(self, visible: Tensor) -> Tensor:
        """The input of each hidden unit, whose sigmoid is Eq. 3 or Eq. 6."""
        weighted = _batched_matmul(visible, self.weights.mT)
        return weighted.addcmul_(self.totals(visible), self.hidden_bias)

    def visible_logits(self, hidden: Tensor) -> Tensor:
        return _batched_matmul(hidden, self.weights).add_(self.visible_bias)

    def visible_probabilities(self, hidden: Tensor) -> Tensor:
        """The probability that each input is on (Eq. 4)."""
        return torch.sigmoid(self.visible_logits(hidden))

    def draw_visible(self, hidden: Tensor, totals: Tensor, generator: torch.Generator) -> Tensor:
        probabilities = self.visible_probabilities(hidden)
        return torch.empty_like(probabilities).uniform_(generator=generator).lt_(probabilities)


class ReplicatedSoftmaxBank(BinaryBank):
    """RBMs whose inputs count words (Eqs. 5 to 7)."""

    def totals(self, visible: Tensor) -> Tensor:
        """The number of words in each document: [n, machines, 1]."""
        return visible.sum(dim=2, keepdim=True)

    def visible_probabilities(self, hidden: Tensor) -> Tensor:
        """The probability of each word of the dictionary (Eq. 7)."""
        return self.visible_logits(hidden).softmax(dim=2)

    def draw_visible(self, hidden: Tensor, totals: Tensor, generator: torch.Generator) -> Tensor:
        """Draw `totals` words for each document from Eq. 7, and return their counts."""
        cumulative = self.visible_probabilities(hidden).cumsum(dim=2)
        draws = torch.arange(int(totals.max()), device=cumulative.device)
        uniform = cumulative.new_empty(*cumulative.shape[:2], len(draws)).uniform_(
            generator=generator
        )
        words = torch.searchsorted(cumulative, uniform * cumulative[..., -1:])
        words.clamp_(max=cumulative.shape[2] - 1)
        is_counted = (draws < totals).to(
            cumulative.dtype
        )  # shorter documents ignore the later draws
        return torch.zeros_like(cumulative).scatter_add_(2, words, is_counted)


def _batched_matmul(states: Tensor, weights: Tensor) -> Tensor:
    """[n, machines, a] times [machines, a, b]; returns [n, machines, b]."""
    return torch.bmm(states.transpose(0, 1), weights).transpose(0, 1)

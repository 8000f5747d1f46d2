"""Which hidden units each training example may use: all, or those that its class selects.

`delta` is the units' input, [n, hidden_units], for the n examples that `rows` numbers.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from shapebm.arrays import Floats
from shapebm.machines.beta_bernoulli import draw_pi
from shapebm.machines.rbms import active_probability, draw_hidden
from shapebm.training.recipe import SelectionRecipe
from shapebm.training.stage import Component, StateDict, Stateful


class AllUnits(Stateful):
    """The selection of a plain RBM, in which every example may use every unit."""

    def active(self, delta: Tensor, rows: Tensor) -> Tensor:
        """The chance that each unit reaches the pixels."""
        return torch.sigmoid(delta)

    def count(self, delta: Tensor, rows: Tensor, generator: torch.Generator) -> None:
        """Take note of a batch of data."""

    def end_pass(self, share_done: float) -> None:
        """Finish a pass, in which every example was counted once."""

    def pi(self) -> Floats | None:
        """A copy of pi, with a row for each class or one for all: [rows, hidden_units]."""
        return None


class UnitSelector(AllUnits):
    """A BBP-RBM's selection: it draws f for each example, and pi from their sums after a pass."""

    def __init__(
        self,
        classes: NDArray[np.integer],
        hidden_bias: Tensor,
        recipe: SelectionRecipe,
        rng: np.random.Generator,
    ) -> None:
        """classes: [examples]; hidden_bias: [units], or for a bank [machines, units]."""
        self._recipe, self._rng, self._units = recipe, rng, hidden_bias.shape[-1]
        classes = classes * recipe.multi_task
        self._examples = np.bincount(classes)
        self._classes = torch.tensor(classes, dtype=torch.long).to(hidden_bias.device)
        self._selected = hidden_bias.new_zeros(len(self._examples), hidden_bias.numel())
        self._pi = torch.full_like(self._selected, recipe.first_pi)

    def active(self, delta: Tensor, rows: Tensor) -> Tensor:
        return active_probability(delta, self._pi.index_select(0, self._classes_of(rows)))

    def count(self, delta: Tensor, rows: Tensor, generator: torch.Generator) -> None:
        classes = self._classes_of(rows)
        uniform = torch.rand(delta.shape, generator=generator, device=delta.device)
        _, f = draw_hidden(delta, self._pi.index_select(0, classes), uniform)
        self._selected.index_add_(0, classes, f.to(delta.dtype))

    def end_pass(self, share_done: float) -> None:
        recipe, selected = self._recipe, self._selected.numpy(force=True).reshape(-1, self._units)
        # Until the filters have formed no unit is of use, and every pi would fall to the floor.
        if share_done >= recipe.warm_up_share:
            examples = self._examples.repeat(len(selected) // len(self._examples))
            drawn = draw_pi(selected, examples, recipe.alpha, recipe.beta, self._rng)
            # Most draws for an unused unit are so small that it would never be selected again.
            self._pi.copy_(torch.tensor(drawn.clip(min=recipe.least_pi)).view_as(self._pi))
        self._selected.zero_()

    def pi(self) -> Floats:
        return self._pi.numpy(force=True).copy()

    def restore(self, state: StateDict) -> None:
        super().restore(state)
        for values, most in (self._pi, 1), (self._selected, self._examples[:, None]):
            if not ((array := values.numpy(force=True)) >= 0).all() or (array > most).any():
                raise ValueError("pi, or the count behind it, is out of range")

    def _classes_of(self, rows: Tensor) -> Tensor:
        return self._classes.index_select(0, rows)

    def _components(self) -> dict[str, Component]:
        return {"pi": self._pi, "selected": self._selected}

"""Which hidden units each training shape may use: all of them, or those that its class selects.

`delta` is [n, hidden_units], for the shapes that `numbers`, [n], gives.
"""

import numpy as np
import torch
from torch import Tensor

from shapebm.data.shape_set import ShapeSet
from shapebm.machines.bbp_rbm import active_probability, draw_hidden
from shapebm.machines.beta_bernoulli import ClassPriors, draw_pi
from shapebm.machines.shape_bm import ShapeBM
from shapebm.training.recipe import BbpRecipe
from shapebm.training.state import Piece, State, restore_pieces, state_of

_SINGLE_TASK = "all shapes"


class EveryUnit:
    """As in a plain RBM."""

    def active(self, delta: Tensor, numbers: Tensor) -> Tensor:
        """The chance that each unit reaches the pixels."""
        return torch.sigmoid(delta)

    def count(self, delta: Tensor, numbers: Tensor, generator: torch.Generator) -> None:
        """Take note of a batch of data."""

    def end_pass(self, share_done: float) -> None:
        """Every shape has been counted once."""

    def priors(self) -> ClassPriors | None:
        return None

    def state(self) -> State:
        return state_of(self._pieces())

    def restore(self, state: State) -> None:
        restore_pieces(self._pieces(), state)

    def _pieces(self) -> dict[str, Piece]:
        return {}


class Selector(EveryUnit):
    """Draws f for each shape as it passes, and pi from their sums at the end of the pass."""

    def __init__(
        self, shapes: ShapeSet, machine: ShapeBM, recipe: BbpRecipe, rng: np.random.Generator
    ) -> None:
        self._recipe, self._rng = recipe, rng
        self._names = shapes.class_names if recipe.multi_task else (_SINGLE_TASK,)
        classes = shapes.classes * recipe.multi_task
        self._shapes = np.bincount(classes)
        self._mean_shapes = np.stack(
            [shapes.select(classes == each).mean_shape() for each in range(len(self._names))]
        )
        self._classes = torch.tensor(classes, dtype=torch.long).to(machine.device)
        self._selected = machine.filters.new_zeros(len(self._names), machine.geometry.hidden_units)
        self._pi = torch.full_like(self._selected, recipe.first_pi)

    def active(self, delta: Tensor, numbers: Tensor) -> Tensor:
        return active_probability(delta, self._pi.index_select(0, self._classes_of(numbers)))

    def count(self, delta: Tensor, numbers: Tensor, generator: torch.Generator) -> None:
        classes = self._classes_of(numbers)
        uniform = torch.rand(delta.shape, generator=generator, device=delta.device)
        _, f = draw_hidden(delta, self._pi.index_select(0, classes), uniform)
        self._selected.index_add_(0, classes, f.to(delta.dtype))

    def end_pass(self, share_done: float) -> None:
        recipe, selected = self._recipe, self._selected.numpy(force=True)
        # Until the filters have formed no unit is of use, and every pi would fall to the floor.
        if share_done >= recipe.warm_up_share:
            drawn = draw_pi(selected, self._shapes, recipe.alpha, recipe.beta, self._rng)
            # Most draws for an unused unit are so small that it would never be selected again.
            self._pi.copy_(torch.tensor(drawn.clip(min=recipe.least_pi)))
        self._selected.zero_()

    def priors(self) -> ClassPriors:
        pi = self._pi.numpy(force=True).copy()
        return ClassPriors(self._names, tuple(self._shapes.tolist()), pi, self._mean_shapes)

    def _classes_of(self, numbers: Tensor) -> Tensor:
        return self._classes.index_select(0, numbers)

    def _pieces(self) -> dict[str, Piece]:
        return {"pi": self._pi, "selected": self._selected}

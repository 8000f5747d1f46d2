"""Training an RBM, a sparse RBM or a BBP-RBM (Mittelman et al., Algorithm 1, in mini-batches)."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from shapebm.machines.beta_bernoulli import ClassPriors
from shapebm.machines.shape_bm import ShapeBM
from shapebm.masks.shape_set import ShapeSet
from shapebm.sampling.conditionals import draw_binary, draw_pixels, torch_generator, with_background
from shapebm.training.gradient import (
    Activities,
    centred_biases,
    likelihood_gradient,
    sparsity_slopes,
)
from shapebm.training.recipe import BbpRecipe, RbmRecipe, SparseRecipe
from shapebm.training.stage import (
    FIRST_WEIGHT_SCALE,
    Batches,
    Component,
    GradientAscent,
    Stage,
    StateDict,
    check_order,
)
from shapebm.training.unit_selection import AllUnits, UnitSelector

_SINGLE_TASK = "all shapes"


class Contrastive(Stage):
    """The one stage of an RBM's training, in passes that take every shape once.

    Each shape has a chain of its own, under its class's pi. A chain that starts afresh at its shape
    every time makes this contrastive divergence; one that seldom does is persistent.
    """

    title = "Training"

    def __init__(
        self, machine: ShapeBM, shapes: ShapeSet, recipe: RbmRecipe, rng: np.random.Generator
    ) -> None:
        self._machine, self._recipe, self._rng = machine, recipe, rng
        self.selector = (
            UnitSelector(shapes.classes, machine.hidden_bias, recipe, rng)
            if isinstance(recipe, BbpRecipe)
            else AllUnits()
        )
        self._shapes = shapes
        self._batches = Batches(shapes, machine, recipe, rng)
        self._updates_a_pass = math.ceil(len(shapes) / (recipe.batch or len(shapes)))
        self._order = torch.arange(len(shapes))
        self._chains = machine.planes(torch.tensor(shapes.shapes).to(machine.device)).byte()
        self._means = _activities(
            torch.tensor(shapes.mean_shape()[None, 1:]).to(machine.device),
            torch.sigmoid(machine.hidden_bias[None]),
        )
        self._offsets = self._means if recipe.centring else self._means.zeros()
        self._ascent = GradientAscent(machine.parameters(), recipe, recipe.learning_rate)

    def update(self, number: int, total: int) -> None:
        machine, generator = self._machine, torch_generator(self._rng, self._machine.device)
        if number == 0:
            with centred_biases(machine, self._offsets):
                machine.filters.normal_(0, FIRST_WEIGHT_SCALE, generator=generator)
        place = number % self._updates_a_pass
        if place == 0:
            self._order.copy_(torch.from_numpy(self._rng.permutation(len(self._order))))
        rows = np.array_split(self._order.numpy(), self._updates_a_pass)[place]
        gradient = self.gradient(rows, generator)
        with centred_biases(machine, self._offsets):
            self._ascent.step(gradient, number / total)
        if place == self._updates_a_pass - 1:
            self.selector.end_pass((number + 1) / total)

    def gradient(self, rows: NDArray[np.int64], generator: torch.Generator) -> dict[str, Tensor]:
        """The gradient (Eq. 16) on those shapes. It advances their chains, and counts their f."""
        machine, recipe = self._machine, self._recipe
        numbers = torch.tensor(rows).to(machine.device)
        pixels = machine.planes(self._batches.chosen(rows))
        delta = self._delta(pixels)
        self.selector.count(delta, numbers, generator)
        data = _activities(pixels, self.selector.active(delta, numbers))
        model = self._model_side(data, numbers, generator)
        for mean, of_batch in zip(self._means, data.mean(), strict=True):
            mean.lerp_(of_batch, recipe.offset_rate)
        gradient = likelihood_gradient(machine.geometry, data, model, self._offsets)
        if isinstance(recipe, SparseRecipe):
            sparsity = sparsity_gradient(pixels - self._offsets.pixels, data.hidden, recipe)
            for name, term in sparsity.items():
                gradient[name] += term
        return gradient

    def priors(self) -> ClassPriors | None:
        if (pi := self.selector.pi()) is None:
            return None
        assert isinstance(self._recipe, BbpRecipe)
        shapes, multi_task = self._shapes, self._recipe.multi_task
        names = shapes.class_names if multi_task else (_SINGLE_TASK,)
        classes = shapes.classes * multi_task
        means = np.stack([shapes.select(classes == row).mean_shape() for row in range(len(names))])
        return ClassPriors(names, tuple(np.bincount(classes).tolist()), pi, means)

    def restore(self, state: StateDict) -> None:
        super().restore(state)
        check_order(self._order)

    def _components(self) -> dict[str, Component]:
        return {
            "order": self._order,
            "chains": self._chains,
            "means.pixels": self._means.pixels,
            "means.hidden": self._means.hidden,
            "optimiser": self._ascent.optimiser,
            "selector": self.selector,
        }

    def _delta(self, pixels: Tensor) -> Tensor:
        return self._machine.bottom_up(pixels) + self._machine.hidden_bias

    def _model_side(
        self, data: Activities, numbers: Tensor, generator: torch.Generator
    ) -> Activities:
        pixels, active = data.pixels, data.hidden
        if self._recipe.restart_share < 1:
            share = pixels.new_full((len(pixels), 1, 1, 1), self._recipe.restart_share)
            chains = self._chains.index_select(0, numbers).to(pixels.dtype)
            pixels = chains.lerp(pixels, draw_binary(share, generator))
            active = self.selector.active(self._delta(pixels), numbers)
        for _ in range(self._recipe.sweeps):
            logits = self._machine.pixel_logits(draw_binary(active, generator))
            pixels = draw_pixels(with_background(logits).softmax(dim=1), generator)
            active = self.selector.active(self._delta(pixels), numbers)
        self._chains.index_copy_(0, numbers, pixels.byte())
        return _activities(pixels, active)


def sparsity_gradient(pixels: Tensor, active: Tensor, recipe: SparseRecipe) -> dict[str, Tensor]:
    """The gradient of minus the cost of sparsity (Lee, Ekanadham and Ng, 2008).

    They move only the biases, which under Adam the filters would simply outrun.
    pixels: [n, parts, height, width]; active: [n, hidden_units].
    """
    slopes = sparsity_slopes(active, recipe.sparsity_target, recipe.sparsity_cost)
    return {"filters": torch.tensordot(slopes.T, pixels, dims=1), "hidden_bias": slopes.sum(dim=0)}


def _activities(pixels: Tensor, hidden: Tensor) -> Activities:
    return Activities(pixels, hidden, pixels.new_zeros(len(pixels), 0))

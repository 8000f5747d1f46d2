"""Training an RBM, a sparse RBM or a BBP-RBM (Mittelman et al., Algorithm 1, in mini-batches)."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from shapebm.arrays import Floats
from shapebm.machines.beta_bernoulli import ClassPriors, draw_pi, selection_field
from shapebm.machines.rbms import active_probability, draw_hidden
from shapebm.machines.shape_bm import ShapeBM
from shapebm.masks.shape_set import ShapeSet
from shapebm.sampling.annealing import Annealing, restart_chains
from shapebm.sampling.backends.torch_backend import backend_for_machine
from shapebm.sampling.chains import Sampler
from shapebm.sampling.conditionals import draw_binary, draw_pixels, torch_generator, with_background
from shapebm.sampling.evidence import Evidence, LayerEvidence
from shapebm.training.gradient import (
    Activities,
    centred_biases,
    likelihood_gradient,
    sparsity_slopes,
)
from shapebm.training.part_filters import part_filters, penalty_factors
from shapebm.training.presets import BbpRecipe, RbmRecipe, SelectionRecipe, SparseRecipe
from shapebm.training.stage import (
    FIRST_WEIGHT_SCALE,
    Batches,
    Component,
    GradientAscent,
    Stage,
    StateDict,
    Stateful,
    check_order,
)

_SINGLE_TASK = "all shapes"
_ANNEALING = Annealing(cooling_sweeps=200, settling_sweeps=0)
_FIRST_ACTIVITY = 0.1  # a unit that starts as a part is on for this fraction of the shapes
_MAX_SHAPES_FOR_BIASES = 2000


class AllUnits(Stateful):
    """The unit selection of a plain RBM, in which every example may use every hidden unit.

    `delta` is the units' input, [n, hidden_units], and `rows` are the indices of those n examples.
    """

    def active(self, delta: Tensor, rows: Tensor) -> Tensor:
        """The probability that each unit is both on and selected."""
        return torch.sigmoid(delta)

    def count(self, delta: Tensor, rows: Tensor, generator: torch.Generator) -> None:
        """Count which units a batch of data selects."""

    def end_pass(self, share_done: float) -> None:
        """Finish a pass, in which every example was counted once."""

    def pi(self) -> Floats | None:
        """A copy of pi, with a row for each class or one for all: [rows, hidden_units]."""
        return None


class UnitSelector(AllUnits):
    """A BBP-RBM's unit selection. It draws f for each example, and redraws pi after each pass."""

    def __init__(
        self,
        classes: NDArray[np.integer],
        hidden_bias: Tensor,
        recipe: SelectionRecipe,
        rng: np.random.Generator,
    ) -> None:
        """classes: [examples]; hidden_bias: [units], or for a bank [machines, units]."""
        self._recipe, self._rng, self._units = recipe, rng, hidden_bias.shape[-1]
        if not recipe.multi_task:
            classes = np.zeros_like(classes)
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
        # Until the filters have formed, no unit is useful, and every pi would fall to its minimum.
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
        for values, maximum in (self._pi, 1), (self._selected, self._examples[:, None]):
            array = values.numpy(force=True)
            if not ((array >= 0) & (array <= maximum)).all():
                raise ValueError("pi, or the count behind it, is out of range")

    def _classes_of(self, rows: Tensor) -> Tensor:
        return self._classes.index_select(0, rows)

    def _components(self) -> dict[str, Component]:
        return {"pi": self._pi, "selected": self._selected}


class ContrastiveStage(Stage):
    """The only stage of an RBM's training. Each pass takes every shape once.

    Each shape has its own chain, which uses its class's pi. If the chains restart at their shapes
    in every update, this is contrastive divergence. If they seldom do, it is its persistent form.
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
        self._updates_per_pass = math.ceil(len(shapes) / (recipe.batch or len(shapes)))
        self._order = torch.arange(len(shapes))
        self._chains = machine.planes(torch.tensor(shapes.shapes).to(machine.device)).byte()
        self._means = _activities(
            torch.tensor(shapes.mean_shape()[None, 1:]).to(machine.device),
            torch.sigmoid(machine.hidden_bias[None]),
        )
        self._offsets = self._means if recipe.centring else self._means.zeros()
        self._ascent = GradientAscent(machine.parameters(), recipe, recipe.learning_rate)
        is_multi_task = isinstance(recipe, BbpRecipe) and recipe.multi_task
        self._pi_rows = shapes.classes if is_multi_task else np.zeros_like(shapes.classes)
        self._class_names = shapes.class_names if is_multi_task else (_SINGLE_TASK,)
        self._class_means = np.stack(
            [
                shapes.select(self._pi_rows == row).mean_shape()
                for row in range(len(self._class_names))
            ]
        )
        self._centres = torch.zeros(len(machine.filters), 2)  # of filters that start as parts
        annealed = min(recipe.annealed_chains, len(shapes) // self._updates_per_pass)
        self._annealed = backend_for_machine(machine).make(annealed, rng) if annealed else None

    def update(self, number: int, total: int) -> None:
        machine, generator = self._machine, torch_generator(self._rng, self._machine.device)
        if number == 0 and self._recipe.part_radius:
            self._start_from_parts()
        elif number == 0:
            with centred_biases(machine, self._offsets):
                machine.filters.normal_(0, FIRST_WEIGHT_SCALE, generator=generator)
        place = number % self._updates_per_pass
        if place == 0:
            self._order.copy_(torch.from_numpy(self._rng.permutation(len(self._order))))
        rows = np.array_split(self._order.numpy(), self._updates_per_pass)[place]
        if self._annealed:
            self._anneal_chains(self._annealed, rows[: self._annealed.chains])
        gradient = self.gradient(rows, generator)
        with centred_biases(machine, self._offsets):
            self._ascent.step(gradient, number / total)
        if place == self._updates_per_pass - 1:
            self.selector.end_pass((number + 1) / total)

    def gradient(self, rows: NDArray[np.int64], generator: torch.Generator) -> dict[str, Tensor]:
        """The gradient (Eq. 16) on the shapes `rows`. Also advances their chains and counts f."""
        machine, recipe = self._machine, self._recipe
        examples = torch.tensor(rows).to(machine.device)
        pixels = machine.planes(self._batches.chosen(rows))
        delta = self._delta(pixels)
        self.selector.count(delta, examples, generator)
        data = _activities(pixels, self.selector.active(delta, examples))
        model = self._negative_phase(data, examples, generator)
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
        counts = tuple(np.bincount(self._pi_rows).tolist())
        return ClassPriors(self._class_names, counts, pi, self._class_means)

    def restore(self, state: StateDict) -> None:
        super().restore(state)
        check_order(self._order)
        if self._recipe.part_radius:
            self._penalise_far_weights()

    def _components(self) -> dict[str, Component]:
        return {
            "order": self._order,
            "chains": self._chains,
            "means.pixels": self._means.pixels,
            "means.hidden": self._means.hidden,
            "optimiser": self._ascent.optimiser,
            "selector": self.selector,
            **({"centres": self._centres} if self._recipe.part_radius else {}),
        }

    def _start_from_parts(self) -> None:
        """Cut the filters from shapes. Set biases that keep units sparse, and the mean shape."""
        machine, shapes = self._machine, self._shapes
        radius = self._recipe.part_radius
        filters, centres = part_filters(shapes, len(machine.filters), radius, self._rng)
        machine.filters.copy_(machine.from_numpy(filters))
        self._centres.copy_(torch.from_numpy(centres))
        self._penalise_far_weights()
        examples = shapes.subsample(_MAX_SHAPES_FOR_BIASES).shapes
        inputs = machine.bottom_up(machine.planes_of(examples))
        thresholds = np.quantile(machine.to_numpy(inputs), 1 - _FIRST_ACTIVITY, axis=0)
        machine.hidden_bias.copy_(machine.from_numpy(-thresholds))
        self._means.hidden.copy_(torch.sigmoid(inputs + machine.hidden_bias).mean(dim=0))
        from_units = machine.pixel_logits(self._means.hidden)[0] - machine.pixel_bias
        machine.pixel_bias.sub_(from_units)
        if (pi := self.selector.pi()) is not None:
            machine.hidden_bias.sub_(machine.from_numpy(selection_field(pi[0])))

    def _penalise_far_weights(self) -> None:
        factors = penalty_factors(
            self._centres.numpy(), self._shapes.size, self._recipe.part_radius
        )
        self._ascent.penalty_factors = self._machine.from_numpy(factors)

    def _anneal_chains(self, sampler: Sampler, rows: NDArray[np.int64]) -> None:
        """Replace the chains of the shapes `rows` by new annealed samples of their classes.

        Persistent chains stay near the data, so training would otherwise never see the spurious
        modes that a chain reaches when it is annealed from noise.
        """
        pi, classes, evidence = self.selector.pi(), self._pi_rows[rows], Evidence()
        if pi is not None:
            evidence = Evidence(hidden=LayerEvidence.favour(selection_field(pi[classes])))
        sampler.reload()
        restart_chains(sampler, self._class_means[classes], evidence, _ANNEALING, self._rng)
        pixels = self._machine.planes_of(sampler.state().pixels).byte()
        self._chains.index_copy_(0, torch.tensor(rows).to(pixels.device), pixels)

    def _delta(self, pixels: Tensor) -> Tensor:
        return self._machine.bottom_up(pixels) + self._machine.hidden_bias

    def _negative_phase(
        self, data: Activities, examples: Tensor, generator: torch.Generator
    ) -> Activities:
        """Advance the examples' chains, and return their activities: the negative phase."""
        pixels, active = data.pixels, data.hidden
        if self._recipe.restart_share < 1:
            share = pixels.new_full((len(pixels), 1, 1, 1), self._recipe.restart_share)
            chains = self._chains.index_select(0, examples).to(pixels.dtype)
            pixels = chains.lerp(pixels, draw_binary(share, generator))
            active = self.selector.active(self._delta(pixels), examples)
        for _ in range(self._recipe.sweeps):
            logits = self._machine.pixel_logits(draw_binary(active, generator))
            pixels = draw_pixels(with_background(logits).softmax(dim=1), generator)
            active = self.selector.active(self._delta(pixels), examples)
        self._chains.index_copy_(0, examples, pixels.byte())
        return _activities(pixels, active)


def sparsity_gradient(pixels: Tensor, active: Tensor, recipe: SparseRecipe) -> dict[str, Tensor]:
    """The gradient of minus the cost of sparsity (Lee, Ekanadham and Ng, 2008).

    Lee et al. apply it only to the biases. Here it also moves the filters, which under Adam would
    otherwise change faster than the biases could compensate.

    pixels: [n, parts, height, width]; active: [n, hidden_units].
    """
    slopes = sparsity_slopes(active, recipe.sparsity_target, recipe.sparsity_cost)
    return {"filters": torch.tensordot(slopes.T, pixels, dims=1), "hidden_bias": slopes.sum(dim=0)}


def _activities(pixels: Tensor, hidden: Tensor) -> Activities:
    return Activities(pixels, hidden, pixels.new_zeros(len(pixels), 0))

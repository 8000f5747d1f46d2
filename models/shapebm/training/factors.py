"""Training a factor analyser by gradient ascent, on factors from elliptical slice sampling."""

import numpy as np
import torch

from shapebm.machines.factor_analyser import FactorAnalyser
from shapebm.masks.shape_set import ShapeSet
from shapebm.sampling.backends.elliptical import factor_log_likelihood, slice_step
from shapebm.sampling.conditionals import torch_generator
from shapebm.sampling.evidence import LayerEvidence
from shapebm.training.presets import AscentRecipe
from shapebm.training.stage import Component, GradientAscent, Stage

_FIRST_GAIN = 8.0  # converts a loading on the pixels to a loading on their logits
_MAX_PCA_SHAPES = 2000


class FactorStage(Stage):
    """A factor analyser's only stage. Each shape keeps its own chain, so shapes are not warped."""

    title = "Training"

    def __init__(
        self,
        machine: FactorAnalyser,
        shapes: ShapeSet,
        recipe: AscentRecipe,
        rng: np.random.Generator,
    ) -> None:
        self._machine, self._shapes, self._recipe, self._rng = machine, shapes, recipe, rng
        self._factors = machine.filters.new_zeros(len(shapes), machine.geometry.filters)
        learned = {"filters": machine.filters, "pixel_bias": machine.pixel_bias}
        self._ascent = GradientAscent(learned, recipe, recipe.learning_rate)

    def update(self, number: int, total: int) -> None:
        if number == 0:
            self._initialise()
        machine, count = self._machine, len(self._shapes)
        rows = self._rng.permutation(count)[: self._recipe.batch or count]
        shapes = self._shapes.shapes[rows]
        clamps = LayerEvidence.clamp(shapes, states=machine.geometry.labels)
        evidence = clamps.log_weights(len(rows), machine.geometry.labels, *self._shapes.size)
        factors, generator = self._factors[rows], torch_generator(self._rng, machine.device)
        likelihood = factor_log_likelihood(
            machine, torch.from_numpy(evidence).to(machine.device), factors.new_ones(len(rows))
        )
        for _ in range(self._recipe.sweeps):
            factors = slice_step(factors, likelihood, generator)
        self._factors[rows] = factors
        pixels = machine.planes(torch.tensor(shapes).to(machine.device))
        self._ascent.step(factor_gradient(machine, pixels, factors), number / total)

    def _components(self) -> dict[str, Component]:
        return {"factors": self._factors, "optimiser": self._ascent.optimiser}

    def _initialise(self) -> None:
        """Start from principal components, as sampled factors are slow to find their scale."""
        machine = self._machine
        examples = self._shapes.subsample(_MAX_PCA_SHAPES).shapes
        pixels = machine.planes(torch.tensor(examples)).flatten(1)
        mean = pixels.mean(dim=0)
        _, singular_values, axes = torch.linalg.svd(pixels - mean, full_matrices=False)
        count = min(len(axes), len(machine.filters))
        spreads, axes = singular_values[:count] / len(examples) ** 0.5, axes[:count]
        machine.filters.flatten(1)[:count] = _FIRST_GAIN * spreads[:, None] * axes
        for first in range(0, len(self._shapes), _MAX_PCA_SHAPES):
            rows = slice(first, first + _MAX_PCA_SHAPES)
            pixels = machine.planes(torch.tensor(self._shapes.shapes[rows])).flatten(1)
            self._factors[rows, :count] = (pixels - mean) @ axes.T / spreads.clamp(min=1e-3)


def factor_gradient(
    machine: FactorAnalyser, pixels: torch.Tensor, factors: torch.Tensor
) -> dict[str, torch.Tensor]:
    """The gradient of the mean of log p(v | h). Averaged over p(h | v), it is that of log p(v)."""
    errors = (pixels - machine.log_probabilities(factors)[:, 1:].exp()) / len(pixels)
    return {"filters": torch.tensordot(factors.T, errors, dims=1), "pixel_bias": errors.sum(dim=0)}

"""Pre-training one layer at a time (Eslami et al., 4; Salakhutdinov and Hinton, 2009).

In the whole machine h1 gets input from two layers, but here from only one. So each stage trains an
RBM between h1 and two tied copies of that layer, which doubles the input to h1. The machine then
takes the weights undoubled, and the mean of the two RBMs' biases of h1.
"""

from abc import abstractmethod

import numpy as np
import torch
from torch import Tensor

from shapebm.machines.shape_bm import ShapeBM
from shapebm.sampling.conditionals import draw_binary, draw_pixels, torch_generator, with_background
from shapebm.training.gradient import Activities, likelihood_gradient
from shapebm.training.presets import ShapeBmRecipe
from shapebm.training.stage import FIRST_WEIGHT_SCALE, Batches, Component, GradientAscent, Stage

_MIN_ACTIVITY = 1e-4


class _DoubledRBM(Stage):
    """An RBM between h1 and two copies of an outer layer, trained with persistent chains."""

    def __init__(
        self,
        machine: ShapeBM,
        names: tuple[str, str],
        batches: Batches,
        recipe: ShapeBmRecipe,
        rng: np.random.Generator,
    ) -> None:
        """names: the parameter names of the outer layer's weights and of its bias."""
        self.machine, self._batches, self._recipe, self._rng = machine, batches, recipe, rng
        self._weights, bias = (machine.parameters()[name] for name in names)
        self.hidden_bias = machine.hidden_bias.clone()
        self.copies = bias.new_zeros(recipe.chains, *bias.shape)
        """The persistent chains: for each, the mean of its two copies of the outer layer."""
        own = {names[0]: self._weights, names[1]: bias, "hidden_bias": self.hidden_bias}
        self._ascent = GradientAscent(own, recipe, recipe.pretraining_rate)

    def update(self, number: int, total: int) -> None:
        generator = torch_generator(self._rng, self.machine.device)
        if number == 0:
            self._weights.normal_(0, FIRST_WEIGHT_SCALE, generator=generator)
        for _ in range(self._recipe.sweeps):
            self.sweep(generator)
        self._ascent.step(self.gradient(self._batches.next()), number / total)
        self._update_machine_bias()

    def sweep(self, generator: torch.Generator) -> None:
        hidden = draw_binary(self.hidden_given(self.copies), generator)
        first, second = self._draw_outer(hidden, generator, copies=2)
        self.copies.copy_((first + second) / 2)

    def hidden_given(self, outer: Tensor) -> Tensor:
        """p(h1 = 1), given the mean of the outer layer's copies."""
        return torch.sigmoid(2 * self._input_from(outer) + self.hidden_bias)

    def _components(self) -> dict[str, Component]:
        optimiser = self._ascent.optimiser
        return {"hidden_bias": self.hidden_bias, "copies": self.copies, "optimiser": optimiser}

    @abstractmethod
    def gradient(self, pixels: Tensor) -> dict[str, Tensor]:
        """The log-likelihood's gradient; a tied parameter gets the mean over its two copies."""

    @abstractmethod
    def _input_from(self, outer: Tensor) -> Tensor: ...

    @abstractmethod
    def _draw_outer(
        self, hidden: Tensor, generator: torch.Generator, copies: int
    ) -> list[Tensor]: ...

    @abstractmethod
    def _update_machine_bias(self) -> None:
        """Set the machine's bias of h1, so that the machine is usable after every update."""


class FirstLayerStage(_DoubledRBM):
    """Pre-training of the RBM between the pixels and h1."""

    title = "Pre-training the filters"

    def __init__(
        self, machine: ShapeBM, batches: Batches, recipe: ShapeBmRecipe, rng: np.random.Generator
    ) -> None:
        super().__init__(machine, ("filters", "pixel_bias"), batches, recipe, rng)

    def gradient(self, pixels: Tensor) -> dict[str, Tensor]:
        data, model = (
            Activities(side, self.hidden_given(side), side.new_zeros(len(side), 0))
            for side in (pixels, self.copies)
        )
        return likelihood_gradient(self.machine.geometry, data, model, data.zeros())

    def _input_from(self, outer: Tensor) -> Tensor:
        return self.machine.bottom_up(outer)

    def _draw_outer(self, hidden: Tensor, generator: torch.Generator, copies: int) -> list[Tensor]:
        probabilities = with_background(self.machine.pixel_logits(hidden)).softmax(dim=1)
        return [draw_pixels(probabilities, generator) for _ in range(copies)]

    def _update_machine_bias(self) -> None:
        self.machine.hidden_bias.copy_((self.hidden_bias + self._recipe.first_hidden_bias) / 2)


class SecondLayerStage(_DoubledRBM):
    """Pre-training of the RBM between h1 and h2, on the means of h1 under the first RBM."""

    title = "Pre-training the top layer"

    def __init__(
        self,
        first: FirstLayerStage,
        batches: Batches,
        recipe: ShapeBmRecipe,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(first.machine, ("top_weights", "top_bias"), batches, recipe, rng)
        self._first = first

    def update(self, number: int, total: int) -> None:
        if number == 0:
            means = self._first.hidden_given(self._batches.next()).mean(dim=0)
            self.hidden_bias.copy_(torch.logit(means, eps=_MIN_ACTIVITY))
        super().update(number, total)

    def gradient(self, pixels: Tensor) -> dict[str, Tensor]:
        data_hidden = self._first.hidden_given(pixels)
        data_top = torch.sigmoid(self.machine.top_logits(data_hidden))
        hidden, top = self.hidden_given(self.copies), self.copies
        return {
            "top_weights": data_hidden.T @ data_top / len(pixels) - hidden.T @ top / len(top),
            "top_bias": data_top.mean(dim=0) - top.mean(dim=0),
            "hidden_bias": data_hidden.mean(dim=0) - hidden.mean(dim=0),
        }

    def _input_from(self, outer: Tensor) -> Tensor:
        return outer @ self.machine.top_weights.T

    def _draw_outer(self, hidden: Tensor, generator: torch.Generator, copies: int) -> list[Tensor]:
        probabilities = torch.sigmoid(self.machine.top_logits(hidden))
        return [draw_binary(probabilities, generator) for _ in range(copies)]

    def _update_machine_bias(self) -> None:
        self.machine.hidden_bias.copy_((self._first.hidden_bias + self.hidden_bias) / 2)

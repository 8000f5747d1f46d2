"""Contrastive divergence for a bank of machines (Mittelman et al., Algorithm 1, in batches)."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from shapebm.machines.rbms import BinaryBank, ReplicatedSoftmaxBank
from shapebm.sampling.conditionals import draw_binary, torch_generator
from shapebm.training.contrastive import AllUnits, UnitSelector
from shapebm.training.gradient import sparsity_slopes
from shapebm.training.recipe import PhotoRecipe
from shapebm.training.stage import (
    Component,
    GradientAscent,
    StateDict,
    Stateful,
    check_order,
    restore_state,
)

_OFFSET_RATE = 0.02
_RAREST = 1e-3  # of its mean, the least that an input is taken to occur


class BankTrainer(Stateful):
    """Contrastive divergence for a bank of machines (Mittelman et al., Algorithm 1, in batches).

    It learns centred biases, and keeps those of `bank` as the paper writes them.
    """

    def __init__(
        self,
        kind: type[BinaryBank],
        units: int,
        inputs: Tensor,
        classes: NDArray[np.intp],
        recipe: PhotoRecipe,
        rng: np.random.Generator,
    ) -> None:
        """inputs: [examples, machines, inputs], of any float type; classes: [examples]."""
        self._inputs, self._recipe, self._rng = inputs, recipe, rng
        # In parts, since summing converts all that it is given.
        parts = [part.float().sum(dim=0) for part in torch.split(inputs, 1024)]
        sums = torch.stack(parts).sum(dim=0)
        machines, width = sums.shape
        weights = sums.new_empty(machines, units, width)
        weights.normal_(0, recipe.first_weight_scale, generator=torch_generator(rng, sums.device))
        self.bank = kind(weights, torch.empty_like(sums), sums.new_empty(machines, units))
        # The bias of a replicated softmax counts D times. Learned as D b, it suits the same rate.
        self._mean_total = self.bank.totals(sums[None] / len(inputs))[0].clamp(min=1)
        means = sums / len(inputs) / self._mean_total
        floor = _RAREST * means.mean(dim=1, keepdim=True) + 1e-9
        self._parameters = {
            "weights": weights,
            "visible_bias": (
                (means + floor).log() if kind is ReplicatedSoftmaxBank else means.logit(_RAREST)
            ),
            "hidden_bias": torch.full_like(self.bank.hidden_bias, recipe.first_hidden_bias),
        }
        self._visible_offset = means * recipe.centring
        self._hidden_offset = torch.sigmoid(self._parameters["hidden_bias"]) * recipe.centring
        self.selector = (
            UnitSelector(classes, self.bank.hidden_bias, recipe, rng)
            if recipe.selects
            else AllUnits()
        )
        self._order = torch.arange(len(inputs))
        self._updates_a_pass = math.ceil(len(inputs) / (recipe.batch or len(inputs)))
        self._ascent = GradientAscent(self._parameters, recipe, recipe.learning_rate)
        self._fold_offsets()

    def update(self, number: int, total: int) -> None:
        """Make one update of `total`, counting from 0. Each pass takes every example once."""
        place = number % self._updates_a_pass
        if place == 0:
            self._order.copy_(torch.from_numpy(self._rng.permutation(len(self._order))))
        rows = self._order.tensor_split(self._updates_a_pass)[place].to(self._inputs.device)
        gradient = self.gradient(rows, torch_generator(self._rng, rows.device))
        self._ascent.step(gradient, number / total)
        self._fold_offsets()
        if place == self._updates_a_pass - 1:
            self.selector.end_pass((number + 1) / total)

    def gradient(self, rows: Tensor, generator: torch.Generator) -> dict[str, Tensor]:
        """The gradient (Eq. 16) on those examples, whose f it counts toward pi."""
        bank, recipe = self.bank, self._recipe
        data = self._inputs.index_select(0, rows).float()
        totals, delta = bank.totals(data), bank.delta(data)
        self.selector.count(delta.flatten(1), rows, generator)
        drawn, on_data = data, self._active(delta, rows)
        on_drawn = on_data
        for _ in range(recipe.sweeps):
            drawn = bank.draw_visible(draw_binary(on_drawn, generator), totals, generator)
            on_drawn = self._active(bank.delta(drawn), rows)

        self._hidden_offset.lerp_(on_data.mean(dim=0), _OFFSET_RATE * recipe.centring)
        hidden = torch.cat([on_data - self._hidden_offset, self._hidden_offset - on_drawn])
        hidden /= len(rows)
        if recipe.sparsity_cost:
            slopes = sparsity_slopes(on_data, recipe.sparsity_target, recipe.sparsity_cost)
            hidden[: len(rows)] += slopes
        totals = torch.cat([totals, totals])
        visible = torch.cat([data, drawn]).addcmul_(totals, self._visible_offset, value=-1)
        return {
            "weights": torch.bmm(hidden.permute(1, 2, 0), visible.transpose(0, 1)),
            "visible_bias": (data - drawn).mean(dim=0),
            "hidden_bias": (hidden * totals).sum(dim=0) / self._mean_total,
        }

    def reconstruction_error(self, rows: Tensor) -> float:
        """The share of those examples' words, or inputs, that their reconstructions misplace."""
        bank, data = self.bank, self._inputs[rows].float()
        probabilities = bank.visible_probabilities(self._active(bank.delta(data), rows))
        gap = (probabilities * bank.totals(data) - data).abs().sum()
        whole = 2 * data.sum() if isinstance(bank, ReplicatedSoftmaxBank) else data.numel()
        return float(gap / max(float(whole), 1))

    def restore(self, state: StateDict) -> None:
        """`state` must also have the "weights", which a checkpoint keeps in its network."""
        restore_state({**self._components(), "weights": self.bank.weights}, state)
        check_order(self._order)
        self._fold_offsets()

    def _components(self) -> dict[str, Component]:
        return {
            "visible_bias": self._parameters["visible_bias"],
            "hidden_bias": self._parameters["hidden_bias"],
            "hidden_offset": self._hidden_offset,
            "order": self._order,
            "optimiser": self._ascent.optimiser,
            "selector": self.selector,
        }

    def _active(self, delta: Tensor, rows: Tensor) -> Tensor:
        return self.selector.active(delta.flatten(1), rows).view(delta.shape)

    def _fold_offsets(self) -> None:
        bank, learned = self.bank, self._parameters
        from_hidden = torch.bmm(self._hidden_offset[:, None], bank.weights)[:, 0]
        from_visible = torch.bmm(self._visible_offset[:, None], bank.weights.mT)[:, 0]
        bank.visible_bias.copy_(learned["visible_bias"] - from_hidden)
        bank.hidden_bias.copy_(learned["hidden_bias"] / self._mean_total - from_visible)

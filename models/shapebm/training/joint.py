"""Joint training of all layers: mean field for the data, persistent chains for the model."""

from dataclasses import replace

import numpy as np
import torch

from shapebm.arrays import Floats
from shapebm.clusters import Clusters
from shapebm.machines.shape_bm import ShapeBM
from shapebm.sampling.annealing import Annealing, restart_chains
from shapebm.sampling.backends.torch_backend import backend_for_machine
from shapebm.sampling.chains import ChainState
from shapebm.sampling.conditionals import torch_generator
from shapebm.sampling.evidence import Evidence
from shapebm.training.gradient import Activities, centred_biases, likelihood_gradient
from shapebm.training.presets import ShapeBmRecipe
from shapebm.training.stage import (
    FIRST_WEIGHT_SCALE,
    Batches,
    Component,
    GradientAscent,
    Stage,
    StateDict,
)

_LAYERS = Activities._fields


class JointStage(Stage):
    """The stage that trains all layers of a ShapeBM together."""

    title = "Training"

    def __init__(
        self,
        machine: ShapeBM,
        mean_shape: Floats,
        batches: Batches,
        recipe: ShapeBmRecipe,
        rng: np.random.Generator,
        is_trained: bool = False,
        clusters: Clusters | None = None,
    ) -> None:
        """is_trained: keep the machine's weights, as if all its layers had been pre-trained."""
        self._is_trained, self._clusters = is_trained, clusters
        self._machine, backend = machine, backend_for_machine(machine)
        self._mean_shape, self._batches, self._recipe, self._rng = mean_shape, batches, recipe, rng
        self._chains = backend.make(recipe.chains, rng)
        self._fresh_chains = backend.make(max(recipe.restarted_chains, 1), rng)
        self._means = Activities(
            torch.tensor(mean_shape[None, 1:], device=machine.device),
            torch.sigmoid(machine.hidden_bias[None]),
            torch.sigmoid(machine.top_bias[None]),
        )
        self._offsets = self._means if recipe.centring else self._means.zeros()
        self._ascent = GradientAscent(machine.parameters(), recipe, recipe.learning_rate)

    def update(self, number: int, total: int) -> None:
        if number == 0:
            self._initialise()
        data, model = self._positive_phase(self._batches.next()), self._negative_phase(number)
        for mean, of_batch in zip(self._means, data.mean(), strict=True):
            mean.lerp_(of_batch, self._recipe.offset_rate)
        gradient = likelihood_gradient(self._machine.geometry, data, model, self._offsets)
        with centred_biases(self._machine, self._offsets):
            self._ascent.step(gradient, number / total)

    def state(self) -> StateDict:
        chains = zip(_LAYERS, self._chains.state().layers, strict=True)
        return super().state() | {f"chains.{name}": layer for name, layer in chains}

    def restore(self, state: StateDict) -> None:
        super().restore(state)
        self._chains.set_state(ChainState(*(state[f"chains.{name}"] for name in _LAYERS)))

    def _components(self) -> dict[str, Component]:
        means = {f"means.{name}": mean for name, mean in zip(_LAYERS, self._means, strict=True)}
        return {**means, "optimiser": self._ascent.optimiser}

    def _initialise(self) -> None:
        """Randomise the weights that were not pre-trained, and start the chains from the data."""
        machine = self._machine
        first_layer_updates, second_layer_updates, _ = self._recipe.stage_updates
        has_filters = self._is_trained or first_layer_updates > 0
        has_top_weights = self._is_trained or second_layer_updates > 0
        generator = torch_generator(self._rng, machine.device)
        # Setting the weights in centred form leaves each unit's mean input unchanged.
        with centred_biases(machine, self._offsets):
            if not has_filters:
                machine.filters.normal_(0, FIRST_WEIGHT_SCALE, generator=generator)
            if not has_top_weights:
                machine.top_weights.normal_(0, FIRST_WEIGHT_SCALE, generator=generator)
        if has_filters:
            shapes = self._batches.labels(self._recipe.chains)
            data = self._positive_phase(machine.planes(shapes))
            for mean, of_batch in zip(self._means, data.mean(), strict=True):
                mean.copy_(of_batch)
            pixels, top = (x.round().byte().numpy(force=True) for x in (shapes, data.top))
            self._chains.set_state(replace(self._chains.state(), pixels=pixels, top=top))

    def _positive_phase(self, pixels: torch.Tensor) -> Activities:
        passes = self._recipe.mean_field_passes
        return Activities(pixels, *self._machine.mean_field(pixels, self._means.top, passes))

    def _negative_phase(self, number: int) -> Activities:
        machine, recipe = self._machine, self._recipe
        self._chains.reload()
        if recipe.restarted_chains and number % recipe.restart_every == 0:
            self._replace_oldest_chains(number // recipe.restart_every)
        self._chains.run(recipe.sweeps)
        state = self._chains.state()
        pixels = machine.planes(torch.from_numpy(state.pixels).to(machine.device))
        top = torch.from_numpy(state.top).to(pixels)
        # The mean of h1 has the same expectation as a sample of it, and less variance.
        return Activities(pixels, torch.sigmoid(machine.hidden_logits(pixels, top)), top)

    def _replace_oldest_chains(self, restarts_done: int) -> None:
        """Replace the oldest chains by annealed ones, so training sees the poses of real samples.

        Persistent chains hardly ever change pose. Without this they would never visit the spurious
        modes that annealing can reach, nor reveal that one pose has come to dominate the others.
        """
        recipe, fresh = self._recipe, self._fresh_chains
        fresh.reload()
        annealing = Annealing(recipe.restart_temperature, recipe.restart_sweeps, settling_sweeps=0)
        starts = (
            self._clusters.draw(fresh.chains, self._rng) if self._clusters else self._mean_shape
        )
        restart_chains(fresh, starts, Evidence(), annealing, self._rng)
        oldest = [(restarts_done * fresh.chains + i) % recipe.chains for i in range(fresh.chains)]
        self._chains.set_state(self._chains.state().with_chains(oldest, fresh.state()))

"""Joint training of all layers: mean field for the data, persistent chains for the model."""

from collections.abc import Iterator
from dataclasses import asdict, replace

import numpy as np
import torch

from shapebm.errors import ShapeBMError
from shapebm.machines.geometry import Geometry
from shapebm.model import Card, Model
from shapebm.sampling.annealing import Annealing, restart
from shapebm.sampling.backends import default_backend
from shapebm.sampling.conditionals import torch_generator
from shapebm.sampling.evidence import Evidence
from shapebm.sampling.mean_field import mean_field
from shapebm.training.gradient import Activities, centred_biases, likelihood_gradient
from shapebm.training.recipe import Recipe
from shapebm.training.shape_set import ShapeSet
from shapebm.training.warps import Warper

_FIRST_WEIGHT_SCALE = 0.01


class JointTrainer:
    """One run, seeded by `card.seed`. It can be left between updates and taken up again."""

    def __init__(
        self, shapes: ShapeSet, geometry: Geometry, recipe: Recipe, card: Card, device: str = "auto"
    ) -> None:
        self.updates_done = 0
        self.recipe = recipe
        self._rng = rng = np.random.default_rng(card.seed)
        card = replace(card, aspect_ratio=shapes.aspect_ratio, training_shapes=len(shapes.planes))
        self._untrained = _untrained_model(shapes, geometry, recipe, card)

        backend = default_backend(self._untrained, device)
        self._machine = machine = backend.machine
        self._generator = torch_generator(rng, machine.device)
        self._planes = shapes.planes.to(machine.device)
        self._warp = Warper(geometry.size, recipe.affine_warp, recipe.elastic_warp, machine.device)
        self._chains = backend.make(recipe.chains, rng)
        self._fresh_chains = backend.make(recipe.restarted_chains, rng)
        self._offsets = Activities(
            torch.tensor(shapes.mean_shape[None, 1:], device=machine.device),
            torch.sigmoid(machine.hidden_bias[None]),
            torch.sigmoid(machine.top_bias[None]),
        )
        weights = [machine.filters, machine.top_weights]
        biases = [machine.pixel_bias, machine.hidden_bias, machine.top_bias]
        fused = machine.device.type in ("cpu", "cuda")
        self._optimiser = torch.optim.Adam(biases, maximize=True, fused=fused)
        self._optimiser.add_param_group({"params": weights, "weight_decay": recipe.weight_decay})
        # Weights that arrive in centred form leave each unit's mean input as its bias set it.
        with centred_biases(machine, self._offsets):
            for tensor in weights:
                tensor.normal_(0, _FIRST_WEIGHT_SCALE, generator=self._generator)

    def run(self) -> Iterator[int]:
        """Make the remaining updates, yielding the count after each."""
        while self.updates_done < self.recipe.updates:
            self._update()
            self.updates_done += 1
            yield self.updates_done

    def model(self) -> Model:
        """A copy of the model as it stands."""
        parameters = self._machine.parameters()
        recipe = {**asdict(self.recipe), "updates_done": self.updates_done}
        return replace(
            self._untrained,
            parameters={name: value.numpy(force=True).copy() for name, value in parameters.items()},
            card=replace(self._untrained.card, recipe=recipe),
        )

    def _update(self) -> None:
        machine, recipe = self._machine, self.recipe
        data, model = self._data_side(), self._model_side()
        for offset, mean in zip(self._offsets, data.mean(), strict=True):
            offset.lerp_(mean, recipe.offset_rate)
        gradient = likelihood_gradient(machine.geometry, data, model, self._offsets)
        for name, parameter in machine.parameters().items():
            parameter.grad = gradient[name]

        remaining = 1 - self.updates_done / recipe.updates
        for group in self._optimiser.param_groups:
            group["lr"] = recipe.learning_rate * min(1, 2 * remaining)
        with centred_biases(machine, self._offsets):
            self._optimiser.step()
        # Every weight feeds a bias of h1 through the fold, so this watches them all.
        if not torch.isfinite(machine.hidden_bias).all():
            raise ShapeBMError(f"training diverged at update {self.updates_done + 1}")

    def _data_side(self) -> Activities:
        batch = torch.from_numpy(self._rng.integers(len(self._planes), size=self.recipe.batch))
        planes = self._planes.index_select(0, batch.to(self._planes.device))
        pixels = self._machine.planes(self._warp(planes, self._generator))
        passes = self.recipe.mean_field_passes
        return Activities(pixels, *mean_field(self._machine, pixels, self._offsets.top, passes))

    def _model_side(self) -> Activities:
        machine = self._machine
        self._chains.reload()
        if self.updates_done % self.recipe.restart_every == 0:
            self._replace_oldest_chains()
        self._chains.run(self.recipe.sweeps)
        state = self._chains.state()
        pixels = machine.planes(torch.from_numpy(state.pixels).to(machine.device))
        top = torch.from_numpy(state.top).to(pixels)
        # The mean of h1 has the expectation of its draw, and less noise.
        return Activities(pixels, torch.sigmoid(machine.hidden_logits(pixels, top)), top)

    def _replace_oldest_chains(self) -> None:
        """Let training see the poses that sampling finds.

        Persistent chains hardly ever change pose. Left alone, they never visit the false modes that
        a restart can cool into, nor reveal that one pose has come to outweigh all the others.
        """
        recipe, fresh = self.recipe, self._fresh_chains
        fresh.reload()
        annealing = Annealing(recipe.restart_temperature, recipe.restart_sweeps, settling_sweeps=0)
        restart(fresh, self._untrained.mean_shape, Evidence(), annealing, self._rng)
        first = self.updates_done // recipe.restart_every * fresh.chains
        oldest = [(first + i) % recipe.chains for i in range(fresh.chains)]
        self._chains.set_state(self._chains.state().with_chains(oldest, fresh.state()))


def _untrained_model(shapes: ShapeSet, geometry: Geometry, recipe: Recipe, card: Card) -> Model:
    """No weights, and biases that give the mean shape."""
    parameters = {
        name: np.zeros(shape, np.float32) for name, shape in geometry.parameter_shapes.items()
    }
    parameters["pixel_bias"][:] = np.log(shapes.mean_shape[1:] / shapes.mean_shape[0])
    parameters["hidden_bias"][:] = recipe.first_hidden_bias
    return Model(geometry, parameters, shapes.mean_shape, card)

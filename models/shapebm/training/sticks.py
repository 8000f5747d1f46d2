"""Fitting the stick field and the framing network."""

import math
from collections.abc import Mapping
from dataclasses import asdict

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from shapebm.arrays import Floats
from shapebm.errors import ShapeBMError
from shapebm.masks.shape_set import ShapeSet
from shapebm.networks.framing import framing_outputs
from shapebm.networks.stick_field import field_inputs, u_net
from shapebm.networks.weights import StickWeights, stick_weight_shapes
from shapebm.sampling.backends.torch_devices import resolve_device
from shapebm.training.convolution import convolutions, upsample_nearest
from shapebm.training.presets import StickRecipe
from shapebm.training.sketches import Sketcher
from shapebm.training.stage import Component, StateDict, Trainer, collect_state, restore_state

_WARM_UP = 0.03  # the fraction of the updates in which the rate rises
_FACING_WEIGHT = 0.1
_ALL_GUESSES_SHARE = 0.05  # of the loss of the guesses is their mean, and the rest is their minimum


class StickTrainer(Trainer[StickWeights]):
    """Fits the stick field and the framing network side by side, on sketches of the shapes."""

    activity = "Training the stick field"

    def __init__(
        self,
        shapes: ShapeSet,
        recipe: StickRecipe,
        seed: int | None,
        device: str = "auto",
        start: StickWeights | None = None,
    ) -> None:
        self.updates = recipe.updates
        self._recipe, self._seed = recipe, seed
        self._device = resolve_device(device)[0]
        self._rng = rng = np.random.default_rng(seed)
        self._sketcher = Sketcher(shapes, recipe, rng)
        self._weights = {
            name: torch.tensor(array).to(self._device)
            for name, array in (start.arrays if start else _untrained_arrays(rng)).items()
        }
        self._optimiser = torch.optim.AdamW(
            [tensor.requires_grad_() for tensor in self._weights.values()],
            betas=(0.9, 0.98),
            weight_decay=recipe.weight_decay,
            fused=self._device.type in ("cpu", "cuda"),
        )

    def result(self) -> StickWeights:
        recipe = {**asdict(self._recipe), "updates_done": self.updates_done, "seed": self._seed}
        return StickWeights(collect_state(self._weights), recipe)

    def restore(self, weights: StickWeights, state: StateDict) -> None:
        restore_state(self._weights, dict(weights.arrays))
        restore_state(self._components(), state)
        self.updates_done = weights.recipe["updates_done"]

    def update(self) -> None:
        recipe = self._recipe
        batch = self._sketcher.batch(recipe.batch)
        arrays = field_inputs(batch.distances), batch.shape, batch.thumbnails, batch.margins
        # Copied, as the last bits of a product can depend on how its arrays are aligned.
        inputs, shape, thumbnails, margins = (torch.tensor(x).to(self._device) for x in arrays)
        usual, mirrored = framing_outputs(self._weights, thumbnails).unbind(dim=1)
        loss = (
            _field_loss(field_logits(self._weights, inputs), shape)
            + functional.l1_loss(usual[:, :4], margins)
            + _FACING_WEIGHT * functional.softplus(mirrored[:, 4] - usual[:, 4]).mean()
        )
        if not torch.isfinite(loss):
            raise ShapeBMError(
                f"the stick field diverged at its update {self.updates_done + 1}; "
                "try a lower sticks.learning_rate"
            )

        done = (self.updates_done + 0.5) / recipe.updates
        rate = recipe.learning_rate * min(done / _WARM_UP, 1 - done)
        self._optimiser.param_groups[0]["lr"] = rate
        self._optimiser.zero_grad()
        torch.autograd.backward(loss)
        self._optimiser.step()
        self.updates_done += 1

    def _components(self) -> dict[str, Component]:
        return {"rng": self._rng, "optimiser": self._optimiser, "sketcher": self._sketcher}


def field_logits(weights: Mapping[str, Tensor], inputs: Tensor) -> Tensor:
    """Compute in torch what `StickField` computes, for a batch of `field_inputs`."""
    # Convolutions of so few channels are much faster with the channels last.
    inputs = inputs.contiguous(memory_format=torch.channels_last)
    return u_net(inputs, convolutions(weights), upsample_nearest)


def _field_loss(logits: Tensor, shape: Tensor) -> Tensor:
    """The main estimate's loss, plus a winner-takes-most loss that makes the guesses specialise."""
    targets = shape[:, None].expand_as(logits)
    losses = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    losses = losses.mean(dim=(2, 3))
    estimate, guesses = losses[:, 0], losses[:, 1:]
    return (estimate + guesses.amin(dim=1).lerp(guesses.mean(dim=1), _ALL_GUESSES_SHARE)).mean()


def _untrained_arrays(rng: np.random.Generator) -> dict[str, Floats]:
    """Random weights, small enough that the residual layers start near the identity."""
    arrays = {}
    for name, shape in stick_weight_shapes().items():
        spread = 0.7 / math.sqrt(math.prod(shape[1:])) if name.endswith("weight") else 0
        arrays[name] = rng.normal(0, spread, shape).astype(np.float32)
    return arrays

"""Fitting the sketch reader, on doodles that are made from silhouettes."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from shapebm.networks import reader
from shapebm.networks.reader import CELLS, MEMBERS, PATCH, SUBJECTS, Outputs
from shapebm.networks.weights import array_shapes
from shapebm.training.blocks import IDENTITY_GAINS, torch_operations
from shapebm.training.doodles.examples import (
    NO_LINE,
    Examples,
    ReaderSources,
    half_mirrored,
    make_examples,
)
from shapebm.training.network_trainer import NetworkTrainer, random_arrays
from shapebm.training.pools import Supply, pooled_batches

_UNNAMED_SHARE = 0.25  # of the examples come without their subject, which the reader must guess
_THIN_WEIGHT = 8  # the extra weight of thin parts in the shape's loss
_JOINT_BLUR = 0.6  # the deviation of a joint's target heat map, in cells
_GAINS = IDENTITY_GAINS | {"leave0": 0.0, "whole": 0.0, "places": 0.3}
# The four orders in which the arms and the legs may come.
_LIMB_ORDERS = (2, 3, 4, 5), (3, 2, 4, 5), (2, 3, 5, 4), (3, 2, 5, 4)


class ReaderRecipe(NamedTuple):
    updates: int
    learning_rate: float
    batch: int
    supply: Supply
    weight_decay: float = 0.05


class ReaderTrainer(NetworkTrainer[dict[str, NDArray[np.float16]]]):
    activity = "Training the sketch reader"
    decay_share = 0.6

    def __init__(
        self,
        sources: ReaderSources,
        recipe: ReaderRecipe,
        device: str,
        seed: int = 0,
        start: Mapping[str, NDArray[np.floating]] | None = None,
    ) -> None:
        shapes = array_shapes(reader.reader_layers())
        arrays = start or random_arrays(shapes, _GAINS, np.random.default_rng(seed))
        super().__init__(arrays, recipe, seed, device)
        self._make = partial(make_examples, sources)
        self._batch, self._supply, self._seed = recipe.batch, recipe.supply, seed
        self._batches: Iterator[list[Tensor]] | None = None

    def is_inner(self, name: str, weight: Tensor) -> bool:
        return weight.ndim == 2 and not name.startswith(("embed.", "leave0", "whole", "places"))

    def result(self) -> dict[str, NDArray[np.float16]]:
        return self.float16_arrays()

    def loss(self) -> Tensor:
        if self._batches is None:
            updates = range(self.updates_done, self.updates)
            self._batches = pooled_batches(
                self._make, updates, self._batch, self._supply, self._seed, self.device
            )
        examples = half_mirrored(Examples(*next(self._batches)))
        is_named = torch.tensor(self.rng.random(self._batch) > _UNNAMED_SHARE, device=self.device)
        named = functional.one_hot(examples.subjects, len(SUBJECTS)) * is_named[:, None]
        settings = torch.cat([named, 2 * examples.naturalness[:, None] - 1], dim=1)
        with self.autocast():
            outputs = reader_outputs(self.weights, examples.pictures / 255, settings)
        losses = reading_losses(Outputs(*(each.float() for each in outputs)), examples, is_named)
        return torch.stack(list(losses.values())).sum()


def reader_outputs(
    weights: Mapping[str, Tensor], pictures: Tensor, settings: Tensor
) -> Outputs[Tensor]:
    """Compute in torch what `sketching.network` computes, for a batch."""

    def convolve(name: str, tokens: Tensor) -> Tensor:
        n, count, width = tokens.shape
        planes = tokens.view(n, int(count**0.5), -1, width).permute(0, 3, 1, 2)
        kernel = weights[f"{name}.weight"].view(-1, 3, 3, width).permute(0, 3, 1, 2)
        planes = functional.conv2d(planes, kernel, weights[f"{name}.bias"], padding=1)
        return planes.flatten(2).mT

    return reader.reader_u_net(pictures, settings[:, None], torch_operations(weights), convolve)


def reading_losses(
    outputs: Outputs[Tensor], examples: Examples, is_named: Tensor
) -> dict[str, Tensor]:
    """The weighted terms of the reader's loss, by name."""
    cross_entropy = partial(functional.binary_cross_entropy_with_logits, reduction="none")
    shapes, is_person = examples.shapes / 255, examples.subjects == SUBJECTS.index("figures")
    # Thin parts weigh more. Otherwise a leg would be left out wherever its position is uncertain.
    around = functional.avg_pool2d(shapes[:, None], 9, stride=1, padding=4)[:, 0]
    weights = 1 + _THIN_WEIGHT * shapes * (0.55 - around).clamp(min=0)
    # Dividing by the shape's area makes a thin person count as much as an elephant.
    shape_losses = (weights * cross_entropy(outputs.shape, shapes)).sum(dim=(1, 2))
    shape_losses = shape_losses / (shapes.sum(dim=(1, 2)) + 600)
    subjects = functional.cross_entropy(outputs.subjects, examples.subjects, reduction="none")
    turns = torch.stack([examples.angles.cos(), examples.angles.sin()], dim=1)
    kinds = functional.cross_entropy(outputs.kinds, examples.kinds.long(), ignore_index=NO_LINE)
    return {
        "shape": 2 * (shape_losses * examples.has_shape).mean(),
        "kinds": 2 * kinds,
        "joints": 0.6 * (_joint_losses(outputs, examples) * is_person).mean(),
        "subject": 0.3 * (subjects * ~is_named).mean(),
        "turn": 0.3 * (outputs.turn - turns).square().sum(dim=1).mean(),
        "facing": 0.2 * cross_entropy(outputs.mirrored, examples.mirrored.float()).mean(),
        "outline": 0.1 * cross_entropy(outputs.is_outline, examples.is_outline.float()).mean(),
    }


def _joint_losses(outputs: Outputs[Tensor], examples: Examples) -> Tensor:
    """Each example's loss for joints and members, in the best order of its arms and legs: [n]."""
    centres = torch.arange(CELLS, device=examples.joints.device) + 0.5
    squares = (examples.joints[..., None] / PATCH - centres).square()
    across, down = (-squares / (2 * _JOINT_BLUR**2)).softmax(dim=-1).unbind(dim=2)
    wanted = (down[..., None] * across[..., None, :]).flatten(2)
    errors = -outputs.joints.flatten(2).log_softmax(dim=2) @ wanted.mT  # [n, found, wanted]
    losses = []
    for order in _LIMB_ORDERS:
        members = [0, 1, *order]
        joints = [joint for member in members for joint in MEMBERS[member]]
        owners = [member for member in members for _ in MEMBERS[member]]
        placed = errors[..., joints].diagonal(dim1=1, dim2=2) * examples.members[:, owners]
        drawn = functional.binary_cross_entropy_with_logits(
            outputs.members, examples.members[:, members], reduction="none"
        )
        losses.append(placed.mean(dim=1) + drawn.mean(dim=1))
    return torch.stack(losses).amin(dim=0)

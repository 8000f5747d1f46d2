"""Fitting the contour network, to one subject or to several at once.

Classifier-free guidance gives better anatomy, by moving each estimate away from the estimate for
the general subject. At run time that would double the passes, so the network is trained to output
the guided estimate directly.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from shapebm.machines.machine import Machine
from shapebm.masks.shape_set import ShapeSet
from shapebm.networks.contours.layers import (
    SUBJECT,
    ContourWeights,
    contour_u_net,
    contour_weight_shapes,
)
from shapebm.storage.contour_file import SHARED, bundled_contour_network
from shapebm.storage.model_file import GENERAL_MODEL
from shapebm.training.blocks import IDENTITY_GAINS, torch_operations
from shapebm.training.contour_batches import (
    Examples,
    NoisyBatch,
    SubjectTask,
    mixed_examples,
    noisy_batch,
)
from shapebm.training.contour_examples import Subject, make_examples
from shapebm.training.network_trainer import NetworkTrainer, random_arrays
from shapebm.training.pools import Supply, pooled_batches
from shapebm.training.presets import DetailRecipe
from shapebm.training.stage import Component, StateDict

# With these gains the untrained network returns the linear filter's estimate.
_GAINS = IDENTITY_GAINS | {"leave0": 0.0, "leave": 0.3}

_USUAL_SUPPLY = Supply()
_TRIALS = 24  # examples that are used to choose the subject to start from


class Guidance(NamedTuple):
    """The loss blends the network's guided corrections with these, to get unguided ones."""

    corrections: Tensor  # the general subject's, [n, points, 2]
    shares: Tensor  # [n, 1, 1]


class ContourTrainer(NetworkTrainer[ContourWeights]):
    """Fits one network, with an embedding for each task, from the first task's weights."""

    activity = "Training the detail network"
    decay_share = 0.6
    divergence = "the detail network diverged at its update {}; try a lower detail.learning_rate"

    def __init__(
        self,
        tasks: Sequence[SubjectTask],
        recipe: DetailRecipe,
        seed: int | None,
        device: str = "auto",
        supply: Supply = _USUAL_SUPPLY,
    ) -> None:
        self._tasks, self._recipe, self._seed = tasks, recipe, seed
        rng = np.random.default_rng(seed)
        starts = [
            each.start.arrays if each.start else random_arrays(contour_weight_shapes(), _GAINS, rng)
            for each in tasks
        ]
        embeddings = np.stack([each[SUBJECT] for each in starts])
        super().__init__({**starts[0], SUBJECT: embeddings}, recipe, seed, device)
        # All examples derive from this seed, so a checkpoint need not store any.
        self._pool_seed = torch.tensor([self.rng.integers(2**62)])
        self._supply = supply
        self._examples: Iterator[list[Tensor]] | None = None

    def is_inner(self, name: str, weight: Tensor) -> bool:
        return weight.ndim == 2 and not name.startswith(("embed.", "leave0", SUBJECT))

    def result(self) -> ContourWeights:
        return self.results()[0]

    def results(self) -> list[ContourWeights]:
        """The network for each task. They differ only in their embedding and their stretch."""
        recipe = {**asdict(self._recipe), "updates_done": self.updates_done, "seed": self._seed}
        arrays = self.float16_arrays()
        return [
            ContourWeights({**arrays, SUBJECT: embedding}, recipe, task.subject.stretch)
            for embedding, task in zip(arrays[SUBJECT], self._tasks, strict=True)
        ]

    def restore(self, result: object, state: StateDict) -> None:
        super().restore(result, state)
        self._examples = None

    def loss(self) -> Tensor:
        if self._examples is None:
            self._examples = pooled_batches(
                partial(mixed_examples, self._tasks),
                updates=range(self.updates_done, self.updates),
                batch=self._recipe.batch,
                supply=self._supply,
                seed=int(self._pool_seed.item()),
                device=self.device,
            )
        examples = Examples.from_columns(next(self._examples))
        batch, tasks = noisy_batch(examples, self.rng), examples.tasks
        are_guided = torch.tensor([each.is_guided for each in self._tasks], device=self.device)
        with self.autocast():
            guidance = guidance_for(batch, are_guided[tasks]) if are_guided.any() else None
            return denoising_loss(self.weights, self.weights[SUBJECT][tasks], batch, guidance)

    def _components(self) -> dict[str, Component]:
        return super()._components() | {"pool_seed": self._pool_seed}


def task_for(
    shapes: ShapeSet,
    recipe: DetailRecipe,
    start: ContourWeights | None,
    machine: Machine[Any] | None = None,
) -> SubjectTask | None:
    """The task for a user's shapes, starting from `start` or else from the shared network.

    It starts from the subject and the facing direction that give the lowest loss on these shapes.
    Returns None if the shapes are so thin that they have no outline on the machine's grid.

    machine: the machine whose faults the network learns to repair.
    """
    subject = Subject.of_shapes(shapes, recipe)
    starts = [start] if start else list(bundled_contour_network(SHARED).values())
    cpu = torch.device("cpu")
    losses = {}
    for stretch in subject.stretch, -subject.stretch:
        rng = np.random.default_rng(0)  # both directions get the same examples
        if not (examples := make_examples(replace(subject, stretch=stretch), _TRIALS, rng)):
            continue
        batch = noisy_batch(Examples.of(examples, [0] * len(examples)), rng)
        guidance = guidance_for(batch, torch.ones(len(examples), dtype=torch.bool))
        for number, each in enumerate(starts):
            weights = _tensors(each, cpu)
            embeddings = weights[SUBJECT].expand(len(examples), -1)
            losses[stretch, number] = denoising_loss(weights, embeddings, batch, guidance).item()
    if not losses:
        return None
    stretch, number = min(losses, key=lambda choice: losses[choice])
    subject = replace(subject, stretch=stretch, machine=machine)
    return SubjectTask(subject, start=starts[number], is_guided=True)


def guidance_for(batch: NoisyBatch, are_guided: Tensor) -> Guidance:
    """The general subject's corrections, with a share of 0 for examples that are not guided."""
    weights = _tensors(bundled_contour_network(SHARED)[GENERAL_MODEL], are_guided.device)
    corrections = contour_corrections(weights, weights[SUBJECT].expand(len(are_guided), -1), batch)
    return Guidance(corrections.float(), (batch.guidance * are_guided)[:, None, None])


@lru_cache(maxsize=2)
def _tensors(weights: ContourWeights, device: torch.device) -> dict[str, Tensor]:
    return {name: torch.tensor(a).to(device, torch.float32) for name, a in weights.arrays.items()}


def denoising_loss(
    weights: Mapping[str, Tensor],
    embeddings: Tensor,
    batch: NoisyBatch,
    guidance: Guidance | None = None,
) -> Tensor:
    """The loss of the network's corrections to the batch's noisy outlines."""
    corrections = contour_corrections(weights, embeddings, batch).float()
    if guidance:
        corrections = corrections.lerp(guidance.corrections, guidance.shares)
    errors = (corrections - batch.wanted).square()
    # The logarithm keeps a few intricate shapes from dominating the update.
    return errors.mean(dim=(1, 2)).add(0.5).log().mean() + math.log(2)


def contour_corrections(
    weights: Mapping[str, Tensor], embeddings: Tensor, batch: NoisyBatch
) -> Tensor:
    """Compute in torch what `ContourNetwork.correction` computes, for a batch."""

    def gather(tokens: Tensor, level: int, count: int) -> Tensor:
        rows = tokens.flatten(0, 1).index_select(
            0, batch.described.neighbours[level][..., :count].flatten()
        )
        return rows.view(*tokens.shape[:2], -1)

    features, settings = batch.described.features, batch.settings[:, None]
    return contour_u_net(features, settings, embeddings[:, None], torch_operations(weights), gather)

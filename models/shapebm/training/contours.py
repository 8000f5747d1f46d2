"""Fitting the contour network, to one subject or to several at once.

Classifier-free guidance draws better anatomy, by moving each estimate away from that of a network
that knows no class. It would double the passes, so the network learns to give the guided estimate.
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
    Lesson,
    NoisyBatch,
    mixed_examples,
    noisy_batch,
)
from shapebm.training.contour_examples import Subject, make_examples
from shapebm.training.network_trainer import NetworkTrainer, random_arrays
from shapebm.training.pools import Supply, pooled_batches
from shapebm.training.presets import DetailRecipe
from shapebm.training.stage import Component, StateDict

# The network starts as the linear filter.
_GAINS = IDENTITY_GAINS | {"leave0": 0.0, "leave": 0.3}

_USUAL_SUPPLY = Supply()
_TRIALS = 24  # examples, on which the subject to start from is chosen


class Guidance(NamedTuple):
    """What a batch's guided corrections are blended with, to give the true ones."""

    corrections: Tensor  # the general subject's, [n, points, 2]
    shares: Tensor  # [n, 1, 1]


class ContourTrainer(NetworkTrainer[ContourWeights]):
    """Fits one network, with an embedding for each lesson. It starts as the first one says."""

    activity = "Training the detail network"
    decay_share = 0.6
    divergence = "the detail network diverged at its update {}; try a lower detail.learning_rate"

    def __init__(
        self,
        lessons: Sequence[Lesson],
        recipe: DetailRecipe,
        seed: int | None,
        device: str = "auto",
        supply: Supply = _USUAL_SUPPLY,
    ) -> None:
        self._lessons, self._recipe, self._seed = lessons, recipe, seed
        rng = np.random.default_rng(seed)
        starts = [
            each.start.arrays if each.start else random_arrays(contour_weight_shapes(), _GAINS, rng)
            for each in lessons
        ]
        embeddings = np.stack([each[SUBJECT] for each in starts])
        super().__init__({**starts[0], SUBJECT: embeddings}, recipe, seed, device)
        # Examples are made from this, so that a checkpoint need not hold any.
        self._pool_seed = torch.tensor([self.rng.integers(2**62)])
        self._supply = supply
        self._examples: Iterator[list[Tensor]] | None = None

    def is_inner(self, name: str, weight: Tensor) -> bool:
        return weight.ndim == 2 and not name.startswith(("embed.", "leave0", SUBJECT))

    def result(self) -> ContourWeights:
        return self.results()[0]

    def results(self) -> list[ContourWeights]:
        """The network for each lesson. They differ only in their embedding and their stretch."""
        recipe = {**asdict(self._recipe), "updates_done": self.updates_done, "seed": self._seed}
        arrays = self.half_arrays()
        return [
            ContourWeights({**arrays, SUBJECT: embedding}, recipe, lesson.subject.stretch)
            for embedding, lesson in zip(arrays[SUBJECT], self._lessons, strict=True)
        ]

    def restore(self, result: object, state: StateDict) -> None:
        super().restore(result, state)
        self._examples = None

    def loss(self) -> Tensor:
        if self._examples is None:
            self._examples = pooled_batches(
                partial(mixed_examples, self._lessons),
                range(self.updates_done, self.updates),
                self._recipe.batch,
                self._supply,
                int(self._pool_seed.item()),
                self.device,
            )
        examples = Examples.from_columns(next(self._examples))
        batch, lessons = noisy_batch(examples, self.rng), examples.lessons
        are_guided = torch.tensor([each.is_guided for each in self._lessons], device=self.device)
        with self.autocast():
            guidance = guidance_for(batch, are_guided[lessons]) if are_guided.any() else None
            return denoising_loss(self.weights, self.weights[SUBJECT][lessons], batch, guidance)

    def _components(self) -> dict[str, Component]:
        return super()._components() | {"pool_seed": self._pool_seed}


def lesson_for(
    shapes: ShapeSet,
    recipe: DetailRecipe,
    start: ContourWeights | None,
    machine: Machine[Any] | None = None,
) -> Lesson | None:
    """A user's shapes, to be learned from `start` or else from the shared network.

    It begins as the subject, facing either way, that draws these shapes best. None if the shapes
    are so thin that the machine's grid shows no outline of them.

    machine: the one whose faults it learns to mend.
    """
    subject = Subject.of_shapes(shapes, recipe)
    starts = [start] if start else list(bundled_contour_network(SHARED).values())
    cpu = torch.device("cpu")
    losses = {}
    for stretch in subject.stretch, -subject.stretch:
        rng = np.random.default_rng(0)  # the same examples, in a mirror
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
    stretch, number = min(losses, key=losses.__getitem__)
    subject = replace(subject, stretch=stretch, machine=machine)
    return Lesson(subject, start=starts[number], is_guided=True)


def guidance_for(batch: NoisyBatch, are_guided: Tensor) -> Guidance:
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
    """The error of the outlines that the network makes of noisy copies."""
    corrections = contour_corrections(weights, embeddings, batch).float()
    if guidance:
        corrections = corrections.lerp(guidance.corrections, guidance.shares)
    errors = (corrections - batch.wanted).square()
    # The logarithm keeps a few intricate shapes from deciding the whole update.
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

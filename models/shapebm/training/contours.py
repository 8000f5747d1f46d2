"""Fitting the contour network, to one subject or to several at once.

Classifier-free guidance draws better anatomy, by moving each estimate away from that of a network
that knows no class. It would double the passes, so the network learns to give the guided estimate.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from shapebm.arrays import Floats
from shapebm.masks.shape_set import ShapeSet
from shapebm.networks.contours import inputs
from shapebm.networks.contours.layers import (
    SUBJECT,
    ContourWeights,
    Operations,
    contour_u_net,
    contour_weight_shapes,
)
from shapebm.networks.detail import FREEDOM
from shapebm.storage.contour_file import SHARED, bundled_contour_network
from shapebm.storage.model_file import GENERAL_MODEL
from shapebm.training.contour_examples import Example, Subject, make_examples
from shapebm.training.linear import fast_linear
from shapebm.training.network_trainer import NetworkTrainer, random_arrays
from shapebm.training.presets import DetailRecipe
from shapebm.training.stage import Component, StateDict

# Each block starts as the identity, and the whole network as the linear filter.
_GAINS = {".second": 0.0, ".answer": 0.0, ".modulate": 0.0, "leave0": 0.0, "leave": 0.3}

# An example takes longer to make than to learn from, so each serves several times, with new noise.
_POOL_UPDATES, _USES = 16, 4
_EXAMPLES_AT_ONCE = 8
_TRIALS = 24  # examples, on which the subject to start from is chosen

# The general subject's share of the true estimate, which is w / (1 + w) for a guidance weight w,
# at two levels of noise. With much noise, guidance would swell the whole shape.
_GUIDANCE, _GUIDED_NOISES = (0.6, 0.0), (0.15, 0.9)


class Lesson(NamedTuple):
    """A subject, how often the network meets it, and the embedding that it starts with."""

    subject: Subject
    share: float = 1
    start: ContourWeights | None = None
    is_guided: bool = False


class NoisyBatch(NamedTuple):
    described: list[inputs.Description]
    settings: Floats
    wanted: Floats  # the corrections, [n, points, 2]
    guidance: Floats  # each example's share of it, if its lesson is guided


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
    ) -> None:
        self._lessons, self._recipe, self._seed = lessons, recipe, seed
        rng = np.random.default_rng(seed)
        starts = [
            each.start.arrays if each.start else random_arrays(contour_weight_shapes(), _GAINS, rng)
            for each in lessons
        ]
        embeddings = np.stack([each[SUBJECT] for each in starts])
        super().__init__({**starts[0], SUBJECT: embeddings}, recipe, seed, device)
        # Pools are made from this and their number, so that a checkpoint need not hold one.
        self._pool_seed = torch.tensor([self.rng.integers(2**62)])
        self._pool: tuple[int, list[tuple[int, Example]]] | None = None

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
        self._pool = None

    def loss(self) -> Tensor:
        lessons, batch = self.next_batch()
        are_guided = [self._lessons[each].is_guided for each in lessons]
        with self.autocast():
            guidance = guidance_for(batch, are_guided, self.device) if any(are_guided) else None
            return denoising_loss(self.weights, self.weights[SUBJECT][lessons], batch, guidance)

    def next_batch(self) -> tuple[list[int], NoisyBatch]:
        """The number of each example's lesson, and the examples."""
        pool, first = self._current_pool(), self.updates_done * self._recipe.batch
        chosen = [pool[(first + row) % len(pool)] for row in range(self._recipe.batch)]
        return [lesson for lesson, _ in chosen], noisy_batch([each for _, each in chosen], self.rng)

    def _components(self) -> dict[str, Component]:
        return super()._components() | {"pool_seed": self._pool_seed}

    def _current_pool(self) -> list[tuple[int, Example]]:
        """The examples of these updates, each with the number of its lesson."""
        number = self.updates_done // _POOL_UPDATES
        if self._pool is None or self._pool[0] != number:
            rng = np.random.default_rng([int(self._pool_seed.item()), number])
            shares = np.array([each.share for each in self._lessons])
            examples: list[tuple[int, Example]] = []
            while len(examples) < self._recipe.batch * _POOL_UPDATES // _USES:
                lesson = int(rng.choice(len(shares), p=shares / shares.sum()))
                made = make_examples(self._lessons[lesson].subject, _EXAMPLES_AT_ONCE, rng)
                examples += [(lesson, each) for each in made]
            self._pool = number, [examples[row] for row in rng.permutation(len(examples))]
        return self._pool[1]


def lesson_for(
    shapes: ShapeSet, recipe: DetailRecipe, start: ContourWeights | None
) -> Lesson | None:
    """A user's shapes, to be learned from `start` or else from the shared network.

    It begins as the subject, facing either way, that draws these shapes best. None if the shapes
    are so thin that the machine's grid shows no outline of them.
    """
    subject = Subject.of_shapes(shapes, recipe)
    starts = [start] if start else list(bundled_contour_network(SHARED).values())
    cpu = torch.device("cpu")
    losses = {}
    for stretch in subject.stretch, -subject.stretch:
        rng = np.random.default_rng(0)  # the same examples, in a mirror
        if not (examples := make_examples(replace(subject, stretch=stretch), _TRIALS, rng)):
            continue
        batch = noisy_batch(examples, rng)
        guidance = guidance_for(batch, [True] * len(examples), cpu)
        for number, each in enumerate(starts):
            weights = _tensors(each, cpu)
            embeddings = weights[SUBJECT].expand(len(examples), -1)
            losses[stretch, number] = denoising_loss(weights, embeddings, batch, guidance).item()
    if not losses:
        return None
    stretch, number = min(losses, key=losses.__getitem__)
    return Lesson(replace(subject, stretch=stretch), start=starts[number], is_guided=True)


def noisy_batch(examples: Sequence[Example], rng: np.random.Generator) -> NoisyBatch:
    """The examples with noise, at levels that are evenly spread."""
    shares = (rng.permutation(len(examples)) + rng.random(len(examples))) / len(examples)
    noises = inputs.noise_levels(shares)
    described, settings, wanted = [], [], []
    for (guide, outline, freedom), noise in zip(examples, noises, strict=True):
        white = rng.standard_normal(2 * len(outline), np.float32).view(np.complex64)
        described.append(inputs.describe(guide, outline + noise * white, noise))
        settings.append(inputs.setting_features(noise, freedom))
        missed = (outline - described[-1].estimate) / inputs.correction_scale(noise)
        wanted.append(missed.view(np.float32).reshape(-1, 2))
    freedoms = np.array([each.freedom for each in examples], np.float32)
    # With little freedom the shape must stay close to the guide.
    guidance = np.interp(noises, _GUIDED_NOISES, _GUIDANCE) * (freedoms / FREEDOM).clip(max=1)
    return NoisyBatch(described, np.array(settings), np.array(wanted), guidance.astype(np.float32))


def guidance_for(batch: NoisyBatch, are_guided: Sequence[bool], device: torch.device) -> Guidance:
    weights = _tensors(bundled_contour_network(SHARED)[GENERAL_MODEL], device)
    embeddings = weights[SUBJECT].expand(len(are_guided), -1)
    settings = torch.tensor(batch.settings).to(device)
    corrections = contour_corrections(weights, embeddings, batch.described, settings)
    shares = batch.guidance * np.array(are_guided)
    return Guidance(corrections.float(), torch.tensor(shares).to(device)[:, None, None])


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
    settings, wanted = (
        torch.tensor(x).to(embeddings.device) for x in (batch.settings, batch.wanted)
    )
    corrections = contour_corrections(weights, embeddings, batch.described, settings).float()
    if guidance:
        corrections = corrections.lerp(guidance.corrections, guidance.shares)
    errors = (corrections - wanted).square()
    # The logarithm keeps a few intricate shapes from deciding the whole update.
    return errors.mean(dim=(1, 2)).add(0.5).log().mean() + math.log(2)


def contour_corrections(
    weights: Mapping[str, Tensor],
    embeddings: Tensor,
    described: Sequence[inputs.Description],
    settings: Tensor,
) -> Tensor:
    """Compute in torch what `ContourNetwork.correction` computes, for a batch."""
    device = settings.device
    indices = []
    for level in zip(*(each.neighbours for each in described), strict=True):
        firsts = len(level[0]) * np.arange(len(level))[:, None, None]
        indices.append(torch.tensor(np.array(level) + firsts).to(device))

    def linear(name: str, tokens: Tensor) -> Tensor:
        return fast_linear(tokens, weights[f"{name}.weight"], weights[f"{name}.bias"])

    def gather(tokens: Tensor, level: int, count: int) -> Tensor:
        rows = tokens.flatten(0, 1).index_select(0, indices[level][..., :count].flatten())
        return rows.view(*tokens.shape[:2], -1)

    def normalise(tokens: Tensor) -> Tensor:
        return tokens * (tokens.square().mean(dim=-1, keepdim=True) + 1e-4).rsqrt()

    attend = functional.scaled_dot_product_attention
    features = torch.tensor(np.array([each.features for each in described])).to(device)
    operations = Operations(linear, gather, functional.silu, normalise, attend)
    return contour_u_net(features, settings[:, None], embeddings[:, None], operations)

"""Batches of noisy outlines for the contour network."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from shapebm.networks.contours import inputs
from shapebm.networks.contours.layers import ContourWeights
from shapebm.networks.detail import FREEDOM
from shapebm.sampling.conditionals import torch_generator
from shapebm.training.contour_examples import Example, Subject, make_examples
from shapebm.training.contour_inputs import Descriptions, Guides, describe

_EXAMPLES_AT_ONCE = 8  # of one subject

# The guidance share is w / (1 + w), for a guidance weight w. It is given at two noise levels, and
# interpolated between them. At high noise it is 0, since guidance would swell the whole shape.
_GUIDANCE, _GUIDED_NOISES = (0.6, 0.0), (0.15, 0.9)


class SubjectTask(NamedTuple):
    """A subject to learn, and how it is learned."""

    subject: Subject
    share: float = 1  # its relative frequency among the examples
    start: ContourWeights | None = None  # the weights and embedding to start from; None for random
    is_guided: bool = False  # whether the network learns the guided estimate; see `contours`


class Examples(NamedTuple):
    """Several `Example`s as tensors, with the index of each one's task."""

    guides: Guides
    outlines: Tensor
    freedoms: Tensor
    tasks: Tensor

    @classmethod
    def of(cls, examples: Sequence[Example], tasks: Sequence[int]) -> "Examples":
        guides, outlines, freedoms = zip(*examples, strict=True)
        return cls(
            guides=Guides.of(guides),
            outlines=torch.tensor(np.array(outlines)),
            freedoms=torch.tensor(np.array(freedoms, np.float32)),
            tasks=torch.tensor(np.array(tasks)),
        )

    @classmethod
    def from_columns(cls, columns: Sequence[Tensor]) -> "Examples":
        """The inverse of `columns`."""
        *guides, outlines, freedoms, tasks = columns
        return cls(Guides(*guides), outlines, freedoms, tasks)

    def columns(self) -> list[Tensor]:
        """All tensors in one flat list, as a pool of examples stores them."""
        return [*self.guides, self.outlines, self.freedoms, self.tasks]


class NoisyBatch(NamedTuple):
    """The inputs and the targets of the contour network for one update."""

    described: Descriptions
    settings: Tensor  # [n, SETTINGS]
    wanted: Tensor  # the target corrections, [n, points, 2]
    guidance: Tensor  # each example's guidance share, [n]; used only if its task is guided


def mixed_examples(
    tasks: Sequence[SubjectTask], count: int, rng: np.random.Generator
) -> list[Tensor]:
    """Make `count` examples, as `Examples.columns`. SubjectTasks are drawn by their shares."""
    shares = np.array([each.share for each in tasks])
    examples: list[Example] = []
    numbers: list[int] = []
    while len(examples) < count:
        number = int(rng.choice(len(shares), p=shares / shares.sum()))
        examples += make_examples(tasks[number].subject, _EXAMPLES_AT_ONCE, rng)
        numbers += [number] * (len(examples) - len(numbers))
    return Examples.of(examples[:count], numbers[:count]).columns()


def noisy_batch(examples: Examples, rng: np.random.Generator) -> NoisyBatch:
    """Add noise to the outlines. The noise levels are stratified over the batch."""
    outlines, freedoms = examples.outlines, examples.freedoms.cpu().numpy()
    count, device = len(outlines), outlines.device
    levels = np.array(inputs.noise_levels((rng.permutation(count) + rng.random(count)) / count))
    # With little freedom the shape must stay close to the guide.
    shares = np.interp(levels, _GUIDED_NOISES, _GUIDANCE) * (freedoms / FREEDOM).clip(max=1)

    def as_tensor(values: ArrayLike) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=device)

    noises, guidance = as_tensor(levels), as_tensor(shares)
    scales = as_tensor(inputs.correction_scale(levels))
    settings = as_tensor(inputs.setting_features(levels, freedoms))
    white = torch.randn(*outlines.shape, 2, generator=torch_generator(rng, device), device=device)
    noisy = outlines + noises[:, None] * torch.view_as_complex(white)
    described = describe(examples.guides, noisy, noises)
    wanted = torch.view_as_real(outlines - described.estimates) / scales[:, None, None]
    return NoisyBatch(described, settings, wanted, guidance)

"""Batches of noisy outlines for the contour network."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from shapebm.networks.contours import inputs
from shapebm.networks.contours.layers import ContourWeights
from shapebm.networks.detail import FREEDOM
from shapebm.sampling.conditionals import torch_generator
from shapebm.training.contour_examples import Example, Subject, make_examples
from shapebm.training.contour_inputs import Descriptions, Guides, describe

_EXAMPLES_AT_ONCE = 8  # of one subject

# The general subject's share of the true estimate, which is w / (1 + w) for a guidance weight w,
# at two levels of noise. With much noise, guidance would swell the whole shape.
_GUIDANCE, _GUIDED_NOISES = (0.6, 0.0), (0.15, 0.9)


class Lesson(NamedTuple):
    """A subject, how often the network meets it, and the embedding that it starts with."""

    subject: Subject
    share: float = 1
    start: ContourWeights | None = None
    is_guided: bool = False


class Examples(NamedTuple):
    """Several `Example`s as tensors, with the number of each one's lesson."""

    guides: Guides
    outlines: Tensor
    freedoms: Tensor
    lessons: Tensor

    @classmethod
    def of(cls, examples: Sequence[Example], lessons: Sequence[int]) -> "Examples":
        guides, outlines, freedoms = zip(*examples, strict=True)
        columns = np.array(outlines), np.array(freedoms, np.float32), np.array(lessons)
        return cls(Guides.of(guides), *map(torch.tensor, columns))

    @classmethod
    def from_columns(cls, columns: Sequence[Tensor]) -> "Examples":
        return cls(Guides(*columns[:-3]), *columns[-3:])

    def columns(self) -> list[Tensor]:
        return [*self.guides, self.outlines, self.freedoms, self.lessons]


class NoisyBatch(NamedTuple):
    described: Descriptions
    settings: Tensor  # [n, SETTINGS]
    wanted: Tensor  # the corrections, [n, points, 2]
    guidance: Tensor  # each example's share of it, if its lesson is guided


def mixed_examples(lessons: Sequence[Lesson], count: int, rng: np.random.Generator) -> list[Tensor]:
    """The `Examples.columns` of `count` examples, from the lessons by their shares."""
    shares = np.array([each.share for each in lessons])
    examples: list[Example] = []
    numbers: list[int] = []
    while len(examples) < count:
        number = int(rng.choice(len(shares), p=shares / shares.sum()))
        examples += make_examples(lessons[number].subject, _EXAMPLES_AT_ONCE, rng)
        numbers += [number] * (len(examples) - len(numbers))
    return Examples.of(examples[:count], numbers[:count]).columns()


def noisy_batch(examples: Examples, rng: np.random.Generator) -> NoisyBatch:
    """The examples with noise, at levels that are evenly spread."""
    outlines, freedoms = examples.outlines, examples.freedoms.cpu().numpy()
    count, device = len(outlines), outlines.device
    levels = np.array(inputs.noise_levels((rng.permutation(count) + rng.random(count)) / count))
    # With little freedom the shape must stay close to the guide.
    shares = np.interp(levels, _GUIDED_NOISES, _GUIDANCE) * (freedoms / FREEDOM).clip(max=1)
    noises, scales, settings, guidance = (
        torch.tensor(each, dtype=torch.float32, device=device)
        for each in (
            levels,
            inputs.correction_scale(levels),
            inputs.setting_features(levels, freedoms),
            shares,
        )
    )
    white = torch.randn(*outlines.shape, 2, generator=torch_generator(rng, device), device=device)
    noisy = outlines + noises[:, None] * torch.view_as_complex(white)
    described = describe(examples.guides, noisy, noises)
    wanted = torch.view_as_real(outlines - described.estimates) / scales[:, None, None]
    return NoisyBatch(described, settings, wanted, guidance)

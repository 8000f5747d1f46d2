"""Batches of noisy outlines for the contour network, drawn from a pool of examples."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from shapebm.networks.contours import inputs
from shapebm.networks.contours.layers import ContourWeights
from shapebm.networks.detail import FREEDOM
from shapebm.sampling.conditionals import torch_generator
from shapebm.training.contour_examples import Example, Subject, make_examples
from shapebm.training.contour_inputs import Descriptions, Guides, describe

_EXAMPLES_AT_ONCE = 8  # of one subject
_FIRST_CHUNKS = 8  # with which a pool starts

# The general subject's share of the true estimate, which is w / (1 + w) for a guidance weight w,
# at two levels of noise. With much noise, guidance would swell the whole shape.
_GUIDANCE, _GUIDED_NOISES = (0.6, 0.0), (0.15, 0.9)


class Lesson(NamedTuple):
    """A subject, how often the network meets it, and the embedding that it starts with."""

    subject: Subject
    share: float = 1
    start: ContourWeights | None = None
    is_guided: bool = False


class Supply(NamedTuple):
    """How examples are made and used again. One takes longer to make than to learn from."""

    uses: int = 4  # of each, on average, with new noise
    chunk: int = 8  # examples that are made together
    chunks: int = 32  # that the pool holds
    workers: int = 0  # processes that make them; with none, the trainer's does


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


class _Chunks(Dataset[Examples]):
    """Each chunk follows from a seed and its number, so that a checkpoint need not hold any."""

    def __init__(self, lessons: Sequence[Lesson], size: int, seed: int) -> None:
        self._lessons, self._size, self._seed = lessons, size, seed

    def __getitem__(self, number: int) -> Examples:
        rng = np.random.default_rng([self._seed, number])
        shares = np.array([each.share for each in self._lessons])
        examples: list[Example] = []
        lessons: list[int] = []
        while len(examples) < self._size:
            lesson = int(rng.choice(len(shares), p=shares / shares.sum()))
            examples += make_examples(self._lessons[lesson].subject, _EXAMPLES_AT_ONCE, rng)
            lessons += [lesson] * (len(examples) - len(lessons))
        return Examples.of(examples[: self._size], lessons[: self._size])


def pooled_examples(
    lessons: Sequence[Lesson],
    updates: range,
    batch: int,
    supply: Supply,
    seed: int,
    device: torch.device,
) -> Iterator[Examples]:
    """A batch for each of `updates`, from the newest chunks. It does not depend on the first."""

    def chunks_until(update: int) -> int:
        return _FIRST_CHUNKS + update * batch // (supply.uses * supply.chunk)

    made = max(chunks_until(updates.start) - supply.chunks, 0)
    loader = DataLoader(
        _Chunks(lessons, supply.chunk, seed),
        batch_size=None,
        sampler=range(made, chunks_until(updates.stop)),
        num_workers=supply.workers,
        generator=torch.Generator(),  # or it would draw from the caller's global one
    )
    chunks, size = iter(loader), supply.chunk * supply.chunks
    pool: list[Tensor] = []
    for update in updates:
        while made < chunks_until(update):
            columns = next(chunks).columns()
            pool = pool or [x.new_empty((size, *x.shape[1:]), device=device) for x in columns]
            for kept, new in zip(pool, columns, strict=True):
                kept.narrow(0, made * supply.chunk % size, supply.chunk).copy_(new)
            made += 1
        rng = np.random.default_rng([seed, update, 1])
        rows = torch.tensor(rng.integers(min(made * supply.chunk, size), size=batch), device=device)
        yield Examples.from_columns([kept[rows] for kept in pool])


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

"""Batches from a pool of examples, for networks that learn faster than examples can be made."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

Maker: TypeAlias = Callable[[int, np.random.Generator], list[Tensor]]
"""A function that makes a given number of examples, as tensors with a row for each."""

_FIRST_CHUNKS = 8  # in the pool before the first update


class Supply(NamedTuple):
    """How examples are made and reused."""

    uses: int = 4  # how often each example is used, on average
    chunk: int = 8  # examples that are made together
    chunks: int = 32  # the pool's capacity
    workers: int = 0  # processes that make examples; with 0, the trainer's own process does

    @classmethod
    def fresh(cls, batch: int) -> "Supply":
        """A supply without reuse, for examples whose source changes during training."""
        return cls(uses=1, chunk=batch, chunks=1)


class _Chunks(Dataset[list[Tensor]]):
    """Each chunk depends only on the seed and its number, so a checkpoint need not store any."""

    def __init__(self, make: Maker, size: int, seed: int) -> None:
        self._make, self._size, self._seed = make, size, seed

    def __getitem__(self, number: int) -> list[Tensor]:
        return self._make(self._size, np.random.default_rng([self._seed, number]))


def pooled_batches(
    make: Maker, updates: range, batch: int, supply: Supply, seed: int, device: torch.device
) -> Iterator[list[Tensor]]:
    """Yield a batch for each of `updates`, drawn from the newest chunks.

    An update's batch does not depend on where the range starts, so a resumed run gets the same.
    """

    def chunks_until(update: int) -> int:
        return _FIRST_CHUNKS + update * batch // (supply.uses * supply.chunk)

    made = max(chunks_until(updates.start) - supply.chunks, 0)
    loader = DataLoader(
        _Chunks(make, supply.chunk, seed),
        batch_size=None,
        sampler=range(made, chunks_until(updates.stop)),
        num_workers=supply.workers,
        generator=torch.Generator(),  # otherwise the loader would advance torch's global generator
    )
    chunks, size = iter(loader), supply.chunk * supply.chunks
    pool: list[Tensor] = []
    for update in updates:
        while made < chunks_until(update):
            columns = next(chunks)
            if not pool:
                pool = [x.new_empty((size, *x.shape[1:]), device=device) for x in columns]
            for kept, new in zip(pool, columns, strict=True):
                kept.narrow(0, made * supply.chunk % size, supply.chunk).copy_(new)
            made += 1
        rng = np.random.default_rng([seed, update, 1])
        held = min(made * supply.chunk, size)
        rows = torch.tensor(rng.choice(held, batch, replace=held < batch), device=device)
        yield [kept[rows] for kept in pool]

"""Batches from a pool of examples, for networks that learn faster than examples can be made."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

Maker: TypeAlias = Callable[[int, np.random.Generator], list[Tensor]]
"""Makes so many examples, as tensors that have a row for each."""

_FIRST_CHUNKS = 8  # with which a pool starts


class Supply(NamedTuple):
    """How examples are made and used again."""

    uses: int = 4  # of each, on average
    chunk: int = 8  # examples that are made together
    chunks: int = 32  # that the pool holds
    workers: int = 0  # processes that make them; with none, the trainer's does

    @classmethod
    def fresh(cls, batch: int) -> "Supply":
        """Each batch is made when it is needed, and so may come from something that changes."""
        return cls(uses=1, chunk=batch, chunks=1)


class _Chunks(Dataset[list[Tensor]]):
    """Each chunk follows from a seed and its number, so that a checkpoint need not hold any."""

    def __init__(self, make: Maker, size: int, seed: int) -> None:
        self._make, self._size, self._seed = make, size, seed

    def __getitem__(self, number: int) -> list[Tensor]:
        return self._make(self._size, np.random.default_rng([self._seed, number]))


def pooled_batches(
    make: Maker, updates: range, batch: int, supply: Supply, seed: int, device: torch.device
) -> Iterator[list[Tensor]]:
    """A batch for each of `updates`, from the newest chunks. None depends on where those begin."""

    def chunks_until(update: int) -> int:
        return _FIRST_CHUNKS + update * batch // (supply.uses * supply.chunk)

    made = max(chunks_until(updates.start) - supply.chunks, 0)
    loader = DataLoader(
        _Chunks(make, supply.chunk, seed),
        batch_size=None,
        sampler=range(made, chunks_until(updates.stop)),
        num_workers=supply.workers,
        generator=torch.Generator(),  # or it would draw from the caller's global one
    )
    chunks, size = iter(loader), supply.chunk * supply.chunks
    pool: list[Tensor] = []
    for update in updates:
        while made < chunks_until(update):
            columns = next(chunks)
            pool = pool or [x.new_empty((size, *x.shape[1:]), device=device) for x in columns]
            for kept, new in zip(pool, columns, strict=True):
                kept.narrow(0, made * supply.chunk % size, supply.chunk).copy_(new)
            made += 1
        rng = np.random.default_rng([seed, update, 1])
        held = min(made * supply.chunk, size)
        rows = torch.tensor(rng.choice(held, batch, replace=held < batch), device=device)
        yield [kept[rows] for kept in pool]

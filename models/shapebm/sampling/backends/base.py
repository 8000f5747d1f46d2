"""The interface of back ends.

A new one is a `chains.Sampler`, which implements `set_evidence`, `state`, `_set_state`, `_run` and
`reload`, and a `Backend` with a `name` that makes them. `reference` is the one to copy from, and
`quantisation` has integer weights for a kernel. Run `self_check` when a device is opened, add the
sampler to the `make` fixture of tests/sampling/test_exactness.py, and see `choice` to offer it.
"""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from shapebm.machines.machine import Machine
from shapebm.sampling.chains import Sampler

CPU_BATCH, GPU_BATCH = 256, 2048
"""The numbers of chains that are worth running at once."""

_log = logging.getLogger(__name__)


class Backend(ABC):
    """A factory of samplers of one machine, on one device.

    One that fails falls back on a slower way. Its properties then change, and a notice says why.
    """

    def __init__(self, machine: Machine[Any]) -> None:
        self.machine = machine
        self.notices: list[str] = []

    @property
    @abstractmethod
    def name(self) -> str:
        """The name of the method, such as "Numba kernel"."""

    @property
    def gpu(self) -> str | None:
        """The title of the GPU in use; None on the CPU."""
        return None

    @property
    def batch_chains(self) -> int:
        return GPU_BATCH if self.gpu else CPU_BATCH

    @abstractmethod
    def make(self, chains: int, rng: np.random.Generator) -> Sampler:
        """Make a sampler of so many `chains`, which takes its randomness from `rng`."""

    def batches(self, count: int, chains_each: int = 1) -> Iterator[slice]:
        """Split `count` items, of `chains_each` chains, into batches that suit the device."""
        size = max(self.batch_chains // chains_each, 1)
        return (slice(start, min(start + size, count)) for start in range(0, count, size))

    def notify(self, notice: str) -> None:
        """Log `notice` once, and keep it for a window to show."""
        if notice not in self.notices:
            _log.warning("%s", notice)
            self.notices.append(notice)

"""The interface of back ends.

To add a back end:

1. Subclass `chains.Sampler`, with `set_evidence`, `state`, `_set_state`, `_run` and `reload`.
   `reference` is the simplest example, and `quantisation` provides integer weights for a kernel.
2. Subclass `Backend`, with a `name` and a `make` that returns such samplers.
3. Run `self_check` when its device is opened.
4. Add the sampler to the `make` fixture of tests/sampling/test_exactness.py.
5. Make it selectable, as `choice` describes.
"""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from shapebm.machines.machine import Machine
from shapebm.sampling.chains import Sampler

CPU_BATCH, GPU_BATCH = 256, 2048
"""How many chains to run at once on each kind of device."""

_log = logging.getLogger(__name__)


class Backend(ABC):
    """A factory of samplers of one machine, on one device.

    A back end that fails falls back on a slower method. Its properties then change, and an entry in
    `notices` says why.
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
        """Make a sampler of `chains` chains, which takes its randomness from `rng`."""

    def batches(self, count: int, chains_each: int = 1) -> Iterator[slice]:
        """Split `count` items, of `chains_each` chains, into batches that suit the device."""
        size = max(self.batch_chains // chains_each, 1)
        return (slice(start, min(start + size, count)) for start in range(0, count, size))

    def notify(self, notice: str) -> None:
        """Log `notice` once, and keep it for a window to show."""
        if notice not in self.notices:
            _log.warning("%s", notice)
            self.notices.append(notice)

"""The CPU back end, which decides when the kernel is worth loading or compiling."""

import logging
import os
import sys
from typing import Any

import numpy as np

from shapebm.machines.machine import Machine
from shapebm.sampling.backends.base import Backend
from shapebm.sampling.backends.cpu import numpy_twin
from shapebm.sampling.backends.cpu.layout import Engine, Weights
from shapebm.sampling.backends.cpu.loading import LOADERS, KernelLoader
from shapebm.sampling.backends.cpu.sampler import CpuSampler, weights_of

KERNEL, TWIN = "Numba kernel", "NumPy"

# Roughly, and in seconds of the same machine; only their ratios matter.
_LOADING_SECONDS, _COMPILING_SECONDS = 0.5, 5.0
_TWIN_SECONDS_PER_SWEEP, _TWIN_SECONDS_PER_UNIT, _TWIN_SECONDS_PER_WEIGHT = 2e-4, 1e-8, 8e-11

_log = logging.getLogger(__name__)


class CpuBackend(Backend):
    """Samples with the kernel once this process has it, and until then with its twin.

    The kernel is loaded, or compiled, when the twin is about to have cost more than that does. So a
    small job never waits, and a large one loses little. Without `may_load` that is left to others,
    as it must be in a window, which a compiler would freeze.
    """

    def __init__(self, machine: Machine[Any], threads: int = 1, may_load: bool = True) -> None:
        super().__init__(machine)
        self.threads, self._may_load = threads, may_load
        self._weights = weights_of(machine)

    @property
    def loader(self) -> KernelLoader:
        return LOADERS[self._weights.integer]

    @property
    def name(self) -> str:
        return KERNEL if self.loader.kernel else TWIN

    def make(self, chains: int, rng: np.random.Generator) -> CpuSampler:
        return CpuSampler(
            self.machine, chains, rng, self._engine_for, threads=self.threads, weights=self._weights
        )

    def load_kernel(self) -> None:
        """Wait for the kernel now, as a benchmark must, if it `may_load`."""
        if self._may_load:
            self._load(self.loader, may_compile=True)

    def _engine_for(self, weights: Weights, chains: int, sweeps: int) -> Engine:
        loader = LOADERS[weights.integer]  # training may move the weights to another type
        if self._may_load and not loader.is_settled:
            loader.twin_seconds += self._twin_seconds(chains, sweeps)
            if loader.twin_seconds > _LOADING_SECONDS:
                self._load(loader, may_compile=loader.twin_seconds > _COMPILING_SECONDS)
        if loader.failure:
            self.notify(f"Using the slower {TWIN}, as the {KERNEL} failed: {loader.failure}.")
        return loader.kernel or numpy_twin

    def _load(self, loader: KernelLoader, may_compile: bool) -> None:
        if not loader.is_known_uncached:
            loader.load(may_compile=False)
        if may_compile and not loader.is_settled:
            _log.warning("Compiling the CPU kernel, which takes some seconds and is done once.")
            loader.load(may_compile=True)

    def _twin_seconds(self, chains: int, sweeps: int) -> float:
        geometry = self.machine.geometry
        units = geometry.labels * geometry.area + geometry.hidden_units + geometry.top_units
        each = units * _TWIN_SECONDS_PER_UNIT + geometry.connections * _TWIN_SECONDS_PER_WEIGHT
        return sweeps * (_TWIN_SECONDS_PER_SWEEP + chains * each)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_budget() -> int:
    """The threads to sample on: torch's number if it is imported, or else what OpenMP takes."""
    if get_num_threads := getattr(sys.modules.get("torch"), "get_num_threads", None):
        return int(get_num_threads())
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return max(int(wanted), 1) if wanted.isdecimal() else cores()

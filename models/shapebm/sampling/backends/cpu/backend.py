"""The CPU's sampler, and its back end, which decides when to load or compile the kernel."""

import logging
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Floats, Labels, labels_from_planes, one_hot
from shapebm.machines.machine import Machine
from shapebm.sampling.backends.base import Backend
from shapebm.sampling.backends.cpu import numpy_twin
from shapebm.sampling.backends.cpu.layout import Chains, Engine, Weights, layer_shapes, padded_copy
from shapebm.sampling.backends.cpu.loading import LOADERS, KernelLoader
from shapebm.sampling.backends.quantisation import biases_with_evidence, integer_weights
from shapebm.sampling.chains import ChainState, Sampler
from shapebm.sampling.evidence import Evidence

EngineSource: TypeAlias = Callable[[Weights, int, int], Engine]
"""Returns the engine to use, given the weights, the number of chains and the number of sweeps."""

KERNEL, TWIN = "Numba kernel", "NumPy"

# Rough timings, all on one computer; only their ratios matter.
_LOADING_SECONDS, _COMPILING_SECONDS = 0.5, 5.0
_TWIN_SECONDS_PER_SWEEP, _TWIN_SECONDS_PER_UNIT, _TWIN_SECONDS_PER_WEIGHT = 2e-4, 1e-8, 8e-11

_log = logging.getLogger(__name__)


def kernel_weights(machine: Machine[Any]) -> Weights:
    return Weights.of(integer_weights(machine.in_numpy()), machine.geometry)


class CpuSampler(Sampler):
    """The CPU sampler. Its draws are the same for any number of `threads`, and for either engine.

    engine_for: asked before each run, so the engine may change from run to run.
    weights: the result of `kernel_weights(machine)`, if the caller has it already.
    """

    def __init__(
        self,
        machine: Machine[Any],
        chains: int,
        rng: np.random.Generator,
        engine_for: EngineSource,
        *,
        threads: int = 1,
        weights: Weights | None = None,
    ) -> None:
        super().__init__(machine.geometry, chains)
        self._machine, self._rng = machine, rng
        self._engine_for, self._threads = engine_for, threads
        self._evidence = Evidence()
        self._shapes = layer_shapes(self.geometry, chains)
        self._states: list[Labels] = []  # unpadded views of `_arrays`, for `state`
        self._load(weights or kernel_weights(machine))

    def reload(self) -> None:
        states = self._arrays.states
        self._load(kernel_weights(self._machine))
        self._assign(*states)

    def set_evidence(self, evidence: Evidence) -> None:
        biases = biases_with_evidence(evidence, self._parameters, self.chains)
        for target, bias in zip(self._biases, biases, strict=True):
            if bias is not None:
                target[:] = bias
        self._evidence = evidence

    def state(self) -> ChainState:
        planes, hidden, top = self._states
        hidden = hidden.copy().reshape(self.chains, -1)
        return ChainState(labels_from_planes(planes), hidden, top.copy())

    def _set_state(self, state: ChainState) -> None:
        layers = one_hot(state.pixels, self.geometry.labels)[:, 1:], state.hidden, state.top
        states = (
            padded_copy(np.asarray(layer, np.uint8).reshape(shape))
            for layer, shape in zip(layers, self._shapes, strict=True)
        )
        self._assign(*states)

    def _assign(self, *states: NDArray[Any]) -> None:
        self._engine_for(self._weights, self.chains, 1).assign(self._weights, self._arrays, *states)

    def _unpadded(self, *layers: NDArray[Any]) -> list[NDArray[Any]]:
        return [layer[..., : shape[-1]] for layer, shape in zip(layers, self._shapes, strict=True)]

    def _run(self, betas: Floats) -> Floats:
        geometry = self.geometry
        engine = self._engine_for(self._weights, self.chains, len(betas))
        seeds = self._rng.bit_generator.random_raw(self.chains)
        sums = np.zeros((self.chains, geometry.labels, geometry.area), np.float32)

        def run_chains(chains: range) -> None:
            engine.run(self._weights, self._arrays, chains, betas, seeds, sums)

        threads = min(self._threads if engine.GAINS_FROM_THREADS else 1, self.chains)
        if threads > 1:
            bounds = [self.chains * thread // threads for thread in range(threads + 1)]
            ranges = [range(start, stop) for start, stop in pairwise(bounds)]
            with ThreadPoolExecutor(threads - 1) as pool:
                futures = [pool.submit(run_chains, chains) for chains in ranges[1:]]
                run_chains(ranges[0])
                for future in futures:
                    future.result()
        elif self.chains > 0:
            run_chains(range(self.chains))
        sums /= len(betas)
        return sums.reshape(-1, geometry.labels, *geometry.size)

    def _load(self, weights: Weights) -> None:
        """Allocate the chains' arrays for `weights`, with every unit off."""
        self._weights, self._parameters = weights, self._machine.in_numpy()
        self._arrays = Chains.all_off(self.geometry, self.chains, weights.integer)
        arrays, planes = self._arrays, (self.chains, -1, *self.geometry.size)
        pixels, hidden, top = self._unpadded(arrays.pixel_bias, arrays.hidden_bias, arrays.top_bias)
        self._biases = arrays.background_bias.reshape(planes), pixels.reshape(planes), hidden, top
        pixels, hidden, top = self._unpadded(*arrays.states)
        self._states = [pixels.reshape(planes), hidden, top]
        self.set_evidence(self._evidence)


class CpuBackend(Backend):
    """Samples with the compiled kernel once it is loaded, and with the NumPy twin until then.

    The kernel is loaded, or compiled, once the time spent in NumPy would exceed the time that this
    takes. So a small job never waits, and a large job loses little time. If `may_load` is false,
    this back end never loads the kernel itself. A window needs that, because compiling would freeze
    it.
    """

    def __init__(self, machine: Machine[Any], threads: int = 1, may_load: bool = True) -> None:
        super().__init__(machine)
        self.threads, self._may_load = threads, may_load
        self._weights = kernel_weights(machine)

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
        """Load or compile the kernel now, unless `may_load` is false. Benchmarks need this."""
        if self._may_load:
            self._load(self.loader, may_compile=True)

    def _engine_for(self, weights: Weights, chains: int, sweeps: int) -> Engine:
        loader = LOADERS[weights.integer]  # training may change the weights' integer type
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
        """Estimate how long the NumPy twin takes for a run."""
        geometry = self.machine.geometry
        units = geometry.labels * geometry.area + geometry.hidden_units + geometry.top_units
        per_chain = units * _TWIN_SECONDS_PER_UNIT + geometry.connections * _TWIN_SECONDS_PER_WEIGHT
        return sweeps * (_TWIN_SECONDS_PER_SWEEP + chains * per_chain)


def count_cores() -> int:
    """The number of cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def thread_budget() -> int:
    """How many threads to sample on: torch's setting, OMP_NUM_THREADS, or else the core count."""
    if get_num_threads := getattr(sys.modules.get("torch"), "get_num_threads", None):
        return int(get_num_threads())
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return max(int(wanted), 1) if wanted.isdecimal() else count_cores()

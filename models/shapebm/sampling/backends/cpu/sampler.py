"""The sampler on a CPU: the kernel or its twin, behind the common interface."""

from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shapebm.arrays import Floats, Labels, labels_from_planes, one_hot
from shapebm.machines.machine import Machine
from shapebm.sampling.backends.cpu.layout import Chains, Engine, Weights, layer_shapes, padded_copy
from shapebm.sampling.backends.quantisation import biases_with_evidence, integer_weights
from shapebm.sampling.chains import ChainState, Sampler
from shapebm.sampling.evidence import Evidence

EngineSource: TypeAlias = Callable[[Weights, int, int], Engine]
"""Gives the engine for some weights, a number of chains and a number of sweeps."""


def weights_of(machine: Machine[Any]) -> Weights:
    return Weights.of(integer_weights(machine.in_numpy()), machine.geometry)


class CpuSampler(Sampler):
    """A sampler whose draws depend neither on `threads` nor on the engine, which may change.

    `weights` are `kernel_weights(machine)`, if the caller has them already.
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
        self._states: list[Labels] = []  # what `state` reads: views of the arrays, or copies
        self._load(weights or weights_of(machine))

    def reload(self) -> None:
        states = self._arrays[:3]
        self._load(weights_of(self._machine))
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

    def run_first(
        self, sweeps: int, temperature: ArrayLike = 1.0, helper: Executor | None = None
    ) -> tuple[Floats, Callable[[], Floats]]:
        run = self._prepare_run(self._betas(sweeps, temperature))
        if helper is None:
            return run(0, 1), partial(run, 1, self.chains)
        # `state` must not see the others in the middle of a sweep.
        live, self._states = self._states, [layer.copy() for layer in self._states]
        others = helper.submit(run, 1, self.chains)
        first = run(0, 1)
        for kept, layer in zip(self._states, live, strict=True):
            kept[0] = layer[0]

        def finish() -> Floats:
            self._states = live
            return run(1, self.chains) if others.cancel() else others.result()

        return first, finish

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
        return self._prepare_run(betas)(0, self.chains)

    def _prepare_run(self, betas: Floats) -> Callable[[int, int], Floats]:
        """Draw the seeds, and return a function that runs the chains from `first` to `stop`."""
        engine, geometry = self._engine_for(self._weights, self.chains, len(betas)), self.geometry
        seeds = self._rng.bit_generator.random_raw(self.chains)
        sums = np.zeros((self.chains, geometry.labels, geometry.area), np.float32)

        def run_share(share: tuple[int, int]) -> None:
            engine.run(self._weights, self._arrays, range(*share), betas, seeds, sums)

        def run(first: int, stop: int) -> Floats:
            threads = min(self._threads if engine.GAINS_FROM_THREADS else 1, stop - first)
            if threads > 1:
                ends = (first + (stop - first) * i // threads for i in range(threads + 1))
                own, *others = pairwise(ends)
                with ThreadPoolExecutor(len(others)) as pool:
                    running = [pool.submit(run_share, share) for share in others]
                    run_share(own)
                    for share in running:
                        share.result()
            elif threads:
                run_share((first, stop))
            sums[first:stop] /= len(betas)
            return sums[first:stop].reshape(-1, geometry.labels, *geometry.size)

        return run

    def _load(self, weights: Weights) -> None:
        """Start afresh with `weights`, and every unit off."""
        self._weights, self._parameters = weights, self._machine.in_numpy()
        self._arrays = Chains.all_off(self.geometry, self.chains, weights.integer)
        arrays, planes = self._arrays, (self.chains, -1, *self.geometry.size)
        pixels, hidden, top = self._unpadded(arrays.pixel_bias, arrays.hidden_bias, arrays.top_bias)
        self._biases = arrays.background_bias.reshape(planes), pixels.reshape(planes), hidden, top
        pixels, hidden, top = self._unpadded(*arrays[:3])
        self._states = [pixels.reshape(planes), hidden, top]
        self.set_evidence(self._evidence)

"""The default sampler on a CPU: the Numba kernel behind the common interface."""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from shapebm.arrays import Floats
from shapebm.machines.shape_bm import ShapeBM
from shapebm.sampling import kernel
from shapebm.sampling.chains import ChainState, Sampler
from shapebm.sampling.evidence import Evidence
from shapebm.sampling.kernel_weights import integer_weights, padded_zeros


class KernelSampler(Sampler):
    """Releases the GIL while it sweeps. Its draws do not depend on the number of `threads`."""

    name = "Numba kernel"

    def __init__(
        self,
        machine: ShapeBM,
        chains: int,
        rng: np.random.Generator,
        *,
        threads: int = 1,
        weights: kernel.Weights | None = None,
    ) -> None:
        super().__init__(machine.geometry, chains)
        self._machine = machine
        self._rng = rng
        self._threads = min(threads, chains)
        self._evidence = Evidence()
        self._load(weights or integer_weights(machine))

    def reload(self) -> None:
        state = self.state()
        self._load(integer_weights(self._machine))
        self._set_state(state)

    def set_evidence(self, evidence: Evidence) -> None:
        arrays = self._arrays
        layers = evidence.pixels, evidence.hidden, evidence.top
        totals = [
            bias + layer.log_odds(self.chains, *bias.shape)
            for layer, bias in zip(layers, self._biases, strict=True)
        ]
        targets = arrays.pixel_bias, arrays.hidden_bias, arrays.top_bias
        for target, total in zip(targets, totals, strict=True):
            target[:] = total.reshape(target.shape)
        self._evidence = evidence

    def state(self) -> ChainState:
        return ChainState(
            self._arrays.pixels.reshape(self.chains, *self.geometry.size).copy(),
            self._arrays.hidden.reshape(self.chains, -1).copy(),
            self._arrays.top.copy(),
        )

    def _set_state(self, state: ChainState) -> None:
        arrays = self._arrays
        # Copies are contiguous and writable; any other kind of array would compile afresh.
        pixels, hidden, top = (
            layer.reshape(target.shape).copy()
            for layer, target in zip(state.layers, arrays[:3], strict=True)
        )
        kernel.assign(self._weights, arrays, pixels, hidden, top)

    def run_first(self, sweeps: int, temperature: ArrayLike = 1.0) -> Floats:
        return self._run_chains(1, self._betas(sweeps, temperature))

    def _run(self, betas: Floats) -> Floats:
        return self._run_chains(self.chains, betas)

    def _run_chains(self, count: int, betas: Floats) -> Floats:
        seeds = self._rng.integers(2**64, size=self.chains, dtype=np.uint64)
        sums = np.zeros((count, 2, self._arrays.pixels.shape[1]), np.float32)

        def run_share(bounds: tuple[int, int]) -> None:
            kernel.run(self._weights, self._arrays, *bounds, betas, seeds, sums)

        if self._threads == 1:
            run_share((0, count))
        else:
            bounds = [count * i // self._threads for i in range(self._threads + 1)]
            with ThreadPoolExecutor(self._threads) as pool:
                list(pool.map(run_share, pairwise(bounds)))
        sums /= len(betas)
        return sums.reshape(count, 2, *self.geometry.size)

    def _load(self, weights: kernel.Weights) -> None:
        """Start afresh with `weights`. With every unit off, every sum is zero."""
        machine, geometry, chains = self._machine, self.geometry, self.chains
        self._weights = weights
        self._biases = [
            bias.numpy(force=True).copy()
            for bias in (machine.pixel_bias[0], machine.hidden_bias, machine.top_bias)
        ]
        integer = weights.hidden_to_pixels.dtype
        pixels = (chains, geometry.height * geometry.width)
        hidden = (chains, geometry.patches, geometry.filters)
        top = (chains, geometry.top_units)
        self._arrays = kernel.Chains(
            pixels=np.zeros(pixels, np.uint8),
            hidden=np.zeros(hidden, np.uint8),
            top=np.zeros(top, np.uint8),
            pixel_sums=padded_zeros((chains, geometry.patches, geometry.patch_pixels), integer),
            bottom_up_sums=padded_zeros(hidden, integer),
            top_down_sums=padded_zeros(hidden, integer),
            top_sums=padded_zeros(top, integer),
            pixel_bias=np.empty(pixels, np.float32),
            hidden_bias=np.empty(hidden, np.float32),
            top_bias=np.empty(top, np.float32),
        )
        self.set_evidence(self._evidence)

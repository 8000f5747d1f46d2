"""The default sampler on a CPU: the Numba kernel behind the common interface."""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from shapebm.arrays import Floats, labels_of, one_hot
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
        arrays, geometry, chains = self._arrays, self.geometry, self.chains
        if geometry.parts == 1:
            pixels = evidence.pixels.log_odds(chains, *geometry.size)[:, None]
        else:
            weights = evidence.pixels.log_weights(chains, geometry.labels, *geometry.size)
            arrays.background_bias[:], pixels = weights[:, 0].reshape(chains, -1), weights[:, 1:]
        hidden = evidence.hidden.log_odds(chains, geometry.hidden_units)
        top = evidence.top.log_odds(chains, geometry.top_units)
        targets = arrays.pixel_bias, arrays.hidden_bias, arrays.top_bias
        for target, bias, added in zip(targets, self._biases, (pixels, hidden, top), strict=True):
            target[:] = (bias + added).reshape(target.shape)
        self._evidence = evidence

    def state(self) -> ChainState:
        return ChainState(
            labels_of(self._arrays.pixels.reshape(self.chains, -1, *self.geometry.size)),
            self._arrays.hidden.reshape(self.chains, -1).copy(),
            self._arrays.top.copy(),
        )

    def _set_state(self, state: ChainState) -> None:
        arrays, planes = self._arrays, one_hot(state.pixels, self.geometry.labels)[:, 1:]
        # Copies are contiguous and writable; any other kind of array would compile afresh.
        pixels, hidden, top = (
            np.array(layer.reshape(target.shape), np.uint8, order="C")
            for layer, target in zip((planes, state.hidden, state.top), arrays[:3], strict=True)
        )
        kernel.assign(self._weights, arrays, pixels, hidden, top)

    def run_first(self, sweeps: int, temperature: ArrayLike = 1.0) -> Floats:
        return self._run_chains(1, self._betas(sweeps, temperature))

    def _run(self, betas: Floats) -> Floats:
        return self._run_chains(self.chains, betas)

    def _run_chains(self, count: int, betas: Floats) -> Floats:
        seeds = self._rng.integers(2**64, size=self.chains, dtype=np.uint64)
        sums = np.zeros((count, self.geometry.labels, self.geometry.area), np.float32)

        def run_share(bounds: tuple[int, int]) -> None:
            kernel.run(self._weights, self._arrays, *bounds, betas, seeds, sums)

        if self._threads == 1:
            run_share((0, count))
        else:
            bounds = [count * i // self._threads for i in range(self._threads + 1)]
            with ThreadPoolExecutor(self._threads) as pool:
                list(pool.map(run_share, pairwise(bounds)))
        sums /= len(betas)
        return sums.reshape(count, -1, *self.geometry.size)

    def _load(self, weights: kernel.Weights) -> None:
        """Start afresh with `weights`. With every unit off, every sum is zero."""
        machine, geometry, chains = self._machine, self.geometry, self.chains
        self._weights = weights
        self._biases = [
            bias.numpy(force=True).copy()
            for bias in (machine.pixel_bias, machine.hidden_bias, machine.top_bias)
        ]
        integer = weights.hidden_to_pixels.dtype
        pixels = (chains, geometry.parts * geometry.area)
        in_patches = (chains, geometry.patches, geometry.parts * geometry.patch_pixels)
        hidden = (chains, geometry.patches, geometry.filters)
        top = (chains, geometry.top_units)
        self._arrays = kernel.Chains(
            pixels=np.zeros(pixels, np.uint8),
            hidden=np.zeros(hidden, np.uint8),
            top=np.zeros(top, np.uint8),
            pixel_sums=padded_zeros(in_patches, integer),
            bottom_up_sums=padded_zeros(hidden, integer),
            top_down_sums=padded_zeros(hidden, integer),
            top_sums=padded_zeros(top, integer),
            pixel_bias=np.empty(pixels, np.float32),
            hidden_bias=np.empty(hidden, np.float32),
            top_bias=np.empty(top, np.float32),
            background_bias=np.zeros((chains, geometry.area), np.float32),
        )
        self.set_evidence(self._evidence)

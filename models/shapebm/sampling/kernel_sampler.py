"""The default sampler on a CPU: the Numba kernel behind the common interface."""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shapebm.arrays import Floats, labels_of, one_hot
from shapebm.machines.shape_bm import ShapeBM
from shapebm.sampling import kernel
from shapebm.sampling.chains import ChainState, Sampler
from shapebm.sampling.evidence import Evidence
from shapebm.sampling.kernel_weights import integer_weights, padded, padded_zeros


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
        self._threads = threads
        self._evidence = Evidence()
        geometry = self.geometry
        self._shapes = [  # of each layer, without padding
            (chains, geometry.parts * geometry.area),
            (chains, geometry.patches, geometry.filters),
            (chains, geometry.top_units),
        ]
        self._load(weights or integer_weights(machine))

    def reload(self) -> None:
        states = self._arrays[:3]
        self._load(integer_weights(self._machine))
        kernel.assign(self._weights, self._arrays, *states)

    def set_evidence(self, evidence: Evidence) -> None:
        arrays, geometry, chains = self._arrays, self.geometry, self.chains
        if geometry.parts == 1:
            pixels = evidence.pixels.log_odds(chains, *geometry.size)[:, None]
        else:
            weights = evidence.pixels.log_weights(chains, geometry.labels, *geometry.size)
            arrays.background_bias[:], pixels = weights[:, 0].reshape(chains, -1), weights[:, 1:]
        hidden = evidence.hidden.log_odds(chains, geometry.hidden_units)
        top = evidence.top.log_odds(chains, geometry.top_units)
        targets = self._unpadded(arrays.pixel_bias, arrays.hidden_bias, arrays.top_bias)
        for target, bias, added in zip(targets, self._biases, (pixels, hidden, top), strict=True):
            target[:] = (bias + added).reshape(target.shape)
        self._evidence = evidence

    def state(self) -> ChainState:
        pixels, hidden, top = (layer.copy() for layer in self._unpadded(*self._arrays[:3]))
        planes = pixels.reshape(self.chains, -1, *self.geometry.size)
        return ChainState(labels_of(planes), hidden.reshape(self.chains, -1), top)

    def _set_state(self, state: ChainState) -> None:
        layers = one_hot(state.pixels, self.geometry.labels)[:, 1:], state.hidden, state.top
        states = (
            padded(np.asarray(layer, np.uint8).reshape(shape))
            for layer, shape in zip(layers, self._shapes, strict=True)
        )
        kernel.assign(self._weights, self._arrays, *states)

    def _unpadded(self, *layers: NDArray[Any]) -> list[NDArray[Any]]:
        return [layer[..., : shape[-1]] for layer, shape in zip(layers, self._shapes, strict=True)]

    def run_first(self, sweeps: int, temperature: ArrayLike = 1.0) -> Floats:
        return self._run_chains(1, self._betas(sweeps, temperature))

    def _run(self, betas: Floats) -> Floats:
        return self._run_chains(self.chains, betas)

    def _run_chains(self, count: int, betas: Floats) -> Floats:
        seeds = self._rng.integers(2**64, size=self.chains, dtype=np.uint64)
        sums = np.zeros((count, self.geometry.labels, self.geometry.area), np.float32)

        def run_share(first: int, stop: int) -> None:
            kernel.run(self._weights, self._arrays, first, stop, betas, seeds, sums)

        threads = min(self._threads, count)
        own, *others = pairwise(count * i // threads for i in range(threads + 1))
        if others:
            with ThreadPoolExecutor(len(others)) as pool:
                running = [pool.submit(run_share, *share) for share in others]
                run_share(*own)
                for share in running:
                    share.result()
        else:
            run_share(*own)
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
        pixels, hidden, top = self._shapes
        patch_units = geometry.parts * geometry.patch_pixels
        self._arrays = kernel.Chains(
            pixels=padded_zeros(pixels, np.uint8),
            hidden=padded_zeros(hidden, np.uint8),
            top=padded_zeros(top, np.uint8),
            pixel_sums=padded_zeros((*hidden[:2], patch_units + kernel.LANES), integer),
            bottom_up_sums=padded_zeros(hidden, integer),
            top_down_sums=padded_zeros(hidden, integer),
            top_sums=padded_zeros(top, integer),
            pixel_bias=_never_on(pixels),
            hidden_bias=_never_on(hidden),
            top_bias=_never_on(top),
            background_bias=np.zeros((chains, geometry.area), np.float32),
        )
        self.set_evidence(self._evidence)


def _never_on(shape: tuple[int, ...]) -> Floats:
    """Padded biases, of which the padding stays like this."""
    biases = padded_zeros(shape, np.float32)
    biases.fill(-np.inf)
    return biases

"""The live chains of one model, on the best back end that is ready. Used by one thread only."""

import time
from dataclasses import dataclass

import numpy as np

from shapebm.completion.guide import Guide, StickReader
from shapebm.completion.live import ALTERNATIVES, SWEEPS_PER_FRAME, LiveChains
from shapebm.model import Model
from shapebm.sampling.kernel_build import KernelBuild

FEWEST_SWEEPS = 10
_SECONDS_FOR_SWEEPS = 0.006


@dataclass(frozen=True)
class BackendStatus:
    device: str
    backend: str
    compiling: bool = False
    notices: tuple[str, ...] = ()


class Stream:
    """Starts on the torch reference if it must, and moves to the fast path when that is built."""

    def __init__(
        self,
        model: Model,
        guide: Guide,
        device: str,
        build: KernelBuild,
        rng: np.random.Generator,
    ) -> None:
        # Torch takes seconds to import, so that happens here and not on the window's thread.
        import torch

        from shapebm.sampling.backends import reference_backend

        torch.set_num_threads(1)  # more would fight the window for cores
        self._backend = reference_backend(model, device)
        self._build: KernelBuild | None = build
        self._rng = rng
        self._sweeps = FEWEST_SWEEPS
        self._choose_backend()
        sampler = self._backend.make(1 + ALTERNATIVES, rng)
        self.chains = LiveChains(sampler, guide.start_for(model), guide.evidence, rng)
        self._model, self._reader = model, StickReader(model)
        self._sticks_moved = False
        if guide.sticks is not None:
            self.edit(guide)

    @property
    def status(self) -> BackendStatus:
        backend = self._backend
        device = str(backend.machine.device).upper()
        return BackendStatus(device, backend.name, self._build is not None, backend.notices)

    def edit(self, guide: Guide) -> None:
        self._sticks_moved = self._reader.is_new(guide)
        self.chains.set_mean_shape(guide.start_for(self._model))
        self.chains.edit(guide.evidence, self._reader.logits(guide))

    def upgrade_if_ready(self) -> None:
        if self._choose_backend():
            self.chains.use_sampler(self._backend.make(1 + ALTERNATIVES, self._rng))

    def advance(self, awaited: bool) -> tuple[int, int]:
        """Compute a frame, and return how many sweeps it had, of how many chains.

        One that answers the user is kept short. If it has had to run the stick network, only the
        main chain is swept. Other frames get what the back end can afford.
        """
        main_only, self._sticks_moved = awaited and self._sticks_moved, False
        chains = 1 if main_only else 1 + ALTERNATIVES
        if awaited or not self.chains.busy:
            return self.chains.advance(FEWEST_SWEEPS, main_only), chains
        start = time.perf_counter()
        sweeps = self.chains.advance(self._sweeps)
        affordable = sweeps * _SECONDS_FOR_SWEEPS / (time.perf_counter() - start)
        self._sweeps = min(max(round((sweeps + affordable) / 2), FEWEST_SWEEPS), SWEEPS_PER_FRAME)
        return sweeps, chains

    def _choose_backend(self) -> bool:
        """Settle on the final back end if that takes no compiling here; returns whether it did."""
        from shapebm.sampling.backends import KERNEL, accelerated, fallen_back

        build, needs_kernel = self._build, self._backend.machine.device.type == "cpu"
        if build is None or (needs_kernel and not build.finished()):
            return False
        if needs_kernel and (failure := build.failure()):
            self._backend = fallen_back(self._backend, KERNEL, failure)
        else:
            self._backend = accelerated(self._backend)
        self._build = None
        return True

"""The live chains of one model, on the best back end that is ready. For one thread at a time."""

from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import TypeAlias

import numpy as np

from shapebm.completion.conditioning import Conditioning, StickPredictor
from shapebm.live.chains import (
    ALTERNATIVES,
    SWEEPS_PER_UPDATE,
    LiveChains,
    PartialUpdate,
)
from shapebm.model import Model
from shapebm.sampling.backends.base import Backend
from shapebm.sampling.backends.cpu.backend import KERNEL, TWIN
from shapebm_app.tasks.backends import Backends

Clock: TypeAlias = Callable[[], float]
"""Gives the time in seconds."""
MIN_SWEEPS = 10
_SECONDS_FOR_SWEEPS = 0.006
_QUICK_CONNECTIONS = 20_000_000  # with which the kernel takes about 2 ms over one chain's update


class LiveStream:
    """Starts on the CPU at once, and moves its chains to a GPU if one turns out to be wanted."""

    def __init__(
        self,
        model: Model,
        conditioning: Conditioning,
        backends: Backends,
        rng: np.random.Generator,
        clock: Clock,
    ) -> None:
        self._model, self._backends, self._rng, self._clock = model, backends, rng, clock
        self.backend = self._cpu = backends.cpu(model)
        self._coming: Future[Backend] | None = None
        self._sweeps = MIN_SWEEPS
        sampler = self.backend.make(1 + ALTERNATIVES, rng)
        quick_start = self.backend.name == TWIN
        self.chains = LiveChains(
            sampler, conditioning.restart_shape(model), conditioning.evidence, rng, quick_start
        )
        self._reader = StickPredictor(model)
        self._sticks_moved = False
        if conditioning.sticks is not None:
            self.edit(conditioning)
        self.choose_backend()

    @property
    def awaits_backend(self) -> bool:
        return self._coming is not None

    @property
    def answers_at_once(self) -> bool:
        """Whether `answer` is sure to be brief."""
        is_small = self._model.geometry.connections <= _QUICK_CONNECTIONS
        return is_small and self.backend.name == KERNEL

    def edit(self, conditioning: Conditioning) -> None:
        self._sticks_moved = self._reader.has_new_sticks(conditioning)
        self.chains.set_mean_shape(conditioning.restart_shape(self._model))
        self.chains.edit(conditioning.evidence, self._reader.logits(conditioning))

    def choose_backend(self) -> None:
        """Ask for the back end of the present device."""
        self._coming = self._backends.live(self._model, self._cpu)

    def take_backend_if_ready(self) -> None:
        if self._coming is not None and self._coming.done():
            backend, self._coming = self._coming.result(), None
            if backend is not self.backend:
                self.backend = backend
                self.chains.use_sampler(backend.make(1 + ALTERNATIVES, self._rng))

    def answer(self, helper: Executor) -> PartialUpdate:
        """Begin an update that the user waits for, which is kept short.

        If it has had to run the stick network, only the main chain is swept. Otherwise the kernel
        sweeps the alternatives on `helper`.
        """
        main_only, self._sticks_moved = self._sticks_moved, False
        return self.chains.advance_main(
            MIN_SWEEPS, main_only, helper if self.backend.name == KERNEL else None
        )

    def advance(self) -> int:
        """Compute any other update, with the sweeps that the back end can afford; returns those."""
        start, was_busy, self._sticks_moved = self._clock(), self.chains.busy, False
        sweeps = self.chains.advance(self._sweeps)
        if was_busy:
            affordable = sweeps * _SECONDS_FOR_SWEEPS / max(self._clock() - start, 1e-6)
            wanted = round((sweeps + affordable) / 2)
            self._sweeps = min(max(wanted, MIN_SWEEPS), SWEEPS_PER_UPDATE)
        return sweeps

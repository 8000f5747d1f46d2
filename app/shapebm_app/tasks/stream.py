"""The live chain of one model, on the best back end that is ready. It is not thread-safe."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeAlias

import numpy as np

from shapebm.completion.conditioning import Conditioning, StickPredictor
from shapebm.live.chains import OPENING_CHAINS, SWEEPS_PER_UPDATE, LiveChain, opening_shape
from shapebm.model import Model
from shapebm.sampling.backends.base import Backend
from shapebm.sampling.backends.cpu.backend import KERNEL
from shapebm_app.tasks.backends import Backends

Clock: TypeAlias = Callable[[], float]
"""A function that returns the time in seconds."""
MIN_SWEEPS = 10
_SECONDS_FOR_SWEEPS = 0.006  # the time budget for the sweeps of one update
_QUICK_CONNECTIONS = 20_000_000  # the kernel updates a model of this size in about 2 ms


class LiveStream:
    """A live chain that starts on the CPU, and moves to a GPU if one is chosen and ready."""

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
        starts = conditioning.restart_shapes(model, OPENING_CHAINS, rng)
        evidence = conditioning.evidence
        first = opening_shape(self.backend.make(OPENING_CHAINS, rng), starts, evidence, rng)
        self.chain = LiveChain(self.backend.make(1, rng), first, evidence)
        self._sticks = StickPredictor(model)
        if conditioning.sticks is not None:
            self.edit(conditioning)
        self.choose_backend()

    @property
    def awaits_backend(self) -> bool:
        return self._coming is not None

    @property
    def answers_quickly(self) -> bool:
        """Whether `answer` is certain to be fast."""
        is_small = self._model.geometry.connections <= _QUICK_CONNECTIONS
        return is_small and self.backend.name == KERNEL

    def edit(self, conditioning: Conditioning) -> None:
        self.chain.edit(conditioning.evidence, self._sticks.logits(conditioning))

    def choose_backend(self) -> None:
        """Request the back end of the currently chosen device."""
        self._coming = self._backends.live(self._model, self._cpu)

    def take_backend_if_ready(self) -> None:
        if self._coming is not None and self._coming.done():
            backend, self._coming = self._coming.result(), None
            if backend is not self.backend:
                self.backend = backend
                self.chain.use_sampler(backend.make(1, self._rng))

    def answer(self) -> int:
        """Make a short update, for which the user is waiting. Returns the number of sweeps."""
        return self.chain.advance(MIN_SWEEPS)

    def advance(self) -> int:
        """Make an update with as many sweeps as fit the time budget. Returns their number."""
        start, was_busy = self._clock(), self.chain.busy
        sweeps = self.chain.advance(self._sweeps)
        if was_busy:
            affordable = sweeps * _SECONDS_FOR_SWEEPS / max(self._clock() - start, 1e-6)
            wanted = round((sweeps + affordable) / 2)
            self._sweeps = min(max(wanted, MIN_SWEEPS), SWEEPS_PER_UPDATE)
        return sweeps

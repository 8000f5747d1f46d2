"""Samplers that work in a `GpuProcess`, and carry on with the CPU if that fails."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Floats, Labels
from shapebm.sampling.backends.base import Backend
from shapebm.sampling.backends.devices import adapter_number, is_wgpu
from shapebm.sampling.backends.gpu.process import GpuError, GpuProcess
from shapebm.sampling.backends.gpu.server import Advance, Opened
from shapebm.sampling.chains import ChainState, Sampler
from shapebm.sampling.evidence import Evidence

_SLOWEST_CONNECTIONS_A_SECOND = 1e8  # a tenth of what a software driver makes on one core


class RemoteBackend(Backend):
    """A GPU's back end, which becomes `fallback` with a notice as soon as the GPU fails.

    `device` is a name of wgpu's or torch's; one that names nothing raises a `ShapeBMError`.
    """

    def __init__(self, device: str, process: GpuProcess, fallback: Backend) -> None:
        super().__init__(fallback.machine)
        self.process, self.fallback = process, fallback
        self.notices = fallback.notices
        self.failure: str | None = None
        self.opened: Opened | None = None
        self._device = device
        if is_wgpu(device):
            adapter_number(device)  # refused here, even if no driver works
        self.open()

    @property
    def name(self) -> str:
        return self.opened.name if self.opened else self.fallback.name

    @property
    def gpu(self) -> str | None:
        return self.opened.gpu if self.opened else None

    @property
    def batch_chains(self) -> int:
        return self.opened.batch_chains if self.opened else self.fallback.batch_chains

    def make(self, chains: int, rng: np.random.Generator) -> Sampler:
        return RemoteSampler(self, chains, rng) if self.opened else self.fallback.make(chains, rng)

    def open(self) -> None:
        """Send the machine, as it is now, to the GPU."""
        try:
            opened = self.process.call("open", self._device, self.machine.in_numpy())
        except GpuError as error:
            self.give_up(str(error))
            return
        self.process.release_with(self, opened.handle)
        self.opened = opened
        for notice in opened.notices:
            self.notify(notice)

    def give_up(self, reason: str) -> None:
        """Sample on the CPU from now on."""
        if self.failure is None:
            self.failure = reason
            if not self.process.is_closed:
                self.notify(f"Sampling on the CPU, as {self.gpu or self._device} failed: {reason}.")
        self.opened = None


class RemoteSampler(Sampler):
    """Every run brings the chains' state back with it, so a failure costs that run alone."""

    def __init__(self, backend: RemoteBackend, chains: int, rng: np.random.Generator) -> None:
        super().__init__(backend.machine.geometry, chains)
        self._backend, self._rng = backend, rng
        self._evidence, self._state = Evidence(), ChainState.zeros(self.geometry, chains)
        self._handle: int | None = None
        self._is_evidence_sent = self._is_state_sent = False
        self._on_cpu: Sampler | None = None

    def set_evidence(self, evidence: Evidence) -> None:
        evidence.check(self.geometry, self.chains)
        self._evidence, self._is_evidence_sent = evidence, False

    def reload(self) -> None:
        if self._backend.opened:
            self._backend.open()
        self._handle = self._on_cpu = None
        self._is_evidence_sent = self._is_state_sent = False

    def state(self) -> ChainState:
        return self._state.select(range(self.chains))

    def run_scored(
        self, sweeps: int, box: tuple[slice, slice], targets: Labels, dampings: Sequence[float]
    ) -> tuple[Floats, NDArray[np.float64]]:
        probabilities, scores = self._advance("run_scored", sweeps, sweeps, box, targets, dampings)
        return probabilities, scores

    def _set_state(self, state: ChainState) -> None:
        self._state, self._is_state_sent = state.select(range(self.chains)), False

    def _run(self, betas: Floats) -> Floats:
        return np.asarray(self._advance("_run", len(betas), betas))

    def _advance(self, method: str, sweeps: int, *arguments: Any) -> Any:
        answer = None
        if opened := self._backend.opened:
            try:
                answer = self._on_gpu(opened, self._request(method, arguments), sweeps)
            except GpuError as error:
                self._backend.give_up(str(error))
        if answer is None:
            if self._on_cpu is None:
                self._on_cpu = self._backend.fallback.make(self.chains, self._rng)
                self._is_evidence_sent = self._is_state_sent = False
            answer = self._request(method, arguments).on(self._on_cpu)
        result, self._state = answer
        self._is_evidence_sent = self._is_state_sent = True
        return result

    def _request(self, method: str, arguments: tuple[Any, ...]) -> Advance:
        evidence = None if self._is_evidence_sent else self._evidence
        return Advance(evidence, None if self._is_state_sent else self._state, method, arguments)

    def _on_gpu(self, opened: Opened, request: Advance, sweeps: int) -> Any:
        process = self._backend.process
        if self._handle is None:
            seed = int(self._rng.integers(2**63))
            self._handle = process.call("make", opened.handle, self.chains, seed)
            process.release_with(self, self._handle)
        seconds = sweeps * self.chains * self.geometry.connections / _SLOWEST_CONNECTIONS_A_SECOND
        return process.call("advance", self._handle, request, seconds=seconds)

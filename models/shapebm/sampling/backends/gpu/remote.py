"""Samplers that work in a child process, and fall back on the CPU if that process fails.

A driver's crash, or wgpu losing its device, ends the whole process. So drivers never run in the
process that holds the user's work. They then also cannot block that process or hold its GIL.
"""

import pickle
import signal
import subprocess
import threading
import weakref
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Floats, Labels
from shapebm.child_process import start_module
from shapebm.errors import ShapeBMError
from shapebm.sampling.backends.base import Backend
from shapebm.sampling.backends.devices import adapter_number, is_wgpu
from shapebm.sampling.backends.gpu.server import OpenedDevice, RunRequest
from shapebm.sampling.chains import ChainState, Sampler
from shapebm.sampling.evidence import Evidence

SERVER = "shapebm.sampling.backends.gpu.server"

REQUEST_TIMEOUT_SECONDS = 120.0
"""Long enough to import torch, or compile a shader, on a slow and busy machine."""

_CLOSED = "it was closed"
_MIN_CONNECTIONS_PER_SECOND = 1e8  # for timeouts: a tenth of a software driver's rate on one core


class GpuError(RuntimeError):
    """A GPU cannot be used. The message says why, in one line."""


class GpuProcess:
    """Passes calls to a `Server` in a child process, one at a time, from any thread.

    The first call starts the child.
    """

    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None
        self._end_reason: str | None = None
        self._calling, self._starting = threading.Lock(), threading.Lock()
        self._released: deque[int] = deque()

    @property
    def has_ended(self) -> bool:
        return self._end_reason is not None

    @property
    def is_closed(self) -> bool:
        """Whether `close` ended the child, rather than a failure."""
        return self._end_reason == _CLOSED

    def call(self, method: str, *arguments: Any, seconds: float = 0) -> Any:
        """Call a method of the server. `seconds` is how long the work itself may take."""
        with self._calling:
            child = self._ensure_started()
            assert child.stdin
            assert child.stdout
            released = [self._released.popleft() for _ in range(len(self._released))]
            timeout = REQUEST_TIMEOUT_SECONDS + seconds
            watchdog = threading.Timer(timeout, self._end, ["its driver hung"])
            watchdog.daemon = True
            watchdog.start()
            try:
                pickle.dump((released, method, arguments), child.stdin, pickle.HIGHEST_PROTOCOL)
                child.stdin.flush()
                reply = pickle.load(child.stdout)
            except (OSError, EOFError, pickle.UnpicklingError) as error:
                status = child.wait()
                cause = signal.strsignal(-status) if status < 0 else f"status {status}"
                self._end(f"its driver crashed ({cause})")
                raise GpuError(self._end_reason) from error
            except BaseException:  # such as Ctrl+C; the unread reply would confuse the next call
                self._end("it was interrupted")
                raise
            finally:
                watchdog.cancel()
        if isinstance(reply, ShapeBMError):
            raise reply
        if isinstance(reply, Exception):
            raise GpuError(reply)
        return reply

    def release_with(self, owner: object, handle: int) -> None:
        """Make the server release the object `handle` once `owner` is garbage collected."""
        weakref.finalize(owner, self._released.append, handle)

    def close(self) -> None:
        """End the child. A call that is waiting for it raises `GpuError`."""
        self._end(_CLOSED)

    def _ensure_started(self) -> subprocess.Popen[bytes]:
        with self._starting:
            if self._end_reason is not None:
                raise GpuError(self._end_reason)
            if self._child is None:
                # The child's matrix products are small, and idle BLAS threads would busy-wait.
                pipe, threads = subprocess.PIPE, {"OPENBLAS_NUM_THREADS": "1"}
                try:
                    self._child = start_module(SERVER, (), pipe, pipe, environment=threads)
                except OSError as error:
                    raise GpuError(f"its process did not start ({error})") from error
                weakref.finalize(self, _dispose_of, self._child)
            return self._child

    def _end(self, reason: str) -> None:
        with self._starting:
            self._end_reason = self._end_reason or reason
            if self._child is not None:
                self._child.kill()
                self._child.wait()


def _dispose_of(child: subprocess.Popen[bytes]) -> None:
    child.kill()
    with suppress(OSError), child:  # leaving a `Popen` block closes its pipes, and waits for it
        pass


class RemoteBackend(Backend):
    """A GPU back end that switches to `fallback`, with a notice, as soon as the GPU fails.

    `device` is the name of a wgpu or torch device. An invalid name raises `ShapeBMError`.
    """

    def __init__(self, device: str, process: GpuProcess, fallback: Backend) -> None:
        super().__init__(fallback.machine)
        self.process, self.fallback = process, fallback
        self.notices = fallback.notices
        self.failure: str | None = None
        self.opened: OpenedDevice | None = None
        self._device = device
        if is_wgpu(device):
            adapter_number(device)  # raises for a malformed name, even if no driver works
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
            self._fall_back(str(error))
            return
        self.process.release_with(self, opened.handle)
        self.opened = opened
        for notice in opened.notices:
            self.notify(notice)

    def _fall_back(self, reason: str) -> None:
        """Sample on the CPU from now on."""
        if self.failure is None:
            self.failure = reason
            if not self.process.is_closed:
                self.notify(f"Sampling on the CPU, as {self.gpu or self._device} failed: {reason}.")
        self.opened = None


class RemoteSampler(Sampler):
    """A sampler in the child process.

    Every run returns the state, so a failure loses one run only.
    """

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
        """Call a sampler's run `method` on the GPU, or on the CPU if the GPU has failed."""
        answer = None
        if opened := self._backend.opened:
            try:
                answer = self._on_gpu(opened, self._request(method, arguments), sweeps)
            except GpuError as error:
                self._backend._fall_back(str(error))
        if answer is None:
            if self._on_cpu is None:
                self._on_cpu = self._backend.fallback.make(self.chains, self._rng)
                self._is_evidence_sent = self._is_state_sent = False
            answer = self._request(method, arguments).apply_to(self._on_cpu)
        result, self._state = answer
        self._is_evidence_sent = self._is_state_sent = True
        return result

    def _request(self, method: str, arguments: tuple[Any, ...]) -> RunRequest:
        """A request that includes the evidence and the state only if they have changed."""
        evidence = None if self._is_evidence_sent else self._evidence
        state = None if self._is_state_sent else self._state
        return RunRequest(evidence, state, method, arguments)

    def _on_gpu(self, opened: OpenedDevice, request: RunRequest, sweeps: int) -> Any:
        process = self._backend.process
        if self._handle is None:
            seed = int(self._rng.integers(2**63))
            self._handle = process.call("make", opened.handle, self.chains, seed)
            process.release_with(self, self._handle)
        seconds = sweeps * self.chains * self.geometry.connections / _MIN_CONNECTIONS_PER_SECOND
        return process.call("advance", self._handle, request, seconds=seconds)

"""The thread that samples while the user paints."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from shapebm.completion.guide import Guide
from shapebm.completion.live import LiveChains
from shapebm.completion.shown import Shapes
from shapebm.errors import first_line
from shapebm.model import Model
from shapebm.sampling.kernel_build import KernelBuild
from shapebm_app.workers.stream import BackendStatus, Stream

BUSY_FRAME_SECONDS = 1 / 60
IDLE_FRAME_SECONDS = 1 / 15
_BUILD_POLL_SECONDS = 0.25

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LiveFrame:
    serial: int
    request: int  # the number of the last request that it follows
    sweeps: int  # made for this frame, all of them after that request
    shapes: Shapes
    busy: bool
    main_only: bool  # whether the alternatives sat this frame out


class _Load(NamedTuple):
    model: Model | None
    guide: Guide


_Request: TypeAlias = _Load | Guide | Callable[[LiveChains], object]


class SamplerThread:
    """Takes numbered requests from one other thread, and overwrites `newest` with each frame.

    A request starts a frame at once, and of the edits that arrive during a frame only the last is
    applied. Unasked, it goes on only when the newest frame has been acknowledged. So sampling and
    drawing take turns: at the same time they fight over the GIL, and both take twice as long.
    """

    def __init__(self, device: str = "auto", seed: int | None = None) -> None:
        self.newest: LiveFrame | None = None
        self.status: BackendStatus | None = None
        self.chain_sweeps = 0
        self.last_request = 0
        self._device = device
        self._rng = np.random.default_rng(seed)
        self._changed = threading.Condition()
        self._made_frame = threading.Condition()
        self._requests: list[_Request] = []
        self._acknowledged: LiveFrame | None = None
        self._running = True
        self._stopping = False
        self._stream: Stream | None = None
        self._thread = threading.Thread(target=self._run, name="sampler", daemon=True)

    def start(self) -> None:
        """Requests wait for this. It imports torch, which slows every other thread for seconds."""
        if self._thread.ident is None and not self._stopping:
            self._thread.start()

    @property
    def is_sampling(self) -> bool:
        """Whether there are chains, so that requests are answered with frames."""
        return self._stream is not None

    @property
    def has_kernel(self) -> bool:
        """Whether the CPU kernel is known to need no compiling."""
        status = self.status
        return bool(status and status.device == "CPU" and not status.compiling)

    def load(self, model: Model | None, guide: Guide) -> int:
        """Start new chains on `model`, or with None stop sampling. Returns the request's number."""
        return self._submit(_Load(model, guide))

    def edit(self, guide: Guide) -> int:
        return self._submit(guide)

    def call(self, action: Callable[[LiveChains], object]) -> int:
        """Have `action` done to the chains before the next frame."""
        return self._submit(action)

    def wait_for_answer(self, seconds: float) -> None:
        """Sleep until a frame follows the last request, but no longer than `seconds`."""
        with self._made_frame:
            self._made_frame.wait_for(
                lambda: self.newest and self.newest.request == self.last_request, seconds
            )

    def acknowledge(self, frame: LiveFrame | None) -> None:
        """Say that `frame` has been dealt with, so that the next may follow."""
        if frame is not self._acknowledged:
            with self._changed:
                self._acknowledged = frame
                self._changed.notify()

    def set_running(self, running: bool) -> None:
        """While not running, requests still give frames, but no sweeps are made unasked."""
        with self._changed:
            self._running = running
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify()
        if self._thread.is_alive():
            self._thread.join()

    def _submit(self, request: _Request) -> int:
        with self._changed:
            pending = self._requests
            if isinstance(request, _Load):
                pending.clear()
            elif isinstance(request, Guide) and pending and isinstance(pending[-1], Guide):
                pending.pop()
            pending.append(request)
            self.last_request += 1
            if len(pending) == 1:
                self._changed.notify()
            return self.last_request

    def _run(self) -> None:
        build = KernelBuild()
        try:
            frame_started = -float("inf")
            while work := self._wait_for_work(frame_started):
                frame_started = time.perf_counter()
                try:
                    self._make_frame(build, *work)
                except Exception as error:  # the window must live on, so that work can be saved
                    _log.exception("sampling stopped")
                    notice = f"Sampling stopped: {first_line(error)}. You can still save your work."
                    self._stream = None
                    self.status = BackendStatus(self._device, "stopped", notices=(notice,))
        finally:
            build.close()

    def _wait_for_work(self, frame_started: float) -> tuple[list[_Request], int, bool] | None:
        """Sleep until a frame is due; returns None when it is time to stop."""
        with self._changed:
            while not self._stopping:
                period = self._frame_seconds()
                left = None if period is None else frame_started + period - time.perf_counter()
                if left is not None and left <= 0:
                    requests, self._requests = self._requests, []
                    sweep = self._running if requests else self._may_go_on()
                    return requests, self.last_request, sweep
                self._changed.wait(left)
        return None

    def _frame_seconds(self) -> float | None:
        stream = self._stream
        if self._requests:
            return 0.0
        if stream and self._may_go_on():
            return BUSY_FRAME_SECONDS if stream.chains.busy else IDLE_FRAME_SECONDS
        return _BUILD_POLL_SECONDS if stream and stream.status.compiling else None

    def _may_go_on(self) -> bool:
        return self._running and self._acknowledged is self.newest

    def _make_frame(
        self, build: KernelBuild, requests: list[_Request], number: int, sweep: bool
    ) -> None:
        for request in requests:
            self._apply(request, build)
        stream = self._stream
        if stream is None or self._stopping:
            return
        stream.upgrade_if_ready()
        self.status = stream.status
        if sweep or requests:
            sweeps, chains = stream.advance(awaited=bool(requests)) if sweep else (0, 0)
            shapes = stream.chains.shapes()
            self.chain_sweeps += sweeps * chains
            serial = self.newest.serial + 1 if self.newest else 1
            with self._made_frame:
                self.newest = LiveFrame(
                    serial, number, sweeps, shapes, stream.chains.busy, chains == 1
                )
                self._made_frame.notify_all()

    def _apply(self, request: _Request, build: KernelBuild) -> None:
        if isinstance(request, _Load):
            model, guide = request
            self._stream = None
            if model is not None:
                self._stream = Stream(model, guide, self._device, build, self._rng)
            self.status = self._stream.status if self._stream else BackendStatus("", "no model")
        elif self._stream is None:
            return
        elif isinstance(request, Guide):
            self._stream.edit(request)
        else:
            request(self._stream.chains)

"""The thread that samples while the user paints."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from shapebm.completion.conditioning import Conditioning
from shapebm.errors import first_line
from shapebm.live.chains import ALTERNATIVES, LiveChains, PartialUpdate
from shapebm.live.snapshot import ChainSnapshot
from shapebm.model import Model
from shapebm_app.tasks.backends import Backends
from shapebm_app.tasks.stream import Stream

BUSY_FRAME_SECONDS = 1 / 60
IDLE_FRAME_SECONDS = 1 / 15

DRIFTING_FRAMES = 30
"""Idle frames after which the chains rest, so that an editor left alone costs nothing."""

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LiveFrame:
    serial: int
    request: int  # the number of the last request that it follows
    sweeps: int  # made for this frame, all of them after that request
    shapes: ChainSnapshot
    busy: bool
    main_only: bool  # whether the alternatives sat this frame out
    main_moved: bool  # whether the main shape may differ from the last frame's
    is_last: bool  # whether the chains now rest until the next request


@dataclass(frozen=True)
class BackendStatus:
    device: str
    backend: str
    is_preparing: bool = False  # whether a faster back end may be on its way
    waiting_for: str = ""  # why, if that takes long
    notices: tuple[str, ...] = ()


class _Load(NamedTuple):
    model: Model | None
    guide: Conditioning


class _Device(NamedTuple):
    name: str


_Request: TypeAlias = _Load | _Device | Conditioning | Callable[[LiveChains], object]


class SamplerThread:
    """Takes numbered requests from one other thread, and overwrites `newest` with each frame.

    A request starts a frame at once, and of the edits that arrive during a frame only the last is
    applied. Unasked, it goes on only when the newest frame has been acknowledged. So sampling and
    drawing take turns: at the same time they fight over the GIL, and both take twice as long. Only
    the alternatives' sweeps, which need no GIL, go on in a helper thread while an answer is drawn.

    `on_news` is called, on this thread, after each frame and each change of `status`.
    """

    def __init__(
        self, device: str = "auto", seed: int | None = None, on_news: Callable[[], object] = bool
    ) -> None:
        self.newest: LiveFrame | None = None
        self.status: BackendStatus | None = None
        self.chain_sweeps = 0
        self.last_request = 0
        self.backends = Backends(device, self._note_backend_change)
        self._on_news = on_news
        self._rng = np.random.default_rng(seed)
        self._changed = threading.Condition()
        self._made_frame = threading.Condition()
        self._requests: list[_Request] = []
        self._acknowledged: LiveFrame | None = None
        self._running = self._may_rest = True
        self._stopping = self._backends_changed = self._is_working = False
        self._partial: PartialUpdate | None = None  # the newest frame, until the next begins
        self._helper = ThreadPoolExecutor(1, thread_name_prefix="alternatives")
        self._sleeps_until_woken = False
        self._idle_frames, self._frame_began = 0, -float("inf")
        self._stream: Stream | None = None
        self._thread = threading.Thread(target=self._run, name="sampler", daemon=True)

    def start(self) -> None:
        """Requests wait for this."""
        if self._thread.ident is None and not self._stopping:
            self._thread.start()

    @property
    def is_sampling(self) -> bool:
        """Whether there are chains, so that requests are answered with frames."""
        return self._stream is not None

    def load(self, model: Model | None, guide: Conditioning) -> int:
        """Start new chains on `model`, or with None stop sampling. Returns the request's number."""
        return self._submit(_Load(model, guide))

    def set_device(self, name: str) -> int:
        """Move the chains to that device, once it is ready."""
        self.backends.set_device(name)
        return self._submit(_Device(name))

    def edit(self, guide: Conditioning) -> int:
        return self._submit(guide)

    def answer(self, guide: Conditioning, seconds: float) -> None:
        """As `edit`, and wait up to `seconds` for its frame.

        Where the main shape takes less time than two threads take to wake each other, it is made on
        the caller's thread.
        """
        with self._changed:
            stream = self._stream
            is_direct = bool(stream and stream.answers_at_once and self._running)
            if is_direct and self._changed.wait_for(self._is_free, seconds):
                self.last_request += 1
                with self._surviving():
                    self._begin_frame([guide], self.last_request, sweep=True)
                if self._stream is None:
                    self._changed.notify_all()
                return
        self.edit(guide)
        if stream and not is_direct:
            self.wait_for_answer(seconds)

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
                # Waking it for each frame of a stroke would only take the GIL from the window.
                if self._sleeps_until_woken:
                    self._changed.notify_all()

    def set_running(self, running: bool) -> None:
        """While not running, requests still give frames, but no sweeps are made unasked."""
        with self._changed:
            self._running, self._idle_frames = running, 0
            self._changed.notify_all()

    def set_may_rest(self, may_rest: bool) -> None:
        """Chains that are being watched at work must not."""
        with self._changed:
            self._may_rest = may_rest
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify_all()
        self.backends.close()  # first, as a frame may be waiting for a GPU
        if self._thread.is_alive():
            self._thread.join()
        self._helper.shutdown()

    def _submit(self, request: _Request) -> int:
        with self._changed:
            pending = self._requests
            if isinstance(request, _Load):
                pending.clear()
            elif (
                isinstance(request, Conditioning)
                and pending
                and isinstance(pending[-1], Conditioning)
            ):
                pending.pop()
            pending.append(request)
            self.last_request += 1
            if len(pending) == 1:
                self._changed.notify_all()
            return self.last_request

    def _note_backend_change(self) -> None:
        with self._changed:
            self._backends_changed = True
            self._changed.notify_all()

    def _is_free(self) -> bool:
        return not (self._is_working or self._requests)

    def _run(self) -> None:
        while work := self._wait_for_work():
            with self._surviving():
                self._begin_frame(*work)
            self._on_news()
            with self._changed:
                self._is_working = False
                self._changed.notify_all()

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        """The window must live on, so that work can be saved."""
        try:
            yield
        except Exception as error:
            if not self._stopping:
                _log.exception("sampling stopped")
            notice = f"Sampling stopped: {first_line(error)}. You can still save your work."
            self._stream, self.status = None, BackendStatus("", "stopped", notices=(notice,))
            self._partial = None
            self._backends_changed = True  # so that the window hears of it

    def _wait_for_work(self) -> tuple[list[_Request], int, bool] | None:
        """Sleep until a frame is due, or there is news; returns None when it is time to stop."""
        with self._changed:
            while not self._stopping:
                period = self._frame_seconds()
                left = None if period is None else self._frame_began + period - time.perf_counter()
                is_due = left is not None and left <= 0
                if is_due or self._backends_changed:
                    requests, self._requests, self._backends_changed = self._requests, [], False
                    self._is_working = True
                    return requests, self.last_request, is_due and self._running
                self._sleeps_until_woken = left is None or left > BUSY_FRAME_SECONDS
                self._changed.wait(left)
        return None

    def _frame_seconds(self) -> float | None:
        if self._requests:
            return 0.0
        stream = self._stream
        if stream and self._running and self._acknowledged is self.newest and not self._rests():
            return BUSY_FRAME_SECONDS if stream.chains.busy else IDLE_FRAME_SECONDS
        return None

    def _rests(self) -> bool:
        return self._may_rest and self._idle_frames >= DRIFTING_FRAMES

    def _begin_frame(self, requests: list[_Request], number: int, sweep: bool) -> None:
        """Apply `requests`, and make the frame `newest` as soon as it can be drawn."""
        began, partial, self._partial = time.perf_counter(), self._partial, None
        if partial:
            partial.finish()
        for request in requests:
            self._apply(request)
        stream = self._stream
        if stream is None or self._stopping:
            return
        if threading.current_thread() is self._thread:  # no other may come to wait for a GPU
            stream.take_backend_if_ready()
        sweeps, main_only, main_moves = 0, False, bool(requests) or not stream.chains.holds_main
        if sweep and requests:
            self._partial = stream.answer(self._helper)
            sweeps, main_only = self._partial.sweeps, self._partial.main_only
        elif sweep:
            sweeps = stream.advance()
        self.status = self._status_of(stream)
        if not (sweep or requests):
            return
        shapes, busy = stream.chains.shapes(), stream.chains.busy
        self.chain_sweeps += sweeps * (1 if main_only else 1 + ALTERNATIVES)
        self._frame_began = began
        self._idle_frames = 0 if requests or busy else self._idle_frames + 1
        serial = self.newest.serial + 1 if self.newest else 1
        frame = LiveFrame(
            serial, number, sweeps, shapes, busy, main_only, main_moves, self._rests()
        )
        with self._made_frame:
            self.newest = frame
            self._made_frame.notify_all()

    def _status_of(self, stream: Stream) -> BackendStatus:
        backends, backend = self.backends, stream.backend
        is_preparing = stream.awaits_backend or not backends.has_loaded_kernels
        notices = tuple(backends.notices)
        return BackendStatus(
            backend.gpu or "CPU", backend.name, is_preparing, backends.waiting_for, notices
        )

    def _apply(self, request: _Request) -> None:
        if isinstance(request, _Load):
            model, guide = request
            self._stream = None
            if model is None:
                self.status = BackendStatus("", "no model")
            else:
                self._stream = Stream(model, guide, self.backends, self._rng)
        elif self._stream is None:
            return
        elif isinstance(request, _Device):
            self._stream.choose_backend()
        elif isinstance(request, Conditioning):
            self._stream.edit(request)
        else:
            request(self._stream.chains)

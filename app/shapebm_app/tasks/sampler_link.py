"""The thread that samples while the user paints, and the window's interface to it."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from shapebm.completion.conditioning import Conditioning
from shapebm.errors import first_line
from shapebm.live.chains import LiveChain
from shapebm.live.snapshot import ChainSnapshot
from shapebm.model import Model
from shapebm_app.tasks.backends import Backends
from shapebm_app.tasks.stream import Clock, LiveStream

BUSY_UPDATE_SECONDS = 1 / 60
IDLE_UPDATE_SECONDS = 1 / 15

IDLE_UPDATES = 8
"""The number of idle updates after which the chain pauses, so that an idle editor uses no CPU."""

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SamplerUpdate:
    """The state of the chain after one update."""

    serial: int
    request: int  # the number of the last request that was applied
    sweeps: int  # the Gibbs sweeps of this update, all made after that request
    shapes: ChainSnapshot
    busy: bool  # whether the shape is still adapting to an edit


@dataclass(frozen=True)
class BackendStatus:
    """The device and back end in use, and any notices for the user."""

    device: str
    backend: str
    is_preparing: bool = False  # whether a faster back end may become ready
    waiting_for: str = ""  # what is being prepared, if that is slow
    notices: tuple[str, ...] = ()


class _Load(NamedTuple):
    model: Model | None
    conditioning: Conditioning


class _Device(NamedTuple):
    name: str


_Request: TypeAlias = _Load | _Device | Conditioning | Callable[[LiveChain], object]
_Work: TypeAlias = tuple[list[_Request], int, bool]
"""Requests, the number of the last one, and whether to sweep."""


class SamplerLink:
    """Takes numbered requests from one other thread, and stores each update in `newest`.

    A request starts an update at once. Of the edits that arrive during an update, only the last is
    applied. Without a request, the next update starts only after the newest has been acknowledged.
    So sampling and drawing alternate; run together they contend for the GIL, and both take twice as
    long.

    `on_news` is called on the sampler's thread after each update, and each change of `status`.

    If the caller passes a `clock`, there is no thread, and only `tick` makes updates. The updates
    then depend only on the seed and the calls.
    """

    def __init__(
        self,
        device: str = "auto",
        seed: int | None = None,
        on_news: Callable[[], object] = lambda: None,
        clock: Clock | None = None,
    ) -> None:
        self.clock, self._has_thread = clock or time.perf_counter, clock is None
        self.newest: SamplerUpdate | None = None
        self.status: BackendStatus | None = None
        self.chain_sweeps = 0
        self.last_request = 0
        self.backends = Backends(device, self._note_backend_change)
        self._on_news = on_news
        self._rng = np.random.default_rng(seed)
        self._changed = threading.Condition()
        self._made_update = threading.Condition()
        self._requests: list[_Request] = []
        self._acknowledged: SamplerUpdate | None = None
        self._running = self._may_rest = True
        self._stopping = self._backends_changed = self._is_working = False
        self._sleeps_until_woken = False
        self._idle_updates, self._update_began = 0, -float("inf")
        self._stream: LiveStream | None = None
        self._thread = threading.Thread(target=self._run, name="sampler", daemon=True)

    def start(self) -> None:
        """Start the thread. Requests are queued until then."""
        if self._has_thread and self._thread.ident is None and not self._stopping:
            self._thread.start()

    @property
    def is_sampling(self) -> bool:
        """Whether there is a chain, so that requests are answered with updates."""
        return self._stream is not None

    @property
    def is_resting(self) -> bool:
        """Whether the chain has made its idle updates, and now waits for a request."""
        return self._may_rest and self._idle_updates >= IDLE_UPDATES

    def load(self, model: Model | None, conditioning: Conditioning) -> int:
        """Start a new chain on `model`, or stop if it is None. Returns the request's number."""
        return self._submit(_Load(model, conditioning))

    def set_device(self, name: str) -> int:
        """Move the chain to that device, once it is ready."""
        self.backends.set_device(name)
        return self._submit(_Device(name))

    def edit(self, conditioning: Conditioning) -> int:
        return self._submit(conditioning)

    def answer(self, conditioning: Conditioning, seconds: float) -> None:
        """Send an edit, and wait up to `seconds` for its update.

        If the update is faster than waking the sampler's thread, it is made on the caller's thread.
        """
        with self._changed:
            stream = self._stream
            is_direct = bool(stream and stream.answers_quickly and self._running)
            if is_direct and self._changed.wait_for(self._is_free, seconds):
                self.last_request += 1
                with self._catching_errors():
                    self._make_update([conditioning], self.last_request, sweep=True)
                if self._stream is None:
                    self._changed.notify_all()
                return
        self.edit(conditioning)
        if stream and not is_direct:
            self.wait_for_answer(seconds)

    def call(self, action: Callable[[LiveChain], object]) -> int:
        """Call `action` with the chain before the next update."""
        return self._submit(action)

    def wait_for_answer(self, seconds: float) -> None:
        """Wait up to `seconds` for an update that includes the last request."""
        if not self._has_thread:
            self.tick()
            return
        with self._made_update:
            self._made_update.wait_for(
                lambda: self.newest and self.newest.request == self.last_request, seconds
            )

    def tick(self) -> bool:
        """Do any work that is due, on the calling thread. Returns whether there was any."""
        with self._changed:
            work = self._take_work(self._seconds_left())
        if work:
            self._work(work)
        return bool(work)

    def acknowledge(self, update: SamplerUpdate | None) -> None:
        """Report that `update` has been handled, so that the next update may start."""
        if update is not self._acknowledged:
            with self._changed:
                self._acknowledged = update
                # Waking the sampler for each update of a stroke would take the GIL from the window.
                if self._sleeps_until_woken:
                    self._changed.notify_all()

    def set_running(self, running: bool) -> None:
        """Start or pause the chain. While paused, requests are answered without sweeps."""
        with self._changed:
            self._running, self._idle_updates = running, 0
            self._changed.notify_all()

    def set_may_rest(self, may_rest: bool) -> None:
        """Set whether an idle chain may pause. It must not while the user is watching it."""
        with self._changed:
            self._may_rest = may_rest
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify_all()
        self.backends.close()  # first, as an update may be waiting for a GPU
        if self._thread.is_alive():
            self._thread.join()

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
            self._work(work)

    def _work(self, work: _Work) -> None:
        with self._catching_errors():
            self._make_update(*work, may_wait=True)
        self._on_news()
        with self._changed:
            self._is_working = False
            self._changed.notify_all()

    @contextmanager
    def _catching_errors(self) -> Iterator[None]:
        """Turn any error into a status notice, so that the window stays open to save the work."""
        try:
            yield
        except Exception as error:
            if not self._stopping:
                _log.exception("sampling stopped")
            notice = f"Sampling stopped: {first_line(error)}. You can still save your work."
            self._stream, self.status = None, BackendStatus("", "stopped", notices=(notice,))
            self._backends_changed = True  # so that `on_news` is called

    def _wait_for_work(self) -> _Work | None:
        """Wait until an update is due or a back end has changed. Returns None when stopping."""
        with self._changed:
            while not self._stopping:
                left = self._seconds_left()
                if work := self._take_work(left):
                    return work
                self._sleeps_until_woken = left is None or left > BUSY_UPDATE_SECONDS
                self._changed.wait(left)
        return None

    def _take_work(self, seconds_left: float | None) -> _Work | None:
        is_due = seconds_left is not None and seconds_left <= 0
        if not (is_due or self._backends_changed):
            return None
        requests, self._requests, self._backends_changed = self._requests, [], False
        self._is_working = True
        return requests, self.last_request, is_due and self._running

    def _seconds_left(self) -> float | None:
        """Return the seconds until the next update is due, or None if none is scheduled."""
        if self._requests:
            return 0.0
        stream = self._stream
        if stream and self._running and self._acknowledged is self.newest and not self.is_resting:
            period = BUSY_UPDATE_SECONDS if stream.chain.busy else IDLE_UPDATE_SECONDS
            return self._update_began + period - self.clock()
        return None

    def _make_update(
        self, requests: list[_Request], number: int, sweep: bool, may_wait: bool = False
    ) -> None:
        """Apply `requests`, and store the next update in `newest`."""
        began = self.clock()
        for request in requests:
            self._apply(request)
        stream = self._stream
        if stream is None or self._stopping:
            return
        if may_wait:  # switching to a GPU may block, which the window's thread must not
            stream.take_backend_if_ready()
        sweeps = 0
        if sweep:
            sweeps = stream.answer() if requests else stream.advance()
        self.status = self._status_of(stream)
        if not (sweep or requests):
            return
        shapes, busy = stream.chain.snapshot(), stream.chain.busy
        self.chain_sweeps += sweeps
        self._update_began = began
        self._idle_updates = 0 if requests or busy else self._idle_updates + 1
        serial = self.newest.serial + 1 if self.newest else 1
        update = SamplerUpdate(serial, number, sweeps, shapes, busy)
        with self._made_update:
            self.newest = update
            self._made_update.notify_all()

    def _status_of(self, stream: LiveStream) -> BackendStatus:
        backends, backend = self.backends, stream.backend
        is_preparing = stream.awaits_backend or not backends.has_loaded_kernels
        notices = tuple(backends.notices)
        return BackendStatus(
            backend.gpu or "CPU", backend.name, is_preparing, backends.waiting_for, notices
        )

    def _apply(self, request: _Request) -> None:
        if isinstance(request, _Load):
            model, conditioning = request
            self._stream = None
            if model is None:
                self.status = BackendStatus("", "no model")
            else:
                self._stream = LiveStream(model, conditioning, self.backends, self._rng, self.clock)
        elif self._stream is None:
            return
        elif isinstance(request, _Device):
            self._stream.choose_backend()
        elif isinstance(request, Conditioning):
            self._stream.edit(request)
        else:
            request(self._stream.chain)

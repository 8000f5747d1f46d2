"""The live Gibbs chain, which previews completions during a stroke. It never changes a layer."""

import math
from functools import partial

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from shapebm.arrays import Labels
from shapebm.canvas.frame import Box
from shapebm.completion.conditioning import Conditioning, no_field_notice
from shapebm.editing.request import GridShape, Request
from shapebm.editing.streaming import Preview, Stream
from shapebm.live.chains import LiveChain
from shapebm.live.snapshot import ChainSnapshot
from shapebm.model import Model
from shapebm_app.tasks.sampler_link import SamplerLink, SamplerUpdate
from shapebm_app.tasks.stream import Clock

_OPENING_SECONDS = 2.0
"""The longest wait for a first shape before the window opens."""
_ANSWER_SECONDS = 0.012
"""The longest that the UI thread blocks for the sampler's answer to a stroke. If it did not block,
it would take the GIL from the sampler at each pointer event, and delay the answer."""
_STALLED_SECONDS = 0.03
"""After this long without an update, paint and cursor are drawn without waiting for one."""


class Sampling(QObject):
    """Samples one request at a time: that of the current stroke, or else the layer's own.

    `clock` is for tests that step the sampler themselves; see `SamplerLink`.
    """

    update_arrived = Signal()
    device_changed = Signal()
    noticed = Signal(str)
    _sampler_reported = Signal()  # emitted on the sampler's thread

    def __init__(self, device: str, seed: int | None, clock: Clock | None, parent: QObject) -> None:
        super().__init__(parent)
        self.link = SamplerLink(device, seed, self._sampler_reported.emit, clock)
        self.conditioning = Conditioning()  # the last one sent to the sampler
        self.last_update: SamplerUpdate | None = None  # the newest update that was shown
        self._hidden = self._playing = False
        self._model: Model | None = None
        self._stream: Stream | None = None
        self._stored_shape: ChainSnapshot | None = None  # the stored shape, on the model's grid
        self._stored_request: Request | None = None  # None during a stroke
        self._newest_update: SamplerUpdate | None = None  # the newest update, shown or not
        self._first_current_request = 0  # updates for earlier requests are out of date
        self._has_unsent_edit = False
        self._next_update_by = -math.inf  # an update is expected to repaint the canvas by this time
        self._notices_given: set[str] = set()
        # Fires after the queued pointer events have been handled.
        self._send_timer = QTimer(self, interval=0, singleShot=True)
        self._send_timer.timeout.connect(self._send_stroke)
        self._sampler_reported.connect(self._read_sampler, Qt.ConnectionType.QueuedConnection)

    @property
    def chain(self) -> ChainSnapshot | None:
        """The state of the chain to show."""
        update = self.last_update
        return update.shapes if update and self._is_current(update) else self._stored_shape

    @property
    def shape(self) -> GridShape | None:
        """The chain's shape, with the frame that places its grid on the canvas."""
        chain = self.chain
        return GridShape(chain.planes, self._stream.frame) if chain and self._stream else None

    @property
    def is_streaming(self) -> bool:
        """Whether the sampler is still working on an edit."""
        update = self.last_update
        return bool(update and update.busy and self._running and self.link.is_sampling)

    @property
    def update_is_imminent(self) -> bool:
        """Whether an update is about to repaint the canvas. A repaint now would only delay it."""
        return self.link.clock() < self._next_update_by

    @property
    def newest_request(self) -> int:
        """The number of the request that includes every edit so far, even if it is unsent."""
        return self.link.last_request + int(self._has_unsent_edit)

    @property
    def _running(self) -> bool:
        return not (self._hidden or self._playing)

    def hold_stored_shape(self, model: Model | None, request: Request) -> None:
        """Keep the chain at the request's stored shape, with the request's evidence."""
        is_new_model = model is not self._model or self._stream is None
        if not is_new_model and request == self._stored_request:
            return
        self._stored_request, self._has_unsent_edit, self._next_update_by = (
            request,
            False,
            -math.inf,
        )
        if is_new_model:
            self._model, self._stream = model, Stream(model) if model else None
            self.last_update = self._stored_shape = None
        if self._stream is None:
            self._first_current_request = self.link.load(None, Conditioning())
            return
        self._stream.follow(request)
        if is_new_model:
            self.link.load(model, self._next_conditioning())
        else:
            self.link.edit(self._next_conditioning())
        self.link.call(partial(LiveChain.set_temperature, temperature=request.temperature))
        self._stored_shape = self._stream.present() if request.coverage else None
        if self._stored_shape:
            self.link.call(partial(LiveChain.hold, shape=self._stored_shape))
        self._first_current_request = self.link.last_request

    def follow(self, request: Request) -> None:
        """Sample completions of `request`. A drag may call this many times a second."""
        if self._stream:
            self._stream.follow(request)
            if self._stored_request and not request.is_whole:
                self._start_from_stored_shape()
            self._stored_request = None
            self._send_soon()

    def follow_paint(self, paint: Labels, box: Box) -> None:
        """Tell the sampler that the stroke in progress has changed `paint` within `box`."""
        if self._stream and self._stored_request is None:
            self._stream.follow_paint(paint, box)
            self._send_soon()

    def end_stroke(self) -> None:
        """Stop the chain at the shown shape, to leave the CPU to the stroke's final redraw."""
        if self._stored_request is None and (chain := self.chain):
            self._has_unsent_edit, self._stored_shape = False, chain
            self._first_current_request = self.link.call(partial(LiveChain.hold, shape=chain))

    def preview(self) -> Preview | None:
        """The chain's current preview of the request's result."""
        chain = self.chain
        return self._stream.preview(chain.planes) if chain and self._stream else None

    def start(self, wait_for_shape: bool) -> None:
        """Start the sampler's thread, and optionally wait for its first shape."""
        self.link.start()
        if wait_for_shape and self._stream:
            self.link.wait_for_answer(_OPENING_SECONDS)
            self._read_sampler()

    def close(self) -> None:
        self._send_timer.stop()
        self.link.close()

    def set_device(self, name: str) -> None:
        self.link.set_device(name)
        self.device_changed.emit()

    def set_hidden(self, hidden: bool) -> None:
        self._hidden = hidden
        self._update_running()

    def set_playing(self, playing: bool) -> None:
        self._playing = playing
        self._update_running()

    def _update_running(self) -> None:
        self._next_update_by = -math.inf
        self.link.set_running(self._running)

    def _start_from_stored_shape(self) -> None:
        """Start a local stroke from the stored shape, resampled into the stroke's frame."""
        assert self._stream
        self._stored_shape = self._stream.present()
        self.link.edit(self._next_conditioning())
        self._first_current_request = self.link.call(
            partial(LiveChain.hold, shape=self._stored_shape)
        )

    def _send_soon(self) -> None:
        self._has_unsent_edit = True
        # Restarting the timer at each pointer event would postpone it for ever.
        if not self._send_timer.isActive():
            self._send_timer.start()

    def _send_stroke(self) -> None:
        """Send the stroke's evidence only once the last answer is shown, so no queue builds up."""
        update = self.last_update
        if not self._has_unsent_edit:
            self.link.acknowledge(self._newest_update)
        elif not update or update.request == self.link.last_request:
            self.link.answer(self._next_conditioning(), _ANSWER_SECONDS)
            self._read_sampler()

    def _next_conditioning(self) -> Conditioning:
        assert self._stream
        self._has_unsent_edit, self.conditioning = False, self._stream.conditioning()
        if self.conditioning.sticks is not None and self._model and not self._model.sticks:
            self._notice_once(no_field_notice(self._model))
        return self.conditioning

    def _is_current(self, update: SamplerUpdate) -> bool:
        return update.request >= self._first_current_request

    def _read_sampler(self) -> None:
        if status := self.link.status:
            for notice in status.notices:
                self._notice_once(notice)
        self._show_newest_update()
        if self._stored_request is not None and not self._has_unsent_edit:
            self.link.acknowledge(self._newest_update)
        elif not self._send_timer.isActive():
            # Handle waiting pointer events first: another update would delay them.
            self._send_timer.start()

    def _show_newest_update(self) -> None:
        update = self._newest_update = self.link.newest
        if update is None or update is self.last_update or not self._is_current(update):
            return
        self.last_update = update
        is_moving = self.is_streaming and self._stored_request is None
        self._next_update_by = self.link.clock() + _STALLED_SECONDS if is_moving else -math.inf
        self.update_arrived.emit()

    def _notice_once(self, notice: str) -> None:
        if notice not in self._notices_given:
            self._notices_given.add(notice)
            self.noticed.emit(notice)

"""The live Gibbs chain, which streams completions under the pointer. It never changes a layer."""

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
"""The window waits up to this long to open with a shape."""
_ANSWER_SECONDS = 0.012
"""The window sleeps up to this long for the answer to a stroke. Awake, it would take the GIL from
the sampler at each pointer event, and delay that answer."""
_STALLED_SECONDS = 0.03
"""After this long without an update, paint and cursor are drawn without waiting for one."""


class Sampling(QObject):
    """Follows one request at a time: a stroke's while it lasts, and otherwise the layer's own.

    clock: for a sampler that is driven by hand, as `SamplerLink` describes.
    """

    update_arrived = Signal()
    device_changed = Signal()
    noticed = Signal(str)
    _news = Signal()  # from the sampler's thread

    def __init__(self, device: str, seed: int | None, clock: Clock | None, parent: QObject) -> None:
        super().__init__(parent)
        self.link = SamplerLink(device, seed, self._news.emit, clock)
        self.conditioning = Conditioning()  # the last one that was sent
        self.last_update: SamplerUpdate | None = None  # that was taken for show
        self._hidden = self._playing = False
        self._model: Model | None = None
        self._stream: Stream | None = None
        self._held: ChainSnapshot | None = None  # the stored shape on the grid
        self._resting_on: Request | None = None  # None during a stroke
        self._seen: SamplerUpdate | None = None  # the last update, taken or dropped
        self._first_current_request = 0
        self._has_unsent_edit = False
        self._next_update_by = -math.inf  # until when one may be expected to redraw the canvas
        self._notices_given: set[str] = set()
        # It fires once the pointer events that are waiting have been dealt with.
        self._sending = QTimer(self, interval=0, singleShot=True)
        self._sending.timeout.connect(self._send_stroke)
        self._news.connect(self._take_news, Qt.ConnectionType.QueuedConnection)

    @property
    def chain(self) -> ChainSnapshot | None:
        """The chain on show."""
        update = self.last_update
        return update.shapes if update and self._is_current(update) else self._held

    @property
    def shape(self) -> GridShape | None:
        """The chain's shape, and where its grid lies."""
        chain = self.chain
        return GridShape(chain.planes, self._stream.frame) if chain and self._stream else None

    @property
    def is_streaming(self) -> bool:
        """Whether the chain is still following an edit."""
        update = self.last_update
        return bool(update and update.busy and self._running and self.link.is_sampling)

    @property
    def update_is_imminent(self) -> bool:
        """Whether an update is about to redraw the canvas, which a redraw now would only delay."""
        return self.link.clock() < self._next_update_by

    @property
    def newest_request(self) -> int:
        """The number of the request that covers everything done so far, sent yet or not."""
        return self.link.last_request + int(self._has_unsent_edit)

    @property
    def _running(self) -> bool:
        return not (self._hidden or self._playing)

    def rest_on(self, model: Model | None, request: Request) -> None:
        """Let the chain hold the request's shape, under its evidence."""
        is_new_model = model is not self._model or self._stream is None
        if not is_new_model and request == self._resting_on:
            return
        self._resting_on, self._has_unsent_edit, self._next_update_by = request, False, -math.inf
        if is_new_model:
            self._model, self._stream = model, Stream(model) if model else None
            self.last_update = self._held = None
        if self._stream is None:
            self._first_current_request = self.link.load(None, Conditioning())
            return
        self._stream.follow(request)
        if is_new_model:
            self.link.load(model, self._next_conditioning())
        else:
            self.link.edit(self._next_conditioning())
        self.link.call(partial(LiveChain.set_temperature, temperature=request.temperature))
        self._held = self._stream.present() if request.coverage else None
        if self._held:
            self.link.call(partial(LiveChain.hold, shape=self._held))
        self._first_current_request = self.link.last_request

    def follow(self, request: Request) -> None:
        """Stream completions of `request`, which a drag may replace many times a second."""
        if self._stream:
            self._stream.follow(request)
            if self._resting_on and not request.is_whole:
                self._hold_present()
            self._resting_on = None
            self._send_soon()

    def follow_paint(self, paint: Labels, box: Box) -> None:
        """Note that the stroke in progress has changed `paint` within `box`."""
        if self._stream and self._resting_on is None:
            self._stream.follow_paint(paint, box)
            self._send_soon()

    def end_stroke(self) -> None:
        """Stop at the shape on show. Redrawing it would take time from the stroke's result."""
        if self._resting_on is None and (chain := self.chain):
            self._has_unsent_edit, self._held = False, chain
            self._first_current_request = self.link.call(partial(LiveChain.hold, shape=chain))

    def preview(self) -> Preview | None:
        """What the chain makes of the request."""
        chain = self.chain
        return self._stream.preview(chain.planes) if chain and self._stream else None

    def start(self, waits: bool) -> None:
        """Start the sampler's thread. If it `waits`, that is for a first shape."""
        self.link.start()
        if waits and self._stream:
            self.link.wait_for_answer(_OPENING_SECONDS)
            self._take_news()

    def close(self) -> None:
        self._sending.stop()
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

    def _hold_present(self) -> None:
        """Start a local stroke from the stored shape, as its own frame sees that."""
        assert self._stream
        self._held = self._stream.present()
        self.link.edit(self._next_conditioning())
        self._first_current_request = self.link.call(partial(LiveChain.hold, shape=self._held))

    def _send_soon(self) -> None:
        self._has_unsent_edit = True
        # Restarting a timer postpones it, which a stream of pointer events would do for ever.
        if not self._sending.isActive():
            self._sending.start()

    def _send_stroke(self) -> None:
        """A stroke's evidence goes out once the last answer is drawn, so it never piles up."""
        update = self.last_update
        if not self._has_unsent_edit:
            self.link.acknowledge(self._seen)
        elif not update or update.request == self.link.last_request:
            self.link.answer(self._next_conditioning(), _ANSWER_SECONDS)
            self._take_news()

    def _next_conditioning(self) -> Conditioning:
        assert self._stream
        self._has_unsent_edit, self.conditioning = False, self._stream.conditioning()
        if self.conditioning.sticks is not None and self._model and not self._model.sticks:
            self._notice_once(no_field_notice(self._model))
        return self.conditioning

    def _is_current(self, update: SamplerUpdate) -> bool:
        return update.request >= self._first_current_request

    def _take_news(self) -> None:
        status = self.link.status
        for notice in status.notices if status else ():
            self._notice_once(notice)
        self._show_newest_update()
        if self._resting_on is not None and not self._has_unsent_edit:
            self.link.acknowledge(self._seen)
        elif not self._sending.isActive():
            # Pointer events may have come meanwhile, which an unasked update would delay.
            self._sending.start()

    def _show_newest_update(self) -> None:
        update = self._seen = self.link.newest
        if update is None or update is self.last_update or not self._is_current(update):
            return
        self.last_update = update
        is_moving = self.is_streaming and self._resting_on is None
        self._next_update_by = self.link.clock() + _STALLED_SECONDS if is_moving else -math.inf
        self.update_arrived.emit()

    def _notice_once(self, notice: str) -> None:
        if notice not in self._notices_given:
            self._notices_given.add(notice)
            self.noticed.emit(notice)

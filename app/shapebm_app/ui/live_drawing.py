"""The link between a drawing and the sampler thread: when edits go, and when frames come."""

import time
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from shapebm.completion.conditioning import Conditioning, no_field_notice
from shapebm.live.chains import LiveChains
from shapebm.live.snapshot import ChainSnapshot
from shapebm.live.variations import MAIN
from shapebm.model import Model
from shapebm_app.editing.document import Document
from shapebm_app.editing.drawing import Drawing
from shapebm_app.editing.opening import Opened
from shapebm_app.tasks.sampler_thread import LiveFrame, SamplerThread

_OPENING_SECONDS = 2.0
"""The window waits up to this long to open with a shape."""

_ANSWER_SECONDS = 0.012
"""The window sleeps up to this long for the answer to a stroke. Awake, it would take the GIL from
the sampler at each pointer event, and delay that answer."""

_STALLED_SECONDS = 0.03
"""After this long without a frame, paint and cursor are drawn without waiting for one."""


class LiveDrawing(QObject):
    document_replaced = Signal()
    frame_arrived = Signal()
    frame_is_due = Signal()  # right after that, so that one pass draws all that the frame changed
    picture_changed = Signal()  # for any other reason
    history_changed = Signal()
    device_changed = Signal()
    noticed = Signal(str)
    _news = Signal()  # from the sampler's thread

    def __init__(self, opened: Opened, device: str, seed: int | None, parent: QObject) -> None:
        super().__init__(parent)
        self.sampler = SamplerThread(device, seed, self._news.emit)
        self.guide = Conditioning()  # the last one that was sent
        self.frame: LiveFrame | None = None  # the last one that was taken for show
        self._seen: LiveFrame | None = None  # the last one, taken or dropped
        self.paused = self._hidden = False
        self._has_unsent_edit = False
        self._last_arrived = 0.0
        self._notices_given: set[str] = set()
        # It fires once the pointer events that are waiting have been dealt with.
        self._sending = QTimer(self, interval=0, singleShot=True)
        self._sending.timeout.connect(self._send_stroke)
        self._news.connect(self._take_news, Qt.ConnectionType.QueuedConnection)
        self.open(opened)

    @property
    def document(self) -> Document:
        return self.drawing.document

    @property
    def model(self) -> Model | None:
        return self.drawing.model

    @property
    def shapes(self) -> ChainSnapshot | None:
        """The chains on show: the main one first, and then the alternatives if there are any."""
        return (
            self.frame.shapes
            if self.frame and self._is_current(self.frame)
            else self.document.shape
        )

    @property
    def is_streaming(self) -> bool:
        """Whether the chains are still following an edit."""
        return bool(self.frame and self.frame.busy and self._running and self.sampler.is_sampling)

    @property
    def frame_is_imminent(self) -> bool:
        """Whether a frame is about to redraw the canvas, which a redraw now would only delay."""
        is_moving = self.is_streaming and self.frame is not None and self.frame.main_moved
        return is_moving and time.perf_counter() < self._last_arrived + _STALLED_SECONDS

    @property
    def newest_request(self) -> int:
        """The number of the request that covers everything done so far, sent yet or not."""
        return self.sampler.last_request + self._has_unsent_edit

    @property
    def _running(self) -> bool:
        return not (self.paused or self._hidden)

    def open(self, opened: Opened) -> None:
        self.drawing = Drawing(opened.document, opened.model)
        self.path = opened.path
        self._start_chains()
        self.document_replaced.emit()
        if opened.notice:
            self.noticed.emit(opened.notice)

    def start(self) -> None:
        """Start sampling, and wait briefly for a first shape if there is nothing else to show."""
        self.sampler.start()
        if self.model and not (self.document.shape or self.document.mask):
            self.sampler.wait_for_answer(_OPENING_SECONDS)
            self._take_news()

    def close(self) -> None:
        self._sending.stop()
        self.sampler.close()

    def set_device(self, name: str) -> None:
        self.sampler.set_device(name)
        self.device_changed.emit()

    def hold(self) -> None:
        """Keep the document's shape on show, dropping any frame that is already on its way."""
        if self.document.shape is not None:
            self._ask(partial(LiveChains.hold, shape=self.document.shape))
        self._first_current_request = self.sampler.last_request
        self.picture_changed.emit()

    def set_paused(self, paused: bool) -> None:
        self.paused = paused
        self._update_running()

    def set_hidden(self, hidden: bool) -> None:
        self._hidden = hidden
        self._update_running()

    def _update_running(self) -> None:
        self.sampler.set_running(self._running)

    def _start_chains(self) -> None:
        self.frame, self._has_unsent_edit = None, False
        self.guide = self.drawing.guide()
        self.sampler.load(self.model, self.guide)
        self._ask(partial(LiveChains.set_temperature, temperature=self.document.temperature))
        self.hold()

    def _edited(self) -> None:
        self._send_guide()
        self._show_edit(new_step=True)

    def _stroked(self, new_step: bool) -> None:
        """As `_edited`, for the many small edits of a stroke, which are sent together."""
        self._has_unsent_edit = True
        self._send_soon()
        self._show_edit(new_step)

    def _show_edit(self, new_step: bool) -> None:
        if new_step:
            self.history_changed.emit()
        if not self.frame_is_imminent:
            self.picture_changed.emit()

    def _send_soon(self) -> None:
        # Restarting a timer postpones it, which a stream of pointer events would do for ever.
        if not self._sending.isActive():
            self._sending.start()

    def _send_stroke(self) -> None:
        """A stroke's evidence goes out once the last answer is drawn, so it never piles up."""
        is_answered = self.frame is None or self.frame.request == self.sampler.last_request
        if self._has_unsent_edit and is_answered:
            self.sampler.answer(self._next_guide(), _ANSWER_SECONDS)
            self._take_news()

    def _send_guide(self) -> None:
        self.sampler.edit(self._next_guide())

    def _next_guide(self) -> Conditioning:
        self._has_unsent_edit = False
        self.guide = guide = self.drawing.guide()
        if guide.sticks is not None and self.model and not self.model.sticks:
            self._notice_once(no_field_notice(self.model))
        return guide

    def _ask(self, action: Callable[[LiveChains], object]) -> None:
        if self._has_unsent_edit:
            self._send_guide()
        self.sampler.call(action)

    def _is_current(self, frame: LiveFrame) -> bool:
        return frame.request >= self._first_current_request

    def _take_news(self) -> None:
        self._pass_on_notices()
        self._show_newest_frame()
        if self._has_unsent_edit:
            self._send_soon()
        else:
            self.sampler.acknowledge(self._seen)

    def _show_newest_frame(self) -> None:
        frame = self._seen = self.sampler.newest
        if frame is None or frame is self.frame or not self._is_current(frame):
            return
        self.frame, self._last_arrived = frame, time.perf_counter()
        self.document.shape = frame.shapes.select(MAIN)
        self.frame_arrived.emit()
        self.frame_is_due.emit()

    def _pass_on_notices(self) -> None:
        status = self.sampler.status
        for notice in status.notices if status else ():
            self._notice_once(notice)

    def _notice_once(self, notice: str) -> None:
        if notice not in self._notices_given:
            self._notices_given.add(notice)
            self.noticed.emit(notice)

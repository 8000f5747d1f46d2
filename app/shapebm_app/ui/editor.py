"""The link between a drawing and the sampler thread. Widgets act through it and listen to it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from shapebm.completion.live import ALTERNATIVES, MAIN, LiveChains
from shapebm.completion.shown import Shapes
from shapebm_app.editing.document import Document
from shapebm_app.editing.document_file import save_document
from shapebm_app.editing.drawing import Drawing
from shapebm_app.editing.opening import Opened, load_editable_model, use_model
from shapebm_app.editing.tools import Point, Tool
from shapebm_app.workers.sampler_thread import LiveFrame, SamplerThread

_BUSY_POLL_MS = 2
_IDLE_POLL_MS = 25
_ASLEEP_POLL_MS = 250


class Editor(QObject):
    document_replaced = Signal()
    picture_changed = Signal()
    history_changed = Signal()
    noticed = Signal(str)

    def __init__(self, opened: Opened, device: str, seed: int | None, parent: QObject) -> None:
        super().__init__(parent)
        self.sampler = SamplerThread(device, seed)
        self.frame: LiveFrame | None = None  # the last one that was taken for show
        self.paused = self._hidden = False
        self._notices_given: set[str] = set()
        self._timer = QTimer(self)
        self._timer.setTimerType(Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._take_newest_frame)
        self.open(opened)

    @property
    def document(self) -> Document:
        return self.drawing.document

    @property
    def shapes(self) -> Shapes | None:
        """The chains on show: the main one first, and then the alternatives if there are any."""
        return (
            self.frame.shapes
            if self.frame and self._is_current(self.frame)
            else self.document.shape
        )

    @property
    def is_streaming(self) -> bool:
        """Whether a frame is about to redraw the canvas, which a redraw now would only delay."""
        return bool(self.frame and self.frame.busy and self._running and self.sampler.is_sampling)

    @property
    def _running(self) -> bool:
        return not (self.paused or self._hidden)

    def open(self, opened: Opened) -> None:
        self.drawing = Drawing(opened.document)
        self.model, self.path = opened.model, opened.path
        self._start_chains()
        self.document_replaced.emit()
        if opened.notice:
            self.noticed.emit(opened.notice)

    def change_model(self, source: str) -> None:
        """Keep the drawing, and let another model complete it."""
        self.model = load_editable_model(source)
        use_model(self.document, self.model, source)
        self.drawing.remeasure()
        self.drawing.history.mark_modified()
        self._start_chains()
        self._send_evidence()
        self.document_replaced.emit()

    def save(self, path: Path) -> None:
        self.hold()
        self.drawing.end_stroke()
        save_document(self.document, path)
        self.path = path
        self.drawing.history.mark_saved()
        self.history_changed.emit()

    def close(self) -> None:
        self._timer.stop()
        self.sampler.close()

    def paint(self, tool: Tool, start: Point, end: Point, diameter: float, snap: bool) -> None:
        continues_a_step = self.drawing.step_is_open
        if self.drawing.paint(tool, start, end, diameter, snap):
            self._send_evidence(new_step=not continues_a_step)

    def apply_rectangle(self, tool: Tool, corner: Point, opposite: Point) -> None:
        apply = self.drawing.lock if tool is Tool.LOCK_RECTANGLE else self.drawing.free
        if apply(corner, opposite):
            self._send_evidence()

    def clear(self) -> None:
        if self.drawing.clear():
            self._send_evidence()

    def undo(self) -> None:
        if self.drawing.undo():
            self._send_evidence()
            self.hold()

    def redo(self) -> None:
        if self.drawing.redo():
            self._send_evidence()
            self.hold()

    def shuffle(self) -> None:
        self._record("Shuffle")
        chains = list(range(1 + ALTERNATIVES))
        self._ask(partial(LiveChains.restart, chains=chains, at_once=self.paused))

    def adopt(self, chain: int, shape: Shapes) -> None:
        """Make `shape`, which the alternative `chain` was showing, the main shape."""
        self._record("Adopt Alternative")
        self.document.shape = shape
        self.hold()
        self._ask(partial(LiveChains.restart, chains=[chain], at_once=self.paused))

    def step(self) -> None:
        self._record("Step")
        self._ask(LiveChains.step)

    def hold(self) -> None:
        """Keep the document's shape on show, dropping any frame that is already on its way."""
        if self.document.shape is not None:
            self._ask(partial(LiveChains.hold, shape=self.document.shape))
        self._first_current_request = self.sampler.last_request
        self.picture_changed.emit()

    def set_temperature(self, temperature: float) -> None:
        if temperature != self.document.temperature:
            self.document.temperature = temperature
            self.drawing.history.mark_modified()
            self._ask(partial(LiveChains.set_temperature, temperature=temperature))
            self._send_evidence()

    def set_paused(self, paused: bool) -> None:
        self.paused = paused
        self._update_running()

    def set_hidden(self, hidden: bool) -> None:
        self._hidden = hidden
        self._update_running()

    def _update_running(self) -> None:
        self.sampler.set_running(self._running)
        self._timer.start(_BUSY_POLL_MS)

    def _start_chains(self) -> None:
        self.frame = None
        self.sampler.load(self.model, self.drawing.evidence())
        self._ask(partial(LiveChains.set_temperature, temperature=self.document.temperature))
        self.hold()

    def _record(self, name: str) -> None:
        self.drawing.record(name)
        self.history_changed.emit()

    def _send_evidence(self, new_step: bool = True) -> None:
        self.sampler.edit(self.drawing.evidence())
        self._poll_every(_BUSY_POLL_MS)
        if new_step:
            self.history_changed.emit()
        if not self.is_streaming:
            self.picture_changed.emit()

    def _ask(self, action: Callable[[LiveChains], object]) -> None:
        self.sampler.call(action)
        self._poll_every(_BUSY_POLL_MS)

    def _is_current(self, frame: LiveFrame) -> bool:
        return frame.request >= self._first_current_request

    def _take_newest_frame(self) -> None:
        self._pass_on_notices()
        frame = self.sampler.newest
        if frame is not None and frame is not self.frame and self._is_current(frame):
            self.frame = frame
            self.document.shape = frame.shapes.select(MAIN)
            self.picture_changed.emit()

        frame = self.frame
        if frame is None or not self.sampler.is_sampling:
            self._poll_every(_IDLE_POLL_MS)
        elif frame.request < self.sampler.last_request or self.is_streaming:
            self._poll_every(_BUSY_POLL_MS)
        else:
            self._poll_every(_IDLE_POLL_MS if self._running else _ASLEEP_POLL_MS)

    def _poll_every(self, milliseconds: int) -> None:
        # Restarting a timer postpones it, which a stream of pointer events would do for ever.
        if self._timer.interval() != milliseconds or not self._timer.isActive():
            self._timer.start(milliseconds)

    def _pass_on_notices(self) -> None:
        status = self.sampler.status
        for notice in status.notices if status else ():
            if notice not in self._notices_given:
                self._notices_given.add(notice)
                self.noticed.emit(notice)

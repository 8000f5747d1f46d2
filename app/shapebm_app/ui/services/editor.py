"""The editor: every edit goes through it, and the sampler and the widgets follow from there."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from shapebm.canvas.frame import Box
from shapebm.completion.conditioning import Conditioning, no_field_notice
from shapebm.errors import ShapeBMError
from shapebm.live.chains import LiveChains
from shapebm.live.snapshot import ChainSnapshot
from shapebm.live.variations import MAIN, Likeness
from shapebm.model import Model
from shapebm.repair.placement import Placer
from shapebm_app.document import edits
from shapebm_app.document.cutouts import KeptCutout
from shapebm_app.document.document import Document
from shapebm_app.document.drawing import Changes, Drawing
from shapebm_app.document.edits import Edit, Reaction
from shapebm_app.document.files import OpenedDocument
from shapebm_app.document.layer import Layer
from shapebm_app.document.objects import FinishedObjects
from shapebm_app.document.tools import union
from shapebm_app.tasks.sampler_link import SamplerLink, SamplerUpdate
from shapebm_app.tasks.stream import Clock

_OPENING_SECONDS = 2.0
"""The window waits up to this long to open with a shape."""
_ANSWER_SECONDS = 0.012
"""The window sleeps up to this long for the answer to a stroke. Awake, it would take the GIL from
the sampler at each pointer event, and delay that answer."""
_POSING_REST_MS = 60
"""A frozen shape is drawn from its skin while it is posed, so the sampler waits for such a rest."""
_STALLED_SECONDS = 0.03
"""After this long without an update, paint and cursor are drawn without waiting for one."""


class Editor(QObject):
    """The open document, and its link to the sampler.

    clock: for a sampler that is driven by hand, as `SamplerLink` describes.
    """

    document_replaced = Signal()  # or its model
    history_changed = Signal()
    picture_changed = Signal()  # for any reason but an update
    update_arrived = Signal()
    redraw_due = Signal()  # right after that, so that one pass draws all that the update changed
    device_changed = Signal()
    noticed = Signal(str)
    _news = Signal()  # from the sampler's thread

    def __init__(
        self,
        opened: OpenedDocument,
        device: str,
        seed: int | None,
        clock: Clock | None,
        parent: QObject,
    ) -> None:
        super().__init__(parent)
        self.sampler = SamplerLink(device, seed, self._news.emit, clock)
        self.objects = FinishedObjects()
        self.conditioning = Conditioning()  # the last one that was sent
        self.last_update: SamplerUpdate | None = None  # that was taken for show
        self._seen: SamplerUpdate | None = None  # the last one, taken or dropped
        self.paused = self._hidden = self._playing = False
        self._has_unsent_edit = False
        self._undrawn: Box | None = None
        self._next_update_by = -math.inf  # until when one may be expected to redraw the canvas
        self._notices_given: set[str] = set()
        # It fires once the pointer events that are waiting have been dealt with.
        self._sending = QTimer(self, interval=0, singleShot=True)
        self._sending.timeout.connect(self._send_stroke)
        self._posing = QTimer(self, interval=_POSING_REST_MS, singleShot=True)
        self._posing.timeout.connect(self._send_soon)
        self._news.connect(self._take_news, Qt.ConnectionType.QueuedConnection)
        self.open(opened)

    @property
    def document(self) -> Document:
        return self.drawing.document

    @property
    def layer(self) -> Layer:
        return self.drawing.layer

    @property
    def model(self) -> Model | None:
        return self.layer.model

    @property
    def name(self) -> str:
        mask = self.layer.mask
        return (self.path or Path(mask.path if mask else "")).stem or "Untitled"

    @property
    def shapes(self) -> ChainSnapshot | None:
        """The chains on show: the main one first, and then the alternatives if there are any."""
        update = self.last_update
        return update.shapes if update and self._is_current(update) else self.layer.shape

    @property
    def is_streaming(self) -> bool:
        """Whether the chains are still following an edit."""
        update = self.last_update
        return bool(update and update.busy and self._running and self.sampler.is_sampling)

    @property
    def update_is_imminent(self) -> bool:
        """Whether an update is about to redraw the canvas, which a redraw now would only delay."""
        return self.sampler.clock() < self._next_update_by

    @property
    def newest_request(self) -> int:
        """The number of the request that covers everything done so far, sent yet or not."""
        return self.sampler.last_request + self._has_unsent_edit

    @property
    def _running(self) -> bool:
        return not (self.paused or self._hidden or self._playing)

    def apply(self, edit: Edit) -> Changes:
        """Change the document, and have the sampler and the widgets follow."""
        changes = self.drawing.apply(edit)
        if not edit.in_stroke:
            self._follow(changes)
        elif changes.fields:
            if changes.conditions:  # the many small edits of a stroke go to the sampler together
                self._has_unsent_edit = True
                if "base" in changes.fields:
                    self._posing.start()
                self._send_soon()
            self._show(changes)
        return changes

    def attempt(self, make: Callable[[], Edit]) -> bool:
        """Apply the edit that `make` gives. If it is refused, say why and return False."""
        try:
            self.apply(make())
        except ShapeBMError as error:
            self.noticed.emit(f"That did not work: {error}.")
            return False
        return True

    def end_stroke(self, may_turn: bool = False) -> None:
        was_in_stroke = self.drawing.in_stroke
        if self._posing.isActive():
            self._posing.stop()
            self._send_soon()
        self._follow(changes := self.drawing.end_stroke(may_turn))
        if was_in_stroke and not changes:
            self.picture_changed.emit()  # for what waits for the hand to rest

    def undo(self) -> None:
        self._follow(self.drawing.undo())

    def redo(self) -> None:
        self._follow(self.drawing.redo())

    def use_placer(self, placer: Placer) -> None:
        self._follow(self.drawing.use_placer(placer))

    def show_cutout(self, kept: KeptCutout) -> None:
        self.drawing.show_cutout(kept)
        self.picture_changed.emit()

    def pin(self, shape: ChainSnapshot | None = None) -> None:
        """Pin `shape`, or else the main one, or say why not."""
        try:
            self.apply(edits.pin(self.document, shape))
        except ShapeBMError as error:
            self.noticed.emit(f"Not pinned: {error}.")

    def adopt(self, chain: int, shape: ChainSnapshot) -> None:
        """Make `shape`, which the alternative `chain` was showing, the main shape."""
        self.apply(edits.adopt(shape))
        self._ask(partial(LiveChains.adopt, chain=chain, at_once=self.paused))

    def suggest(self, likeness: Likeness) -> None:
        self._ask(partial(LiveChains.suggest, likeness=likeness, at_once=self.paused))

    def take_painted(self) -> Box | None:
        """The box in which the paint has changed since the last call, for the canvas to redraw."""
        box, self._undrawn = self._undrawn, None
        return box

    def hold(self) -> None:
        """Keep the layer's shape on show, dropping any update that is already on its way."""
        if self.layer.shape is not None:
            self._ask(partial(LiveChains.hold, shape=self.layer.shape))
        self._first_current_request = self.sampler.last_request
        self.picture_changed.emit()

    def open(self, opened: OpenedDocument) -> None:
        self.drawing, self.path = Drawing(opened.document), opened.path
        self.digest = opened.digest  # of that file, as this window last read or wrote it
        self._undrawn = self.layer.box
        self._start_chains()
        self.document_replaced.emit()
        if opened.notice:
            self.noticed.emit(opened.notice)

    def mark_saved_as(self, path: Path, digest: str) -> None:
        self.path, self.digest = path, digest
        self.mark_saved()

    def mark_saved(self) -> None:
        self.drawing.mark_saved()
        self.history_changed.emit()

    def mark_modified(self) -> None:
        self.drawing.history.mark_modified()
        self.history_changed.emit()

    def start(self) -> None:
        """Start sampling, and wait briefly for a first shape if there is nothing else to show."""
        self.sampler.start()
        if self.model and not (self.layer.shape or self.layer.mask):
            self.sampler.wait_for_answer(_OPENING_SECONDS)
            self._take_news()

    def close(self) -> None:
        self._sending.stop()
        self._posing.stop()
        self.sampler.close()

    def set_device(self, name: str) -> None:
        self.sampler.set_device(name)
        self.device_changed.emit()

    def set_paused(self, paused: bool) -> None:
        self.paused = paused
        self._update_running()

    def set_hidden(self, hidden: bool) -> None:
        self._hidden = hidden
        self._update_running()

    def set_playing(self, playing: bool) -> None:
        self._playing = playing
        self._update_running()

    def _update_running(self) -> None:
        self._next_update_by = -math.inf
        self.sampler.set_running(self._running)

    def _follow(self, changes: Changes) -> None:
        if not changes:
            return
        if "identity" in changes.fields:
            self.last_update = None  # its alternatives are another layer's
        if has_new_model := "model" in changes.fields:
            self._start_chains()
        if "temperature" in changes.fields:
            self._send_temperature()
        if changes.conditions:
            self.sampler.edit(self._next_conditioning())
        if changes.reaction is Reaction.HOLD:
            self.hold()
        elif changes.reaction is Reaction.RESTART:
            self._ask(partial(LiveChains.shuffle, at_once=self.paused))
        elif changes.reaction is Reaction.STEP:
            self._ask(LiveChains.step)
        self._show(changes)
        if has_new_model:
            self.document_replaced.emit()

    def _show(self, changes: Changes) -> None:
        if box := changes.painted:
            self._undrawn = union(self._undrawn, box) if self._undrawn else box
        if changes.in_history:
            self.history_changed.emit()
        if not self.update_is_imminent:
            self.picture_changed.emit()

    def _start_chains(self) -> None:
        self.last_update, self._has_unsent_edit, self._next_update_by = None, False, -math.inf
        self.conditioning = self.drawing.conditioning()
        self.sampler.load(self.model, self.conditioning)
        self._send_temperature()
        self.hold()

    def _send_temperature(self) -> None:
        self._ask(partial(LiveChains.set_temperature, temperature=self.layer.temperature))

    def _send_soon(self) -> None:
        # Restarting a timer postpones it, which a stream of pointer events would do for ever.
        if not (self._sending.isActive() or self._posing.isActive()):
            self._sending.start()

    def _send_stroke(self) -> None:
        """A stroke's evidence goes out once the last answer is drawn, so it never piles up."""
        update = self.last_update
        if self._has_unsent_edit and (not update or update.request == self.sampler.last_request):
            self.sampler.answer(self._next_conditioning(), _ANSWER_SECONDS)
            self._take_news()

    def _next_conditioning(self) -> Conditioning:
        self._has_unsent_edit = False
        self.conditioning = self.drawing.conditioning()
        if self.conditioning.sticks is not None and self.model and not self.model.sticks:
            self._notice_once(no_field_notice(self.model))
        return self.conditioning

    def _ask(self, action: Callable[[LiveChains], object]) -> None:
        if self._has_unsent_edit:
            self.sampler.edit(self._next_conditioning())
        self.sampler.call(action)

    def _is_current(self, update: SamplerUpdate) -> bool:
        return update.request >= self._first_current_request

    def _take_news(self) -> None:
        status = self.sampler.status
        for notice in status.notices if status else ():
            self._notice_once(notice)
        self._show_newest_update()
        if self._has_unsent_edit:
            self._send_soon()
        else:
            self.sampler.acknowledge(self._seen)

    def _show_newest_update(self) -> None:
        update = self._seen = self.sampler.newest
        if update is None or update is self.last_update or not self._is_current(update):
            return
        self.last_update = update
        is_moving = update.main_moved and self.is_streaming
        self._next_update_by = self.sampler.clock() + _STALLED_SECONDS if is_moving else -math.inf
        self.drawing.show(update.shapes.select(MAIN))
        self.update_arrived.emit()
        self.redraw_due.emit()

    def _notice_once(self, notice: str) -> None:
        if notice not in self._notices_given:
            self._notices_given.add(notice)
            self.noticed.emit(notice)

"""What the canvas shows but cannot compute for each update: a mask's fill, and the uncertainty."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from PySide6.QtCore import QObject, QTimer, Signal

from shapebm.arrays import Floats, Labels
from shapebm.canvas.frame import FREE
from shapebm.completion.conditioning import Conditioning
from shapebm.live.chains import ALTERNATIVES
from shapebm.live.uncertainty import ENSEMBLE_CHAINS, Ensemble
from shapebm.model import Model
from shapebm_app.document.rendering import repaired_mask
from shapebm_app.tasks.task import Task, Tasks
from shapebm_app.ui.services.editor import Editor
from shapebm_app.ui.services.toolbox import CanvasView, Toolbox

_REST_MS = 120


class ExactFill(QObject):
    """The fill of a mask's holes as it would be saved, worked out whenever the shape rests."""

    ready = Signal()

    def __init__(self, editor: Editor, tasks: Tasks) -> None:
        super().__init__(editor)
        self._editor, self._tasks = editor, tasks
        self._made: tuple[object, Labels] | None = None
        self._seen: object = None
        self._timer = QTimer(self, interval=_REST_MS, singleShot=True)
        self._timer.timeout.connect(self._start)
        editor.update_arrived.connect(self._wait_for_rest)
        editor.picture_changed.connect(self._wait_for_rest)

    @property
    def current(self) -> Labels | None:
        """The fill; None if the drawing or the shape has changed since it was made."""
        return self._made[1] if self._made and self._made[0] == self._state() else None

    def promise(self) -> Callable[[], Labels]:
        """A function that gives the fill of the drawing as it is now, on any thread."""
        if (current := self.current) is not None:
            return lambda: current
        return cache(partial(repaired_mask, self._editor.document.detached_layer()))

    def _state(self) -> object:
        drawing, shape = self._editor.drawing, self._editor.layer.shape
        return drawing.surroundings, drawing.in_stroke, shape and shape.probabilities.tobytes()

    def _wait_for_rest(self) -> None:
        if self._editor.layer.mask and (state := self._state()) != self._seen:
            self._seen = state
            self._timer.start()

    def _start(self) -> None:
        layer = self._editor.layer
        if (
            layer.mask
            and layer.shape
            and not self._editor.drawing.in_stroke
            and layer.held.max() == FREE
        ):
            work = partial(repaired_mask, self._editor.document.detached_layer())
            take = partial(self._take, self._state())
            self._tasks.start(Task("Joining the outlines", work, take, key=self))

    def _take(self, state: object, fill: Labels) -> None:
        if state == self._state():
            self._made = state, fill
            self.ready.emit()


class UncertaintySource(QObject):
    """Samples an `Ensemble` on another thread while that view is open; the newest drawing wins.

    Without a GPU `mean` stays None, and the view is made from the live chains.
    """

    changed = Signal()

    def __init__(self, editor: Editor, toolbox: Toolbox, tasks: Tasks) -> None:
        super().__init__(editor)
        self.mean: Floats | None = None
        """The ensemble's p(v | h1), [labels, height, width]."""
        self._editor, self._toolbox, self._tasks = editor, toolbox, tasks
        self._source: tuple[Model, str] | None = None  # with the device
        self._ensemble: Ensemble | None = None
        self._asked: Conditioning | None = None
        for signal in editor.update_arrived, editor.device_changed, toolbox.changed:
            signal.connect(self._follow)
        editor.document_replaced.connect(self._start_over)

    @property
    def chains(self) -> int:
        """How many the view is made from."""
        return 1 + ALTERNATIVES if self.mean is None else ENSEMBLE_CHAINS

    def _start_over(self) -> None:
        self._source = None
        self._follow()

    def _follow(self) -> None:
        editor, model = self._editor, self._editor.model
        backends = editor.sampler.backends
        source = (model, backends.device) if model else None
        if self._toolbox.view is not CanvasView.UNCERTAINTY or source != self._source:
            self._asked = None
            self._show(None)
        if self._toolbox.view is not CanvasView.UNCERTAINTY or not source or self._tasks.find(self):
            return
        if source != self._source:
            self._source, self._ensemble = source, None
            self._start("Choosing a device", partial(self._made, source[0]), self._take_ensemble)
        elif self._ensemble and self._asked is not editor.conditioning:
            self._asked = editor.conditioning
            work = partial(self._ensemble.mean, self._asked, editor.layer.temperature)
            self._start(f"Sampling {ENSEMBLE_CHAINS} chains", work, self._take_mean)

    def _start(self, title: str, work: Callable[[], Any], take: Callable[[Any], None]) -> None:
        def end() -> None:
            if task.failure:
                self._ensemble = None
                self._show(None)
            self._follow()

        task = self._tasks.start(Task(title, work, take, on_end=end, key=self))

    def _take_ensemble(self, ensemble: Ensemble | None) -> None:
        self._ensemble = ensemble

    def _take_mean(self, mean: Floats) -> None:
        if self._asked is not None:
            self._show(mean)

    def _made(self, model: Model) -> Ensemble | None:
        backend = self._editor.sampler.backends.batch(model)
        return Ensemble(model, backend, np.random.default_rng(0)) if backend.gpu else None

    def _show(self, mean: Floats | None) -> None:
        if mean is not self.mean:
            self.mean = mean
            self.changed.emit()

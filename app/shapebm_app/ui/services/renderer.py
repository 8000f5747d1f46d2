"""Finished pictures of the shapes on show, which are drawn in the background as the hand rests."""

from functools import partial
from typing import Any, NamedTuple, Protocol

from PySide6.QtCore import QObject, QTimer, Signal

from shapebm.arrays import Floats
from shapebm.artwork.silhouette import Silhouette
from shapebm.canvas.detail import detail_frame, follow_machine
from shapebm.canvas.ink import InkStroke
from shapebm.canvas.upsampler import Upsampler
from shapebm.networks.detail import detail_size
from shapebm_app.document.layer import Layer
from shapebm_app.document.posed import posed_skin
from shapebm_app.document.rendering import drawn_shape, finish, shape_of_layer
from shapebm_app.tasks.task import Task, Tasks
from shapebm_app.ui.services.editor import Editor

_REST_MS = 40
_CARD_SIDE = 160
_UNSEEN = 0.15  # a change of probability that moves an outline by a small part of a model pixel


class Rendering(NamedTuple):
    """A layer as it was drawn."""

    state: Any  # of its viewer, at the time
    identity: object  # of the layer
    drawn_from: Floats  # the machine's silhouette, [height, width]
    shape: Upsampler  # in detail, if that was on
    ink: tuple[InkStroke, ...]
    silhouette: Silhouette | None  # with the paint and the ink; not for cards


class Viewer(Protocol):
    """Something that shows another shape than the main one."""

    rendering: Rendering | None
    wants_silhouette: bool

    def state(self) -> object:
        """A value that changes with all that its detail depends on; None if it needs none."""

    def layer(self) -> Layer:
        """What it shows, safe to read on another thread."""

    def update(self) -> None: ...


class Renderer(QObject):
    """Draws one shape at a time: the main one first, and the others once the chains settle."""

    main_ready = Signal()

    def __init__(self, editor: Editor, tasks: Tasks) -> None:
        super().__init__(editor)
        self._editor, self._tasks = editor, tasks
        self._viewers: list[Viewer] = []
        self._main: Rendering | None = None
        self._live: tuple[Rendering, Floats, Upsampler] | None = None  # with what it was made of
        self._last_request, self._has_failed = 0, False
        self._timer = QTimer(self, interval=_REST_MS, singleShot=True)
        self._timer.timeout.connect(self._draw_next)
        for signal in editor.update_arrived, editor.picture_changed, editor.history_changed:
            signal.connect(self._wait_for_rest)
        editor.document_replaced.connect(self._start_over)

    @property
    def is_done(self) -> bool:
        """Whether every picture is up to date."""
        return self._has_failed or not (self._main_is_due() or self._next_viewer())

    @property
    def is_current(self) -> bool:
        """Whether the main shape was drawn since the last edit, though it may still be settling."""
        return bool(self._main and self._main.state[0] == self._editor.drawing.surroundings)

    def add_viewer(self, viewer: Viewer, first: bool = False) -> None:
        self._viewers.insert(0 if first else len(self._viewers), viewer)

    def remove_viewer(self, viewer: Viewer) -> None:
        self._viewers.remove(viewer)

    def finished(self) -> Rendering | None:
        """The main shape's rendering, unless more than the ink has changed since it was made."""
        return self._main if self._main and self._main.state == self._main_state() else None

    def on_show(self) -> Rendering | None:
        """As `finished`. A skin hardly changes while the chains settle, so its last one stands."""
        return self._main if self.is_current and posed_skin(self._editor.layer) else self.finished()

    def live_outline(self) -> Upsampler | None:
        """The last detail, made to follow the main shape as it is now."""
        layer, main = self._editor.layer, self._main
        if (posed := posed_skin(layer)) and layer.shape and layer.shape.fits(posed.model.geometry):
            fine = follow_machine(posed.fine, posed.coarse.sum(axis=0), layer.shape.inside)
            return Upsampler(fine[None], detail_frame(layer.frame, layer.grid))
        if main and (
            main.identity is not layer.identity or main.shape.grid != detail_size(layer.grid)
        ):
            return None
        if not (main and layer.shape and layer.shows_detail):
            return None
        coarse, frame, live = layer.shape.inside, detail_frame(layer.frame, layer.grid), self._live
        is_same = live and live[0] is main and live[2].frame == frame
        if not (live and is_same and abs(coarse - live[1]).max() < _UNSEEN):
            fine = follow_machine(main.shape.planes.sum(axis=0), main.drawn_from, coarse)
            live = self._live = main, coarse, Upsampler(fine[None], frame)
        return live[2]

    def _main_state(self) -> object:
        shape = self._editor.layer.shape
        return self._editor.drawing.surroundings, shape and shape.probabilities.tobytes()

    def _main_is_due(self) -> bool:
        layer, finished = self._editor.layer, self.finished()
        if layer.mask or layer.shape is None:  # a mask has `ExactFill` instead
            return False
        if finished:
            return finished.ink is not layer.ink
        return bool(layer.shows_detail or layer.ink or layer.has_paint or layer.base)

    def _next_viewer(self) -> Viewer | None:
        for viewer in self._viewers:
            state, rendering = viewer.state(), viewer.rendering
            if state is not None and not (rendering and rendering.state == state):
                return viewer
        return None

    def _start_over(self) -> None:
        self._main, self._has_failed = None, False
        self._wait_for_rest()

    def _wait_for_rest(self) -> None:
        """Each new request of a stroke puts the drawing off, as it would slow the brush."""
        request, self._last_request = self._last_request, self._editor.newest_request
        if request != self._last_request or not self._timer.isActive():
            self._timer.start()

    def _draw_next(self) -> None:
        editor, viewer = self._editor, None
        is_behind = editor.last_update and editor.last_update.request != editor.newest_request
        # A hand that is ahead of the sampler is not at rest, however long an update takes.
        if self._has_failed or self._tasks.find(self) or (editor.drawing.in_stroke and is_behind):
            return
        if self._main_is_due():
            work = partial(_render, self._main_state(), editor.document.detached_layer(), True)
        elif editor.drawing.in_stroke:
            return
        elif (viewer := self._next_viewer()) and (
            viewer.wants_silhouette or not editor.is_streaming
        ):
            work = partial(_render, viewer.state(), viewer.layer(), viewer.wants_silhouette)
        else:
            return

        def end() -> None:
            self._has_failed = task.failure is not None  # which the user is told once
            if not self._timer.isActive():
                self._draw_next()

        take = partial(self._take, editor.layer.model, viewer)
        task = self._tasks.start(
            Task("Drawing the detail", work, take, on_end=end, key=self, is_listed=False)
        )

    def _take(self, model: object, viewer: Viewer | None, rendering: Rendering) -> None:
        if model is not self._editor.model and not (viewer and viewer.wants_silhouette):
            return
        if viewer is None:
            self._main = rendering
            self.main_ready.emit()
        elif viewer in self._viewers:
            viewer.rendering = rendering
            viewer.update()


def _render(state: object, layer: Layer, with_silhouette: bool) -> Rendering:
    shape = drawn_shape(layer) if with_silhouette else drawn_shape(layer, side=_CARD_SIDE)
    silhouette = finish(layer, "", shape) if with_silhouette else None
    return Rendering(
        state, layer.identity, shape_of_layer(layer).inside, shape, layer.ink, silhouette
    )

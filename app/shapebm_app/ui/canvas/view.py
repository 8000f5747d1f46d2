"""The large view: it shows the picture, zooms and pans, and turns the pointer into gestures."""

from typing import Any

from PySide6.QtCore import (
    QEvent,
    QPoint,
    QPointF,
    QRect,
    QRectF,
    QSize,
    Qt,
    QTimer,
    Signal,
)
from PySide6.QtGui import (
    QColor,
    QFocusEvent,
    QKeyEvent,
    QMouseEvent,
    QMoveEvent,
    QNativeGestureEvent,
    QPainter,
    QPaintEvent,
    QPointingDevice,
    QRegion,
    QResizeEvent,
    QSinglePointEvent,
    QTabletEvent,
    QTransform,
    QWheelEvent,
)
from PySide6.QtWidgets import QAbstractScrollArea, QFrame, QWidget

from shapebm.arrays import Labels
from shapebm.editing.strokes import CanvasPoint
from shapebm_app.ui.canvas.gestures import Gesture, Hand, Press
from shapebm_app.ui.canvas.key_pointer import ARROWS, KeyPointer
from shapebm_app.ui.canvas.overlay import Overlay
from shapebm_app.ui.canvas.picture import CanvasPicture
from shapebm_app.ui.canvas.selecting import close_polygon
from shapebm_app.ui.canvas.stick_gestures import delete_at, thicken
from shapebm_app.ui.canvas.tool_table import TOOLS, start_gesture
from shapebm_app.ui.services import Services
from shapebm_app.ui.services.toolbox import CanvasView, Tool
from shapebm_app.ui.widgets.painting import draw_grid_pixels, see_through_weight_colours

ZOOM_STEP = 1.25
WIDTH_STEP = 1.15  # of a bone
_MARGIN = 0.035
_ZOOM_RANGE = (0.05, 64.0)  # screen pixels for each canvas pixel
_Button, _Event = Qt.MouseButton, QEvent.Type
_MOVES = _Event.MouseMove, _Event.TabletMove
_PRESSES = _Event.MouseButtonPress, _Event.MouseButtonDblClick, _Event.TabletPress
_RELEASES = _Event.MouseButtonRelease, _Event.TabletRelease

_Keys = Qt.KeyboardModifier


class Canvas(QAbstractScrollArea):
    painted = Signal()

    def __init__(self, services: Services, parent: QWidget) -> None:
        super().__init__(parent)
        editor, toolbox = services.editor, services.toolbox
        self._editor, self._toolbox = editor, toolbox
        self._sampling, self._player = services.sampling, services.player
        self.picture, self.hand = CanvasPicture(services), Hand(editor, toolbox)
        self.spotlight: Labels | None = None
        self.proposal: QRectF | None = None  # a region of a mask that looks damaged
        self._fitted: tuple[object, ...] = ()  # the history and the canvas that were last fitted
        self._place, self._host_size, self._may_refit = QPoint(), QSize(), True
        self._pointer: QPointF | None = None
        self._button = _Button.NoButton  # the one that began the gesture or the pan
        self._gesture: Gesture | None = None
        self._ended: Gesture | None = None  # the last, whose marks stay until its edit is complete
        self._tool, self._layer = toolbox.tool, editor.layer  # as they were last seen
        self._space_is_down = self._is_on_paper = self._was_moving = False
        self._look_at(self.picture.bounds)

        self._key_pointer = KeyPointer(self.viewport())
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName("Canvas")
        self.setMinimumSize(240, 160)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.viewport().setMouseTracking(True)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_TabletTracking)
        self.viewport().setCursor(Qt.CursorShape.CrossCursor)

        # At once: a queued redraw would wait behind a stream of pointer events.
        self._sampling.update_arrived.connect(self._draw_now)
        editor.history_changed.connect(self._follow_document)
        toolbox.changed.connect(self._follow_toolbox)
        for signal in (
            editor.picture_changed,
            editor.selection_changed,
            self.picture.uncertainty.changed,
            self._player.changed,
            self._player.stepped,
            services.chain_player.moved,
        ):
            signal.connect(self._redraw)
        self._follow_document()

    def canvas_to_view(self) -> QTransform:
        return self._to_view

    def to_canvas(self, position: QPointF) -> CanvasPoint:
        # Positions stay fractional: at a display scale of 1.5, rounding would miss pixels.
        point = self._to_canvas.map(position)
        return CanvasPoint(point.x(), point.y())

    def set_spotlight(self, levels: Labels | None) -> None:
        """Show weights over the shape, as `weight_levels` gives them for the whole frame."""
        if levels is not None or self.spotlight is not None:
            self.spotlight = levels
            self._redraw()

    def set_proposal(self, region: QRectF | None) -> None:
        self.proposal = region
        self._redraw()

    def fit(self) -> None:
        self.keep_in_view()  # the bars around the canvas may be about to change too
        paper = self.picture.bounds
        across, down = _MARGIN * paper.width(), _MARGIN * paper.height()
        self._look_at(paper.adjusted(-across, -down, across, down))

    def keep_in_view(self) -> None:
        """Rescale, rather than hold still, under a change of the layout that is about to come."""
        self._may_refit = True
        QTimer.singleShot(0, self, self._stop_refitting)

    def zoom(self, factor: float, about: QPointF | None = None) -> None:
        scale = self.canvas_to_view().m11()
        factor = min(max(scale * factor, _ZOOM_RANGE[0]), _ZOOM_RANGE[1]) / scale
        box = self._seen()
        centre = box.center() if about is None else QPointF(*self.to_canvas(about))
        self._look_at(QRectF(centre + (box.topLeft() - centre) / factor, box.size() / factor))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._follow_layout()

    def moveEvent(self, event: QMoveEvent) -> None:
        self._follow_layout()

    def _follow_layout(self) -> None:
        """Fit the picture to a new window, but hold it still under a bar that comes or goes."""
        host = self.parentWidget()
        assert host
        before, self._place = self._place, self.pos()
        if host.size() != self._host_size:
            self._host_size = host.size()
            self.keep_in_view()
        if self._may_refit:
            self._look_at(self._in_view)
            return
        shift = (before - self._place).toPointF()
        self._to_view *= QTransform.fromTranslate(shift.x(), shift.y())
        self._to_canvas = self._to_view.inverted()[0]
        self._redraw()

    def _stop_refitting(self) -> None:
        self._may_refit = False

    def _follow_document(self) -> None:
        editor, before, self._layer = self._editor, self._layer, self._editor.layer
        # A gesture's marks have the size of the canvas, which Undo or a command can change.
        has_lost_canvas = self._gesture is not None and self._layer.canvas != before.canvas
        if self._layer.identity is not before.identity or has_lost_canvas:
            self._drop_gesture()
        if self._layer.figure is not before.figure or self._layer.identity is not before.identity:
            self.hand.clicks = []
        if (shown := (editor.history, editor.layer.canvas)) != self._fitted:
            self._fitted = shown
            self.fit()

    def _seen(self) -> QRectF:
        """What is in sight now, which a bar may have made more or less than `_in_view`."""
        return self._to_canvas.mapRect(self.viewport().rect().toRectF())

    def _look_at(self, box: QRectF) -> None:
        """Show `box` of the canvas, in the middle and as large as fits."""
        size = self.viewport().size()
        scale = min(max(size.width(), 1) / box.width(), max(size.height(), 1) / box.height())
        shift = QPointF(size.width(), size.height()) / 2 - box.center() * scale
        self._in_view, self._to_view = box, QTransform(scale, 0, 0, scale, shift.x(), shift.y())
        self._to_canvas, self.hand.pixel = self._to_view.inverted()[0], 1 / scale
        self._redraw()

    def _follow_toolbox(self) -> None:
        if self._toolbox.tool is not self._tool:
            self._tool, self.hand.clicks = self._toolbox.tool, []
        self._redraw()

    def _redraw(self) -> None:
        self.viewport().update()

    def _draw_now(self) -> None:
        # One update more than moved is drawn, since the cursor may be waiting for it.
        update, was_moving = self._sampling.last_update, self._was_moving
        self._was_moving = self._editor.is_streaming and (update is None or update.busy)
        if was_moving or self._was_moving or self._toolbox.view is not CanvasView.SHAPE:
            margin = self._toolbox.diameter / 2 + 9 * self.hand.pixel  # for the cursor and joints
            paper = self.picture.bounds.adjusted(-margin, -margin, margin, margin)
            self.viewport().repaint(self.canvas_to_view().mapRect(paper).toAlignedRect())

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            self._draw(painter, event.rect())
        self.painted.emit()

    def _draw(self, painter: QPainter, rect: QRect) -> None:
        transform, theme = self.canvas_to_view(), self._toolbox.theme
        covered = transform.mapRect(self.picture.bounds).toAlignedRect().adjusted(2, 2, -2, -2)
        for desk in QRegion(rect).subtracted(QRegion(covered)):  # type: ignore[attr-defined]
            painter.fillRect(desk, QColor(theme.desk))
        if not self._editor.is_editing:
            self._ended = None
        painter.setTransform(transform)
        self.picture.draw(painter, self._gesture.sketch if self._gesture else None)
        if gesture := self._gesture or self._ended:
            gesture.draw(painter)
        if self.spotlight is not None and (shape := self._sampling.shape):
            draw_grid_pixels(painter, self.spotlight, see_through_weight_colours(), shape.frame)
        painter.resetTransform()
        if not self._player.picture:
            self._draw_overlay(Overlay(painter, transform, theme))

    def _draw_overlay(self, overlay: Overlay) -> None:
        toolbox, gesture, mask = self._toolbox, self._gesture, self._editor.document.active_object
        if mask and mask.box and toolbox.show_masks:
            overlay.object_box(mask.box)
        if self.proposal and toolbox.show_masks:
            overlay.proposal(self.proposal)
        if selection := self._editor.selection:
            overlay.selection(selection.outline)
        if gesture:
            gesture.draw_overlay(overlay)
        is_pointing = self._pointer is not None and not self._space_is_down
        pointer = self.to_canvas(self._pointer) if self._pointer and is_pointing else None
        if not (gesture and gesture.sketch and toolbox.tool in (Tool.MOVE, Tool.STICKS, Tool.POSE)):
            if toolbox.show_paint and toolbox.tool is not Tool.STICKS:
                overlay.figure(self._editor.layer.figure, None)
            TOOLS[gesture.press.tool if gesture else toolbox.tool].overlay(
                overlay, self.hand, pointer
            )

    def viewportEvent(self, event: Any) -> bool:
        """Mouse and pen take one path."""
        kind = event.type()
        if kind in _MOVES:
            self._move(event)
        elif kind in _PRESSES:
            self._press(event)
        elif kind in _RELEASES:
            if event.button() == self._button:
                self._move(event)
                self._release()
        elif kind == _Event.Wheel:
            self._scroll(event)
        elif kind == _Event.NativeGesture:
            self._pinch(event)
        elif kind == _Event.Leave:
            self._pointer = None
            self._redraw()
        else:
            return super().viewportEvent(event)
        # An accepted pen event is not sent again as a mouse event.
        event.accept()
        return True

    def _press(self, event: QSinglePointEvent) -> None:
        if event.button() != self._button and event.buttons() & self._button:
            return
        self._release()
        self.setFocus()
        self._player.stop()
        self._button, self._pointer = event.button(), event.position()
        if self._space_is_down or self._button not in (_Button.LeftButton, _Button.RightButton):
            return
        is_eraser = event.pointerType() == QPointingDevice.PointerType.Eraser
        is_secondary, button = is_eraser or self._button == _Button.RightButton, self._button
        point = self.to_canvas(event.position())
        press = Press(self._toolbox.tool, point, event.modifiers(), is_secondary, _pressure(event))
        self._gesture = start_gesture(self.hand, press, is_eraser)
        # Set again, since a gesture that selects another layer has just dropped it.
        self._button = button if self._gesture else _Button.NoButton
        self._redraw()

    def _move(self, event: QMouseEvent) -> None:
        before, self._pointer = self._pointer, event.position()
        if event.isUpdateEvent() and not event.buttons().value & self._button.value:
            self._release()  # a dialog or a menu took the release
        point = self.to_canvas(self._pointer)
        if self._gesture:
            self._gesture.pressure = _pressure(event)
            self._gesture.move(point)
        elif self._button != _Button.NoButton and before is not None:
            self._pan(self._pointer - before)
        # While updates stream, they redraw the paper and any cursor on it soon enough.
        was_on_paper, (height, width) = self._is_on_paper, self._editor.layer.canvas
        self._is_on_paper = 0 <= point.x <= width and 0 <= point.y <= height
        if not (self._sampling.update_is_imminent and was_on_paper and self._is_on_paper):
            self._redraw()

    def _release(self) -> None:
        gesture, self._gesture, self._button = self._gesture, None, _Button.NoButton
        if gesture:
            self._ended = gesture
            gesture.finish()
            self._redraw()

    def _drop_gesture(self) -> None:
        self._gesture, self._ended, self._button = None, None, _Button.NoButton

    def _pan(self, shift: QPointF) -> None:
        self._look_at(self._seen().translated(-shift * self.hand.pixel))

    def _scroll(self, event: QWheelEvent) -> None:
        turn = event.angleDelta()
        # Only a touch surface has phases. On macOS, a mouse's wheel reports pixels too.
        is_touch = event.phase() != Qt.ScrollPhase.NoScrollPhase
        if self._toolbox.tool is Tool.POSE and event.modifiers() & _Keys.ShiftModifier:
            # Some systems turn a wheel with Shift into a sideways one.
            thicken(self.hand, WIDTH_STEP ** ((turn.y() or turn.x()) / 120))
        elif is_touch and not event.modifiers() & _Keys.ControlModifier:
            self._pan(event.pixelDelta().toPointF())
        else:
            self.zoom(ZOOM_STEP ** (turn.y() / 120), event.position())

    def _pinch(self, event: QNativeGestureEvent) -> None:
        if event.gestureType() == Qt.NativeGestureType.ZoomNativeGesture:
            # Qt does not map such an event's own position to the widget that gets it.
            self.zoom(1 + event.value(), self.viewport().mapFromGlobal(event.globalPosition()))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self._key_pointer.take(event, self._pointer):
            return
        key = Qt.Key(event.key())
        if key == Qt.Key.Key_Space:
            self._set_space_down(True)
        elif key == Qt.Key.Key_Escape:
            self._escape()
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.hand.clicks:
            if self._toolbox.tool is Tool.POLYGON:
                close_polygon(self.hand, Press(Tool.POLYGON, self.hand.clicks[0]))
            self.hand.clicks = []
            self._redraw()
        elif key == Qt.Key.Key_Backspace and self._toolbox.tool is Tool.POLYGON:
            del self.hand.clicks[-1:]
            self._redraw()
        elif key == Qt.Key.Key_Backspace and self._pointer is not None and not self._gesture:
            delete_at(self.hand, self.to_canvas(self._pointer))
        elif key == Qt.Key.Key_O and not event.modifiers():
            self._toolbox.set_show_original(True)
        elif key in ARROWS:
            self._pan(ARROWS[key] * (-self.viewport().height() / 10))
        else:
            event.ignore()

    def _escape(self) -> None:
        """Drop the gesture, or else the clicks so far, or else the selection."""
        if self._gesture and self._gesture.can_cancel:
            self._drop_gesture()
            self._editor.cancel_stroke()
        elif self.hand.clicks:
            self.hand.clicks = []
        else:
            self._editor.select(None)
        self._redraw()

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Control, Qt.Key.Key_Shift):
            self._key_pointer.lift()
        if event.key() == Qt.Key.Key_Space and not event.isAutoRepeat():
            self._set_space_down(False)
        if event.key() == Qt.Key.Key_O and not event.isAutoRepeat():
            self._toolbox.set_show_original(False)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self._key_pointer.lift()
        self._toolbox.set_show_original(False)
        self._set_space_down(False)
        super().focusOutEvent(event)

    def _set_space_down(self, down: bool) -> None:
        self._space_is_down = down
        shape = Qt.CursorShape.OpenHandCursor if down else Qt.CursorShape.CrossCursor
        self.viewport().setCursor(shape)
        self._redraw()


def _pressure(event: QSinglePointEvent) -> float:
    """From 0 to 1. A mouse always presses fully."""
    return event.pressure() if isinstance(event, QTabletEvent) else 1.0

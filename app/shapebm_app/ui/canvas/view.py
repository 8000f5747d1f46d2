"""The canvas widget: it shows the picture, zooms and pans, and turns input into gestures."""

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
from shapebm_app.ui.canvas.gestures import Gesture, Press, ToolContext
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
_MARGIN = 0.035  # around a fitted canvas, as a fraction of its size
_WHEEL_NOTCH = 120  # Qt's angle for one notch of a mouse wheel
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
        self.picture, self.context = CanvasPicture(services), ToolContext(editor, toolbox)
        self.spotlight: Labels | None = None
        self.proposal: QRectF | None = None  # a region of a mask that looks damaged
        self._fitted: tuple[object, ...] = ()  # the history and the canvas that were last fitted
        self._place, self._host_size, self._may_refit = QPoint(), QSize(), True
        self._pointer: QPointF | None = None
        self._button = _Button.NoButton  # the one that began the gesture or the pan
        self._gesture: Gesture | None = None
        self._last_gesture: Gesture | None = None  # the last gesture, drawn until its edit is done
        self._tool, self._layer = toolbox.tool, editor.layer  # to detect changes
        self._space_is_down = self._is_on_paper = self._was_moving = False
        self._show_area(self.picture.bounds)

        self._key_pointer = KeyPointer(self.viewport())
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName("Canvas")
        self.setMinimumSize(240, 160)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.viewport().setMouseTracking(True)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_TabletTracking)
        self.viewport().setCursor(Qt.CursorShape.CrossCursor)

        # Repaint at once: a queued repaint would wait behind a stream of pointer events.
        self._sampling.update_arrived.connect(self._draw_now)
        editor.history_changed.connect(self._on_document_changed)
        toolbox.changed.connect(self._on_toolbox_changed)
        for signal in (
            editor.picture_changed,
            editor.selection_changed,
            self.picture.uncertainty.changed,
            self._player.changed,
            self._player.stepped,
            services.chain_player.moved,
        ):
            signal.connect(self._redraw)
        self._on_document_changed()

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
        self._show_area(paper.adjusted(-across, -down, across, down))

    def keep_in_view(self) -> None:
        """Make the next layout change rescale the picture, instead of keeping it still."""
        self._may_refit = True
        QTimer.singleShot(0, self, self._stop_refitting)

    def zoom(self, factor: float, about: QPointF | None = None) -> None:
        scale = self.canvas_to_view().m11()
        factor = min(max(scale * factor, _ZOOM_RANGE[0]), _ZOOM_RANGE[1]) / scale
        box = self._visible_area()
        centre = box.center() if about is None else QPointF(*self.to_canvas(about))
        self._show_area(QRectF(centre + (box.topLeft() - centre) / factor, box.size() / factor))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._on_layout_changed()

    def moveEvent(self, event: QMoveEvent) -> None:
        self._on_layout_changed()

    def _on_layout_changed(self) -> None:
        """Refit the picture if the window was resized, but keep it still if a bar was toggled."""
        host = self.parentWidget()
        assert host
        before, self._place = self._place, self.pos()
        if host.size() != self._host_size:
            self._host_size = host.size()
            self.keep_in_view()
        if self._may_refit:
            self._show_area(self._in_view)
            return
        shift = (before - self._place).toPointF()
        self._to_view *= QTransform.fromTranslate(shift.x(), shift.y())
        self._to_canvas = self._to_view.inverted()[0]
        self._redraw()

    def _stop_refitting(self) -> None:
        self._may_refit = False

    def _on_document_changed(self) -> None:
        editor, before = self._editor, self._layer
        self._layer = editor.layer
        # A gesture's marks have the size of the canvas, which Undo or a command can change.
        has_lost_canvas = self._gesture is not None and self._layer.canvas != before.canvas
        if self._layer.identity is not before.identity or has_lost_canvas:
            self._drop_gesture()
        if self._layer.figure is not before.figure or self._layer.identity is not before.identity:
            self.context.clicks = []
        shown = editor.history, editor.layer.canvas
        if shown != self._fitted:
            self._fitted = shown
            self.fit()

    def _visible_area(self) -> QRectF:
        """The visible canvas area. It differs from `_in_view` after a bar was toggled."""
        return self._to_canvas.mapRect(self.viewport().rect().toRectF())

    def _show_area(self, box: QRectF) -> None:
        """Show `box` of the canvas, centred and as large as fits."""
        size = self.viewport().size()
        scale = min(max(size.width(), 1) / box.width(), max(size.height(), 1) / box.height())
        shift = QPointF(size.width(), size.height()) / 2 - box.center() * scale
        self._in_view, self._to_view = box, QTransform(scale, 0, 0, scale, shift.x(), shift.y())
        self._to_canvas, self.context.pixel = self._to_view.inverted()[0], 1 / scale
        self._redraw()

    def _on_toolbox_changed(self) -> None:
        if self._toolbox.tool is not self._tool:
            self._tool, self.context.clicks = self._toolbox.tool, []
        self._redraw()

    def _redraw(self) -> None:
        self.viewport().update()

    def _draw_now(self) -> None:
        # Also draw the first update after the chain stops: the cursor may be waiting for it.
        update, was_moving = self._sampling.last_update, self._was_moving
        self._was_moving = self._editor.is_streaming and (update is None or update.busy)
        if was_moving or self._was_moving or self._toolbox.view is not CanvasView.SHAPE:
            margin = (
                self._toolbox.diameter / 2 + 9 * self.context.pixel
            )  # for the cursor and joints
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
            self._last_gesture = None
        painter.setTransform(transform)
        self.picture.draw(painter, self._gesture.sketch if self._gesture else None)
        if gesture := self._gesture or self._last_gesture:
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
        pointer = None
        if self._pointer and not self._space_is_down:
            pointer = self.to_canvas(self._pointer)
        if gesture and gesture.sketch and toolbox.tool in (Tool.MOVE, Tool.STICKS, Tool.POSE):
            return  # the layer is being moved, and its sticks and handles would lag behind
        if toolbox.show_paint and toolbox.tool is not Tool.STICKS:
            overlay.figure(self._editor.layer.figure, None)
        tool = gesture.press.tool if gesture else toolbox.tool
        TOOLS[tool].overlay(overlay, self.context, pointer)

    def viewportEvent(self, event: Any) -> bool:
        """Handle mouse and pen events with the same code."""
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
        self._gesture = start_gesture(self.context, press, is_eraser)
        # Set it again, since a gesture that selects another layer resets it.
        self._button = button if self._gesture else _Button.NoButton
        self._redraw()

    def _move(self, event: QMouseEvent) -> None:
        before, self._pointer = self._pointer, event.position()
        if event.isUpdateEvent() and not event.buttons().value & self._button.value:
            self._release()  # a dialog or a menu received the release event
        point = self.to_canvas(self._pointer)
        if self._gesture:
            self._gesture.pressure = _pressure(event)
            self._gesture.move(point)
        elif self._button != _Button.NoButton and before is not None:
            self._pan(self._pointer - before)
        # The sampler's next update repaints the canvas area, with the cursor, soon enough.
        was_on_paper, (height, width) = self._is_on_paper, self._editor.layer.canvas
        self._is_on_paper = 0 <= point.x <= width and 0 <= point.y <= height
        if not (self._sampling.update_is_imminent and was_on_paper and self._is_on_paper):
            self._redraw()

    def _release(self) -> None:
        gesture, self._gesture, self._button = self._gesture, None, _Button.NoButton
        if gesture:
            self._last_gesture = gesture
            gesture.finish()
            self._redraw()

    def _drop_gesture(self) -> None:
        self._gesture, self._last_gesture, self._button = None, None, _Button.NoButton

    def _pan(self, shift: QPointF) -> None:
        self._show_area(self._visible_area().translated(-shift * self.context.pixel))

    def _scroll(self, event: QWheelEvent) -> None:
        turn = event.angleDelta()
        # Only a trackpad has scroll phases. Pixel deltas are no sign: on macOS wheels have them.
        is_touch = event.phase() != Qt.ScrollPhase.NoScrollPhase
        if self._toolbox.tool is Tool.POSE and event.modifiers() & _Keys.ShiftModifier:
            # Some systems report Shift+wheel as horizontal scrolling.
            thicken(self.context, WIDTH_STEP ** ((turn.y() or turn.x()) / _WHEEL_NOTCH))
        elif is_touch and not event.modifiers() & _Keys.ControlModifier:
            self._pan(event.pixelDelta().toPointF())
        else:
            self.zoom(ZOOM_STEP ** (turn.y() / _WHEEL_NOTCH), event.position())

    def _pinch(self, event: QNativeGestureEvent) -> None:
        if event.gestureType() == Qt.NativeGestureType.ZoomNativeGesture:
            # Qt does not map this event's local position to the receiving widget.
            self.zoom(1 + event.value(), self.viewport().mapFromGlobal(event.globalPosition()))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self._key_pointer.take(event, self._pointer):
            return
        key = Qt.Key(event.key())
        if key == Qt.Key.Key_Space:
            self._set_space_down(True)
        elif key == Qt.Key.Key_Escape:
            self._escape()
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.context.clicks:
            if self._toolbox.tool is Tool.POLYGON:
                close_polygon(self.context, Press(Tool.POLYGON, self.context.clicks[0]))
            self.context.clicks = []
            self._redraw()
        elif key == Qt.Key.Key_Backspace and self._toolbox.tool is Tool.POLYGON:
            del self.context.clicks[-1:]
            self._redraw()
        elif key == Qt.Key.Key_Backspace and self._pointer is not None and not self._gesture:
            delete_at(self.context, self.to_canvas(self._pointer))
        elif key == Qt.Key.Key_O and not event.modifiers():
            self._toolbox.set_show_original(True)
        elif key in ARROWS:
            self._pan(ARROWS[key] * (-self.viewport().height() / 10))
        else:
            event.ignore()

    def _escape(self) -> None:
        """Cancel the gesture, or else the clicks so far, or else the selection."""
        if self._gesture and self._gesture.can_cancel:
            self._drop_gesture()
            self._editor.cancel_stroke()
        elif self.context.clicks:
            self.context.clicks = []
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
    """The pen's pressure, from 0 to 1. It is 1 for a mouse."""
    return event.pressure() if isinstance(event, QTabletEvent) else 1.0

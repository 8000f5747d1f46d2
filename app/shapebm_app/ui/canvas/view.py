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
from shapebm_app.document import arranging
from shapebm_app.document.rendering import corners_of, quick_silhouette
from shapebm_app.document.tools import CanvasPoint, Tool
from shapebm_app.ui.canvas.gestures import (
    BoxDrag,
    Covering,
    FrameDrag,
    Gesture,
    Hit,
    Inking,
    RectangleDrag,
    StickGesture,
    StickPen,
    Stroke,
)
from shapebm_app.ui.canvas.key_pointer import ARROWS, KeyPointer
from shapebm_app.ui.canvas.mask_picture import MaskPicture, MaskView, mask_style
from shapebm_app.ui.canvas.moving import TransformDrag, handle_at, handles_of
from shapebm_app.ui.canvas.other_layers import OtherLayers
from shapebm_app.ui.canvas.overlay import Overlay
from shapebm_app.ui.canvas.paint_cache import PaintCache
from shapebm_app.ui.canvas.picture import CanvasPicture
from shapebm_app.ui.canvas.slow_pictures import ExactFill, UncertaintySource
from shapebm_app.ui.services import Services
from shapebm_app.ui.services.toolbox import CanvasView
from shapebm_app.ui.widgets.painting import draw_grid_pixels, weight_colours

ZOOM_STEP = 1.25
WIDTH_STEP = 1.15  # of a bone
_MARGIN = 0.035
_ZOOM_RANGE = (0.05, 64.0)  # screen pixels for each canvas pixel
_RESTLESS_VIEWS = (
    CanvasView.RAW,
    CanvasView.UNCERTAINTY,
)  # which change even while the main shape is held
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
        self._renderer, self._player = services.renderer, services.player
        self._others = OtherLayers(services)
        self._fitted: tuple[object, ...] = ()  # the drawing and the canvas that were last fitted
        self._place, self._host_size, self._may_refit = QPoint(), QSize(), True
        self._pointer: QPointF | None = None
        self._button = _Button.NoButton  # the one that began the gesture or the pan
        self._gesture: Gesture | None = None
        self.pen = StickPen(editor)
        self.spotlight: Labels | None = None
        self.proposal: QRectF | None = None  # a region of a mask that looks damaged
        self.fill = ExactFill(editor, services.tasks)
        self.uncertainty = UncertaintySource(editor, toolbox, services.tasks)
        self._space_is_down = self._is_on_paper = self._was_moving = False
        self._paint_cache = PaintCache()
        self._look_at(self._paper())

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
        editor.redraw_due.connect(self._draw_now)
        editor.picture_changed.connect(self._redraw)
        editor.document_replaced.connect(self._start_over)
        self._renderer.main_ready.connect(self._redraw)
        self.fill.ready.connect(self._redraw)
        self.uncertainty.changed.connect(self._redraw)
        toolbox.changed.connect(self._follow_toolbox)
        editor.history_changed.connect(self._fit_if_new)
        for signal in self._others.changed, self._player.stepped:
            signal.connect(self._redraw)
        self._fit_if_new()

    def picture(self) -> CanvasPicture:
        layer, toolbox = self._editor.layer, self._toolbox
        showing = MaskView.CHANGES if toolbox.show_changes else MaskView.WORK
        showing = MaskView.ORIGINAL if toolbox.show_original else showing
        style = mask_style(toolbox, layer, self._editor.document)
        finished, base = self._renderer.on_show(), layer.base
        is_posed = base and base.skin and base.pose == layer.figure and not layer.has_paint
        return CanvasPicture(
            self._editor.shapes,
            layer.clamps,
            layer.frame,
            toolbox.view,
            # Ink works on the finished shape, which the paint's colours would hide.
            toolbox.show_paint and not toolbox.tool.is_ink,
            toolbox.theme,
            self._editor.document.photo if toolbox.show_photo else None,
            MaskPicture(layer, showing, self.fill.current, style) if layer.mask else None,
            layer.parts,
            self.uncertainty.mean,
            self._editor.drawing.in_stroke,
            layer.ink,
            finished,
            self._renderer.live_outline,
            quick_silhouette(layer) if is_posed and not finished else None,
            layer.colour,
            layer.is_visible,
            self._others,
            self._gesture.preview if isinstance(self._gesture, TransformDrag) else None,
            self._player.picture,
            toolbox.show_masks,
        )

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
        paper = self._paper()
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

    def _fit_if_new(self) -> None:
        if (shown := (self._editor.drawing, self._editor.layer.canvas)) != self._fitted:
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
        self._to_canvas = self._to_view.inverted()[0]
        self._redraw()

    def _paper(self) -> QRectF:
        height, width = self._editor.layer.clamps.shape
        return QRectF(0, 0, width, height)

    def _pixel(self) -> float:
        """The size on the canvas of one pixel of the screen."""
        return 1 / self.canvas_to_view().m11()

    def _follow_toolbox(self) -> None:
        if self._toolbox.tool is not Tool.STICKS:
            self.pen.lift()
        self._redraw()

    def _redraw(self) -> None:
        self.viewport().update()

    def _draw_now(self) -> None:
        # One update more than moved is drawn, since the cursor may be waiting for it.
        update, was_moving = self._editor.last_update, self._was_moving
        self._was_moving = update is None or update.main_moved
        if not (was_moving or self._was_moving or self._toolbox.view in _RESTLESS_VIEWS):
            return
        if isinstance(self._gesture, RectangleDrag | FrameDrag | TransformDrag):
            self._redraw()
        margin = self._toolbox.diameter / 2 + 9 * self._pixel()  # for the cursor and the joints
        paper = self._paper().adjusted(-margin, -margin, margin, margin)
        self.viewport().repaint(self.canvas_to_view().mapRect(paper).toAlignedRect())

    def _start_over(self) -> None:
        self._gesture, self._button = None, _Button.NoButton
        self.pen.lift()
        self._fit_if_new()
        self._redraw()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            self._draw(painter, event.rect())
        self.painted.emit()

    def _draw(self, painter: QPainter, rect: QRect) -> None:
        picture, transform = self.picture(), self.canvas_to_view()
        covered = transform.mapRect(self._paper()).toAlignedRect().adjusted(2, 2, -2, -2)
        for desk in QRegion(rect).subtracted(QRegion(covered)):  # type: ignore[attr-defined]
            painter.fillRect(desk, QColor(picture.theme.desk))
        if box := self._editor.take_painted():
            self._paint_cache.invalidate(None if box == self._editor.layer.box else box)
        painter.setTransform(transform)
        picture.draw(painter, self._paint_cache)
        if self.spotlight is not None:
            draw_grid_pixels(painter, self.spotlight, weight_colours(True), picture.frame)
        painter.resetTransform()
        if picture.shapes is None and self._editor.model is not None and not picture.mask:
            painter.setPen(QColor(picture.theme.quiet_text))
            painter.drawText(self.viewport().rect(), Qt.AlignmentFlag.AlignCenter, "Starting…")
        if not picture.playing:
            moved = transform if picture.preview is None else picture.preview * transform
            self._draw_overlay(Overlay(painter, moved, picture.theme))

    def _draw_overlay(self, overlay: Overlay) -> None:
        layer, gesture = self._editor.layer, self._gesture
        tool = gesture.tool if gesture else self._toolbox.tool
        pointer = (
            None if self._pointer is None or self._space_is_down else self.to_canvas(self._pointer)
        )
        if layer.mask and self._toolbox.show_masks:
            if layer.object_box and tool is not Tool.FRAME:
                overlay.object_box(layer.object_box)
            elif tool is Tool.FRAME or not layer.is_found:
                overlay.frame(layer.frame, strong=True)
            if self.proposal:
                overlay.proposal(self.proposal)
            if tool is Tool.FRAME:
                overlay.grips(layer.frame)
        if tool is Tool.MOVE:
            if self._toolbox.tool is Tool.MOVE:
                overlay.handles(handles_of(corners_of(layer), self._pixel()))
            else:
                overlay.figure(layer.figure, None)
            return
        if tool is Tool.STICKS:
            if layer.figure and not layer.base:
                overlay.frame(layer.frame)
            hit = self.pen.hover(pointer, self._pixel()) if pointer and not gesture else Hit()
            overlay.figure(layer.figure, hit)
            if end := self.pen.open_end:
                overlay.open_end(QPointF(*end), QPointF(*pointer) if pointer else None)
            return
        if layer.figure and self._toolbox.show_paint and not tool.is_ink:
            overlay.figure(layer.figure, None)
        if isinstance(gesture, RectangleDrag):
            overlay.rectangle(tool, QRectF(QPointF(*gesture.start), QPointF(*gesture.last)))
        elif pointer and (tool.is_brush or tool.is_ink or tool is Tool.COVER):
            overlay.brush(tool, QPointF(*pointer), self._toolbox.diameter)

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
        tool, start = self._toolbox.tool, self.to_canvas(event.position())
        is_eraser = event.pointerType() == QPointingDevice.PointerType.Eraser
        # On macOS, Control-click is a right click, and Qt calls that key Meta.
        keys, pixel = event.modifiers(), self._pixel()
        is_left = self._button == _Button.LeftButton
        held = _Keys.MetaModifier | _Keys.ControlModifier if is_left else _Keys.MetaModifier
        if tool is Tool.STICKS and keys & held and not self._editor.layer.mask:
            self._gesture = TransformDrag(self._editor, start, pixel, with_keys=False)
            return
        if tool is Tool.MOVE:
            self._start_moving(start, bool(keys & _Keys.ShiftModifier))
            return
        if tool is Tool.COVER:
            self._gesture = Covering(self._editor, start, self._toolbox, is_eraser or not is_left)
            return
        if is_eraser or not is_left:
            if tool is Tool.STICKS and (self.pen.lift() or self.pen.delete(start, self._pixel())):
                self._button = _Button.NoButton
                self._redraw()
                return
            eraser = Tool.INK_ERASER if tool.is_ink else Tool.FREE_BRUSH
            tool = eraser if is_eraser else tool.secondary
        if tool is Tool.STICKS:
            self._gesture = StickGesture(self.pen, start, pixel, keys, self._toolbox.keeps_lengths)
        elif tool is Tool.OBJECT_BOX:
            under, again = self._others.layer_at(start), bool(keys & _Keys.ShiftModifier)
            self._gesture = BoxDrag(self._editor, start, pixel, under, again)
        elif tool is Tool.FRAME:
            self._gesture = FrameDrag(self._editor, start, self._pixel())
        elif tool.is_ink:
            self._gesture = Inking(self._editor, tool, start, self._toolbox, _pressure(event))
        elif tool.is_brush:
            self._gesture = Stroke(self._editor, tool, start, self._toolbox)
        else:
            self._gesture = RectangleDrag(self._editor, tool, start)

    def _start_moving(self, start: CanvasPoint, snaps: bool) -> None:
        """Take a handle of the active layer, or else select the layer that lies at `start`."""
        editor, pixel = self._editor, self._pixel()
        handle = handle_at(editor, start, pixel)
        if handle is None and (number := self._others.layer_at(start)) is not None:
            button = self._button  # which another model's layer makes the canvas forget
            editor.apply(arranging.select_layer(editor.document, number))
            self._button = button
        self._gesture = TransformDrag(editor, start, pixel, handle, snaps)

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
        was_on_paper, (height, width) = self._is_on_paper, self._editor.layer.clamps.shape
        self._is_on_paper = 0 <= point.x <= width and 0 <= point.y <= height
        if not (self._editor.update_is_imminent and was_on_paper and self._is_on_paper):
            self._redraw()

    def _release(self) -> None:
        gesture, self._gesture, self._button = self._gesture, None, _Button.NoButton
        if gesture:
            gesture.finish()
            self._redraw()

    def _pan(self, shift: QPointF) -> None:
        self._look_at(self._seen().translated(-shift * self._pixel()))

    def _scroll(self, event: QWheelEvent) -> None:
        turn = event.angleDelta()
        if self._toolbox.tool is Tool.STICKS and event.modifiers() & _Keys.ShiftModifier:
            # Some systems turn a wheel with Shift into a sideways one.
            self.pen.thicken(WIDTH_STEP ** ((turn.y() or turn.x()) / 120))
        else:
            self.zoom(ZOOM_STEP ** (turn.y() / 120), event.position())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self._key_pointer.take(event, self._pointer):
            return
        key = Qt.Key(event.key())
        if key == Qt.Key.Key_Space:
            self._set_space_down(True)
        elif key == Qt.Key.Key_Escape and isinstance(self._gesture, RectangleDrag | TransformDrag):
            self._gesture, self._button = None, _Button.NoButton
            self._redraw()
        elif key in (Qt.Key.Key_Escape, Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.pen.lift():
            self._redraw()
        elif key == Qt.Key.Key_Backspace and self._pointer is not None and not self._gesture:
            self.pen.delete(self.to_canvas(self._pointer), self._pixel())
        elif key == Qt.Key.Key_O and not event.modifiers():
            self._toolbox.set_show_original(True)
        elif key in ARROWS:
            self._pan(ARROWS[key] * (-self.viewport().height() / 10))
        else:
            event.ignore()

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

"""What happens between pressing a button on the canvas and letting it go."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

from PySide6.QtCore import Qt, QTimer

from shapebm.canvas.frame import Frame
from shapebm.canvas.ink import InkKind, InkStroke
from shapebm.rigging.figure import Figure, simplify_path
from shapebm.rigging.skeleton import pose_by_joint
from shapebm_app.document import arranging, edits, objects, posing
from shapebm_app.document.tools import INK_KINDS, CanvasPoint, Tool
from shapebm_app.ui.services.editor import Editor
from shapebm_app.ui.services.toolbox import CanvasView, Toolbox

_GRIP = 10  # pixels of the screen
_MIN_SIDE = 4

# In pixels of the screen.
_GRAB = 9
_SNAP = 14
_DRAG = 5
_FREEHAND_STEP = 2
_FREEHAND_TOLERANCE = 6

_Key = Qt.KeyboardModifier


class Gesture(ABC):
    """A use of a tool, from the press of a button to its release."""

    def __init__(self, editor: Editor, tool: Tool, start: CanvasPoint) -> None:
        self.editor = editor
        self.tool = tool
        self.start = self.last = start
        self.pressure = 1.0  # of a pen, from 0 to 1

    @abstractmethod
    def move(self, to: CanvasPoint) -> None: ...

    @abstractmethod
    def finish(self) -> None: ...


class Stroke(Gesture):
    """Paints from each point to the next, so that a fast pointer leaves no gaps."""

    def __init__(self, editor: Editor, tool: Tool, start: CanvasPoint, toolbox: Toolbox) -> None:
        super().__init__(editor, tool, start)
        self._toolbox = toolbox
        editor.end_stroke()
        self.move(start)

    def move(self, to: CanvasPoint) -> None:
        snap = self._toolbox.view is CanvasView.GRID
        editor, diameter, part = self.editor, self._toolbox.diameter, self._toolbox.part
        editor.apply(edits.paint(editor.layer, self.tool, self.last, to, diameter, snap, part))
        self.last = to

    def finish(self) -> None:
        self.editor.end_stroke()


class Inking(Gesture):
    """Draws one ink stroke, whose width follows a pen's pressure."""

    def __init__(
        self, editor: Editor, tool: Tool, start: CanvasPoint, toolbox: Toolbox, pressure: float
    ) -> None:
        super().__init__(editor, tool, start)
        editor.end_stroke()
        self.pressure, self._radius = pressure, toolbox.diameter / 2
        self._earlier = editor.layer.ink
        self._stroke = InkStroke(INK_KINDS[tool], (), toolbox.tapers and tool is not Tool.SMOOTH)
        self.move(start)

    def move(self, to: CanvasPoint) -> None:
        if not self.editor.drawing.in_stroke:  # such as after an undo in the middle of it
            self._earlier = self.editor.layer.ink
        share = 1 if self.tool is Tool.SMOOTH else self.pressure
        self._stroke = self._stroke.extended(*to, share * self._radius)
        self.editor.apply(edits.ink(self._earlier, self._stroke))

    def finish(self) -> None:
        self.editor.end_stroke()


class Covering(Gesture):
    """Marks what hides the object, or with the other button takes such marks away."""

    def __init__(self, editor: Editor, start: CanvasPoint, toolbox: Toolbox, erases: bool) -> None:
        super().__init__(editor, Tool.COVER, start)
        editor.end_stroke()
        self._earlier, self._radius = editor.layer.cover, toolbox.diameter / 2
        self._stroke = InkStroke(InkKind.ERASER if erases else InkKind.PEN, ())
        self.move(start)

    def move(self, to: CanvasPoint) -> None:
        if not self.editor.drawing.in_stroke:
            self._earlier = self.editor.layer.cover
        self._stroke = self._stroke.extended(*to, self._radius)
        self.editor.apply(objects.cover(self.editor.layer, self._earlier, self._stroke))

    def finish(self) -> None:
        self.editor.end_stroke()


class RectangleDrag(Gesture):
    def move(self, to: CanvasPoint) -> None:
        self.last = to

    def finish(self) -> None:
        if self.last != self.start:
            edit = (
                edits.lock_rectangle if self.tool is Tool.LOCK_RECTANGLE else edits.free_rectangle
            )
            self.editor.apply(edit(self.editor.layer, self.start, self.last))


class BoxDrag(RectangleDrag):
    """A drag boxes an object, and a click selects the one `under` it.

    again: whether the box is for the active object.
    """

    def __init__(
        self, editor: Editor, start: CanvasPoint, pixel: float, under: int | None, again: bool
    ) -> None:
        super().__init__(editor, Tool.OBJECT_BOX, start)
        self._pixel, self._under, self._again = pixel, under, again

    def finish(self) -> None:
        document = self.editor.document
        if math.dist(self.start, self.last) > _DRAG * self._pixel:
            self.editor.attempt(
                lambda: objects.drag_box(document, self.start, self.last, self._again)
            )
        elif self._under is not None:
            self.editor.apply(arranging.select_layer(document, self._under))


class FrameDrag(Gesture):
    """Moves the sides of the frame that it starts on, or else the whole frame."""

    def __init__(self, editor: Editor, start: CanvasPoint, pixel: float) -> None:
        super().__init__(editor, Tool.FRAME, start)
        editor.end_stroke()
        self._frame = editor.layer.frame
        self._grips = abs(self._frame.corners - start) <= _GRIP * pixel
        self._grips[0] &= ~self._grips[1]
        self._grips |= not self._grips.any()

    def move(self, to: CanvasPoint) -> None:
        shift = to.x - self.start.x, to.y - self.start.y
        least, greatest = self._frame.corners + self._grips * shift
        (left, top), (width, height) = least.tolist(), (greatest - least).tolist()
        if any(shift) and min(width, height) >= _MIN_SIDE:
            frame = Frame(left, top, width, height, self._frame.mirrored)
            self.editor.apply(edits.drag_frame(frame))

    def finish(self) -> None:
        self.editor.end_stroke()


class Hit(NamedTuple):
    """What is under the pointer. A joint hides its bones."""

    joint: int | None = None
    bone: int | None = None


class StickPen:
    """The stick tool between gestures: clicks add joints, and the right button deletes."""

    def __init__(self, editor: Editor) -> None:
        self.editor = editor
        self.last_bones: list[int] = []
        """Those that the pointer was last over."""
        self._open: tuple[CanvasPoint, Figure] | None = None

    @property
    def figure(self) -> Figure:
        return self.editor.layer.figure

    @property
    def open_end(self) -> CanvasPoint | None:
        """The end of the chain being clicked out. Any other change to the figure ends that."""
        return self._open[0] if self._open and self._open[1] is self.figure else None

    def lift(self) -> bool:
        """End the chain; returns whether there was one."""
        was_open, self._open = self.open_end is not None, None
        return was_open

    def hit(self, point: CanvasPoint, pixel: float) -> Hit:
        """What lies at `point`. pixel: the size on the canvas of one pixel of the screen."""
        joint = self.figure.joint_near(point, _GRAB * pixel)
        return Hit(joint, self.figure.bone_near(point, _GRAB * pixel) if joint is None else None)

    def click(self, point: CanvasPoint, pixel: float) -> None:
        end = self.open_end
        if end is not None and math.dist(point, end) <= _SNAP * pixel:
            self.lift()
            return
        point = self.on_paper(point)
        if (joint := self.figure.joint_near(point, _SNAP * pixel)) is not None:
            point = CanvasPoint(*self.figure.joints[joint])
        if end is not None:
            self._set_figure("Add Bone", self.figure.with_path([end, point], _SNAP * pixel))
        self._open = point, self.figure

    def delete(self, point: CanvasPoint, pixel: float) -> bool:
        """Delete the bone at `point`, or all the bones of a joint; False if neither is there."""
        joint, bone = self.hit(point, pixel)
        bones = [] if bone is None else [bone]
        if joint is not None:
            bones = self.figure.bones_at(joint)
        if bones:
            self._set_figure("Delete Bone", self.figure.without_bones(bones))
        return bool(bones)

    def hover(self, point: CanvasPoint, pixel: float) -> Hit:
        joint, bone = hit = self.hit(point, pixel)
        if hit != Hit():
            self.last_bones = self.figure.bones_at(joint) if joint is not None else [bone or 0]
        return hit

    def thicken(self, factor: float) -> None:
        """Change the width of the bones that the pointer was last over, or else of all."""
        every = range(len(self.figure.bones))
        bones = [bone for bone in self.last_bones if bone in every] or list(every)
        self.editor.attempt(lambda: posing.thicken(self.editor.layer, bones, factor))

    def on_paper(self, point: CanvasPoint) -> CanvasPoint:
        height, width = self.editor.layer.clamps.shape
        return CanvasPoint(min(max(point.x, 0), width), min(max(point.y, 0), height))

    def _set_figure(self, name: str, figure: Figure) -> None:
        self.editor.apply(edits.set_figure(self.editor.layer, name, figure))


class StickGesture(Gesture):
    """A click, until the pointer has gone far enough to be a drag."""

    def __init__(
        self, pen: StickPen, start: CanvasPoint, pixel: float, keys: _Key, keeps_lengths: bool
    ) -> None:
        super().__init__(pen.editor, Tool.STICKS, start)
        self._pen, self._pixel = pen, pixel
        self._figure = pen.figure
        self._keeps_lengths = keeps_lengths != bool(keys & _Key.AltModifier)
        self._joint = None if keys & _Key.ShiftModifier else pen.hit(start, pixel).joint
        self._path = [pen.on_paper(start)]
        self._is_drag = False
        self._posed_at = start
        # Of the pointer events that arrive together, only the first and the last are posed.
        self._catching_up = QTimer(interval=0, singleShot=True)
        self._catching_up.timeout.connect(self._pose)
        self.editor.end_stroke()

    def move(self, to: CanvasPoint) -> None:
        self.last = to
        self._is_drag |= math.dist(self.start, to) > _DRAG * self._pixel
        if not self._is_drag:
            return
        self._pen.lift()
        if self._joint is not None:
            if not self._catching_up.isActive():
                self._catching_up.start()  # first, so that it fires before the editor sends
                self._pose()
        elif math.dist(to, self._path[-1]) >= _FREEHAND_STEP * self._pixel:
            self._path.append(self._pen.on_paper(to))
            bones = simplify_path(self._path, _FREEHAND_TOLERANCE * self._pixel)
            self._drag("Draw Stick", self._figure.with_path(bones, _SNAP * self._pixel))

    def finish(self) -> None:
        if self._is_drag:
            self._pose()
            self.editor.end_stroke(may_turn=True)
        else:
            self._pen.click(self.start, self._pixel)

    def _pose(self) -> None:
        if self._joint is None or self.last == self._posed_at:
            return
        self._posed_at, (x, y) = self.last, self._figure.joints[self._joint]
        to = CanvasPoint(x + self.last.x - self.start.x, y + self.last.y - self.start.y)
        target = self._pen.on_paper(to)
        move = pose_by_joint if self._keeps_lengths else Figure.with_joint_at
        moved = move(self._figure, self._joint, (float(target.x), float(target.y)))
        layer, is_settled = self.editor.layer, self.editor.drawing.in_stroke
        self.editor.attempt(lambda: posing.pose(layer, "Move Joint", moved, is_settled))

    def _drag(self, name: str, figure: Figure) -> None:
        self.editor.apply(edits.drag_figure(self.editor.layer, name, figure))

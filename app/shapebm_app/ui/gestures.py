"""What happens between pressing a button on the canvas and letting it go."""

from abc import ABC, abstractmethod

from shapebm.canvas.frame import Frame
from shapebm_app.editing.tools import Point, Tool
from shapebm_app.ui.editor import Editor
from shapebm_app.ui.picture import View
from shapebm_app.ui.toolbox import Toolbox

_GRIP = 10  # pixels of the screen
_MIN_SIDE = 4


class Gesture(ABC):
    def __init__(self, editor: Editor, tool: Tool, start: Point) -> None:
        self.editor = editor
        self.tool = tool
        self.start = self.last = start

    @abstractmethod
    def move(self, to: Point) -> None: ...

    @abstractmethod
    def finish(self) -> None: ...


class Stroke(Gesture):
    """Paints from each point to the next, so that a fast pointer leaves no gaps."""

    def __init__(self, editor: Editor, tool: Tool, start: Point, toolbox: Toolbox) -> None:
        super().__init__(editor, tool, start)
        self._toolbox = toolbox
        editor.end_stroke()
        self.move(start)

    def move(self, to: Point) -> None:
        snap = self._toolbox.view is View.GRID
        self.editor.paint(
            self.tool, self.last, to, self._toolbox.diameter, snap, self._toolbox.part
        )
        self.last = to

    def finish(self) -> None:
        self.editor.end_stroke()


class Rectangle(Gesture):
    def move(self, to: Point) -> None:
        self.last = to

    def finish(self) -> None:
        if self.last != self.start:
            self.editor.apply_rectangle(self.tool, self.start, self.last)


class FrameDrag(Gesture):
    """Moves the sides of the frame that it starts on, or else the whole frame."""

    def __init__(self, editor: Editor, start: Point, pixel: float) -> None:
        super().__init__(editor, Tool.FRAME, start)
        editor.end_stroke()
        self._frame = editor.document.frame
        self._grips = abs(self._frame.corners - start) <= _GRIP * pixel
        self._grips[0] &= ~self._grips[1]
        self._grips |= not self._grips.any()

    def move(self, to: Point) -> None:
        shift = to.x - self.start.x, to.y - self.start.y
        least, greatest = self._frame.corners + self._grips * shift
        (left, top), (width, height) = least.tolist(), (greatest - least).tolist()
        if any(shift) and min(width, height) >= _MIN_SIDE:
            self.editor.drag_frame(Frame(left, top, width, height, self._frame.mirrored))

    def finish(self) -> None:
        self.editor.end_stroke()

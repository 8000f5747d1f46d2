"""Moving, scaling and rotating a layer with the pointer."""

import math

import numpy as np
from PySide6.QtCore import Qt

from shapebm.arrays import Points
from shapebm.editing import outlines
from shapebm.editing.similarity import Similarity
from shapebm.editing.strokes import CanvasPoint
from shapebm_app.document.edits import arranging
from shapebm_app.ui.canvas.gestures import GRAB_DISTANCE, Gesture, Press, ToolContext
from shapebm_app.ui.services.toolbox import Tool

_KNOB_HEIGHT = 24  # screen pixels
_SCALE_RANGE = (0.05, 8)
_SNAP = math.radians(15)


def handles_of(corners: Points, pixel: float) -> Points:
    """The four corners of a shape's box, clockwise from the top left, then the rotation knob."""
    (left, top), (right, bottom) = corners.tolist()
    knob = (left + right) / 2, top - _KNOB_HEIGHT * pixel
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom), knob])


class TransformDrag(Gesture):
    """Scales by a corner, rotates by the knob, and otherwise moves the layer under the pointer.

    Shift snaps to steps of 15 degrees, or to one axis. With the Sketch and Pose tools it moves only
    the current pose, and not the animation's keys.
    """

    def __init__(self, context: ToolContext, press: Press) -> None:
        super().__init__(context, press)
        self._change, self._name = Similarity(), "Move"
        self._snaps = bool(press.keys & Qt.KeyboardModifier.ShiftModifier)
        self._handles = handles_of(self.editor.layer.corners, context.pixel)
        self._handle: int | None = None
        if press.tool is Tool.MOVE:
            gaps = np.abs(self._handles - self.start).max(axis=1)
            if gaps.min() <= GRAB_DISTANCE * context.pixel:
                self._handle = int(gaps.argmin())
            else:
                self.editor.apply(arranging.select_layer_at, self.start)

    def move(self, to: CanvasPoint) -> None:
        self.last = to
        if self.sketch or self.is_drag:
            self._change = self._shift() if self._handle is None else self._by_handle(self._handle)
            shape = self.editor.layer.silhouette
            self.sketch = outlines.transform(shape, self._change.points, shape.size, False)

    def finish(self) -> None:
        if self._change != Similarity():
            with_keys = self.press.tool is Tool.MOVE
            self.editor.apply(arranging.transform_layer, self._name, self._change, with_keys)

    def _shift(self) -> Similarity:
        across, down = np.rint(np.subtract(self.last, self.start))
        if self._snaps:
            across, down = (across, 0) if abs(across) > abs(down) else (0, down)
        return Similarity(1, complex(across, down))

    def _by_handle(self, handle: int) -> Similarity:
        corners = self._handles[:4]
        rotates = handle == len(corners)
        centre = corners.mean(axis=0) if rotates else corners[(handle + 2) % 4]
        # As complex numbers, the ratio holds both the drag's scale and its rotation.
        ratio = complex(*(self.last - centre)) / (complex(*(self.start - centre)) or 1)
        self._name = "Rotate" if rotates else "Scale"
        if not rotates:
            return Similarity.about(centre, np.clip(ratio.real, *_SCALE_RANGE))
        angle = _SNAP * round(np.angle(ratio) / _SNAP) if self._snaps else np.angle(ratio)
        return Similarity.about(centre, np.exp(1j * angle))

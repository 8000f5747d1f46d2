"""Moving, scaling and turning a layer with the pointer."""

import math

import numpy as np
from PySide6.QtGui import QTransform

from shapebm.arrays import Points
from shapebm_app.document import arranging
from shapebm_app.document.rendering import corners_of
from shapebm_app.document.tools import CanvasPoint, Tool
from shapebm_app.document.transforms import Similarity
from shapebm_app.ui.canvas.gestures import Gesture
from shapebm_app.ui.services.editor import Editor

_GRIP, _DRAG, _KNOB_HEIGHT = 10, 3, 24  # pixels of the screen
_SCALE_RANGE = (0.05, 8)
_SNAP = math.radians(15)


def handles_of(corners: Points, pixel: float) -> Points:
    """The four corners of a shape's box, going round, and then the knob that turns it."""
    (left, top), (right, bottom) = corners.tolist()
    knob = (left + right) / 2, top - _KNOB_HEIGHT * pixel
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom), knob])


def handle_at(editor: Editor, point: CanvasPoint, pixel: float) -> int | None:
    gaps = np.abs(handles_of(corners_of(editor.layer), pixel) - point).max(axis=1)
    return int(gaps.argmin()) if gaps.min() <= _GRIP * pixel else None


class TransformDrag(Gesture):
    """Scales by a corner, turns by the knob, and otherwise moves. It is a preview until it ends.

    snaps: keep to steps of 15 degrees, or to one axis; with_keys: take the layer's keys along.
    """

    def __init__(
        self,
        editor: Editor,
        start: CanvasPoint,
        pixel: float,
        handle: int | None = None,
        snaps: bool = False,
        with_keys: bool = True,
    ) -> None:
        super().__init__(editor, Tool.MOVE, start)
        editor.end_stroke()
        self._change, self._name = Similarity(), "Move"
        self._pixel, self._handle, self._snaps, self._with_keys = pixel, handle, snaps, with_keys
        self._handles = handles_of(corners_of(editor.layer), pixel)

    @property
    def preview(self) -> QTransform:
        factor, shift = complex(self._change.factor), complex(self._change.shift)
        return QTransform(
            factor.real, factor.imag, -factor.imag, factor.real, shift.real, shift.imag
        )

    def move(self, to: CanvasPoint) -> None:
        if self._change == Similarity() and math.dist(self.start, to) < _DRAG * self._pixel:
            return
        if self._handle is None:
            across, down = np.rint(np.subtract(to, self.start))
            if self._snaps:
                across, down = (across, 0) if abs(across) > abs(down) else (0, down)
            self._change = Similarity(1, complex(across, down))
            return
        turns = self._handle == len(self._handles) - 1
        centre = (
            self._handles[:4].mean(axis=0)
            if turns
            else self._handles[self._handle - 2 + 4 * (self._handle < 2)]
        )
        ratio = complex(*(to - centre)) / (complex(*(self.start - centre)) or 1)
        angle = _SNAP * round(np.angle(ratio) / _SNAP) if self._snaps else np.angle(ratio)
        factor = np.exp(1j * angle) if turns else np.clip(ratio.real, *_SCALE_RANGE)
        self._change, self._name = Similarity.about(centre, factor), "Rotate" if turns else "Scale"

    def finish(self) -> None:
        if self._change != Similarity():
            document, change = self.editor.document, self._change
            self.editor.attempt(
                lambda: arranging.transform_layer(document, self._name, change, self._with_keys)
            )

"""The lasso and the polygon. Each selects; with Shift it fills, and with the right button cuts."""

import math

import numpy as np
from PySide6.QtCore import Qt

from shapebm.editing.exact import polygon_area
from shapebm.editing.strokes import CanvasPoint
from shapebm_app.document.edits import exact
from shapebm_app.ui.canvas.gestures import DRAG, GRIP, Gesture, Hand, Press
from shapebm_app.ui.canvas.overlay import Overlay
from shapebm_app.ui.services.editor import Selection


class Lasso(Gesture):
    """A click, which encloses nothing, drops the selection."""

    def __init__(self, hand: Hand, press: Press) -> None:
        super().__init__(hand, press)
        self._path = [self.start]

    def move(self, to: CanvasPoint) -> None:
        if math.dist(to, self._path[-1]) >= self.hand.pixel:
            self._path.append(to)

    def draw_overlay(self, overlay: Overlay) -> None:
        overlay.selection(np.array(self._path))

    def finish(self) -> None:
        is_drag = np.ptp(self._path, axis=0).max() > DRAG * self.hand.pixel
        enclose(self.hand, self._path if is_drag else [], self.press)


class PolygonClick(Gesture):
    """Adds a corner. A click on the first or the last one closes the polygon."""

    def finish(self) -> None:
        corners, reach = self.hand.clicks, GRIP * self.hand.pixel
        is_on_end = bool(corners) and (
            math.dist(self.last, corners[0]) <= reach
            or math.dist(self.last, corners[-1]) <= reach / 2
        )
        if len(corners) > 2 and (is_on_end or self.press.is_secondary):
            close_polygon(self.hand, self.press)
        elif not is_on_end:
            corners.append(self.last)


def close_polygon(hand: Hand, press: Press) -> None:
    corners, hand.clicks = hand.clicks, []
    enclose(hand, corners, press)


def enclose(hand: Hand, path: list[CanvasPoint], press: Press) -> None:
    editor, points = hand.editor, np.array(path, float).reshape(-1, 2)
    area = polygon_area(points, editor.layer.canvas)
    fills = bool(press.keys & Qt.KeyboardModifier.ShiftModifier)
    if area and (fills or press.is_secondary):
        editor.apply(exact.cut if press.is_secondary else exact.fill, area)
    else:
        editor.select(Selection(points, area) if area else None)

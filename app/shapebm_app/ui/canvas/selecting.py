"""The lasso and the polygon. Each selects; with Shift it fills, and with the right button cuts."""

import math

import numpy as np
from PySide6.QtCore import Qt

from shapebm.arrays import Points
from shapebm.editing.exact import polygon_area
from shapebm.editing.strokes import CanvasPoint
from shapebm.editing.vertices import Grip, Ring, grip_at, rings_of
from shapebm_app.document.edits import exact
from shapebm_app.ui.canvas.gestures import DRAG, GRIP, Gesture, Hand, Press
from shapebm_app.ui.canvas.overlay import Overlay
from shapebm_app.ui.services.editor import Selection

_STRAY = 2  # pixels of the screen, by which the polygon of a mask may stray from its outline
_MAX_CORNERS = 100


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
    """A click adds a corner, and one on the first or the last corner closes the polygon.

    A drag moves a corner: of the polygon so far, or of the selection, or else of a mask's outline,
    where dragging an edge adds one.
    """

    def __init__(self, hand: Hand, press: Press) -> None:
        super().__init__(hand, press)
        self._corners = _loose_corners(hand)
        self._corner: int | None = None
        self._grip: Grip | None = None
        self._has_dragged, reach = False, GRIP * hand.pixel
        if press.is_secondary:
            return
        distances = np.linalg.norm(self._corners - self.start, axis=1)
        if len(distances) and distances.min() <= reach:
            self._corner = int(distances.argmin())
        else:
            self._grip = grip_at(rings_on_show(hand), np.array(self.start), reach)

    def move(self, to: CanvasPoint) -> None:
        self.last = to
        self._has_dragged |= self.is_drag

    def draw_overlay(self, overlay: Overlay) -> None:
        if self._has_dragged and self._grip:
            overlay.polygon(self._moved_ring(self._grip).vertices)
        elif self._has_dragged and self._corner is not None:
            overlay.polygon(self._moved_corners())

    def finish(self) -> None:
        hand = self.hand
        if self._has_dragged and self._grip:
            self._reshape(self._grip)
        elif self._has_dragged and self._corner is not None and hand.clicks:
            hand.clicks[self._corner] = self.last
        elif self._has_dragged and self._corner is not None:
            corners = [CanvasPoint(*each) for each in self._moved_corners().tolist()]
            enclose(hand, corners, Press(self.press.tool, self.last))
        else:
            self._add_corner()

    def _moved_corners(self) -> Points:
        corners = self._corners.copy()
        corners[self._corner] = self.last
        return corners

    def _moved_ring(self, grip: Grip) -> Ring:
        return grip.ring.with_vertex(grip, np.array(self.last))

    def _reshape(self, grip: Grip) -> None:
        hand, moved = self.hand, self._moved_ring(grip)
        rings = [moved if ring is grip.ring else ring for ring in hand.rings]
        self.editor.apply(exact.move_vertex, moved.patch_from(grip.ring, self.editor.layer.canvas))
        # Tracing the new pixels would move the other vertices.
        hand.rings, hand.rings_are_of = rings, (self.editor.layer.shape, _tolerance(hand))

    def _add_corner(self) -> None:
        corners, reach = self.hand.clicks, GRIP * self.hand.pixel
        is_on_end = bool(corners) and (
            math.dist(self.last, corners[0]) <= reach
            or math.dist(self.last, corners[-1]) <= reach / 2
        )
        if len(corners) > 2 and (is_on_end or self.press.is_secondary):
            close_polygon(self.hand, self.press)
        elif not is_on_end:
            corners.append(self.last)


def rings_on_show(hand: Hand) -> list[Ring]:
    """The polygons of the active mask, unless the user is busy with another polygon."""
    mask = hand.editor.document.active_object
    if mask is None or hand.clicks or hand.editor.selection or not hand.toolbox.show_masks:
        return []
    if hand.rings_are_of != (wanted := (mask.shape, _tolerance(hand))):
        hand.rings, hand.rings_are_of = rings_of(*wanted), wanted
    return hand.rings


def selection_corners(hand: Hand) -> Points:
    """None of a lasso's, which has one for each pixel."""
    selection = hand.editor.selection
    has_few = selection is not None and len(selection.outline) <= _MAX_CORNERS
    return selection.outline if selection and has_few else np.empty((0, 2))


def _loose_corners(hand: Hand) -> Points:
    return np.array(hand.clicks, float) if hand.clicks else selection_corners(hand)


def _tolerance(hand: Hand) -> float:
    """Zooming in shows more vertices. It goes in steps, so that they do not change all the time."""
    return max(2.0 ** round(math.log2(_STRAY * hand.pixel)), 1)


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

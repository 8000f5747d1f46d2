"""The lasso and the polygon. Each selects; with Shift it fills, and with the right button cuts."""

import math

import numpy as np
from PySide6.QtCore import Qt

from shapebm.arrays import Points
from shapebm.editing.exact import polygon_area
from shapebm.editing.strokes import CanvasPoint
from shapebm.editing.vertices import Grip, Ring, grip_at, rings_of
from shapebm_app.document.edits import exact
from shapebm_app.ui.canvas.gestures import DRAG_DISTANCE, GRAB_DISTANCE, Gesture, Press, ToolContext
from shapebm_app.ui.canvas.overlay import Overlay
from shapebm_app.ui.services.editor import Selection

_OUTLINE_TOLERANCE = 2  # screen pixels by which a mask's polygon may differ from its outline
_MAX_CORNERS = 100


class Lasso(Gesture):
    """A drag encloses an area. A click clears the selection."""

    def __init__(self, context: ToolContext, press: Press) -> None:
        super().__init__(context, press)
        self._path = [self.start]

    def move(self, to: CanvasPoint) -> None:
        if math.dist(to, self._path[-1]) >= self.context.pixel:
            self._path.append(to)

    def draw_overlay(self, overlay: Overlay) -> None:
        overlay.selection(np.array(self._path))

    def finish(self) -> None:
        is_drag = np.ptp(self._path, axis=0).max() > DRAG_DISTANCE * self.context.pixel
        enclose(self.context, self._path if is_drag else [], self.press)


class PolygonClick(Gesture):
    """A click adds a corner. A click on the first or the last corner closes the polygon.

    A drag moves a corner of the unfinished polygon, or of the selection, or else of a mask's
    outline. Dragging an edge of that outline adds a corner.
    """

    def __init__(self, context: ToolContext, press: Press) -> None:
        super().__init__(context, press)
        self._corners = _draggable_corners(context)
        self._corner: int | None = None
        self._grip: Grip | None = None
        self._has_dragged, reach = False, GRAB_DISTANCE * context.pixel
        if press.is_secondary:
            return
        distances = np.linalg.norm(self._corners - self.start, axis=1)
        if len(distances) and distances.min() <= reach:
            self._corner = int(distances.argmin())
        else:
            self._grip = grip_at(visible_rings(context), np.array(self.start), reach)

    def move(self, to: CanvasPoint) -> None:
        self.last = to
        self._has_dragged |= self.is_drag

    def draw_overlay(self, overlay: Overlay) -> None:
        if self._has_dragged and self._grip:
            overlay.polygon(self._moved_ring(self._grip).vertices)
        elif self._has_dragged and self._corner is not None:
            overlay.polygon(self._moved_corners())

    def finish(self) -> None:
        context = self.context
        if self._has_dragged and self._grip:
            self._reshape(self._grip)
        elif self._has_dragged and self._corner is not None and context.clicks:
            context.clicks[self._corner] = self.last
        elif self._has_dragged and self._corner is not None:
            corners = [CanvasPoint(*each) for each in self._moved_corners().tolist()]
            enclose(context, corners, Press(self.press.tool, self.last))
        else:
            self._add_corner()

    def _moved_corners(self) -> Points:
        corners = self._corners.copy()
        corners[self._corner] = self.last
        return corners

    def _moved_ring(self, grip: Grip) -> Ring:
        return grip.ring.with_vertex(grip, np.array(self.last))

    def _reshape(self, grip: Grip) -> None:
        context, moved = self.context, self._moved_ring(grip)
        rings = [moved if ring is grip.ring else ring for ring in context.rings]
        self.editor.apply(exact.move_vertex, moved.patch_from(grip.ring, self.editor.layer.canvas))
        # Keep these polygons, since tracing the new pixels would move the other vertices.
        context.rings, context.rings_source = rings, (self.editor.layer.shape, _tolerance(context))

    def _add_corner(self) -> None:
        corners, reach = self.context.clicks, GRAB_DISTANCE * self.context.pixel
        is_on_end = bool(corners) and (
            math.dist(self.last, corners[0]) <= reach
            or math.dist(self.last, corners[-1]) <= reach / 2
        )
        if len(corners) > 2 and (is_on_end or self.press.is_secondary):
            close_polygon(self.context, self.press)
        elif not is_on_end:
            corners.append(self.last)


def visible_rings(context: ToolContext) -> list[Ring]:
    """The polygons of the active mask, or none while there is a selection or an open polygon."""
    mask = context.editor.document.active_object
    if mask is None or context.clicks or context.editor.selection or not context.toolbox.show_masks:
        return []
    wanted = mask.shape, _tolerance(context)
    if context.rings_source != wanted:
        context.rings, context.rings_source = rings_of(*wanted), wanted
    return context.rings


def selection_corners(context: ToolContext) -> Points:
    """The selection's corners, or none if it has too many to edit, as a lasso's has."""
    selection = context.editor.selection
    has_few = selection is not None and len(selection.outline) <= _MAX_CORNERS
    return selection.outline if selection and has_few else np.empty((0, 2))


def _draggable_corners(context: ToolContext) -> Points:
    return np.array(context.clicks, float) if context.clicks else selection_corners(context)


def _tolerance(context: ToolContext) -> float:
    """The polygons' tolerance, in canvas pixels. Zooming in shows more vertices.

    It is a power of two, so that the vertices do not change at every zoom step.
    """
    return max(2.0 ** round(math.log2(_OUTLINE_TOLERANCE * context.pixel)), 1)


def close_polygon(context: ToolContext, press: Press) -> None:
    corners, context.clicks = context.clicks, []
    enclose(context, corners, press)


def enclose(context: ToolContext, path: list[CanvasPoint], press: Press) -> None:
    """Select the area inside `path`; or fill it with Shift, or cut it with the right button."""
    editor, points = context.editor, np.array(path, float).reshape(-1, 2)
    area = polygon_area(points, editor.layer.canvas)
    fills = bool(press.keys & Qt.KeyboardModifier.ShiftModifier)
    if area and (fills or press.is_secondary):
        editor.apply(exact.cut if press.is_secondary else exact.fill, area)
    else:
        editor.select(Selection(points, area) if area else None)

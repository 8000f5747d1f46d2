"""A document under edit: paint goes in, and evidence and undo steps come out."""

import numpy as np

from shapebm.arrays import Flags, Labels
from shapebm.completion.frame import FREE, Box, PaintCoverage
from shapebm.completion.outline import silhouette
from shapebm.sampling.evidence import Evidence
from shapebm_app.editing import tools
from shapebm_app.editing.document import OFF, ON, Document
from shapebm_app.editing.history import History
from shapebm_app.editing.tools import Point, Snap, Tool

_STEP_NAMES = {ON: "On Stroke", OFF: "Off Stroke", FREE: "Free Stroke"}


class Drawing:
    """Each method that edits returns whether anything changed; if not, it leaves no undo step."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.history = History(document)
        self.step_is_open = False
        self.remeasure()

    def remeasure(self) -> None:
        """Call after the document's clamps or grid were changed from outside."""
        document = self.document
        self._coverage = PaintCoverage(document.clamps, document.frame, document.grid, labels=2)
        self._unmeasured: Box | None = None

    def evidence(self) -> Evidence:
        if self._unmeasured is not None:
            self._coverage.update(self.document.clamps, self._unmeasured)
            self._unmeasured = None
        return Evidence(self._coverage.evidence())

    def paint(self, tool: Tool, start: Point, end: Point, diameter: float, snap: bool) -> bool:
        """Add a segment to the stroke in progress. With `snap`, paint whole model pixels."""
        document, paint = self.document, tools.BRUSH_PAINT[tool]
        grid = Snap(document.frame.left, document.frame.top, *document.cell) if snap else Snap()
        box, mask = tools.stroke(start, end, diameter, document.clamps.shape, grid)
        return self._write(_STEP_NAMES[paint], box, paint, mask)

    def end_stroke(self) -> None:
        self.step_is_open = False

    def free(self, corner: Point, opposite: Point) -> bool:
        box = tools.rectangle(corner, opposite, self.document.clamps.shape)
        return self._write_once("Free Rectangle", box, FREE)

    def lock(self, corner: Point, opposite: Point) -> bool:
        """Clamp a rectangle to what it shows: its paint, and elsewhere the shape."""
        document = self.document
        if document.shape is None:
            return False
        box = tools.rectangle(corner, opposite, document.clamps.shape)
        inside = silhouette(document.shape.probabilities[0, ON], document.frame, box)
        painted = document.clamps[box]
        return self._write_once("Lock Rectangle", box, np.where(painted == FREE, inside, painted))

    def clear(self) -> bool:
        height, width = self.document.clamps.shape
        return self._write_once("Clear", (slice(0, height), slice(0, width)), FREE)

    def record(self, name: str) -> None:
        """Open an undo step for a change to the shape alone."""
        self.end_stroke()
        self.history.record(name)

    def undo(self) -> bool:
        return self._travelled(self.history.undo())

    def redo(self) -> bool:
        return self._travelled(self.history.redo())

    def _travelled(self, moved: bool) -> bool:
        self.end_stroke()
        if moved:
            self.remeasure()
        return moved

    def _write_once(self, name: str, box: Box, paint: Labels | int) -> bool:
        self.end_stroke()
        changed = self._write(name, box, paint)
        self.end_stroke()
        return changed

    def _write(self, name: str, box: Box, paint: Labels | int, mask: Flags | bool = True) -> bool:
        region = self.document.clamps[box]
        changes = mask & (region != paint)
        if not changes.any():
            return False
        if not self.step_is_open:
            self.history.record(name)
            self.step_is_open = True
        np.copyto(region, np.asarray(paint, np.uint8), where=changes)
        self._unmeasured = tools.union(self._unmeasured or box, box)
        return True

"""A document under edit: paint and sticks go in, and guides and undo steps come out."""

from dataclasses import replace

import numpy as np

from shapebm.arrays import Flags, Labels
from shapebm.canvas.frame import FREE, OFF, ON, Box, Frame, PaintCoverage, is_on
from shapebm.canvas.upsampler import Upsampler
from shapebm.completion.conditioning import Conditioning
from shapebm.errors import ShapeBMError
from shapebm.live.snapshot import ChainSnapshot
from shapebm.model import Model
from shapebm.repair.placement import Placement, Placer
from shapebm.rigging.figure import Figure
from shapebm_app.editing import tools
from shapebm_app.editing.document import MAX_PINS, Base, Document
from shapebm_app.editing.guiding import fitting_frame, guide_of, measure_paint
from shapebm_app.editing.history import History
from shapebm_app.editing.photo import Photo
from shapebm_app.editing.snapshot import Snapshot
from shapebm_app.editing.steering import Steering
from shapebm_app.editing.tools import PIXELS, Point, Snap, Tool

_STEP_NAMES = {ON: "On Stroke", OFF: "Off Stroke", FREE: "Free Stroke"}
_FREE_RECTANGLE, _MOVE_FRAME = "Free Rectangle", "Move Frame"

UNSETTLING_STEPS = (_STEP_NAMES[FREE], _FREE_RECTANGLE, _MOVE_FRAME)
"""On a mask, what the chains held before one of these is no guide to what should follow."""


class Drawing:
    """Each method that edits returns whether anything changed; if not, it leaves no undo step."""

    def __init__(self, document: Document, model: Model | None = None) -> None:
        self.document, self.model = document, model
        self.history = History(document)
        self.step_is_open = self._frame_lags = False
        self.edits = 0
        """It rises with every change to the paint or the frame."""
        self.placer: Placer | None = None
        """For a mask. Until the model's samples are at hand, its mean shape stands in."""
        self.placement: Placement | None = None
        self.remeasure()

    def remeasure(self) -> None:
        """Call after the document's clamps, frame or grid were changed from outside."""
        self._coverage: PaintCoverage | None = None
        self._unmeasured: Box | None = None
        self._undrawn: list[Box | None] = [None]
        self.edits += 1

    def take_changes(self) -> list[Box | None]:
        """Where the paint has changed since the last call, for the one view that draws it.

        None stands for anywhere.
        """
        changes, self._undrawn = self._undrawn, []
        return changes

    def guide(self) -> Conditioning:
        """Frame and coverage catch up here, once for however many moves of the pointer."""
        if self._frame_lags:
            self.refit()
        if self._coverage is None:
            self._coverage = measure_paint(self.document)
        elif self._unmeasured is not None:
            self._coverage.update(self.document.clamps, self._unmeasured)
        self._unmeasured = None
        return guide_of(self.document, self._coverage, self.model)

    def refit(self, may_turn: bool = False) -> bool:
        """Bring the frame up to date, as part of the last step. Without a model it stays."""
        before, self._frame_lags = self.document.frame, False
        if self.model is not None and self.document.mask:
            self._place_on_mask(self.model)
        elif self.model is not None:
            self.document.frame = fitting_frame(self.document, self.model, may_turn)
        if moved := self.document.frame != before:
            self.remeasure()
        return moved

    def move_frame(self, frame: Frame) -> bool:
        """Put the frame on a mask by hand, within the stroke in progress."""
        if moved := frame != self.document.frame:
            self._open_step(_MOVE_FRAME)
            self.document.frame, self.document.frame_is_chosen = frame, True
            self.remeasure()
        return moved

    def release_frame(self) -> bool:
        """Let it be searched for again."""
        document = self.document
        if chosen := document.frame_is_chosen or document.facing_is_chosen:
            self.record("Place Frame")
            document.frame_is_chosen = document.facing_is_chosen = False
            self.refit()
        return chosen

    def paint(
        self, tool: Tool, start: Point, end: Point, diameter: float, snap: bool, part: int = 0
    ) -> bool:
        """Add a segment to the stroke in progress. With `snap`, paint whole model pixels.

        The on brush paints the `part` of that number, or for 0 whichever the model likes.
        """
        document, paint = self.document, tools.BRUSH_PAINT[tool]
        grid = Snap(document.frame.left, document.frame.top, *document.cell) if snap else PIXELS
        box, mask = tools.stroke(start, end, diameter, document.clamps.shape, grid)
        return self._write(_STEP_NAMES[paint], box, paint + part * (paint == ON), mask)

    def end_stroke(self) -> None:
        self.step_is_open = False

    def free(self, corner: Point, opposite: Point) -> bool:
        box = tools.rectangle(corner, opposite, self.document.clamps.shape)
        return self._write_once(_FREE_RECTANGLE, box, FREE)

    def lock(self, corner: Point, opposite: Point) -> bool:
        """Clamp a rectangle to what it shows: its paint, and elsewhere the shape."""
        document = self.document
        if document.shape is None:
            return False
        box = tools.rectangle(corner, opposite, document.clamps.shape)
        shape = Upsampler(document.shape.planes, document.frame)
        painted, shown = document.clamps[box], shape.silhouette(box).astype(np.uint8)
        if len(shape.planes) > 1:
            shown *= ON + shape.likeliest_parts(box)
        return self._write_once("Lock Rectangle", box, np.where(painted == FREE, shown, painted))

    def clear(self) -> bool:
        """Remove all paint and sticks. A mask goes back to how it came."""
        document = self.document
        if not (document.has_paint or document.figure):
            return False
        self.record("Clear")
        document.clamps[:] = document.mask.clamps() if document.mask else FREE
        document.figure, document.facing_is_chosen = Figure(), False
        self.remeasure()
        self.refit()
        return True

    def pose(self, name: str, figure: Figure) -> bool:
        """Replace the stick figure, within the stroke in progress. The frame follows later."""
        document = self.document
        figure = figure.within(*document.clamps.shape[::-1])
        if figure == document.figure:
            return False
        self._open_step(name)
        document.figure = figure
        document.facing_is_chosen &= bool(figure)
        self._frame_lags = not document.mask
        return True

    def start_from(self, figure: Figure, name: str = "") -> bool:
        """Take a ready-made pose, which faces the model's own way. A base would overrule it.

        A pose that has the `name` of one of the model's classes brings that class along.
        """
        document = self.document
        self.record("Starting Pose")
        document.figure, document.facing_is_chosen, document.base = figure, False, None
        document.frame = replace(document.frame, mirrored=False)
        if self.model and name in self.model.classes:
            document.steering = replace(document.steering, class_name=name)
        self.remeasure()
        self.refit()
        return True

    def turn_around(self) -> bool:
        """Let the shape face the other way, whatever the figure suggests."""
        document = self.document
        self.record("Turn Around")
        document.frame = replace(document.frame, mirrored=not document.frame.mirrored)
        document.facing_is_chosen = bool(document.figure or document.mask)
        self.remeasure()
        self.refit()
        return True

    def set_clamp_only(self, clamp_only: bool) -> bool:
        if changed := clamp_only != self.document.clamp_only:
            self.record("Stick Mode")
            self.document.clamp_only = clamp_only
        return changed

    def steer(self, name: str, steering: Steering) -> bool:
        if changed := steering != self.document.steering:
            self.record(name)
            self.document.steering = steering
        return changed

    def load_shape(self, shape: ChainSnapshot, steering: Steering) -> bool:
        """Show `shape`, with no paint, sticks or base to pull it elsewhere."""
        document = self.document
        self.record("Load Shape")
        document.clamps[:] = FREE
        document.figure, document.facing_is_chosen, document.base = Figure(), False, None
        document.shape, document.steering = shape, steering
        document.frame = replace(document.frame, mirrored=False)
        self.remeasure()
        self.refit()
        return True

    def freeze(self) -> bool:
        """Make the shape on show the base that later edits keep near to."""
        document = self.document
        if document.shape is not None:
            self.record("Freeze")
            document.base = Base(document.shape.planes, document.frame)
        return document.shape is not None

    def thaw(self) -> bool:
        if frozen := self.document.base is not None:
            self.record("Release Base")
            self.document.base = None
            self.refit()
        return frozen

    def pin(self, snapshot: Snapshot) -> bool:
        if len(self.document.pins) == MAX_PINS:
            raise ShapeBMError(f"a document holds up to {MAX_PINS} pins; remove one first")
        self.record("Pin")
        self.document.pins += (snapshot,)
        return True

    def unpin(self, snapshot: Snapshot) -> bool:
        self.record("Remove Pin")
        self.document.pins = tuple(pin for pin in self.document.pins if pin is not snapshot)
        return True

    def restore(self, snapshot: Snapshot) -> bool:
        """Go back to a pin. A base would pull the shape away from it, so it is released."""
        document = self.document
        self.record("Return to Pin")
        document.clamps[:] = snapshot.paint.unpacked()
        document.shape, document.frame = snapshot.shape, snapshot.frame
        document.figure, document.base, document.steering = snapshot.figure, None, snapshot.steering
        self.remeasure()
        return True

    def set_photo(self, photo: Photo | None) -> bool:
        if changed := photo is not self.document.photo:
            self.record("Reference Photo")
            self.document.photo = photo
        return changed

    def record(self, name: str) -> None:
        """Open an undo step for a change that is made in one go."""
        self.end_stroke()
        self.history.record(name)

    def undo(self) -> bool:
        return self._travelled(self.history.undo())

    def redo(self) -> bool:
        return self._travelled(self.history.redo())

    def _place_on_mask(self, model: Model) -> None:
        document = self.document
        if document.frame_is_chosen or not is_on(document.clamps).any():
            return
        if self.placer is None or self.placer.model is not model:
            self.placer = Placer(model, 1 - model.mean_shape[:1])
        self.placement = next(
            placement
            for placement in self.placer.placements(document.clamps)
            if placement.frame.mirrored == document.frame.mirrored or not document.facing_is_chosen
        )
        document.frame = self.placement.frame

    def _travelled(self, moved: bool) -> bool:
        self.end_stroke()
        if moved:
            self.remeasure()
        return moved

    def _open_step(self, name: str) -> None:
        if not self.step_is_open:
            self.history.record(name)
            self.step_is_open = True

    def _write_once(self, name: str, box: Box, paint: Labels | int) -> bool:
        self.end_stroke()
        if changed := self._write(name, box, paint):
            self.refit()
        self.end_stroke()
        return changed

    def _write(self, name: str, box: Box, paint: Labels | int, mask: Flags | bool = True) -> bool:
        region = self.document.clamps[box]
        changes = region != paint
        changes &= mask
        if not np.count_nonzero(changes):
            return False
        self._open_step(name)
        np.copyto(region, np.asarray(paint, np.uint8), where=changes)
        self.edits += 1
        self._unmeasured = tools.union(self._unmeasured or box, box)
        self._undrawn.append(box)
        return True

"""What widgets can do to the open drawing. They act through this, and listen to it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from shapebm.arrays import Labels
from shapebm.canvas.frame import FREE, Frame
from shapebm.errors import ShapeBMError
from shapebm.live.chains import LiveChains
from shapebm.live.snapshot import ChainSnapshot
from shapebm.live.variations import Likeness
from shapebm.repair.placement import Placer
from shapebm.resampling import fit_to_size
from shapebm.rigging.figure import Figure
from shapebm.storage.model_file import load_model
from shapebm_app.editing.document_file import save_document
from shapebm_app.editing.drawing import UNSETTLING_STEPS, Drawing
from shapebm_app.editing.opening import use_model
from shapebm_app.editing.photo import Photo
from shapebm_app.editing.snapshot import Snapshot
from shapebm_app.editing.steering import Steering
from shapebm_app.editing.tools import Point, Tool
from shapebm_app.ui.live_drawing import LiveDrawing


class Editor(LiveDrawing):
    @property
    def name(self) -> str:
        mask = self.document.mask
        return (self.path or Path(mask.path if mask else "")).stem or "Untitled"

    def change_model(self, source: str) -> None:
        """Keep the drawing, and let another model complete it."""
        self.drawing.model = load_model(source)
        use_model(self.document, self.drawing.model, source)
        if (shape := self.document.shape) and not shape.fit(self.drawing.model.geometry):
            self.document.shape = None  # it would only lead the new chain astray
        if self.document.steering.class_in(self.drawing.model) is None:
            usual = Steering.usual(self.drawing.model).class_name
            self.document.steering = replace(self.document.steering, class_name=usual)
        self.drawing.remeasure()
        self.drawing.refit(may_turn=True)
        self.drawing.history.mark_modified()
        self._start_chains()
        self._edited()
        self.document_replaced.emit()

    def save(self, path: Path) -> None:
        self.hold()
        self.drawing.end_stroke()
        save_document(self.document, path)
        self.path = path
        self.mark_saved()

    def mark_saved(self) -> None:
        self.drawing.history.mark_saved()
        self.history_changed.emit()

    def paint(
        self, tool: Tool, start: Point, end: Point, diameter: float, snap: bool, part: int = 0
    ) -> None:
        continues_a_step = self.drawing.step_is_open
        if self.drawing.paint(tool, start, end, diameter, snap, part):
            self._stroked(new_step=not continues_a_step)

    def drag_pose(self, name: str, figure: Figure) -> None:
        """Replace the figure within a stroke. The shape does not turn round under the pointer."""
        continues_a_step = self.drawing.step_is_open
        if self.drawing.pose(name, figure):
            self._stroked(new_step=not continues_a_step)

    def end_stroke(self, may_turn: bool = False) -> None:
        if self.drawing.step_is_open:
            if moved := self.drawing.refit(may_turn):
                self._edited()
            self._start_over_in_holes(moved)
        self.drawing.end_stroke()

    def drag_frame(self, frame: Frame) -> None:
        continues_a_step = self.drawing.step_is_open
        if self.drawing.move_frame(frame):
            self._stroked(new_step=not continues_a_step)

    def use_placer(self, placer: Placer) -> None:
        """A better one. A frame with a completion in it stays until the next edit."""
        drawing, frame = self.drawing, self.document.frame
        drawing.placer = placer
        if drawing.refit() and self.document.clamps.max() == FREE:
            self.document.frame = frame
        elif self.document.frame != frame:
            self._edited()

    def pose(self, name: str, figure: Figure) -> None:
        """Replace the figure, as one step."""
        self.end_stroke()
        self.drag_pose(name, figure)
        self.end_stroke(may_turn=True)

    def apply(self, edit: Callable[[Drawing], bool]) -> None:
        """Make an edit that the shape should follow."""
        frame = self.document.frame
        if edit(self.drawing):
            self._edited()
            self._start_over_in_holes(self.document.frame != frame)

    def apply_rectangle(self, tool: Tool, corner: Point, opposite: Point) -> None:
        edit = Drawing.lock if tool is Tool.LOCK_RECTANGLE else Drawing.free
        self.apply(partial(edit, corner=corner, opposite=opposite))

    def undo(self) -> None:
        self._apply_and_hold(Drawing.undo)

    def redo(self) -> None:
        self._apply_and_hold(Drawing.redo)

    def freeze(self) -> None:
        self._apply_and_hold(Drawing.freeze)

    def restore(self, pin: Snapshot) -> None:
        self._apply_and_hold(partial(Drawing.restore, snapshot=pin))

    def pin(self, shape: ChainSnapshot | None = None) -> None:
        """Keep `shape`, or the main one, with the drawing that led to it."""
        try:
            if (snapshot := self.document.snapshot(shape)) and self.drawing.pin(snapshot):
                self.history_changed.emit()
        except ShapeBMError as error:
            self.noticed.emit(f"Not pinned: {error}.")

    def unpin(self, pin: Snapshot) -> None:
        self.drawing.unpin(pin)
        self.history_changed.emit()

    def set_photo(self, photo: Photo | None) -> None:
        if self.drawing.set_photo(photo):
            self.history_changed.emit()
            self.picture_changed.emit()

    def choose_class(self, name: str | None) -> None:
        """Every chain starts again, since one would seldom leave its old class by itself."""
        if self.drawing.steer("Choose Class", replace(self.document.steering, class_name=name)):
            self._edited()
            self._ask(partial(LiveChains.shuffle, at_once=self.paused))

    def force(self, unit: int, on: bool | None) -> None:
        """Hold a hidden unit of the model on or off, or for None free it."""
        if self.model:
            steering = self.document.steering.forcing(self.model, unit, on)
            self.apply(partial(Drawing.steer, name="Force Unit", steering=steering))

    def free_units(self) -> None:
        steering = Steering(self.document.steering.class_name)
        self.apply(partial(Drawing.steer, name="Free Units", steering=steering))

    def load_shape(self, mask: Labels, class_name: str) -> None:
        """Show a mask of any size, under its class if the model knows that."""
        if self.document.mask:
            self.noticed.emit("That shape would replace the mask; start a new drawing to load it.")
        elif model := self.model:
            mask = mask if mask.max() < model.geometry.labels else np.sign(mask)
            shape = ChainSnapshot.still(
                fit_to_size(mask, model.size, model.card.is_padded), model.geometry
            )
            known = class_name if class_name in model.classes else self.document.steering.class_name
            self._apply_and_hold(partial(Drawing.load_shape, shape=shape, steering=Steering(known)))

    def shuffle(self) -> None:
        self._record("Shuffle")
        self._ask(partial(LiveChains.shuffle, at_once=self.paused))

    def suggest(self, likeness: Likeness) -> None:
        self._ask(partial(LiveChains.suggest, likeness=likeness, at_once=self.paused))

    def adopt(self, chain: int, shape: ChainSnapshot) -> None:
        """Make `shape`, which the alternative `chain` was showing, the main shape."""
        self._record("Adopt Alternative")
        self.document.shape = shape
        self.hold()
        self._ask(partial(LiveChains.adopt, chain=chain, at_once=self.paused))

    def step(self) -> None:
        self._record("Step")
        self._ask(LiveChains.step)

    def set_temperature(self, temperature: float) -> None:
        if temperature != self.document.temperature:
            self.document.temperature = temperature
            self.drawing.history.mark_modified()
            self._ask(partial(LiveChains.set_temperature, temperature=temperature))
            self._edited()

    def set_base_strength(self, strength: float) -> None:
        if strength != self.document.base_strength:
            self.document.base_strength = strength
            self.drawing.history.mark_modified()
            self._edited()

    def _start_over_in_holes(self, frame_moved: bool) -> None:
        """Chains on a mask would keep the damage just freed, or a pose from another frame."""
        step = self.drawing.history.undo_name or ""
        if self.document.mask and (frame_moved or step in UNSETTLING_STEPS):
            self._ask(partial(LiveChains.shuffle, at_once=self.paused))

    def _record(self, name: str) -> None:
        self.drawing.record(name)
        self.history_changed.emit()

    def _apply_and_hold(self, edit: Callable[[Drawing], bool]) -> None:
        if edit(self.drawing):
            self._edited()
            self.hold()

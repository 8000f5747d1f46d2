"""A document under edit: edits go in, and their changes and the conditioning come out."""

from collections.abc import Mapping
from collections.abc import Set as AbstractSet
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from shapebm.arrays import Flags, Points
from shapebm.canvas.frame import (
    FREE,
    OFF,
    Box,
    Frame,
    PaintCoverage,
    fit_frame,
    frame_around,
    frame_for,
    is_on,
)
from shapebm.completion.conditioning import Conditioning, allowed_with_sticks
from shapebm.live.snapshot import ChainSnapshot
from shapebm.model import Model
from shapebm.repair.placement import Placement, Placer
from shapebm.resampling import bounding_box
from shapebm.rigging.mending import frame_around_pieces
from shapebm.rigging.skin import piece_corners
from shapebm.sampling.evidence import Evidence
from shapebm.segments import rasterise
from shapebm_app.document import tools
from shapebm_app.document.cutouts import KeptCutout
from shapebm_app.document.document import Document
from shapebm_app.document.edits import Edit, Patch, Reaction, Refit
from shapebm_app.document.fields import declarations
from shapebm_app.document.history import History
from shapebm_app.document.layer import Layer
from shapebm_app.document.posed import opened_zones, posed_skin

_STRONGEST_BASE = 12.0  # logits; more than a stick field can have
_OVERHANG = 0.05  # of the frame: paint may stick out so far, as the detail network's ears do
_BORDER = 0.04  # of a canvas with room, which a frame leaves clear for the same reason
_DECLARED = declarations(Layer) | declarations(Document)
_CONDITIONS = frozenset(name for name, declared in _DECLARED.items() if declared.conditions)
_SETTINGS = frozenset(name for name, declared in _DECLARED.items() if not declared.undoable)
_PAINT = frozenset({"clamps"})
_MOVING_CHAINS = Reaction.RESTART, Reaction.STEP  # which change the shape even by themselves
_PLACING = frozenset({"clamps", "frame", "grid", "parts", "cutout", "object_box", "cover"})
"""The fields under which all the paint is measured."""


class Changes(NamedTuple):
    """What an edit changed, and what should follow. It is false if there is nothing."""

    fields: AbstractSet[str] = frozenset()  # of the document and its layer; paint is "clamps"
    painted: Box | None = None
    reaction: Reaction = Reaction.FOLLOW
    in_history: bool = False  # whether the undo steps changed, or the need to save
    awaits_photo: bool = False  # whether the model only hears of it with the next cutout

    def __bool__(self) -> bool:
        return bool(self.fields) or self.reaction is not Reaction.FOLLOW

    @property
    def conditions(self) -> bool:
        """Whether the model is now asked something else."""
        return not (self.awaits_photo or _CONDITIONS.isdisjoint(self.fields))


_NO_CHANGES = Changes()


class Drawing:
    """The only writer of a document. It keeps the history, the frame and the paint's coverage."""

    def __init__(self, document: Document) -> None:
        self.document, self.layer = document, document.layer
        """For others to read. `layer` is the active one."""
        self.history = History(document)
        self.paint_revision = 0
        """It rises with every change to the paint or the frame."""
        self.stroke_revision = 0
        """It rises with every change to the paint."""
        self.placement: Placement | None = None
        """How well the frame fits a mask."""
        self._placer: Placer | None = None
        self._stroke: Edit | None = None  # that began the stroke in progress
        self._frame_lags = False
        self._coverage: PaintCoverage | None = None
        self._unmeasured: Box | None = None

    @property
    def in_stroke(self) -> bool:
        return self._stroke is not None

    @property
    def surroundings(self) -> object:
        """A value that changes with all that a picture depends on, but the shape and the ink."""
        layer = self.layer
        frozen = layer.base and (layer.base, layer.base_strength)
        drawn = layer.figure, frozen, layer.model, layer.detail, layer.detail_seed
        return self, self.paint_revision, *drawn

    def apply(self, edit: Edit) -> Changes:
        """Make `edit`, and record it in the history."""
        changes = self._apply(edit)
        return (
            changes._replace(awaits_photo=True)
            if self.layer.is_found and edit.in_stroke
            else changes
        )

    def _apply(self, edit: Edit) -> Changes:
        name, values, patch, refit, reaction, in_stroke = edit
        repainted = self._repainted_by(patch) if patch else None
        if in_stroke and self._stroke and patch and not values:  # hundreds of these a second
            return (
                _NO_CHANGES if repainted is None else Changes(_PAINT, self._paint(patch, repainted))
            )
        values = self._new_among(values)
        if not values and repainted is None and reaction not in _MOVING_CHAINS:
            return _NO_CHANGES
        if is_new_step := bool(name) and not (in_stroke and self._stroke):
            self.history.record(name, self.document)
            self._stroke = edit if in_stroke else None
        if is_setting := not _SETTINGS.isdisjoint(values):
            self.history.mark_modified()
        fields = self._set(values)
        painted = self.layer.box if "clamps" in fields else None
        if patch and repainted is not None:
            fields, painted = fields | _PAINT, self._paint(patch, repainted)
        if in_stroke:  # the frame and the chains react later, once for many pointer events
            self._frame_lags |= refit is not Refit.NO
            return Changes(fields, painted, Reaction.FOLLOW, is_new_step)
        if refit is not Refit.NO:
            fields |= self.refit(refit is Refit.MAY_TURN)
        is_noted = is_new_step or is_setting or not fields.isdisjoint({"active", "layers"})
        return Changes(fields, painted, self._resolved(reaction, fields), is_noted)

    def show(self, shape: ChainSnapshot) -> None:
        """Take the sampler's newest shape, which belongs to the last step."""
        self._take(self.document.with_layer(replace(self.layer, shape=shape)))

    def show_cutout(self, kept: KeptCutout) -> None:
        """Take a hurried cutout, of which the model need not hear."""
        self._set({"cutout": kept})

    def end_stroke(self, may_turn: bool = False) -> Changes:
        """Close the step of the stroke in progress, if there is one, and fit the frame to it."""
        stroke, self._stroke = self._stroke, None
        if stroke is None:
            return _NO_CHANGES
        fields = self.refit(may_turn) | (_PAINT if self.layer.is_found else set())
        return Changes(fields, reaction=self._resolved(stroke.reaction, fields))

    def undo(self) -> Changes:
        return self._go_to(self.history.undo(self.document))

    def redo(self) -> Changes:
        return self._go_to(self.history.redo(self.document))

    def mark_saved(self) -> None:
        self._stroke = None  # so that further paint counts as a change
        self.history.mark_saved()

    def refit(self, may_turn: bool = False) -> set[str]:
        """Bring the frame up to date, as part of the last step; returns the fields that changed."""
        self._frame_lags = False
        return self._set(self._new_among({"frame": self._best_frame(may_turn)}))

    def use_placer(self, placer: Placer) -> Changes:
        """Place a mask with the model's samples. A frame with a completion in it stays for now."""
        self._placer = placer
        if self.layer.clamps.max() != FREE:
            return Changes(self.refit())
        self._best_frame(may_turn=False)  # for `placement`
        return _NO_CHANGES

    def conditioning(self) -> Conditioning:
        """What the layer asks of its model. The frame and the coverage catch up here."""
        if self._frame_lags:
            self.refit()
        is_held = self.layer.cutout or self.layer.is_found
        if self._coverage is None or (is_held and self._unmeasured):
            self._coverage = paint_coverage(self.layer)
        elif self._unmeasured is not None:
            self._coverage.update(self.layer.clamps, self._unmeasured)
        self._unmeasured = None
        return conditioning_of(self.layer, self._coverage)

    def _new_among(self, values: Mapping[str, Any]) -> dict[str, Any]:
        old = vars(self.document) | vars(self.layer)
        return {k: new for k, new in values.items() if new is not old[k] and new != old[k]}

    def _repainted_by(self, patch: Patch) -> Flags | None:
        """The pixels of its box that `patch` would change; None if there are none."""
        differs: Flags = self.layer.clamps[patch.box] != patch.paint
        differs &= patch.mask
        return differs if np.count_nonzero(differs) else None

    def _take(self, document: Document) -> None:
        self.document, self.layer = document, document.layer

    def _set(self, values: dict[str, Any]) -> set[str]:
        """Set fields; returns those that changed, also by another layer's becoming active."""
        fields, before = set(values), self.layer
        if values:
            self._take(self.document.updated(**values))
        if not fields.isdisjoint({"layers", "active"}):
            fields |= _differences(before, self.layer)
        self.stroke_revision += "clamps" in fields
        if not _PLACING.isdisjoint(fields):
            self._forget_coverage()
        return fields

    def _paint(self, patch: Patch, where: Flags) -> Box:
        np.copyto(self.layer.clamps[patch.box], np.asarray(patch.paint, np.uint8), where=where)
        self.paint_revision += 1
        self.stroke_revision += 1
        self._frame_lags |= self._stroke is not None and self._pulls_frame(patch)
        self._unmeasured = (
            tools.union(self._unmeasured, patch.box) if self._unmeasured else patch.box
        )
        return patch.box

    def _pulls_frame(self, patch: Patch) -> bool:
        """Whether `patch` holds the shape outside a frame that has room to follow it."""
        (rows, columns), frame = patch.box, self.layer.frame
        is_inside = (
            frame.top <= rows.start
            and frame.left <= columns.start
            and rows.stop <= frame.top + frame.height
            and columns.stop <= frame.left + frame.width
        )
        if is_inside or self.layer.mask:
            return False
        return isinstance(patch.paint, int) and patch.paint not in (OFF, FREE)

    def _forget_coverage(self) -> None:
        self._coverage = self._unmeasured = None
        self.paint_revision += 1

    def _resolved(self, reaction: Reaction, fields: set[str]) -> Reaction:
        """Whether chains on a mask start again, as they do whenever its frame moves."""
        if reaction not in (Reaction.FOLLOW, Reaction.RESTART_ON_MASK):
            return reaction
        is_unsettled = reaction is Reaction.RESTART_ON_MASK or "frame" in fields
        return Reaction.RESTART if self.layer.mask and is_unsettled else Reaction.FOLLOW

    def _go_to(self, document: Document | None) -> Changes:
        self._stroke = None
        if document is None:
            return _NO_CHANGES
        own = {name: getattr(document, name) for name in declarations(Document)}
        # The history has changed the paint in place.
        fields = {*self._new_among(own), *_differences(self.layer, document.layer), "clamps"}
        self._take(document)
        self.stroke_revision += 1
        self._forget_coverage()
        return Changes(fields, self.layer.box, Reaction.HOLD, in_history=True)

    def _best_frame(self, may_turn: bool) -> Frame:
        layer = self.layer
        if layer.model is None:
            return layer.frame
        if layer.mask is None and layer.base and layer.base.skin:
            return _frame_of_skin(layer, layer.model)
        if layer.mask is None:
            return frame_for(layer.model, _fitting_frame(layer, layer.model, may_turn))
        self.placement = None
        if layer.frame_is_chosen or layer.object_box or not is_on(layer.clamps).any():
            return layer.frame
        if self._placer is None or self._placer.model is not layer.model:
            self._placer = Placer(
                layer.model, 1 - layer.model.mean_shape[:1]
            )  # until it has samples
        self.placement = next(
            placement
            for placement in self._placer.placements(layer.held if layer.is_found else layer.clamps)
            if placement.frame.mirrored == layer.frame.mirrored or not layer.facing_is_chosen
        )
        return self.placement.frame


def _differences(one: Layer, other: Layer) -> set[str]:
    old, new = vars(one), vars(other)
    return {k for k in old if old[k] is not new[k] and (k == "clamps" or old[k] != new[k])}


def paint_coverage(layer: Layer) -> PaintCoverage:
    return PaintCoverage(layer.held, layer.frame, layer.grid, len(layer.parts) + 1)


def conditioning_of(layer: Layer, coverage: PaintCoverage) -> Conditioning:
    """What `layer` asks of its model. Paint lies on top of the sticks, so it wins over them."""
    model, frame, grid, pixels = layer.model, layer.frame, layer.grid, coverage.evidence()
    hidden = layer.constraints.evidence(model) if model else Evidence()
    asked = Conditioning(replace(hidden, pixels=pixels), paint=coverage.shares())
    posed = posed_skin(layer)
    opened = opened_zones(layer, posed, coverage.shares()) if posed else None
    if layer.figure and pixels.allowed is not None:
        sticks = frame.to_grid(layer.figure.segments, grid)
        allowed = allowed_with_sticks(pixels.allowed, rasterise(sticks, grid)[None])
        evidence = replace(hidden, pixels=replace(pixels, allowed=allowed))
        # A whole skin says more than the stick field could.
        sticks_read = None if layer.clamp_only or (posed and opened is None) else sticks
        asked = Conditioning(
            evidence, sticks_read, asked.paint, None, layer.build, layer.figure.widths
        )
    if model and (own := layer.constraints.priors_in(model)):
        asked = replace(asked, mean_shape=own.mean_shapes[0])
    # Cubed, as most of the difference lies among the weak fields.
    strength = _STRONGEST_BASE * layer.base_strength**3
    if posed:
        asked = asked.with_field(posed.field(0 if opened is None else opened, strength))
    elif base := layer.base:
        planes = frame.resample(base.planes, base.frame, grid)
        if len(planes) != len(layer.parts):
            planes = planes.sum(axis=0, keepdims=True)
        asked = asked.with_field_toward(planes, strength)
    return asked


def _fitting_frame(layer: Layer, model: Model, may_turn: bool) -> Frame:
    """The base's frame if there is one, or else the figure's, or else the usual one.

    It grows to hold whatever must be part of the shape.
    """
    canvas, mirrored, figure = layer.clamps.shape, layer.frame.mirrored, layer.figure
    usual, border = layer.usual_frame, _BORDER if layer.room else 0
    painted: list[Points] = []
    if (figure or layer.base or (usual.height, usual.width) != canvas) and layer.has_paint:
        rows, columns = bounding_box(is_on(layer.clamps))
        corners = np.array([(columns.start, rows.start), (columns.stop, rows.stop)], float)
        overhang = _OVERHANG * np.array([usual.width, usual.height]) * bool(layer.room)
        middle = usual.corners.mean(axis=0)
        painted += [corners - (corners - middle).clip(-overhang, overhang)] if rows.stop else []
    if figure and not layer.base:
        may_turn = may_turn and not layer.facing_is_chosen
        return fit_frame(model.sticks, figure.segments, canvas, mirrored, may_turn, painted, border)
    least = layer.base.frame if layer.base else usual
    if layer.home and not (layer.base or painted):
        return replace(least, mirrored=mirrored)  # even if it lies partly off the canvas
    return frame_around([least.corners, figure.points, *painted], canvas, mirrored, border)


def _frame_of_skin(layer: Layer, model: Model) -> Frame:
    """The box of the posed skin, the figure and the paint that holds the shape."""
    assert layer.base
    assert layer.base.skin
    points = [piece_corners(layer.base.skin.posed(layer.base.pose)), layer.figure.points]
    if layer.has_paint:
        rows, columns = bounding_box(is_on(layer.clamps))
        points += [np.array([(columns.start, rows.start), (columns.stop, rows.stop)])] * bool(
            rows.stop
        )
    return frame_around_pieces(model, np.vstack(points), layer.frame.mirrored)

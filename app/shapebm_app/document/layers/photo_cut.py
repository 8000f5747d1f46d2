"""Redrawing a mask from its photo: all of it from a box, or only in a region or near a stroke."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Flags, Floats, Labels
from shapebm.canvas.frame import FREE, OFF, ON, Box, Frame, is_on, labels_to_paint, widen_box
from shapebm.editing.morphology import distance_to, grown, label_pieces, pieces_touching
from shapebm.editing.patch import FULL, Patch, nearest_parts
from shapebm.editing.raster import Raster
from shapebm.editing.request import Proposal, Start
from shapebm.resampling import bounding_box
from shapebm.segmentation import segmenter
from shapebm.segmentation.alternation import Alternation, Guess, Hints
from shapebm.segmentation.crop import Crop
from shapebm.segmentation.outline_network import SIDE, OutlineNetwork
from shapebm_app.document.layers.redraw import Answer, Redraw, Solver
from shapebm_app.document.photo import ReferencePhoto

_LEAST_CERTAINTY = 0.8  # logits that a pixel needs to change sides
_FADE = 4.0  # further logits that it needs at the reach, so that a change ends at a photo's edge
_SAM_WEIGHT = 2.0  # against half of the outline network's logits, as for a box
_LEAST_LIKENESS, _COLOUR_WEIGHT = 2.0, 4.0  # for pixels that clearly have the stroke's own colour
_SPECK = 0.003  # of the object's area
_network = cache(OutlineNetwork)


@dataclass(frozen=True)
class PhotoCut(Redraw):
    """Asks the photo for the whole object in `box`, or else for the request's region."""

    photo: ReferencePhoto
    labels: Raster  # the present mask
    hidden: Raster  # where the photo says nothing of this object
    box: Frame | None
    shape_weight: float
    sam: segmenter.Proposer | None = None

    title = "Reading the photo"
    streams = False

    def answer(self, solver: Solver) -> Answer:
        with solver.lock:
            if self.request.region is None:
                return self._cut_whole(solver)
            return self._cut_region(solver, self.request.region.array != 0)

    def _photo_request(self, clamps: Labels, box: Frame | None) -> segmenter.Request:
        request = self.request
        return segmenter.Request(
            photo=self.photo.rgb(),
            clamps=clamps,
            box=box,
            hidden=self.hidden.array != 0 if self.hidden else None,
            shape_weight=self.shape_weight,
            faces_one_way=request.frame.mirrored if request.facing_is_chosen else None,
            proposer=self.sam,
        )

    def _cut_whole(self, solver: Solver) -> Answer:
        """Find the object in the box, and let the model complete what is hidden there."""
        asked = self._photo_request(self.request.paint.array, self.box)
        cutout = solver.segmenter.cut(asked, np.random.default_rng(0))
        labels, hidden = np.zeros(self.labels.size, np.uint8), np.zeros(self.labels.size, bool)
        labels[cutout.region] = cutout.labels
        hidden[cutout.region] = self.hidden.array[cutout.region]
        has_parts = bool(labels.max() > 1)
        if cutout.fits and self.shape_weight and hidden.any() and labels[~hidden].any():
            completion = replace(
                self.request,
                coverage=Raster.of(np.sign(labels) * np.uint8(FULL)),
                parts=Raster.of(labels) if has_parts else None,
                region=Raster.of(hidden),
                start=Start.NOISE,
                frame=cutout.frame,
                frame_is_chosen=True,
                facing_is_chosen=True,
            )
            if patch := solver.propose(completion).patch:
                labels = patch.applied_to(labels, has_parts)
        frame = self.request.frame if self.request.frame_is_chosen else cutout.frame
        values = {"shape": Raster.of(labels), "fits": cutout.fits}
        return Answer(Proposal(None, frame), values=values)

    def _cut_region(self, solver: Solver, region: Flags) -> Answer:
        """Decide a freed region by its colours. If they tell nothing, the model fills it."""
        before = self.labels.array
        held = labels_to_paint(before, parts=int(before.max()))
        clamps = np.where(region, self.request.paint.array, held)
        asked = self._photo_request(clamps, None)
        if not (is_on(clamps).any() and solver.segmenter.is_telling(asked)):
            return super().answer(solver)
        cutout = solver.segmenter.cut(asked, np.random.default_rng(0))
        found = np.zeros_like(before)
        found[cutout.region] = cutout.labels
        after = np.where(region & (self.hidden.array == 0), found, before)
        patch = _patch_between(before, after != 0, after if found.max() > 1 else None)
        return Answer(Proposal(patch, self.request.frame))


@dataclass(frozen=True)
class PhotoCorrection(Redraw):
    """Takes a stroke, and of a new cut only the change that touches it, within its reach.

    That is FocalClick's rule (Chen et al., 2022). The cut is not random, and knows only the photo,
    the mask and the new stroke, so a stroke does the same after the mask is saved and reopened.
    """

    photo: ReferencePhoto
    labels: Raster
    hidden: Raster
    sam: segmenter.Proposer | None = None
    is_hurried: bool = False

    title = "Reading the photo"
    streams = False

    def hurried(self) -> "PhotoCorrection":
        return replace(self, is_hurried=True, sam=None)

    def answer(self, solver: Solver) -> Answer:
        paint, labels = self.request.paint.array, self.labels.array
        before = labels != 0
        added, removed = is_on(paint) & ~before, (paint == OFF) & before
        after = (before | added) & ~removed
        for stroke, adds in (added, True), (removed, False):
            if self.labels and stroke.any():
                region, change = self._change_around(stroke, adds)
                after[region][change] = adds
        parts = None
        if self.request.parts is not None:
            parts = np.where(is_on(paint) & (paint > ON), paint - ON, labels).astype(np.uint8)
        return Answer(Proposal(_patch_between(labels, after, parts), self.request.frame))

    def _change_around(self, stroke: Flags, adds: bool) -> tuple[Box, Flags]:
        """A region of the canvas, and the pixels of it that go over to the stroke's side."""
        inside = self.labels.array != 0
        box = frame_of_box(bounding_box(inside | stroke))
        crop = Crop(self.photo.rgb(), stroke.shape, box)
        painted, region = crop.shares(crop.sample(stroke)), crop.region
        cell = crop.frame.height / SIDE, crop.frame.width / SIDE
        radius = self.request.reach * max(span.stop - span.start for span in self.labels.box)
        distance = (distance_to(painted > 0, cell) + max(cell)) / radius  # 1 at the reach
        logits = self._logits(crop, box, painted, adds) - _LEAST_CERTAINTY - _FADE * distance**2
        wanted = crop.enlarged(logits, follows_edges=not self.is_hurried)

        stroke, is_other_side = stroke[region], inside[region] != adds
        is_open = is_other_side & crop.enlarged(1 - distance, follows_edges=False)
        is_open &= (self.request.paint.array[region] == FREE) & (self.hidden.array[region] == 0)
        change = pieces_touching(stroke | (wanted & is_open), stroke)
        if not self.is_hurried:
            half_width = max(round(max(cell) / 2), 1)
            change |= _slivers(change, is_other_side & ~change, half_width) & is_open
            largest = _SPECK * np.count_nonzero(inside)
            change |= _specks(change, is_other_side & ~change, is_open, largest)
        return region, change

    def _logits(self, crop: Crop, box: Frame, painted: Floats, adds: bool) -> Floats:
        """For each pixel of the crop, how sure it is to be on the side of the stroke."""
        inside = crop.shares(crop.sample(self.labels.array) != 0)
        hidden = crop.shares(crop.sample(self.hidden.array) != 0)
        on, off = (painted, np.zeros_like(painted)) if adds else (np.zeros_like(painted), painted)
        hints = Hints(crop.inner(box), on, off, hidden)
        turns = Alternation(crop, hints, None, None, np.random.default_rng(0))
        logits = _network()(turns.inputs_after(Guess(6 * inside - 3, hints.box))[0])
        if self.sam:
            masks = self.sam(crop, hints)
            nearest = masks[np.abs((masks > 0) - inside).sum(axis=(1, 2)).argmin()]
            logits = logits / 2 + _SAM_WEIGHT * nearest.clip(-3, 3)
        logits, other_side = (logits, 1 - inside) if adds else (-logits, inside)
        likeness = crop.log_likelihood(painted) - crop.log_likelihood(other_side)
        likeness = scipy.ndimage.gaussian_filter(likeness.clip(-3, 3), 1)
        return np.asarray(logits + _COLOUR_WEIGHT * (likeness - _LEAST_LIKENESS).clip(min=0))


def frame_of_box(box: Box) -> Frame:
    (top, bottom), (left, right) = ((int(span.start), int(span.stop)) for span in box)
    return Frame(left, top, right - left, bottom - top)


def _slivers(change: Flags, rest: Flags, half_width: int) -> Flags:
    """The thin strips of `rest` along the edge of `change`."""
    near = widen_box(bounding_box(change), 4 * half_width, change.shape)
    thick = grown(~grown(~rest[near], half_width), half_width)
    slivers = np.zeros_like(change)
    slivers[near] = rest[near] & ~thick & grown(change[near], 2 * half_width)
    return pieces_touching(slivers | change, change) & slivers


def _specks(change: Flags, rest: Flags, is_open: Flags, largest: float) -> Flags:
    """The small pieces of `rest` that touch `change` and are wholly open."""
    pieces, areas = label_pieces(rest)
    is_speck = np.zeros(len(areas), bool)
    is_speck[pieces[grown(change)]] = True
    is_speck[pieces[~is_open]] = is_speck[0] = is_speck[areas > largest] = False
    return np.asarray(is_speck[pieces])


def _patch_between(before: Labels, after: Flags, parts: Labels | None) -> Patch | None:
    """parts: the part of each pixel that has one; the others take the nearest."""
    changed = (before != 0) != after
    if parts is not None:
        changed |= after & (parts != before)
    if not changed.any():
        return None
    box = widen_box(bounding_box(changed), 4, changed.shape)
    named = None if parts is None else nearest_parts(parts[box])
    return Patch(box, changed[box], after[box].astype(np.float32), named)

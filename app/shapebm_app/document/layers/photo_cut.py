"""Redrawing a mask from its photo: all of it from a box, or only near a stroke or in a region."""

import math
from dataclasses import dataclass, replace

import numpy as np
import scipy  # which loads its submodules on first use
from PIL import Image

from shapebm.arrays import Flags, Labels
from shapebm.canvas.frame import FREE, OFF, ON, Frame, is_on, labels_to_paint, widen_box
from shapebm.editing.patch import FULL, Patch, nearest_parts
from shapebm.editing.raster import Raster
from shapebm.editing.request import Proposal, Start
from shapebm.resampling import bounding_box
from shapebm.segmentation import segmenter
from shapebm_app.document.layers.redraw import Answer, Redraw, Solver
from shapebm_app.document.photo import ReferencePhoto

_DISTANCE_SIDE = 400  # pixels; distances from a stroke need no more


@dataclass(frozen=True)
class PhotoCut(Redraw):
    """Asks the photo. The cut is not random, so a stroke does the same after reopening."""

    photo: ReferencePhoto
    labels: Raster  # the present mask
    hidden: Raster  # where the photo says nothing of this object
    box: Frame | None  # if given, the whole object is found again in it
    shape_weight: float
    sam: segmenter.Proposer | None = None
    is_hurried: bool = False

    title = "Reading the photo"
    streams = False

    def hurried(self) -> "PhotoCut":
        return replace(self, is_hurried=True, sam=None)

    def answer(self, solver: Solver) -> Answer:
        with solver.lock:
            if self.box:
                return self._cut_whole(solver)
            if self.request.region is not None:
                return self._cut_region(solver, self.request.region.array != 0)
            return self._correct(solver)

    def _photo_request(self, clamps: Labels, box: Frame | None) -> segmenter.Request:
        request = self.request
        return segmenter.Request(
            photo=self.photo.rgb(),
            clamps=clamps,
            box=box,
            hidden=self.hidden.array != 0 if self.hidden else None,
            shape_weight=self.shape_weight,
            faces_one_way=request.frame.mirrored if request.facing_is_chosen else None,
            proposer=self.sam if box else None,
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
        clamps = np.where(
            region, self.request.paint.array, labels_to_paint(before, 1 + (before.max() > 1))
        )
        asked = self._photo_request(clamps, None)
        if not (is_on(clamps).any() and solver.segmenter.is_telling(asked)):
            return super().answer(solver)
        cutout = solver.segmenter.cut(asked, np.random.default_rng(0))
        found = np.zeros_like(before)
        found[cutout.region] = cutout.labels
        after = np.where(region & (self.hidden.array == 0), found, before)
        patch = _patch_between(before, after != 0, after if found.max() > 1 else None)
        return Answer(Proposal(patch, self.request.frame))

    def _correct(self, solver: Solver) -> Answer:
        """Take the stroke, and of a new cut only the changes that touch it, within its reach.

        That is FocalClick's rule (Chen et al., 2022). The cut knows only the photo, the mask and
        the new stroke, because a saved mask keeps nothing else.
        """
        paint, labels = self.request.paint.array, self.labels.array
        before = labels != 0
        added, removed = is_on(paint) & ~before, (paint == OFF) & before
        after = (before | added) & ~removed
        if before.any() and (stroke := added | removed).any():
            found = self._cut_near(solver, np.where(stroke, np.minimum(paint, ON), FREE), before)
            rows, columns = self.labels.box
            radius = self.request.reach * max(rows.stop - rows.start, columns.stop - columns.start)
            box = widen_box(bounding_box(stroke), math.ceil(radius), paint.shape)
            is_open = _within(stroke[box], radius) & (paint[box] == FREE)
            is_open &= self.hidden.array[box] == 0
            gained = _touching(is_open & found[box] & ~before[box], added[box])
            lost = _touching(is_open & ~found[box] & before[box], removed[box])
            after[box] = (after[box] | gained) & ~lost
        parts = None
        if self.request.parts is not None:
            parts = np.where(is_on(paint) & (paint > ON), paint - ON, labels).astype(np.uint8)
        return Answer(Proposal(_patch_between(labels, after, parts), self.request.frame))

    def _cut_near(self, solver: Solver, hints: Labels, before: Flags) -> Flags:
        rows, columns = self.labels.box
        box = Frame(columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start)
        earlier = segmenter.Cutout(
            self.labels.box, before[rows, columns].view(np.uint8), box, False
        )
        asked = self._photo_request(hints.astype(np.uint8), box)._replace(faces_one_way=None)
        cutout = solver.segmenter.cut(asked, np.random.default_rng(0), earlier, self.is_hurried)
        found = np.zeros_like(before)
        found[cutout.region] = cutout.labels
        return found


def _within(stroke: Flags, radius: float) -> Flags:
    """The pixels within `radius` of `stroke`."""
    step = math.ceil(max(stroke.shape) / _DISTANCE_SIDE)
    coarse = np.asarray(Image.fromarray(stroke).convert("F").reduce(step)) > 0
    distances = step * (1 + scipy.ndimage.distance_transform_edt(~coarse))
    image = Image.fromarray(distances.astype(np.float32))
    return np.asarray(image.resize(stroke.shape[::-1], Image.Resampling.BILINEAR)) <= radius


def _touching(change: Flags, stroke: Flags) -> Flags:
    """The connected pieces of `change` that touch `stroke`."""
    if not stroke.any():
        return stroke
    return np.asarray(scipy.ndimage.binary_propagation(stroke, mask=change | stroke))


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

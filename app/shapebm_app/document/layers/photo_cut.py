"""Redraw a mask by segmenting its photo: in a box, in a region, or near a stroke."""

from dataclasses import dataclass, replace

import numpy as np

from shapebm.arrays import Flags, Labels
from shapebm.canvas.frame import ON, Frame, is_on, labels_to_paint
from shapebm.editing.correcting import Correction, patch_between
from shapebm.editing.morphology import pieces_touching
from shapebm.editing.patch import FULL
from shapebm.editing.raster import Raster
from shapebm.editing.request import Proposal, Start
from shapebm.segmentation import segmenter
from shapebm_app.document.layers.redraw import Answer, Redraw, Solver
from shapebm_app.document.photo import ReferencePhoto


@dataclass(frozen=True)
class PhotoCut(Redraw):
    """Segments the photo: the request's region, or if it has none the whole object in `box`."""

    photo: ReferencePhoto
    labels: Raster  # the present mask
    hidden: Raster  # where the object cannot be seen in the photo
    box: Frame | None
    shape_weight: float
    sam: segmenter.Proposer | None = None
    taken: Raster | None = None  # the pixels of objects in front, which the new mask excludes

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
            taken=self.taken.array > self.hidden.array if self.taken else None,
        )

    def _cut_in_box(self, solver: Solver) -> segmenter.Cutout:
        asked = self._photo_request(self.request.paint.array, self.box)
        return solver.segmenter.cut(asked, np.random.default_rng(0))

    def _cut_whole(self, solver: Solver) -> Answer:
        """Find the object in the box, and let the model complete what is hidden there."""
        cutout = self._cut_in_box(solver)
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
                is_hidden=True,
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
        """Segment a freed region by its colours. If they are uninformative, use the model."""
        before = self.labels.array
        held = labels_to_paint(before, parts=int(before.max()))
        clamps = np.where(region, self.request.paint.array, held)
        asked = self._photo_request(clamps, None)
        if not (is_on(clamps).any() and solver.segmenter.has_informative_colours(asked)):
            return super().answer(solver)
        cutout = solver.segmenter.cut(asked, np.random.default_rng(0))
        found = np.zeros_like(before)
        found[cutout.region] = cutout.labels
        after = np.where(region & (self.hidden.array == 0), found, before)
        patch = patch_between(before, after != 0, after if found.max() > 1 else None)
        return Answer(Proposal(patch, self.request.frame))


@dataclass(frozen=True)
class CoveredCut(PhotoCut):
    """Completes a covered region, if the object resembles the model's shapes once it is covered.

    The photo is segmented again first, because whatever hides the object may have been mistaken for
    part of it.
    """

    def answer(self, solver: Solver) -> Answer:
        with solver.lock:
            cutout = self._cut_in_box(solver)
        if not cutout.fits:
            return Answer(Proposal(None, self.request.frame))
        request = replace(self.request, frame=cutout.frame, facing_is_chosen=True)
        return Redraw(request).answer(solver)._replace(values={"fits": True})


@dataclass(frozen=True)
class Claim(PhotoCut):
    """Segments only the `taken` pixels of an object that has been moved to the front."""

    def answer(self, solver: Solver) -> Answer:
        assert self.taken
        with solver.lock:
            cutout = replace(self, taken=None)._cut_in_box(solver)
        before, found = self.labels.array, np.zeros(self.labels.size, np.uint8)
        found[cutout.region] = cutout.labels
        is_open = (self.taken.array != 0) & (self.hidden.array == 0)
        after = np.where(is_open, found, before)
        inside = after != 0
        if before[~is_open].any():  # keep only the pieces that touch the unchanged part
            inside = pieces_touching(inside, (before != 0) & ~is_open)
        patch = patch_between(before, inside, after if found.max() > 1 else None)
        return Answer(Proposal(patch, self.request.frame))


@dataclass(frozen=True)
class PhotoCorrection(Redraw):
    """Corrects the mask near a stroke, within the stroke's reach, using the photo."""

    photo: ReferencePhoto
    labels: Raster
    hidden: Raster
    sam: segmenter.Proposer | None = None
    is_preview: bool = False

    title = "Reading the photo"
    streams = False

    def rough_preview(self) -> "PhotoCorrection":
        return replace(self, is_preview=True, sam=None)

    def answer(self, solver: Solver) -> Answer:
        paint, labels = self.request.paint.array, self.labels.array
        with solver.lock:  # a preview of the same stroke may still be running
            after = Correction(
                network=solver.segmenter.network,
                photo=self.photo.rgb(),
                inside=labels != 0,
                paint=paint,
                hidden=self.hidden.array != 0,
                reach=self.request.reach,
                sam=self.sam,
                is_preview=self.is_preview,
            ).corrected()
        parts = None
        if self.request.parts is not None:
            parts = np.where(is_on(paint) & (paint > ON), paint - ON, labels).astype(np.uint8)
        return Answer(Proposal(patch_between(labels, after, parts), self.request.frame))

"""Correcting a mask with a stroke on its photo, and changing the mask only near that stroke.

The photo is segmented again, and only the change that touches the stroke is kept. That is
FocalClick's rule (Chen et al., 2022). The segmentation is deterministic and depends only on the
photo, the mask and the new stroke, so a stroke has the same effect after a save and a reload.
"""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from shapebm.arrays import Flags, Floats, Labels, grown
from shapebm.canvas.frame import FREE, OFF, Box, Frame, is_on, widen_box
from shapebm.editing.morphology import distance_to, label_pieces, pieces_touching
from shapebm.editing.patch import Patch, nearest_parts
from shapebm.resampling import bounding_box
from shapebm.segmentation.alternation import Alternation, Hints
from shapebm.segmentation.crop import Crop
from shapebm.segmentation.outline_network import SIDE, OutlineNetwork
from shapebm.segmentation.segmenter import Proposer

_LEAST_CERTAINTY = 1.6  # logits that a pixel needs to switch between object and background
# Further logits needed at the end of the reach, so that a change stops at an edge in the photo.
_FADE = 10.0
_SAM_WEIGHT = 0.5  # small, since SAM does not see the mask, and would often undo good parts of it
_MAX_SAM_LOGIT = 3
_ROOM = 0.08  # the margin around a stroke that adds, as a share of the mask's longer side
_SPECK = 0.003  # the largest speck, as a share of the object's area


@dataclass(frozen=True, eq=False)
class Correction:
    """A mask, and paint that it does not yet obey. The arrays have one size."""

    network: OutlineNetwork  # must not be used by another thread at the same time
    photo: Image.Image  # in RGB, with the mask's proportions
    inside: Flags
    paint: Labels  # all paint so far, in the codes of `canvas.frame`
    hidden: Flags  # where this object is occluded in the photo
    reach: float  # as a share of the longer side of the mask's box
    sam: Proposer | None = None
    is_preview: bool = False  # True for a fast preview, with a coarse outline

    def corrected(self) -> Flags:
        """The mask that obeys the paint."""
        added, removed = is_on(self.paint) & ~self.inside, (self.paint == OFF) & self.inside
        after: Flags = (self.inside | added) & ~removed
        for stroke, adds in (added, True), (removed, False):
            if stroke.any() and self.inside.any():
                region, change = self._change_around(stroke, adds)
                after[region][change] = adds
        return after

    def _change_around(self, stroke: Flags, adds: bool) -> tuple[Box, Flags]:
        """A box of the canvas, and the mask of the pixels in it to add, or else to remove."""
        inside = self.inside
        mask_box, stroke_box = (frame_of_box(bounding_box(each)) for each in (inside, stroke))
        box = box_to_correct(mask_box, stroke_box, adds)
        crop = Crop(self.photo, stroke.shape, box)
        painted, region = crop.shares(crop.sample(stroke)), crop.region
        cell = crop.frame.height / SIDE, crop.frame.width / SIDE
        radius = self.reach * max(span.stop - span.start for span in bounding_box(inside))
        distance = (distance_to(painted > 0, cell) + max(cell)) / radius  # 1 at the reach
        logits = self._logits(crop, box, painted, adds) - _LEAST_CERTAINTY - _FADE * distance**2
        wanted = crop.enlarged(logits, follows_edges=not self.is_preview)

        stroke, is_other_side = stroke[region], inside[region] != adds
        is_editable = is_other_side & crop.enlarged(1 - distance, follows_edges=False)
        is_editable &= (self.paint[region] == FREE) & ~self.hidden[region]
        change = pieces_touching(stroke | (wanted & is_editable), stroke)
        if not self.is_preview:
            half_width = max(round(max(cell) / 2), 1)
            change |= _slivers(change, is_other_side & ~change, half_width) & is_editable
            largest = _SPECK * np.count_nonzero(inside)
            change |= _specks(change, is_other_side & ~change, is_editable, largest)
        return region, change

    def _logits(self, crop: Crop, box: Frame, painted: Floats, adds: bool) -> Floats:
        """For each pixel of the crop, the logit of being object if `adds`, or else background."""
        inside = crop.shares(crop.sample(self.inside) & ~crop.sample(self.hidden))
        # Only occluders that touch the object count, since a mask file stores the order only of
        # objects that overlap.
        taken = crop.shares(pieces_touching(crop.sample(self.hidden), crop.sample(self.inside)))
        on, off = (painted, np.zeros_like(painted)) if adds else (np.zeros_like(painted), painted)
        hints = Hints(crop.inner(box), on, off, np.zeros_like(taken), taken)
        alternation = Alternation(crop, hints, None, None, np.random.default_rng(0))
        logits = self.network(alternation.correction_inputs(inside))
        if self.sam:
            sam_logits = self.sam(crop, hints)[0]
            logits += _SAM_WEIGHT * sam_logits.clip(-_MAX_SAM_LOGIT, _MAX_SAM_LOGIT)
        return logits if adds else -logits


def box_to_correct(mask: Frame, stroke: Frame, adds: bool) -> Frame:
    """The box to segment again: around the `mask` and the `stroke`, with a margin if it `adds`."""
    room = _ROOM * max(mask.width, mask.height) if adds else 0
    left, top = np.minimum(mask.corners[0], stroke.corners[0] - room).tolist()
    right, bottom = np.maximum(mask.corners[1], stroke.corners[1] + room).tolist()
    return Frame(left, top, right - left, bottom - top)


def frame_of_box(box: Box) -> Frame:
    """The frame that lies exactly around the pixels of `box`."""
    (top, bottom), (left, right) = ((int(span.start), int(span.stop)) for span in box)
    return Frame(left, top, right - left, bottom - top)


def _slivers(change: Flags, rest: Flags, half_width: int) -> Flags:
    """The thin strips of `rest` along the edge of `change`."""
    near = widen_box(bounding_box(change), 4 * half_width, change.shape)
    thick = grown(~grown(~rest[near], half_width), half_width)
    slivers = np.zeros_like(change)
    slivers[near] = rest[near] & ~thick & grown(change[near], 2 * half_width)
    return pieces_touching(slivers | change, change) & slivers


def _specks(change: Flags, rest: Flags, is_editable: Flags, largest: float) -> Flags:
    """The editable pieces of `rest` that touch `change` and have up to `largest` pixels."""
    pieces, areas = label_pieces(rest)
    is_speck = np.zeros(len(areas), bool)
    is_speck[pieces[grown(change)]] = True
    is_speck[pieces[~is_editable]] = False
    is_speck[areas > largest] = False
    is_speck[0] = False  # the background
    return np.asarray(is_speck[pieces])


def patch_between(before: Labels, after: Flags, parts: Labels | None) -> Patch | None:
    """The patch that turns one mask into another.

    parts: the part number of each pixel. Pixels with 0 are given the nearest part.
    """
    changed = (before != 0) != after
    if parts is not None:
        changed |= after & (parts != before)
    if not changed.any():
        return None
    box = widen_box(bounding_box(changed), 4, changed.shape)
    patch_parts = None if parts is None else nearest_parts(parts[box])
    return Patch(box, changed[box], after[box].astype(np.float32), patch_parts)

"""Correcting a mask with a stroke on its photo, and changing it only near that stroke.

Of a new cut, only the change that touches the stroke is taken. That is FocalClick's rule (Chen et
al., 2022). The cut is not random, and knows only the photo, the mask and the new stroke, so a
stroke does the same after the mask is saved and reopened.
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

_LEAST_CERTAINTY = 1.6  # logits that a pixel needs to change sides
_FADE = 10.0  # further logits that it needs at the reach, so that a change ends at a photo's edge
_SAM_WEIGHT = 0.5  # small, since SAM does not see the mask, and would often undo good parts of it
_ROOM = 0.08  # of the mask's longer side, around a stroke that adds
_SPECK = 0.003  # of the object's area


@dataclass(frozen=True, eq=False)
class Correction:
    """A mask, and paint that it does not yet obey. The arrays have one size."""

    network: OutlineNetwork  # which no other thread may use meanwhile
    photo: Image.Image  # in RGB, with the mask's proportions
    inside: Flags
    paint: Labels  # all paint so far, in the codes of `canvas.frame`
    hidden: Flags  # where the photo says nothing of this object
    reach: float  # as a share of the longer side of the mask's box
    sam: Proposer | None = None
    is_hurried: bool = False  # whether to leave the new outline coarse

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
        """A region of the canvas, and the pixels of it that go over to the stroke's side."""
        inside = self.inside
        mask_box, stroke_box = (frame_of_box(bounding_box(each)) for each in (inside, stroke))
        box = box_to_correct(mask_box, stroke_box, adds)
        crop = Crop(self.photo, stroke.shape, box)
        painted, region = crop.shares(crop.sample(stroke)), crop.region
        cell = crop.frame.height / SIDE, crop.frame.width / SIDE
        radius = self.reach * max(span.stop - span.start for span in bounding_box(inside))
        distance = (distance_to(painted > 0, cell) + max(cell)) / radius  # 1 at the reach
        logits = self._logits(crop, box, painted, adds) - _LEAST_CERTAINTY - _FADE * distance**2
        wanted = crop.enlarged(logits, follows_edges=not self.is_hurried)

        stroke, is_other_side = stroke[region], inside[region] != adds
        is_open = is_other_side & crop.enlarged(1 - distance, follows_edges=False)
        is_open &= (self.paint[region] == FREE) & ~self.hidden[region]
        change = pieces_touching(stroke | (wanted & is_open), stroke)
        if not self.is_hurried:
            half_width = max(round(max(cell) / 2), 1)
            change |= _slivers(change, is_other_side & ~change, half_width) & is_open
            largest = _SPECK * np.count_nonzero(inside)
            change |= _specks(change, is_other_side & ~change, is_open, largest)
        return region, change

    def _logits(self, crop: Crop, box: Frame, painted: Floats, adds: bool) -> Floats:
        """For each pixel of the crop, how sure it is to be on the side of the stroke."""
        inside = crop.shares(crop.sample(self.inside) & ~crop.sample(self.hidden))
        # A mask file keeps the order only of objects that overlap, so others must not count.
        taken = crop.shares(pieces_touching(crop.sample(self.hidden), crop.sample(self.inside)))
        on, off = (painted, np.zeros_like(painted)) if adds else (np.zeros_like(painted), painted)
        hints = Hints(crop.inner(box), on, off, np.zeros_like(taken), taken)
        turns = Alternation(crop, hints, None, None, np.random.default_rng(0))
        logits = self.network(turns.correction_inputs(inside))
        if self.sam:
            logits += _SAM_WEIGHT * self.sam(crop, hints)[0].clip(-3, 3)
        return logits if adds else -logits


def box_to_correct(mask: Frame, stroke: Frame, adds: bool) -> Frame:
    """The box to look at, from those of a mask and a stroke. It leaves the mask room to grow."""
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


def _specks(change: Flags, rest: Flags, is_open: Flags, largest: float) -> Flags:
    """The small pieces of `rest` that touch `change` and are wholly open."""
    pieces, areas = label_pieces(rest)
    is_speck = np.zeros(len(areas), bool)
    is_speck[pieces[grown(change)]] = True
    is_speck[pieces[~is_open]] = is_speck[0] = is_speck[areas > largest] = False
    return np.asarray(is_speck[pieces])


def patch_between(before: Labels, after: Flags, parts: Labels | None) -> Patch | None:
    """The patch that turns one mask into another.

    parts: the part of each pixel that has one; the others take the nearest.
    """
    changed = (before != 0) != after
    if parts is not None:
        changed |= after & (parts != before)
    if not changed.any():
        return None
    box = widen_box(bounding_box(changed), 4, changed.shape)
    named = None if parts is None else nearest_parts(parts[box])
    return Patch(box, changed[box], after[box].astype(np.float32), named)

"""Splitting imported shapes into those to learn from and those held out for measuring."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Flags, Labels
from shapebm.errors import ShapeBMError
from shapebm.masks.importing import ImportedShapes
from shapebm.masks.orientation import find_mirrored
from shapebm.masks.shape_set import ShapeSet

MAX_HELD_OUT, MAX_HELD_OUT_SHARE = 500, 0.5

_MIN_DUPLICATE_IOU = 0.9  # shapes that overlap this much, even mirrored, go in the same split


class Facing(StrEnum):
    AS_IS = "as-is"
    ONE_WAY = "one-way"  # all face as the majority does
    OTHER_WAY = "other-way"  # all face the opposite way to the majority
    BOTH_WAYS = "both-ways"  # with a mirrored copy of each


@dataclass(frozen=True, eq=False)
class SplitPlan:
    """Which imported shapes are included, held out and mirrored: a flag for each."""

    is_included: Flags
    is_held_out: Flags
    is_mirrored: Flags
    adds_mirrored_copies: bool

    @classmethod
    def of(
        cls,
        imported: ImportedShapes,
        facing: Facing = Facing.AS_IS,
        hold_out: float = 0,
        classes: Collection[str] | None = None,
    ) -> Self:
        """Hold out the share `hold_out` of the chosen `classes`, unless there is a val split."""
        if not 0 <= hold_out <= MAX_HELD_OUT_SHARE:
            raise ShapeBMError(f"the held-out share must be from 0 to {MAX_HELD_OUT_SHARE}")
        shapes = imported.shapes
        included = np.array([classes is None or name in classes for name in imported.classes])
        held_out, mirrored = shapes.is_held_out & included, np.zeros(len(shapes), bool)
        if included.any() and not held_out.any():
            held_out[included] = choose_held_out(shapes.shapes[included], hold_out)
        if facing in (Facing.ONE_WAY, Facing.OTHER_WAY):
            mirrored = find_mirrored(np.sign(shapes.shapes), imported.classes)
            if facing is Facing.OTHER_WAY:
                mirrored = ~mirrored
        return cls(included, held_out, mirrored, facing is Facing.BOTH_WAYS)

    @property
    def is_learned(self) -> Flags:
        return self.is_included & ~self.is_held_out

    def applied_to(self, shapes: ShapeSet) -> ShapeSet:
        """The included shapes, mirrored and marked as planned, followed by any mirrored copies."""
        if not self.is_learned.any():
            raise ShapeBMError("no shapes are left to learn from")
        rows = np.flatnonzero(self.is_included)
        copies = np.flatnonzero(self.is_learned & self.adds_mirrored_copies)
        mirrored = np.concatenate([self.is_mirrored[rows], ~self.is_mirrored[copies]])
        arranged = replace(shapes, is_held_out=self.is_held_out).select(np.append(rows, copies))
        for array in arranged.shapes, arranged.planes, arranged.fine:
            if array is not None:
                array[mirrored] = array[mirrored][..., ::-1]
        if arranged.joints is not None:
            arranged.joints[mirrored, :, 0] = 1 - arranged.joints[mirrored, :, 0]
        return arranged


def choose_held_out(shapes: Labels, share: float) -> Flags:
    """Flag about `share` of the shapes as held out, keeping near duplicates in the same split.

    No shape is flagged if every group of duplicates is too large. The choice depends only on the
    shapes, so that runs on the same data can be compared.
    """
    wanted = round(share * len(shapes))
    if share > 0:
        wanted = max(wanted, 1)
    wanted = min(wanted, MAX_HELD_OUT, len(shapes) - 1)
    most = min(wanted + wanted // 2, len(shapes) - 1)
    bits, mirrored = _pack_bits(shapes != 0), _pack_bits(shapes[:, :, ::-1] != 0)
    areas = np.count_nonzero(shapes, axis=(1, 2))

    def near_duplicates(row: int) -> Flags:
        overlap_as_is = np.bitwise_count(bits & bits[row]).sum(axis=1)
        overlap_mirrored = np.bitwise_count(bits & mirrored[row]).sum(axis=1)
        overlap = np.maximum(overlap_as_is, overlap_mirrored)
        return np.asarray(overlap >= _MIN_DUPLICATE_IOU * (areas + areas[row] - overlap))

    held_out, kept = np.zeros(len(shapes), bool), np.zeros(len(shapes), bool)
    for seed in np.random.default_rng(0).permutation(len(shapes))[: 4 * MAX_HELD_OUT]:
        if held_out.sum() >= wanted:
            break
        if held_out[seed] or kept[seed]:
            continue
        # Growing groups from a few seeds avoids comparing every pair.
        group = np.arange(len(shapes)) == seed
        unvisited = [int(seed)]
        room = most - held_out.sum()
        while unvisited and group.sum() <= room and not (group & kept).any():
            joined = near_duplicates(unvisited.pop()) & ~group
            group |= joined
            unvisited += np.flatnonzero(joined).tolist()
        if unvisited:  # the group is too large, or touches one that is kept for training
            kept[group] = True
        else:
            held_out[group] = True
    return held_out


def _pack_bits(shapes: Flags) -> NDArray[np.uint64]:
    """Pack each shape into a row of 64-bit words, so that overlaps can be counted quickly."""
    octets = np.packbits(shapes.reshape(len(shapes), -1), axis=1)
    return np.ascontiguousarray(np.pad(octets, ((0, 0), (0, -octets.shape[1] % 8)))).view(np.uint64)

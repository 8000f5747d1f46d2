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

_MIN_DUPLICATE_IOU = 0.9  # shapes that overlap so much, as they are or mirrored, stay together


class Facing(StrEnum):
    AS_IS = "as-is"
    ONE_WAY = "one-way"  # that of the majority
    OTHER_WAY = "other-way"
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
            mirrored ^= facing is Facing.OTHER_WAY
        return cls(included, held_out, mirrored, facing is Facing.BOTH_WAYS)

    @property
    def is_learned(self) -> Flags:
        return self.is_included & ~self.is_held_out

    def applied_to(self, shapes: ShapeSet) -> ShapeSet:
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
    """Flag about `share` of the shapes, near duplicates together; none if no group fits.

    The choice depends on the shapes alone, so that runs on the same data can be compared.
    """
    wanted = min(max(round(share * len(shapes)), share > 0), MAX_HELD_OUT, len(shapes) - 1)
    most = min(wanted + wanted // 2, len(shapes) - 1)
    bits, mirrored = _pack_bits(shapes != 0), _pack_bits(shapes[:, :, ::-1] != 0)
    areas = np.count_nonzero(shapes, axis=(1, 2))

    def near_duplicates(row: int) -> Flags:
        both_ways = (np.bitwise_count(bits & way[row]).sum(axis=1) for way in (bits, mirrored))
        shared = np.maximum(*both_ways)
        return np.asarray(shared >= _MIN_DUPLICATE_IOU * (areas + areas[row] - shared))

    held_out, kept = np.zeros(len(shapes), bool), np.zeros(len(shapes), bool)
    for seed in np.random.default_rng(0).permutation(len(shapes))[: 4 * MAX_HELD_OUT]:
        if held_out.sum() >= wanted:
            break
        if held_out[seed] or kept[seed]:
            continue
        # Growing groups from a few seeds spares comparing every pair.
        group, edge, room = np.arange(len(shapes)) == seed, [int(seed)], most - held_out.sum()
        while edge and group.sum() <= room and not (group & kept).any():
            joined = near_duplicates(edge.pop()) & ~group
            group |= joined
            edge += np.flatnonzero(joined).tolist()
        (kept if edge else held_out)[group] = True
    return held_out


def _pack_bits(shapes: Flags) -> NDArray[np.uint64]:
    octets = np.packbits(shapes.reshape(len(shapes), -1), axis=1)
    return np.ascontiguousarray(np.pad(octets, ((0, 0), (0, -octets.shape[1] % 8)))).view(np.uint64)

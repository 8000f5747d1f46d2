"""Which imported shapes are learned from, which are held out, and which way each faces."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

import numpy as np

from shapebm.arrays import Flags
from shapebm.data.facing import facing_the_other_way
from shapebm.data.holding_out import choose_held_out
from shapebm.data.importing import Imported
from shapebm.data.shape_set import ShapeSet
from shapebm.errors import ShapeBMError

MOST_HELD_OUT_SHARE = 0.5


class Facing(StrEnum):
    AS_IS = "as-is"
    ONE_WAY = "one-way"  # that of the majority
    OTHER_WAY = "other-way"
    BOTH_WAYS = "both-ways"  # with a mirrored copy of each


@dataclass(frozen=True, eq=False)
class Arrangement:
    """The flags have one row for each imported shape."""

    is_included: Flags
    is_held_out: Flags
    is_mirrored: Flags
    adds_mirrored_copies: bool

    @classmethod
    def of(
        cls,
        imported: Imported,
        facing: Facing = Facing.AS_IS,
        hold_out: float = 0,
        classes: Collection[str] | None = None,
    ) -> Self:
        """`hold_out` is a share of the chosen `classes`. A val split takes its place."""
        if not 0 <= hold_out <= MOST_HELD_OUT_SHARE:
            raise ShapeBMError(f"the held-out share must be from 0 to {MOST_HELD_OUT_SHARE}")
        shapes = imported.shapes
        included = np.array([classes is None or name in classes for name in imported.classes])
        held_out, mirrored = shapes.is_held_out & included, np.zeros(len(shapes), bool)
        if included.any() and not held_out.any():
            held_out[included] = choose_held_out(shapes.shapes[included], hold_out)
        if facing in (Facing.ONE_WAY, Facing.OTHER_WAY):
            mirrored = facing_the_other_way(np.sign(shapes.shapes), imported.classes)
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
        for array in arranged.shapes, arranged.planes:
            array[mirrored] = array[mirrored][..., ::-1]
        return arranged

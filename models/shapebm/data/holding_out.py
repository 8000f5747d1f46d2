"""Setting shapes aside to measure a model on, with none of their near-duplicates left behind."""

import numpy as np
from numpy.typing import NDArray

from shapebm.arrays import Flags, Labels

NEAR_DUPLICATE = 0.9
"""Shapes that overlap by this much, as they are or mirrored, stay together."""

MOST_HELD_OUT = 500


def choose_held_out(shapes: Labels, share: float) -> Flags:
    """About `share` of the shapes, in whole groups; none if no group is small enough.

    The choice depends on the shapes alone, so that runs on the same data can be compared.
    """
    wanted = min(max(round(share * len(shapes)), share > 0), MOST_HELD_OUT, len(shapes) - 1)
    most = min(wanted + wanted // 2, len(shapes) - 1)
    index = _Overlaps(shapes != 0)
    held_out, kept = np.zeros(len(shapes), bool), np.zeros(len(shapes), bool)
    for seed in np.random.default_rng(0).permutation(len(shapes))[: 4 * MOST_HELD_OUT]:
        if held_out.sum() >= wanted:
            break
        if held_out[seed] or kept[seed]:
            continue
        # Growing groups from a few seeds spares comparing every pair.
        group, edge, room = np.arange(len(shapes)) == seed, [int(seed)], most - held_out.sum()
        while edge and group.sum() <= room and not (group & kept).any():
            joined = index.near(edge.pop()) & ~group
            group |= joined
            edge += np.flatnonzero(joined).tolist()
        (kept if edge else held_out)[group] = True
    return held_out


class _Overlaps:
    def __init__(self, shapes: Flags) -> None:
        self._bits, self._mirrored = _packed(shapes), _packed(shapes[:, :, ::-1])
        self._areas = shapes.sum(axis=(1, 2))

    def near(self, row: int) -> Flags:
        shared = np.maximum(
            *(
                np.bitwise_count(self._bits & way[row]).sum(axis=1)
                for way in (self._bits, self._mirrored)
            )
        )
        return np.asarray(shared >= NEAR_DUPLICATE * (self._areas + self._areas[row] - shared))


def _packed(shapes: Flags) -> NDArray[np.uint64]:
    octets = np.packbits(shapes.reshape(len(shapes), -1), axis=1)
    return np.ascontiguousarray(np.pad(octets, ((0, 0), (0, -octets.shape[1] % 8)))).view(np.uint64)

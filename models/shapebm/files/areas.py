"""Telling the values that fill areas, as labels do, from those of soft edges and of noise."""

from typing import NamedTuple

import numpy as np

from shapebm.arrays import Flags
from shapebm.files.masks import Values

_MOST_VALUES = 4096  # more than any map of labels has


class Areas(NamedTuple):
    solid: Values  # the values that fill areas, the commonest first
    shares: Values  # of the picture, for each of those
    are_parts: bool  # whether there are several beside the ground, and they mostly meet unblended


def find_areas(values: Values, used: Values, known: Flags | None = None) -> Areas:
    """`used` are the distinct `values`, in order."""
    if len(used) > _MOST_VALUES:
        return Areas(used[:0], np.zeros(0), are_parts=False)
    index = np.searchsorted(used, values).astype(np.int16)
    counted = np.ones(values.shape, bool) if known is None else known
    here, below, beside = np.s_[:-1, :-1], np.s_[1:, :-1], np.s_[:-1, 1:]
    inner = counted[here] & counted[below] & counted[beside]
    is_flat = inner & (index[here] == index[below]) & (index[here] == index[beside])
    sizes, flats = (np.bincount(index[here][at], minlength=len(used)) for at in (inner, is_flat))
    is_solid = flats > sizes / 3

    edge = inner & ~is_flat
    meetings = np.all([is_solid[index[at][edge]] for at in (here, below, beside)], axis=0)
    order = np.argsort(-sizes[is_solid], kind="stable")
    shares = sizes[is_solid][order] / max(sizes.sum(), 1)
    are_parts = is_solid.sum() > 2 and meetings.sum() > len(meetings) / 2
    return Areas(used[is_solid][order], shares, bool(are_parts))


def lie_near_a_line(colours: Values) -> bool:
    """As the blends of two colours along a soft edge do. colours: [n, channels]."""
    spread = np.linalg.svd(colours - colours.mean(axis=0), compute_uv=False)
    return bool(spread[1] < 0.2 * spread[0])


def looks_like_a_photograph(levels: Values) -> bool:
    """Masks pile up at a few levels, however noisy or soft they are; photographs spread out."""
    if min(levels.shape) < 48:  # so small a mask may be nearly all edge
        return False
    step = max(min(levels.shape) // 128, 1)
    counts = np.histogram(levels[::step, ::step].astype(np.float64), bins=20)[0]
    shares = counts / counts.sum()
    return bool(shares[3:-3].sum() > 0.4 and np.sort(shares)[-3:].sum() < 0.7)

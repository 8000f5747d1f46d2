"""Skeletonising a shape into a stick figure that is simple enough to pose."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from shapebm.arrays import Flags, Points, grown
from shapebm.rigging.figure import Figure, simplify_path
from shapebm.rigging.flesh import Flesh
from shapebm.rigging.skin import Piece
from shapebm.rigging.tracing import skeleton_of

_SIDE = 160
_MAX_TIPS = 8
# Shares of the shape's longer side.
_MIN_REACH = 0.075  # how far a limb must stand out from the rest
_TOLERANCE = 0.035  # how far a bone may deviate from the middle line
_KNEE_FROM = 0.16  # a straight limb of this length gets a joint in its middle

_MERGING = 1.1  # forks closer than this multiple of the shape's depth there become one joint


def figure_inside(shape: Sequence[Piece], tips: int = _MAX_TIPS) -> Figure:
    """A tree of a few bones along the middle of the largest piece of `shape`."""
    flesh = Flesh.of(shape, _SIDE)
    paths = branches(flesh, tips, _MIN_REACH)
    figure = _as_figure(_cut_at_forks(paths), flesh.depth)
    return figure.at(flesh.frame.to_canvas(figure.points, flesh.size))


def branches(flesh: Flesh, tips: int, min_reach: float) -> list[list[tuple[int, int]]]:
    """Paths of (row, column) from the deepest pixel to up to `tips` tips, most prominent first.

    min_reach: the share of the longer side by which a tip must stand out from the rest.
    """
    from skimage.graph import MCP_Geometric

    inside, depth = flesh.inside, flesh.depth
    skeleton = skeleton_of(inside)
    root = np.unravel_index(np.where(skeleton, depth, 0).argmax(), depth.shape)
    # Leaving the skeleton costs much more, but is allowed, so a path can run on into a blunt end.
    routes = MCP_Geometric(np.where(skeleton, 1, np.where(inside, 20, np.inf)))
    routes.find_costs([root])
    pixels = np.argwhere(skeleton)
    paths, covered = list[list[tuple[int, int]]](), _circles([root], depth)
    for _ in range(tips):
        # only the rim, since the search is slow with many starts
        rim = np.argwhere(covered & grown(~covered))
        gaps = MCP_Geometric(np.where(inside, 1, np.inf)).find_costs(rim)[0]
        beyond = np.where(covered[*pixels.T], 0, np.nan_to_num(gaps[*pixels.T], posinf=0))
        reach = np.where(beyond > 0, beyond + depth[*pixels.T] / 2, 0)
        if reach.max() < min_reach * flesh.side and len(paths) > 1:
            break
        if not reach.any():
            break
        paths.append(routes.traceback(tuple(pixels[reach.argmax()])))
        covered |= _circles(paths[-1], depth)
    row, column = map(int, root)
    return paths or [[(row, max(column - int(depth.max() / 2), 0)), (row, column + 1)]]


def _circles(centres: list[tuple[int, int]] | list[tuple[np.intp, ...]], depth: Points) -> Flags:
    rows, columns = np.indices(depth.shape)
    covered = np.zeros(depth.shape, bool)
    for row, column in centres[::-2]:
        covered |= (rows - row) ** 2 + (columns - column) ** 2 <= depth[row, column] ** 2
    return covered


def _cut_at_forks(paths: list[list[tuple[int, int]]]) -> list[list[tuple[int, int]]]:
    """The stretches of the tree that `paths` make, between its forks and tips."""
    links: dict[tuple[int, int], set[tuple[int, int]]] = {}
    for path in paths:
        for one, other in pairwise(path):
            links.setdefault(one, set()).add(other)
            links.setdefault(other, set()).add(one)
    stretches = []
    for start in (pixel for pixel, others in links.items() if len(others) != 2):
        for step in sorted(links[start]):
            stretch = [start, step]
            while len(links[stretch[-1]]) == 2:
                stretch += links[stretch[-1]] - {stretch[-2]}
            if start < stretch[-1]:  # each stretch is found from both ends; keep it once
                stretches.append(stretch)
    return stretches


def _as_figure(stretches: list[list[tuple[int, int]]], depth: Points) -> Figure:
    """Straight bones along `stretches`. Forks that are close together become one joint."""
    ends = [end for stretch in stretches for end in (stretch[0], stretch[-1])]
    groups = {end: [end] for end in ends}
    kept = []
    for stretch in sorted(stretches, key=len):
        one, other = stretch[0], stretch[-1]
        is_inner = ends.count(one) > 1 and ends.count(other) > 1
        group = groups[one] + groups[other]
        if is_inner and np.ptp(group, axis=0).max() < _MERGING * max(depth[end] for end in group):
            groups |= dict.fromkeys(group, group)
        else:
            kept.append(stretch)

    def place(end: tuple[int, int]) -> tuple[float, float]:
        row, column = np.average(
            groups[end], axis=0, weights=[depth[e] ** 2 + 1 for e in groups[end]]
        )
        return float(column + 0.5), float(row + 0.5)

    figure = Figure()
    for stretch in kept:
        first, last = stretch[0], stretch[-1]
        # Skip the pixels within a fork's inscribed circle, which do not show the limb's direction.
        inner = [
            (column + 0.5, row + 0.5)
            for row, column in stretch[1:-1]
            if all(math.dist((row, column), end) > depth[end] for end in (first, last))
        ]
        path = simplify_path([place(first), *inner, place(last)], _TOLERANCE * _SIDE)
        is_limb = ends.count(first) == 1 or ends.count(last) == 1
        if is_limb and len(path) == 2 and inner and len(stretch) > _KNEE_FROM * _SIDE:
            middle = np.mean(path, axis=0)
            path.insert(1, min(inner, key=lambda each: math.dist(each, middle)))
        figure = figure.with_path(path)
    return figure

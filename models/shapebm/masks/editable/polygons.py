"""Editing polygons to cover different pixels, while changing as few edges as possible.

Tools disagree on which pixels along an edge a polygon covers. Tracing the new shape from scratch
would therefore change pixels all round it in most tools, so the old vertices are kept where
possible.

Polygons are [n, 2], as x and y. An outline may be approximate at "loose" pixels, and must put
"fixed" pixels on the correct side.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations
from typing import TypeVar, cast

import contourpy
import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Flags, Points
from shapebm.masks.readers.regions import fill_polygons
from shapebm.rasterising import inside_polygons, signed_area
from shapebm.resampling import bounding_box

_Formatted = TypeVar("_Formatted")

_TOLERANCE = 0.9  # pixels by which a new edge may deviate where pixels are loose
_SAMPLES_PER_PIXEL, _MAX_SAMPLES_LOG2 = 4, 17  # along an old edge
_MAX_ATTEMPTS = 6
_EIGHT_CONNECTED = np.ones((3, 3), bool)


def edit_polygons(
    polygons: Sequence[Points], removed: Flags, added: Flags, edited: Flags
) -> list[list[Points]]:
    """Edit `polygons`, so that they lose the pixels `removed` and gain the pixels `added`.

    Returns a list of replacements for each polygon, and then a list of wholly new polygons. An
    untouched polygon is returned as the same object. Outside `edited`, every pixel is exact.
    """
    covers = [fill_polygons([each], added.shape) for each in polygons]
    added, results = added.copy(), []
    for number, (polygon, before) in enumerate(zip(polygons, covers, strict=True)):
        gained = _components_touching(added, before & ~removed)
        added &= ~gained
        if not (gained.any() or (before & removed).any()):
            results.append([polygon])
            continue
        loose = edited.copy()
        for other in covers[:number] + covers[number + 1 :]:  # no gap may open between them
            loose &= ~_dilated(other, 2)
        after = (before & ~removed) | gained
        results.append(_reshape(polygon, before, after, loose))
    return [*results, trace_polygons(added, edited)]


def trace_polygons(shape: Flags, loose: Flags | None = None) -> list[Points]:
    """Trace one polygon for each connected piece of `shape`, exactly except at `loose` pixels.

    A hole is joined to its surrounding outline by a slit of zero width.
    """
    fixed = np.ones_like(shape) if loose is None else ~loose | _thin_parts(shape)
    loops = [_simplify(_closed(contour), fixed)[:-1] for contour in pixel_contours(shape, shape)]
    return _attach_holes(loops, shape)


def join_polygons(polygons: Sequence[Points]) -> Points:
    """Join separate polygons into one, through slits of zero width."""
    joined, *others = polygons
    for other in others:
        joined = _splice(joined, other, within=None)
    return joined


def point_formatter(
    points: Points, written: Iterable[_Formatted], format_new: Callable[[list[float]], _Formatted]
) -> Callable[[Points], list[_Formatted]]:
    """Return a function that formats a polygon's points for a file.

    Each of the original `points` keeps the form in which it was `written`, so that unchanged
    vertices stay identical. Any other point is formatted by `format_new`.
    """
    known = dict(zip(map(tuple, points.tolist()), written, strict=True))
    return lambda polygon: [known.get(tuple(each)) or format_new(each) for each in polygon.tolist()]


def _reshape(polygon: Points, before: Flags, after: Flags, loose: Flags) -> list[Points]:
    """Change one polygon's pixels from `before` to `after`, keeping its edges elsewhere.

    The outline is cut where it enters the changed zone, and newly traced runs are linked in. If
    that gets fixed pixels wrong, the zone grows. As a last resort, the whole shape is traced again.
    """
    zone = _dilated(before != after, 1)
    fixed = ~(loose & zone) | _thin_parts(after)
    for _ in range(_MAX_ATTEMPTS):
        points, is_vertex = _subdivided(polygon, zone)
        old = list(_runs(points, is_vertex, zone, inside=False))
        new = [
            run
            for contour in pixel_contours(after, zone)
            for run in _runs(contour, None, zone, inside=True)
        ]
        loops = [_simplify_new_edges(loop, polygon, zone, fixed) for loop in _link_runs(old + new)]
        pieces = _attach_holes([loop for loop in loops if len(loop) > 2], after)
        wrong = (fill_polygons(pieces, after.shape) != after) & fixed
        if not wrong.any():
            return [_with_same_start(piece, polygon) for piece in pieces]
        zone |= _dilated(wrong, 2)
    return trace_polygons(after, loose & zone)


def _subdivided(polygon: Points, zone: Flags) -> tuple[Points, Flags]:
    """Add points along the edges near `zone`. Return all points, and flags for the vertices."""
    rows, columns = bounding_box(zone)
    limit = np.array(zone.shape[::-1]) - 1
    pieces = []
    for start, end in zip(polygon, np.roll(polygon, -1, axis=0), strict=True):
        (left, top), (right, bottom) = np.sort([start, end], axis=0).clip(0, limit)
        is_near = left < columns.stop and right >= columns.start
        is_near &= top < rows.stop and bottom >= rows.start
        count = 1
        if is_near:
            # A power of two, so that the points lie exactly on the edge in floating point.
            halvings = np.log2(_SAMPLES_PER_PIXEL * np.abs(end - start).max() + 1)
            count = 2 ** min(int(np.ceil(halvings)), _MAX_SAMPLES_LOG2)
        pieces.append(start + np.arange(count)[:, None] / count * (end - start))
    is_vertex = np.concatenate([np.arange(len(piece)) == 0 for piece in pieces])
    return np.concatenate(pieces), is_vertex


def pixel_contours(shape: Flags, near: Flags) -> list[Points]:
    """Trace the contours of `shape`, halfway between pixel centres, around the box of `near`."""
    if not near.any():
        return []
    rows, columns = _box_around(near, 2)
    tracer = contourpy.contour_generator(z=np.pad(shape[rows, columns], 1), line_type="Separate")
    corner = columns.start - 0.5, rows.start - 0.5
    return [line[:-1] + corner for line in cast("list[Points]", tracer.lines(0.5))]


def _runs(loop: Points, is_vertex: Flags | None, zone: Flags, inside: bool) -> Iterator[Points]:
    """Yield the runs of points of `loop` that lie inside `zone`, or else outside it.

    A run keeps only its two ends and the points flagged by `is_vertex`; None flags all. If the
    whole loop is one run, it ends by repeating its first point.
    """
    is_kept = _values_at(zone, loop) == inside
    is_vertex = np.ones(len(loop), bool) if is_vertex is None else is_vertex
    if is_kept.all():
        yield np.vstack([loop[is_vertex], loop[:1]])
        return
    order = np.roll(np.arange(len(loop)), -int(is_kept.argmin()))
    for run in np.split(order, np.flatnonzero(np.diff(is_kept[order])) + 1):
        if is_kept[run[0]]:
            interior = run[1:-1]
            yield loop[[run[0], *interior[is_vertex[interior]], run[-1]]]


def _link_runs(runs: list[Points]) -> Iterator[Points]:
    """Join the ends of `runs` in pairs, the nearest first, and yield the loops that this makes."""
    # Run number n has the ends 2 * n and 2 * n + 1.
    ends = np.reshape([run[[0, -1]] for run in runs], (-1, 2))
    gaps = scipy.spatial.distance.pdist(ends)
    pairs = list(combinations(range(len(ends)), 2))
    partners: dict[int, int] = {}
    for one, other in (pairs[n] for n in np.argsort(gaps, kind="stable")):
        if one not in partners and other not in partners:
            partners[one], partners[other] = other, one
    unused = set(range(len(runs)))
    while unused:
        end, loop = 2 * min(unused), []
        while end // 2 in unused:
            unused.remove(end // 2)
            run = runs[end // 2]
            if end % 2:  # entered at its last point
                loop.append(run[::-1])
                end = partners[end - 1]
            else:
                loop.append(run)
                end = partners[end + 1]
        yield np.concatenate(loop)


def _simplify_new_edges(loop: Points, polygon: Points, zone: Flags, fixed: Flags) -> Points:
    """Simplify `loop` between the vertices that it retains from the old `polygon`."""
    old = set(map(tuple, polygon[~_values_at(zone, polygon)].tolist()))
    loop = loop[:-1] if np.array_equal(loop[0], loop[-1]) else loop
    anchors = [row for row, point in enumerate(loop.tolist()) if tuple(point) in old] or [0]
    twice = np.vstack([loop, loop])
    spans = zip(anchors, [*anchors[1:], anchors[0] + len(loop)], strict=True)
    return np.concatenate([_simplify(twice[start : end + 1], fixed)[:-1] for start, end in spans])


def _simplify(path: Points, fixed: Flags) -> Points:
    """Simplify by Douglas-Peucker, but never move an edge across the centre of a fixed pixel."""
    is_kept, spans = np.zeros(len(path), bool), [(0, len(path) - 1)]
    is_kept[[0, -1]] = True
    while spans:
        first, last = spans.pop()
        if last - first < 2:
            continue
        offsets, chord = path[first + 1 : last] - path[first], path[last] - path[first]
        along = (offsets @ chord / max(chord @ chord, 1e-12)).clip(0, 1)
        distances = np.linalg.norm(offsets - along[:, None] * chord, axis=1)
        if distances.max() > _TOLERANCE or _encloses_any(path[first : last + 1], fixed):
            middle = first + 1 + int(distances.argmax())
            is_kept[middle] = True
            spans += [(first, middle), (middle, last)]
    return np.asarray(path[is_kept])


def _encloses_any(path: Points, pixels: Flags) -> bool:
    left, top = np.floor(path.min(axis=0)).clip(0, pixels.shape[::-1]).astype(int)
    right, bottom = np.ceil(path.max(axis=0)).clip(0, pixels.shape[::-1]).astype(int)
    centres = np.arange(top, bottom) + 0.5, np.arange(left, right) + 0.5
    inside = inside_polygons([_closed(path)], *centres)
    return bool((inside & pixels[top:bottom, left:right]).any())


def _attach_holes(loops: list[Points], shape: Flags) -> list[Points]:
    """Splice each loop that is a hole into the loop around it, and return the outer loops."""
    loops = sorted((loop for loop in loops if len(loop) > 2), key=_area, reverse=True)
    pieces: list[Points] = []
    for loop in loops:
        x, y = loop[len(loop) // 2]
        closed = (_closed(piece) for piece in pieces)
        is_in = [inside_polygons([each], np.array([y]), np.array([x])).item() for each in closed]
        if any(is_in):
            outer = is_in.index(True)
            pieces[outer] = _splice(pieces[outer], loop, shape)
        else:
            pieces.append(loop)
    return pieces


def _splice(outer: Points, inner: Points, within: Flags | None) -> Points:
    """Join `inner` to `outer` by a slit of zero width between two near vertices.

    Some tools draw the slit, so one that stays on the pixels `within` is preferred.
    """
    lengths = scipy.spatial.distance.cdist(outer, inner)
    nearest = lengths.argmin(axis=1)
    order = np.argsort(lengths.min(axis=1))

    def is_hidden(row: int) -> bool:
        slit = np.linspace(outer[row], inner[nearest[row]], int(lengths[row].min()) + 2)[1:-1]
        return within is None or bool(_values_at(within, slit[1:-1]).all())

    row = next(filter(is_hidden, order), order[0])
    turned = np.roll(inner, -nearest[row], axis=0)
    return np.vstack([outer[: row + 1], turned, turned[:1], outer[row:]])


def _with_same_start(piece: Points, polygon: Points) -> Points:
    """Reorder `piece` to start at the first vertex of `polygon` that it still has."""
    rows: dict[tuple[float, ...], int] = {}
    for row, point in enumerate(map(tuple, piece.tolist())):
        rows.setdefault(point, row)
    first = next((rows[point] for point in map(tuple, polygon.tolist()) if point in rows), 0)
    return np.roll(piece, -first, axis=0)


def _area(loop: Points) -> float:
    return abs(signed_area(_closed(loop)))


def _closed(loop: Points) -> Points:
    """`loop` with its first point repeated at the end."""
    return np.vstack([loop, loop[:1]])


def _values_at(pixels: Flags, points: Points) -> Flags:
    """The value of `pixels` at each point. A point outside the picture takes the nearest pixel."""
    columns, rows = np.floor(points).clip(0, np.array(pixels.shape[::-1]) - 1).astype(int).T
    return np.asarray(pixels[rows, columns])


def _box_around(pixels: Flags, margin: int) -> tuple[slice, slice]:
    rows, columns = (
        slice(max(span.start - margin, 0), span.stop + margin) for span in bounding_box(pixels)
    )
    return rows, columns


def _dilated(pixels: Flags, steps: int) -> Flags:
    grown, box = np.zeros_like(pixels), _box_around(pixels, steps)
    grown[box] = scipy.ndimage.maximum_filter(pixels[box], 2 * steps + 1)
    return grown


def _components_touching(pixels: Flags, body: Flags) -> Flags:
    """The connected components of `pixels` that share a side with `body`."""
    joined, box = np.zeros_like(pixels), _box_around(pixels, 1)
    seeds = scipy.ndimage.binary_dilation(body[box]) & pixels[box]
    joined[box] = scipy.ndimage.binary_propagation(seeds, _EIGHT_CONNECTED, pixels[box])
    return joined


def _thin_parts(shape: Flags) -> Flags:
    """Limbs and gaps so narrow that an approximate outline could lose them."""
    thin, box = np.zeros_like(shape), _box_around(shape, 3)
    for side in shape[box], ~shape[box]:
        core = scipy.ndimage.minimum_filter(side, 3)
        thin[box] |= side & ~scipy.ndimage.maximum_filter(core, 5)
    return thin

"""Changing the pixels that polygons cover, and only those of their edges that have to change.

Tools disagree on which pixels along an edge a polygon covers. So tracing the new shape afresh would
change pixels all round it for most of them, and only the old vertices themselves are safe.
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

_Spelling = TypeVar("_Spelling")

_TOLERANCE = 0.9  # pixels, by which a new edge may stray among the edited ones
_SAMPLES_PER_PIXEL, _MAX_SAMPLES_LOG = 4, 17  # along an old edge
_ATTEMPTS = 6
_SQUARE = np.ones((3, 3), bool)


def edit_polygons(
    polygons: Sequence[Points], removed: Flags, added: Flags, edited: Flags
) -> list[list[Points]]:
    """What becomes of each of `polygons`, and in one more list the pieces that are new.

    One that is untouched comes back as the same object. Outside `edited` every pixel is exact.
    """
    covers = [fill_polygons([each], added.shape) for each in polygons]
    added, results = added.copy(), []
    for number, (polygon, before) in enumerate(zip(polygons, covers, strict=True)):
        gained = _joined_to(added, before & ~removed)
        added &= ~gained
        if not (gained.any() or (before & removed).any()):
            results.append([polygon])
            continue
        loose = edited.copy()
        for other in covers[:number] + covers[number + 1 :]:  # no gap may open between them
            loose &= ~_grown(other, 2)
        results.append(_reshape(polygon, before, before & ~removed | gained, loose))
    return [*results, trace_polygons(added, edited)]


def trace_polygons(shape: Flags, loose: Flags | None = None) -> list[Points]:
    """Outline each piece of `shape`, exactly but for `loose` pixels. A slit leads to each hole."""
    fixed = np.ones_like(shape) if loose is None else ~loose | _thin_parts(shape)
    loops = [_simplify(np.vstack([c, c[:1]]), fixed)[:-1] for c in pixel_contours(shape, shape)]
    return _gather(loops, shape)


def join_polygons(polygons: Sequence[Points]) -> Points:
    """One polygon for separate ones, through slits of no width."""
    joined, *others = polygons
    for other in others:
        joined = _splice(joined, other, None)
    return joined


def point_speller(
    points: Points, written: Iterable[_Spelling], spell_new: Callable[[list[float]], _Spelling]
) -> Callable[[Points], list[_Spelling]]:
    """A function that spells a polygon's points, those among `points` as they were `written`."""
    known = dict(zip(map(tuple, points.tolist()), written, strict=True))
    return lambda polygon: [known.get(tuple(each)) or spell_new(each) for each in polygon.tolist()]


def _reshape(polygon: Points, before: Flags, after: Flags, loose: Flags) -> list[Points]:
    """Cut the outline where it enters the zone of the change, and link in the new stretches."""
    zone = _grown(before != after, 1)
    fixed = ~(loose & zone) | _thin_parts(after)
    for _ in range(_ATTEMPTS):
        old = list(_runs(*_sampled(polygon, zone), zone, inside=False))
        new = [
            run for c in pixel_contours(after, zone) for run in _runs(c, None, zone, inside=True)
        ]
        loops = [_tidied(loop, polygon, zone, fixed) for loop in _link(old + new)]
        pieces = _gather([loop for loop in loops if len(loop) > 2], after)
        if not (wrong := (fill_polygons(pieces, after.shape) != after) & fixed).any():
            return [_starting_as(piece, polygon) for piece in pieces]
        zone |= _grown(wrong, 2)
    return trace_polygons(after, loose & zone)


def _sampled(polygon: Points, zone: Flags) -> tuple[Points, Flags]:
    """The vertices with more points along the edges near `zone`, and which are the vertices."""
    rows, columns = bounding_box(zone)
    limit = np.array(zone.shape[::-1]) - 1
    pieces = []
    for start, end in zip(polygon, np.roll(polygon, -1, axis=0), strict=True):
        (left, top), (right, bottom) = np.sort([start, end], axis=0).clip(0, limit)
        is_near = left < columns.stop and right >= columns.start
        is_near &= top < rows.stop and bottom >= rows.start
        # Halvings, so that the points lie exactly on the edge.
        steps = np.log2(_SAMPLES_PER_PIXEL * np.abs(end - start).max() + 1) * is_near
        count = 2 ** min(int(np.ceil(steps)), _MAX_SAMPLES_LOG)
        pieces.append(start + np.arange(count)[:, None] / count * (end - start))
    is_vertex = np.concatenate([np.arange(len(piece)) == 0 for piece in pieces])
    return np.concatenate(pieces), is_vertex


def pixel_contours(shape: Flags, near: Flags) -> list[Points]:
    """Loops between the pixels' centres, which are right as far as the box of `near` reaches."""
    if not near.any():
        return []
    rows, columns = _box_around(near, 2)
    tracer = contourpy.contour_generator(z=np.pad(shape[rows, columns], 1), line_type="Separate")
    corner = columns.start - 0.5, rows.start - 0.5
    return [line[:-1] + corner for line in cast("list[Points]", tracer.lines(0.5))]


def _runs(loop: Points, is_vertex: Flags | None, zone: Flags, inside: bool) -> Iterator[Points]:
    """The stretches of `loop` on one side of `zone`. A whole loop ends on its first point."""
    is_kept = _at(zone, loop) == inside
    is_vertex = np.ones(len(loop), bool) if is_vertex is None else is_vertex
    if is_kept.all():
        yield np.vstack([loop[is_vertex], loop[:1]])
        return
    order = np.roll(np.arange(len(loop)), -int(is_kept.argmin()))
    for run in np.split(order, np.flatnonzero(np.diff(is_kept[order])) + 1):
        if is_kept[run[0]]:
            yield loop[np.r_[run[0], run[1:-1][is_vertex[run[1:-1]]], run[-1]]]


def _link(runs: list[Points]) -> Iterator[Points]:
    """Join the ends of `runs` in pairs, the nearest first, and yield the loops that this makes."""
    ends = np.reshape([run[[0, -1]] for run in runs], (-1, 2))
    gaps = scipy.spatial.distance.pdist(ends)
    pairs, partners = list(combinations(range(len(ends)), 2)), dict[int, int]()
    for one, other in (pairs[n] for n in np.argsort(gaps, kind="stable")):
        if one not in partners and other not in partners:
            partners[one], partners[other] = other, one
    unused = set(range(len(runs)))
    while unused:
        end, loop = 2 * min(unused), []
        while end // 2 in unused:
            unused.remove(end // 2)
            loop.append(runs[end // 2][:: -1 if end % 2 else 1])
            end = partners[end ^ 1]
        yield np.concatenate(loop)


def _tidied(loop: Points, polygon: Points, zone: Flags, fixed: Flags) -> Points:
    """`loop` with the old vertices that it has, and few points between them."""
    old = set(map(tuple, polygon[~_at(zone, polygon)].tolist()))
    loop = loop[:-1] if np.array_equal(loop[0], loop[-1]) else loop
    pins = [row for row, point in enumerate(loop.tolist()) if tuple(point) in old] or [0]
    twice = np.vstack([loop, loop])
    spans = zip(pins, [*pins[1:], pins[0] + len(loop)], strict=True)
    return np.concatenate([_simplify(twice[a : b + 1], fixed)[:-1] for a, b in spans])


def _simplify(path: Points, fixed: Flags) -> Points:
    """Douglas and Peucker's method, but no short cut may pass over the centre of a fixed pixel."""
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
            is_kept[middle := first + 1 + int(distances.argmax())] = True
            spans += [(first, middle), (middle, last)]
    return np.asarray(path[is_kept])


def _encloses_any(path: Points, pixels: Flags) -> bool:
    left, top = np.floor(path.min(axis=0)).clip(0, pixels.shape[::-1]).astype(int)
    right, bottom = np.ceil(path.max(axis=0)).clip(0, pixels.shape[::-1]).astype(int)
    centres = np.arange(top, bottom) + 0.5, np.arange(left, right) + 0.5
    inside = inside_polygons([np.vstack([path, path[:1]])], *centres)
    return bool((inside & pixels[top:bottom, left:right]).any())


def _gather(loops: list[Points], shape: Flags) -> list[Points]:
    """Give each loop that is a hole to the one around it."""
    loops = sorted((loop for loop in loops if len(loop) > 2), key=_area, reverse=True)
    pieces: list[Points] = []
    for loop in loops:
        x, y = loop[len(loop) // 2]
        closed = (np.vstack([piece, piece[:1]]) for piece in pieces)
        is_in = [inside_polygons([each], np.array([y]), np.array([x])).item() for each in closed]
        if any(is_in):
            pieces[is_in.index(True)] = _splice(pieces[is_in.index(True)], loop, shape)
        else:
            pieces.append(loop)
    return pieces


def _splice(outer: Points, inner: Points, within: Flags | None) -> Points:
    """Lead a slit from a vertex to `inner` and back. Some tools draw it, so it stays `within`."""
    lengths = scipy.spatial.distance.cdist(outer, inner)
    nearest = lengths.argmin(axis=1)
    order = np.argsort(lengths.min(axis=1))

    def is_hidden(row: int) -> bool:
        slit = np.linspace(outer[row], inner[nearest[row]], int(lengths[row].min()) + 2)[1:-1]
        return within is None or bool(_at(within, slit[1:-1]).all())

    row = next(filter(is_hidden, order), order[0])
    turned = np.roll(inner, -nearest[row], axis=0)
    return np.vstack([outer[: row + 1], turned, turned[:1], outer[row:]])


def _starting_as(piece: Points, polygon: Points) -> Points:
    """`piece`, beginning with the first of the old vertices that it has."""
    rows = {point: row for row, point in reversed(list(enumerate(map(tuple, piece.tolist()))))}
    first = next((rows[point] for point in map(tuple, polygon.tolist()) if point in rows), 0)
    return np.roll(piece, -first, axis=0)


def _area(loop: Points) -> float:
    return abs(signed_area(np.vstack([loop, loop[:1]])))


def _at(pixels: Flags, points: Points) -> Flags:
    """The pixel under each of `points`, or for one outside the picture the nearest."""
    columns, rows = np.floor(points).clip(0, np.array(pixels.shape[::-1]) - 1).astype(int).T
    return np.asarray(pixels[rows, columns])


def _box_around(pixels: Flags, margin: int) -> tuple[slice, slice]:
    rows, columns = (slice(max(s.start - margin, 0), s.stop + margin) for s in bounding_box(pixels))
    return rows, columns


def _grown(pixels: Flags, steps: int) -> Flags:
    grown, box = np.zeros_like(pixels), _box_around(pixels, steps)
    grown[box] = scipy.ndimage.maximum_filter(pixels[box], 2 * steps + 1)
    return grown


def _joined_to(pixels: Flags, body: Flags) -> Flags:
    """The pieces of `pixels` that share a side with `body`."""
    joined, box = np.zeros_like(pixels), _box_around(pixels, 1)
    seeds = scipy.ndimage.binary_dilation(body[box]) & pixels[box]
    joined[box] = scipy.ndimage.binary_propagation(seeds, _SQUARE, pixels[box])
    return joined


def _thin_parts(shape: Flags) -> Flags:
    """Limbs and gaps that are so narrow that a looser outline would lose them."""
    thin, box = np.zeros_like(shape), _box_around(shape, 3)
    for side in shape[box], ~shape[box]:
        core = scipy.ndimage.minimum_filter(side, 3)
        thin[box] |= side & ~scipy.ndimage.maximum_filter(core, 5)
    return thin

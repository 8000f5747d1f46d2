"""A sketch's lines: from the ink in a picture, and to and from the figure that stores them."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import scipy  # which loads its submodules on first use
import shapely

from shapebm.arrays import Flags, Points, grown
from shapebm.resampling import bounding_box, resize_by_area
from shapebm.rigging.figure import Figure, simplify_path
from shapebm.rigging.tracing import skeleton_of

_TRACING_SIDE = 256  # pixels; a larger figure is shrunk before its lines are thinned
_TOLERANCE = 0.8  # how many of those pixels a line may be from the middle of the ink
_BLOT = 3  # ink thicker than this many pen radii is a filled area, whose outline is traced
# A speck is shorter than the first share of the longest stroke, and further than the second from
# any stroke.
_DUST, _DUST_GAP = 0.025, 0.08
_SEPARATION = 0.1  # the least gap between two figures, as a share of the sketch's shorter side
_RING_GAP = 0.02  # half the largest gap in a ring, as a share of the sketch's size
_ROUNDNESS = 0.85  # the least circularity of a ring; a circle has 1, and a triangle at most 0.6
_CORNERS = np.ones((3, 3), bool)

_STEPS = (0, 1), (1, 0), (0, -1), (-1, 0)
_DIAGONALS = (1, 1), (1, -1), (-1, 1), (-1, -1)

_Pixel = tuple[int, int]


def lines_of(figure: Figure) -> list[Points]:
    """The lines that `figure` stores: runs of consecutive bones, each starting at the last's
    end."""
    paths: list[list[int]] = []
    for start, end in figure.bones:
        if paths and paths[-1][-1] == start:
            paths[-1].append(end)
        else:
            paths.append([start, end])
    return [figure.points[path] for path in paths]


def figure_of_lines(lines: Sequence[Points]) -> Figure:
    """Store `lines` as a figure, the inverse of `lines_of`. The lines share no joints."""
    ends = np.cumsum([0, *map(len, lines)]).tolist()
    bones = [bone for first, stop in pairwise(ends) for bone in pairwise(range(first, stop))]
    return Figure.from_arrays(np.concatenate([np.zeros((0, 2)), *lines]), bones)


def touching_groups(lines: Sequence[Points], gap: float) -> list[list[Points]]:
    """Group `lines` into connected components, in which lines within `gap` are connected."""
    paths = np.array([shapely.LineString(line) for line in lines])
    touches = shapely.dwithin(paths[:, None], paths, gap)
    count, numbers = scipy.sparse.csgraph.connected_components(touches)
    groups: list[list[Points]] = [[] for _ in range(count)]
    for line, number in zip(lines, numbers, strict=True):
        groups[number].append(line)
    return groups


def has_ring(lines: Sequence[Points]) -> bool:
    """Whether `lines` enclose a round area, such as a head. Crossed limbs enclose only slivers."""
    size = float(np.ptp(np.concatenate(lines), axis=0).max())
    ink = shapely.MultiLineString(list(lines)).buffer(_RING_GAP * size, quad_segs=2)
    holes = [shapely.Polygon(hole) for part in shapely.get_parts(ink) for hole in part.interiors]
    return any(4 * math.pi * hole.area > _ROUNDNESS * hole.length**2 for hole in holes)


def separate_sketches(sketch: Figure) -> list[Figure]:
    gap = _SEPARATION * float(np.ptp(sketch.points, axis=0).min())
    return [figure_of_lines(group) for group in touching_groups(lines_of(sketch), gap)]


def evenly_divided(line: Points, step: float) -> Points:
    """Points along `line`, no further apart than `step`."""
    travelled = np.append(0, np.hypot(*np.diff(line, axis=0).T).cumsum())
    places = np.linspace(0, travelled[-1], 2 + int(travelled[-1] / step))
    return np.column_stack([np.interp(places, travelled, axis) for axis in line.T])


def without_dust(picture: Flags) -> Flags:
    pieces, _ = scipy.ndimage.label(picture, _CORNERS)
    boxes = scipy.ndimage.find_objects(pieces)
    lengths = np.array([0, *(max(span.stop - span.start for span in box) for box in boxes)])
    is_stroke = lengths >= _DUST * lengths.max()
    strokes: Flags = is_stroke[pieces]
    if not is_stroke[1:].all():  # a faint line breaks into short pieces, which lie near each other
        near = scipy.ndimage.maximum_filter(strokes, 1 + int(2 * _DUST_GAP * lengths.max()))
        strokes = scipy.ndimage.binary_propagation(near & picture, _CORNERS, picture)
    return strokes


def lines_of_ink(ink: Flags) -> list[Points]:
    """The centre lines of the mask `ink`, which must not be empty, in its pixel coordinates."""
    rows, columns = box = bounding_box(ink)
    sides = np.array(ink[box].shape)
    small = np.ceil(sides / math.ceil(sides.max() / _TRACING_SIDE)).astype(int)
    strokes = np.pad(resize_by_area(ink[box], (small[0], small[1])) > 1e-4, 1)
    depth = scipy.ndimage.distance_transform_edt(strokes)
    pen = float(np.median(depth[skeleton_of(strokes)]))
    blots = grown(depth > _BLOT * pen, round((_BLOT - 2) * pen)) & (depth > 2 * pen)
    paths = lines_of_skeleton(skeleton_of(strokes & ~blots))
    lines = [np.array(simplify_path(list(map(tuple, path - 1)), _TOLERANCE)) for path in paths]
    return [line * (sides / small)[::-1] + (columns.start, rows.start) for line in lines]


def lines_of_skeleton(skeleton: Flags) -> list[Points]:
    """The paths between the skeleton's forks and ends, and its loops, through pixel centres."""
    pixels = {(x, y) for y, x in np.argwhere(skeleton).tolist()}
    links = {pixel: _linked(pixel, pixels) for pixel in sorted(pixels)}
    stops = {pixel for pixel, others in links.items() if len(others) != 2}
    paths = [[pixel, pixel] for pixel, others in links.items() if not others]
    for start in [*sorted(stops), *links]:
        while links[start]:
            path = [start]
            while links[path[-1]] and (len(path) == 1 or path[-1] not in stops):
                step = links[path[-1]].pop()
                links[step].remove(path[-1])
                path.append(step)
            paths.append(path)
    return [np.array(path) + 0.5 for path in paths]


def _linked(pixel: _Pixel, pixels: set[_Pixel]) -> list[_Pixel]:
    """The neighbours of `pixel`, except diagonal ones that it also reaches through another."""
    x, y = pixel
    diagonals = [(i, j) for i, j in _DIAGONALS if not {(x + i, y), (x, y + j)} & pixels]
    return [(x + i, y + j) for i, j in (*_STEPS, *diagonals) if (x + i, y + j) in pixels]

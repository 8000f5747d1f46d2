"""A mask's outline as polygons whose vertices can be moved.

The polygons only approximate the pixels. So each edge stores the exact stretch of outline that it
replaces, and moving a vertex changes the mask only along its two edges.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from shapebm.arrays import Points
from shapebm.canvas.frame import widen_box
from shapebm.editing.patch import Patch
from shapebm.editing.raster import Raster
from shapebm.masks.editable.polygons import pixel_contours
from shapebm.masks.readers.regions import fill_polygons
from shapebm.rasterising import signed_area
from shapebm.resampling import bounding_box

_PATCH_MARGIN = 4


@dataclass(frozen=True, eq=False)
class Ring:
    """The outline of one piece, or of one hole."""

    stretches: tuple[Points, ...]  # each runs from a vertex up to, but excluding, the next
    is_hole: bool

    @property
    def vertices(self) -> Points:
        return np.array([stretch[0] for stretch in self.stretches])

    def with_vertex(self, grip: "Grip", point: Points) -> Self:
        """This ring with the gripped vertex at `point`, or with a new one on the gripped edge."""
        first = grip.number if grip.is_edge else grip.number - 1
        turned = [*self.stretches[first:], *self.stretches[:first]]
        rest = turned[1:] if grip.is_edge else turned[2:]
        return replace(self, stretches=(turned[0][:1], point[None], *rest))

    def patch_from(self, before: "Ring", canvas: tuple[int, int]) -> Patch | None:
        """The patch that replaces the ring `before` with this ring in a mask."""
        old, new = (fill_polygons([np.vstack(ring.stretches)], canvas) for ring in (before, self))
        if not (changed := old != new).any():
            return None
        box = widen_box(bounding_box(changed), _PATCH_MARGIN, canvas)
        return Patch(box, changed[box], (new[box] != self.is_hole).astype(np.float32))


class Grip(NamedTuple):
    """A vertex of a ring, or the edge that begins there."""

    ring: Ring
    number: int
    is_edge: bool


def rings_of(shape: Raster, tolerance: float) -> list[Ring]:
    """Approximate each outline and each hole of `shape` with a polygon.

    tolerance: the pixels by which an edge may deviate from the outline.
    """
    from skimage.measure import approximate_polygon

    pixels, (top, _, left, _) = shape.cropped != 0, shape.bounds
    contours = [each + np.array([left, top]) for each in pixel_contours(pixels, pixels)]
    areas = [signed_area(np.vstack([each, each[:1]])) for each in contours]
    outer = max(areas, key=abs, default=0)  # holes run the other way round
    rings = []
    for contour, area in zip(contours, areas, strict=True):
        # The first point is always a vertex, so it should be at a corner.
        farthest = np.linalg.norm(contour - contour.mean(axis=0), axis=1).argmax()
        turned = np.roll(contour, -farthest, axis=0)
        kept = approximate_polygon(np.vstack([turned, turned[:1]]), tolerance)[:-1]
        rows = {point: row for row, point in enumerate(map(tuple, turned.tolist()))}
        ends = [*(rows[point] for point in map(tuple, kept.tolist())), len(turned)]
        if len(kept) > 2:
            stretches = tuple(turned[start:stop] for start, stop in pairwise(ends))
            rings.append(Ring(stretches, is_hole=area * outer < 0))
    return rings


def grip_at(rings: list[Ring], point: Points, reach: float) -> Grip | None:
    """The nearest vertex within `reach` of `point`, or else the nearest edge."""
    found: list[tuple[float, Grip]] = []
    for ring in rings:
        starts = ring.vertices
        edges = np.roll(starts, -1, axis=0) - starts
        along = ((point - starts) * edges).sum(axis=1) / (edges**2).sum(axis=1).clip(min=1e-9)
        on_edges = starts + along.clip(0, 1)[:, None] * edges
        for is_edge, places in (False, starts), (True, on_edges):
            distances = np.linalg.norm(places - point, axis=1)
            if distances.min() <= reach:
                found.append((distances.min(), Grip(ring, int(distances.argmin()), is_edge)))
    if not found:
        return None
    on_vertices = [(distance, grip) for distance, grip in found if not grip.is_edge]
    _, nearest = min(on_vertices or found, key=lambda pair: pair[0])
    return nearest

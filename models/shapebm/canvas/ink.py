"""Ink: strokes that add to the finished shape, erase from it or smooth it, bypassing the model."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any, Self

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Floats, Points, smoothstep
from shapebm.canvas.frame import Box
from shapebm.errors import ShapeBMError

MAX_POINTS = 20_000  # of one stroke
_MAX_RADIUS, _MAX_COORDINATE = 1_000, 1_000_000

_TAPER_LENGTH = 8.0  # in radii
_MAX_TAPERED = 0.45  # share of the stroke's length, at each end
_MIN_RADIUS = 0.35
_STEADYING = 0.5  # radii along the stroke, over which the tremor of a hand or a mouse is averaged
_MIN_STEADYING = 3.0  # pixels
_SMOOTHING = 0.3  # the blur of the smoothing brush, in radii


class InkKind(StrEnum):
    PEN = "pen"
    ERASER = "eraser"
    SMOOTH = "smooth"


@dataclass(frozen=True)
class InkStroke:
    """One stroke as the pointer gave it, in canvas pixels."""

    kind: InkKind
    points: tuple[tuple[float, float, float], ...]  # x, y, and the radius at that pressure
    tapers: bool = False

    @classmethod
    def from_json(cls, stored: Any) -> Self:
        """Read what `dataclasses.asdict` wrote.

        Damaged data raises `ShapeBMError`, or one of the errors in `MALFORMED`.
        """
        points = tuple((float(x), float(y), float(radius)) for x, y, radius in stored["points"])
        if not 0 < len(points) <= MAX_POINTS or not all(
            abs(x) + abs(y) < _MAX_COORDINATE and 0 < radius <= _MAX_RADIUS
            for x, y, radius in points
        ):
            raise ShapeBMError("it is damaged (ink)")
        return cls(InkKind(stored["kind"]), points, bool(stored["tapers"]))

    def extended(self, x: float, y: float, radius: float) -> Self:
        point = round(x, 2), round(y, 2), round(max(radius, _MIN_RADIUS), 2)
        is_new = len(self.points) < MAX_POINTS and self.points[-1:] != (point,)
        return replace(self, points=(*self.points, point)) if is_new else self

    def moved(self, move: Callable[[Points], Points]) -> Self:
        points = np.array(self.points)
        radii = points[:, 2:].clip(_MIN_RADIUS, _MAX_RADIUS)
        moved = np.hstack([move(points[:, :2]), radii]).round(2).tolist()
        return replace(self, points=tuple(map(tuple, moved)))

    @cached_property
    def discs(self) -> Points:
        """The path as it is drawn, steadied and tapered: [n, 3], with x, y and the radius."""
        points = np.array(self.points, np.float64)
        steps = np.linalg.norm(np.diff(points[:, :2], axis=0), axis=1)
        travelled = np.concatenate([[0], steps.cumsum()])
        length, widest = float(travelled[-1]), float(points[:, 2].max())
        if length < 1:
            widest_point = points[points[:, 2].argmax()]
            return np.array([widest_point, widest_point])
        step = max(_STEADYING * widest, _MIN_STEADYING) / 1.5
        along = np.linspace(0, length, 2 + math.ceil(length / step))
        path = np.stack([np.interp(along, travelled, values) for values in points.T], axis=1)
        for _ in range(4):  # the ends stay where they are
            path[1:-1] += (path[:-2] + path[2:] - 2 * path[1:-1]) / 4
        if self.tapers:
            taper = min(_TAPER_LENGTH * widest, _MAX_TAPERED * length)
            rise = (np.minimum(along, length - along) / taper).clip(max=1)
            # A stroke hardly longer than it is wide is a dot, and keeps its size.
            strength = min(max(length / (2 * widest) - 0.5, 0), 1)
            path[:, 2] *= 1 - strength * (1 - rise) ** 2
        path[:, 2] = path[:, 2].clip(min=_MIN_RADIUS)
        return path


def lay_ink_over(covered: Floats, strokes: Sequence[InkStroke]) -> Floats:
    """Apply `strokes` in order to the share of each canvas pixel that is in the shape."""
    covered = covered.copy()
    for stroke in strokes:
        widest = float(stroke.discs[:, 2].max())
        box, depth = _depth_within(stroke, covered.shape)
        if not (region := covered[box]).size:
            continue
        if stroke.kind is InkKind.PEN:
            np.maximum(region, (0.5 + depth).clip(0, 1), out=region)
        elif stroke.kind is InkKind.ERASER:
            np.minimum(region, (0.5 - depth).clip(0, 1), out=region)
        else:
            _smooth(region, (2 * depth / widest).clip(0, 1), _SMOOTHING * widest)
    return covered


def _smooth(region: Floats, weight: Floats, blur: float) -> None:
    """Move the outline in `region` toward that of its blurred copy, in place, by `weight`."""
    # Near an edge, a blurred picture rises in proportion to the distance from it.
    rough, smooth = (
        math.sqrt(2 * math.pi) * sigma * (scipy.ndimage.gaussian_filter(region, sigma) - 0.5)
        for sigma in (max(blur / 3, 0.5), max(blur, 0.5))
    )
    moved = (0.5 + rough + smoothstep(weight) * (smooth - rough)).clip(0, 1)
    region += (8 * weight).clip(max=1) * (moved - region)


def _box_around(discs: Points, more: float, size: tuple[int, ...]) -> Box:
    reach = discs[:, 2:] + more
    left, top = np.floor((discs[:, :2] - reach).min(axis=0)).clip(0, size[::-1]).astype(int)
    right, bottom = np.ceil((discs[:, :2] + reach).max(axis=0)).clip(0, size[::-1]).astype(int)
    return slice(int(top), int(bottom)), slice(int(left), int(right))


@lru_cache(maxsize=128)
def _depth_within(stroke: InkStroke, canvas: tuple[int, ...]) -> tuple[Box, Floats]:
    """A box around `stroke`, and each pixel's depth inside the stroke; -1 if well outside."""
    discs = stroke.discs
    rows, columns = box = _box_around(discs, discs[:, 2].max() + 1, canvas)
    depth = np.full((rows.stop - rows.start, columns.stop - columns.start), -1, np.float32)
    for start, end in pairwise(discs - (columns.start, rows.start, 0)):
        near = _box_around(np.array([start, end]), 1, depth.shape)
        ys, xs = np.ogrid[near]
        across, down, (dx, dy, growth) = xs + 0.5 - start[0], ys + 0.5 - start[1], end - start
        along = ((across * dx + down * dy) / max(dx * dx + dy * dy, 1e-9)).clip(0, 1)
        inside = start[2] + along * growth - np.hypot(across - along * dx, down - along * dy)
        np.maximum(depth[near], inside, out=depth[near], casting="same_kind")
    return box, depth

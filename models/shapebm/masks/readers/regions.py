"""Named regions of a picture, as annotation tools store them, and the masks that they make."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from shapebm.arrays import Flags, Points
from shapebm.errors import ShapeBMError
from shapebm.masks import limits
from shapebm.masks.entries import Kind, RawMask
from shapebm.masks.options import Label, Parts
from shapebm.rasterising import inside_polygons

Size: TypeAlias = tuple[int, int]

_FURTHEST = 1e9
_MAX_CROSSINGS = 50_000_000


@dataclass(frozen=True)
class Region:
    aliases: tuple[Label, ...]  # its category's name, and id if it has one
    pixels: Callable[[], Flags]
    is_hole: bool = False


def checked_points(values: ArrayLike, least: int = 3) -> Points:
    try:
        points = np.asarray(values, np.float64)
    except (ValueError, TypeError):
        points = np.array([np.nan])
    if points.size % 2 or not (np.abs(points) < _FURTHEST).all():
        raise ShapeBMError("its points are not pairs of numbers")
    if points.size < 2 * least:
        raise ShapeBMError(f"its outline has fewer than {least} points")
    return points.reshape(-1, 2)


def checked_size(height: object, width: object) -> Size:
    try:
        size = int(float(str(height))), int(float(str(width)))
    except (ValueError, OverflowError) as error:
        raise ShapeBMError("its picture has no height and width") from error
    limits.check_pixels(*size)
    return size


def fill_polygons(polygons: Iterable[Points], size: Size) -> Flags:
    """Find the pixels whose centres lie inside any of `polygons`, each by the even-odd rule."""
    limits.check_pixels(*size)
    pixels = np.zeros(size, bool)
    for points in polygons:
        closed = np.vstack([points, points[:1]])
        if np.abs(np.diff(closed[:, 1].clip(0, size[0]))).sum() > _MAX_CROSSINGS:
            raise ShapeBMError("its outline is too intricate")
        left, top = np.floor(points.min(axis=0)).clip(0, size[::-1]).astype(int)
        right, bottom = np.ceil(points.max(axis=0)).clip(0, size[::-1]).astype(int)
        rows, columns = np.arange(top, bottom) + 0.5, np.arange(left, right) + 0.5
        pixels[top:bottom, left:right] |= inside_polygons([closed], rows, columns)
    return pixels


def painted(regions: Iterable[Region], size: Size, parts: Parts | None = None) -> RawMask:
    """Later regions cover earlier ones. Without `parts`, all are one shape."""
    labels = np.zeros(size, np.uint8)
    for region in regions:
        number = parts.number(*region.aliases) if parts else 1
        if number or region.is_hole:
            labels[region.pixels()] = 0 if region.is_hole else number
    return RawMask(labels, Kind.DRAWN)

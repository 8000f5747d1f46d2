"""Named regions of a picture, as annotation tools store them, and the masks that they make."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from shapebm.arrays import Flags, Points
from shapebm.errors import ShapeBMError
from shapebm.masks import limits
from shapebm.masks.entries import MaskEncoding, RawMask
from shapebm.masks.options import LabelGroups, SourceLabel
from shapebm.rasterising import inside_polygons

PictureSize: TypeAlias = tuple[int, int]

_MAX_COORDINATE = 1e9
_MAX_CROSSINGS = 50_000_000


@dataclass(frozen=True)
class AnnotatedRegion:
    aliases: tuple[SourceLabel, ...]  # its category's name, and id if it has one
    pixels: Callable[[], Flags]
    is_hole: bool = False


def checked_points(values: ArrayLike, minimum: int = 3) -> Points:
    try:
        points = np.asarray(values, np.float64)
    except (ValueError, TypeError):
        points = np.array([np.nan])
    if points.size % 2 or not (np.abs(points) < _MAX_COORDINATE).all():
        raise ShapeBMError("its points are not pairs of numbers")
    if points.size < 2 * minimum:
        raise ShapeBMError(f"its outline has fewer than {minimum} points")
    return points.reshape(-1, 2)


def checked_size(height: object, width: object) -> PictureSize:
    try:
        size = int(float(str(height))), int(float(str(width)))
    except (ValueError, OverflowError) as error:
        raise ShapeBMError("its picture has no height and width") from error
    limits.check_pixels(*size)
    return size


def fill_polygons(polygons: Iterable[Points], size: PictureSize) -> Flags:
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


def paint_regions(
    regions: Iterable[AnnotatedRegion], size: PictureSize, parts: LabelGroups | None = None
) -> RawMask:
    """Paint a label map, later regions over earlier ones. Without `parts`, all are one shape."""
    labels = np.zeros(size, np.uint8)
    for region in regions:
        number = parts.number(*region.aliases) if parts else 1
        if number or region.is_hole:
            labels[region.pixels()] = 0 if region.is_hole else number
    return RawMask(labels, MaskEncoding.DRAWN)

"""The geometry that annotation formats share: checking outlines and rasterising regions."""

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

PictureSize: TypeAlias = tuple[int, int]  # height and width

_MAX_COORDINATE = 1e9
_MAX_CROSSINGS = 50_000_000  # of an outline with pixel rows; this bounds the time to fill it
_ELLIPSE_POINTS = 360


@dataclass(frozen=True)
class AnnotatedRegion:
    """A labelled area of a picture. `pixels` rasterises it; a hole erases earlier regions."""

    aliases: tuple[SourceLabel, ...]  # its category's name, and id if it has one
    pixels: Callable[[], Flags]
    is_hole: bool = False


def checked_points(values: ArrayLike, minimum: int = 3) -> Points:
    """Convert coordinates to [n, 2]. Raises unless they are at least `minimum` valid points."""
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


def fill_outline(points: ArrayLike, size: PictureSize) -> Flags:
    """Validate and rasterise one polygon, whose coordinates are as a file gives them."""
    return fill_polygons([checked_points(points)], size)


def rectangle_points(corners: Points) -> Points:
    (left, top), (right, bottom) = corners.min(axis=0), corners.max(axis=0)
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]])


def ellipse_points(centre: Points, radii: ArrayLike) -> Points:
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_POINTS, endpoint=False)
    return np.asarray(centre + np.stack([np.cos(angles), np.sin(angles)], axis=1) * radii)


def rotated_about(points: Points, centre: Points, degrees: float) -> Points:
    """Rotate `points` about `centre`, clockwise on screen, where y points down."""
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.asarray(centre + (points - centre) @ np.array([[cosine, sine], [-sine, cosine]]))


def paste_bitmap(bitmap: Flags, corner: tuple[int, int], size: PictureSize) -> Flags:
    """A picture of `size` with `bitmap` at `corner`, x then y. What lies outside is dropped."""
    rows, columns = np.nonzero(bitmap) + np.array(corner[::-1])[:, None]
    within = (rows >= 0) & (rows < size[0]) & (columns >= 0) & (columns < size[1])
    pixels = np.zeros(size, bool)
    pixels[rows[within], columns[within]] = True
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

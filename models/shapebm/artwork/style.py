"""The choices that every kind of export shares."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple, Self

import numpy as np
from PIL import ImageColor

from shapebm.arrays import Points
from shapebm.artwork.silhouette import Silhouette, corners_of_shapes
from shapebm.artwork.timing import Timing
from shapebm.errors import ShapeBMError
from shapebm.masks.limits import MAX_PIXELS

MAX_EXPORT_SIDE = 16_000

_MIN_DEFAULT_SIDE = 512
_CROP_MARGIN = 0.02  # of the longer side
_PIXELS_PER_UNIT = {"px": 1, "mm": 96 / 25.4, "cm": 96 / 2.54, "in": 96}  # as CSS defines them
_LENGTH = re.compile(r"(-?\d*\.?\d+)\s*(px|mm|cm|in|)")
_NO_BACKGROUND = ("transparent", "none")


class PartStyle(StrEnum):
    """How a shape of several parts is drawn."""

    COLOURED = "coloured"
    INDEXED = "indexed"  # in a PNG, each pixel is its part's number; so edges are hard
    JOINED = "joined"  # one silhouette


class Layout(StrEnum):
    """How several pictures share a PNG."""

    GRID = "grid"
    STRIP = "strip"  # one row
    ANIMATED = "animated"  # as an APNG


class Unit(StrEnum):
    """The unit of a picture's width and height, as SVG writes it."""

    PIXEL = "px"
    MILLIMETRE = "mm"
    CENTIMETRE = "cm"
    INCH = "in"

    @property
    def pixels(self) -> float:
        return _PIXELS_PER_UNIT[self]


class Size(NamedTuple):
    width: float | None
    height: float | None
    unit: Unit


@dataclass(frozen=True)
class Style:
    """The size, colours and cropping of an exported picture."""

    height: float | None = None  # in `unit`; a missing side follows from the other
    width: float | None = None
    colour: str = "#000000"
    background: str | None = None  # None is transparent
    crop: bool = False
    remove_specks: bool = False
    parts: PartStyle = PartStyle.COLOURED
    layout: Layout = Layout.GRID
    timing: Timing | None = None  # None for pictures that are not an animation
    unit: Unit = Unit.PIXEL

    def __post_init__(self) -> None:
        least, most = 1 / self.unit.pixels, MAX_EXPORT_SIDE / self.unit.pixels
        if not all(side is None or least <= side <= most for side in (self.height, self.width)):
            unit = "pixels" if self.unit is Unit.PIXEL else self.unit
            raise ShapeBMError(
                f"a side of a picture must be from {least:.2g} to {int(most):,} {unit}"
            )
        for colour in self.colour, self.background or "white":
            parse_colour(colour)

    def in_pixels(self) -> Self:
        """This style with its size in whole pixels."""
        width = None if self.width is None else round(self.width * self.unit.pixels)
        height = None if self.height is None else round(self.height * self.unit.pixels)
        return replace(self, width=width, height=height, unit=Unit.PIXEL)

    def arrange(self, silhouettes: Sequence[Silhouette]) -> list[Silhouette]:
        """Crop and scale all silhouettes alike to one `picture_size`, so that they line up."""
        if self.parts is PartStyle.JOINED:
            silhouettes = [silhouette.without_parts() for silhouette in silhouettes]
        if self.remove_specks:
            silhouettes = [silhouette.without_specks() for silhouette in silhouettes]
        least, greatest = self._common_corners(silhouettes)
        size = np.array(self.picture_size(*(greatest - least)))
        # A canvas of another aspect ratio gets margins. The shape is never stretched.
        reach = size * ((greatest - least) / size).max() / 2
        corners = (least + greatest) / 2 + np.array([-reach, reach])
        return [s.cropped(corners).stretched(*size.tolist()) for s in silhouettes]

    def picture_size(self, width: float, height: float) -> tuple[float, float]:
        """The picture's width and height in pixels, for a canvas of this size.

        They are whole numbers, unless the unit is a physical one, in which they are exact.
        """
        scale = max(1, _MIN_DEFAULT_SIDE / max(width, height))
        if self.width:
            scale = self.width / width
        elif self.height:
            scale = self.height / height
        across, down = self.width or width * scale, self.height or height * scale
        if self.unit is Unit.PIXEL:
            return max(1, round(across)), max(1, round(down))
        return across * self.unit.pixels, down * self.unit.pixels

    def _common_corners(self, silhouettes: Sequence[Silhouette]) -> Points:
        if not self.crop:
            return np.array([(0, 0), np.max([s.size for s in silhouettes], axis=0)], np.float64)
        corners = corners_of_shapes(silhouettes)
        margin = _CROP_MARGIN * np.ptp(corners, axis=0).max()
        return np.array([corners[0] - margin, corners[1] + margin])


def parse_size(width: str | None, height: str | None) -> Size:
    """Read sides such as 512, 100mm or 2.5in."""
    sides: list[float | None] = []
    units = set[Unit]()
    for text in width, height:
        if text is None:
            sides.append(None)
            continue
        if not (match := _LENGTH.fullmatch(text.strip().lower())):
            raise ShapeBMError(f"{text!r} is not a size; try 512, or for an SVG 100mm or 2.5in")
        side, unit = float(match[1]), Unit(match[2] or Unit.PIXEL)
        if unit is Unit.PIXEL and not side.is_integer():
            raise ShapeBMError(f"{text!r} is not a whole number of pixels")
        sides.append(side)
        units.add(unit)
    if len(units) > 1:
        raise ShapeBMError("give the width and the height in the same unit")
    return Size(sides[0], sides[1], units.pop() if units else Unit.PIXEL)


def parse_background(text: str) -> str | None:
    """The colour `text`, or None for "transparent" and for a fully transparent colour."""
    if text.strip().lower() in _NO_BACKGROUND:
        return None
    parse_colour(text)
    return None if ImageColor.getrgb(text)[3:] == (0,) else text


def parse_colour(colour: str) -> tuple[int, ...]:
    try:
        return ImageColor.getrgb(colour)[:3]
    except ValueError as error:
        raise ShapeBMError(f"{colour!r} is not a colour; try black or '#1f6fc5'") from error


def check_export_pixels(count: float, limit: int = MAX_PIXELS) -> None:
    if count > limit:
        raise ShapeBMError(
            f"that would be {count:,.0f} pixels, and the limit is {limit:,}; choose a smaller size"
        )

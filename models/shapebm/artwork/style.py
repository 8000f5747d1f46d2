"""The choices that every kind of export shares."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from PIL import ImageColor

from shapebm.arrays import Points
from shapebm.artwork.silhouette import Silhouette
from shapebm.errors import ShapeBMError
from shapebm.masks.limits import MAX_PIXELS

MAX_EXPORT_SIDE = 16_000

_MIN_DEFAULT_SIDE = 512
_CROP_MARGIN = 0.02  # of the longer side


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


class Timing(NamedTuple):
    """How pictures play as an animation."""

    frame_rate: float = 1000 / 60
    loops: bool = True
    name: str = "animation"  # for the tag in a sheet's index

    def durations(self, count: int, step: int = 1) -> list[int]:
        """Milliseconds in multiples of `step`, rounded so that errors do not add up."""
        ends = np.rint(np.arange(count + 1) * 1000 / self.frame_rate / step).astype(int)
        return [step * max(each, 1) for each in np.diff(ends).tolist()]


@dataclass(frozen=True)
class Style:
    """The size, colours and cropping of an exported picture."""

    height: int | None = None  # in pixels; a missing side follows from the other
    width: int | None = None
    colour: str = "#000000"
    background: str | None = None  # transparent, or in a GIF white
    crop: bool = False
    remove_specks: bool = False
    parts: PartStyle = PartStyle.COLOURED
    layout: Layout = Layout.GRID
    timing: Timing | None = None  # None for pictures that are no animation

    def __post_init__(self) -> None:
        sides = self.height, self.width
        if not all(side is None or 1 <= side <= MAX_EXPORT_SIDE for side in sides):
            raise ShapeBMError(f"a side of a picture must be from 1 to {MAX_EXPORT_SIDE:,} pixels")
        for colour in self.colour, self.background or "white":
            parse_colour(colour)

    def arrange(self, silhouettes: Sequence[Silhouette]) -> list[Silhouette]:
        """Put all on sheets of one size in whole pixels, cropped alike, so that they line up."""
        if self.parts is PartStyle.JOINED:
            silhouettes = [silhouette.without_parts() for silhouette in silhouettes]
        if self.remove_specks:
            silhouettes = [silhouette.without_specks() for silhouette in silhouettes]
        least, greatest = self._common_corners(silhouettes)
        size = np.array(self.picture_size(*(greatest - least)))
        # A sheet of another aspect ratio gets margins. The shape is never stretched.
        reach = size * ((greatest - least) / size).max() / 2
        corners = (least + greatest) / 2 + np.array([-reach, reach])
        return [s.cropped(corners).stretched(*size.tolist()) for s in silhouettes]

    def picture_size(self, width: float, height: float) -> tuple[int, int]:
        """The width and height of the picture, for a sheet of this size."""
        scale = max(1, _MIN_DEFAULT_SIDE / max(width, height))
        if self.width or self.height:
            scale = self.width / width if self.width else (self.height or 0) / height
        across, down = (max(1, round(side * scale)) for side in (width, height))
        return self.width or across, self.height or down

    def _common_corners(self, silhouettes: Sequence[Silhouette]) -> Points:
        if not self.crop:
            return np.array([(0, 0), np.max([s.size for s in silhouettes], axis=0)], np.float64)
        corners = np.concatenate([s.corners for s in silhouettes])
        margin = _CROP_MARGIN * np.ptp(corners, axis=0).max()
        return np.array([corners.min(axis=0) - margin, corners.max(axis=0) + margin])


def parse_colour(colour: str) -> tuple[int, ...]:
    try:
        return ImageColor.getrgb(colour)[:3]
    except ValueError as error:
        raise ShapeBMError(f"{colour!r} is no colour; try black or '#1f6fc5'") from error


def check_export_pixels(count: float, limit: int = MAX_PIXELS) -> None:
    if count > limit:
        raise ShapeBMError(
            f"that would be {count:,.0f} pixels, and the limit is {limit:,}; choose a smaller size"
        )

"""A small raster of a shape, for looking up the shape's thickness at any point."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Flags, Points
from shapebm.canvas.frame import Frame
from shapebm.errors import ShapeBMError
from shapebm.rigging.skeleton import Complex, to_complex, to_points
from shapebm.rigging.skin import Piece, piece_corners, piece_planes
from shapebm.segments import centres_of, pixel_indices


@dataclass(frozen=True, eq=False)
class Flesh:
    """The largest piece of a shape, as a mask and a depth map.

    The methods take and return canvas points as complex numbers, x + iy.
    """

    inside: Flags
    depth: Points  # each pixel's distance from the background, in pixels
    frame: Frame
    side: int  # the pixels along the shape's longer side

    @classmethod
    def of(cls, shape: Sequence[Piece], side: int) -> Self:
        least, greatest = piece_corners(shape)
        pixel = max(float((greatest - least).max()), 1) / side
        width, height = (np.ceil((greatest - least) / pixel).astype(int) + 4).tolist()
        left, top = (least - 2 * pixel).tolist()
        frame = Frame(left, top, max(width * pixel, 1), max(height * pixel, 1))
        covered = piece_planes(shape, frame, (height, width), 1)[0]
        pieces, count = scipy.ndimage.label(scipy.ndimage.gaussian_filter(covered, 0.7) > 0.35)
        if not count:
            raise ShapeBMError("there is no shape to put a skeleton in")
        inside = pieces == 1 + np.bincount(pieces.ravel())[1:].argmax()
        return cls(inside, scipy.ndimage.distance_transform_edt(inside), frame, side)

    @property
    def size(self) -> tuple[int, int]:
        return self.inside.shape[0], self.inside.shape[1]

    @property
    def pixel(self) -> float:
        """The side of a pixel on the canvas."""
        return self.frame.width / self.size[1]

    def places_of(self, pixels: Flags) -> Complex:
        return to_complex(self.frame.to_canvas(centres_of(pixels), self.size))

    def path_of(self, pixels: Sequence[tuple[int, int]]) -> Complex:
        """The canvas points of some pixels, each given as (row, column)."""
        return to_complex(self.frame.to_canvas(np.array(pixels)[:, ::-1] + 0.5, self.size))

    def pixels_at(self, places: Complex) -> tuple[np.ndarray, np.ndarray]:
        return pixel_indices(self.frame.to_grid(to_points(places), self.size), self.size)

    def depth_at(self, places: Complex) -> Points:
        return np.asarray(self.pixel * self.depth[self.pixels_at(places)])


def length_of(path: Complex) -> float:
    return float(np.abs(np.diff(path)).sum())


def points_along(path: Complex, shares: Points | Sequence[float]) -> Complex:
    """The points at these `shares`, from 0 to 1, of the length of `path`."""
    travelled = np.r_[0, np.abs(np.diff(path)).cumsum()]
    return np.asarray(np.interp(np.multiply(shares, travelled[-1]), travelled, path), complex)

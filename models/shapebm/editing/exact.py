"""The tools that need no model. Each returns a patch, or None if it would change nothing.

`coverage` is a raster of the canvas's size, with values from 0 to `FULL`.
"""

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Flags, Labels, Points
from shapebm.canvas.frame import widen_box
from shapebm.canvas.ink import InkStroke, lay_ink_over
from shapebm.editing.coverage import rasterise_curves, to_levels, to_shares
from shapebm.editing.differences import difference, patch_between
from shapebm.editing.patch import FULL, Patch
from shapebm.editing.polygons import area_inside, curves_around
from shapebm.editing.raster import Raster

__all__ = [
    "close_holes",
    "cut_area",
    "difference",
    "fill_area",
    "lay_ink",
    "polygon_area",
    "remove_specks",
]

_HALF = FULL // 2
_NEARLY_FULL = 0.85 * FULL
# A speck or a small hole has up to this share of the largest piece's area. A horse's lower leg has
# about twice as much.
_SMALL_SHARE = 0.005
_SMALL_PIXELS = 4  # a piece of up to this many pixels is small in any shape


def polygon_area(points: Points, canvas: tuple[int, int]) -> Raster:
    """The coverage of a lasso or a polygon, on a canvas of this height and width."""
    if len(points) < 3:
        return Raster(canvas)
    curve = np.vstack([points, points[:1]]).astype(np.float64)
    return rasterise_curves(curves_around(area_inside([curve])), canvas)


def fill_area(coverage: Raster, area: Raster) -> Patch | None:
    return patch_between(coverage.array, _add_area(coverage.array, area))


def cut_area(coverage: Raster, area: Raster) -> Patch | None:
    background = np.invert(coverage.array)
    return patch_between(coverage.array, np.invert(_add_area(background, area)))


def remove_specks(coverage: Raster, within: Raster | None = None) -> Patch | None:
    """Remove the small loose pieces, or all that lie wholly `within`, but never the largest."""
    if not coverage:
        return None
    result = coverage.array.copy()
    pixels = result[coverage.box]
    # The first pass finds pieces that touch no other, counting even faint pixels. The second finds
    # pieces that touch another only with their antialiased edges.
    for level in 0, _HALF:
        pieces, sizes = _find_pieces(pixels > level, diagonal=True)
        if within is None:
            is_removed = sizes <= _small_size(sizes.max())
        else:
            is_removed = _lie_within(pieces, len(sizes), within.array[coverage.box])
        is_removed[0] = False  # the background
        is_removed[sizes.argmax()] = False
        pixels[_with_soft_edge(is_removed[pieces], pieces != 0)] = 0
    return patch_between(coverage.array, result)


def close_holes(coverage: Raster, within: Raster | None = None) -> Patch | None:
    """Fill the small holes, or all that lie wholly `within`."""
    if not coverage:
        return None
    box = widen_box(coverage.box, 1, coverage.size)
    result = coverage.array.copy()
    pixels = result[box]
    small = _small_size(_find_pieces(pixels > _HALF, diagonal=True)[1].max())
    for level in FULL, _HALF + 1:  # two passes, as in `remove_specks`
        holes, sizes = _find_pieces(pixels < level, diagonal=False)
        if within is None:
            is_filled = sizes <= small
        else:
            is_filled = _lie_within(holes, len(sizes), within.array[box])
        outside = np.concatenate([holes[0], holes[-1], holes[:, 0], holes[:, -1]])
        is_filled[0] = False  # the shape itself
        is_filled[outside] = False
        pixels[_with_soft_edge(is_filled[holes], holes != 0)] = FULL
    return patch_between(coverage.array, result)


def lay_ink(coverage: Raster, stroke: InkStroke) -> Patch | None:
    """Apply a stroke of the pen, the eraser or the smoothing brush."""
    if not stroke.points:
        return None
    inked = lay_ink_over(to_shares(coverage.array), [stroke])
    return patch_between(coverage.array, to_levels(inked))


def _add_area(pixels: Labels, area: Raster) -> Labels:
    """The coverage of the union of `pixels` and `area`."""
    box = widen_box(area.box, 1, area.size)
    old, added = pixels[box], area.array[box]
    # Where two soft edges meet from opposite sides, the larger of them alone would leave a seam.
    is_enclosed = scipy.ndimage.minimum_filter(old.astype(np.int16) + added, size=3) > _NEARLY_FULL
    result = pixels.copy()
    result[box] = np.where(is_enclosed & (added > 0), FULL, np.maximum(old, added))
    return result


def _find_pieces(pixels: Flags, diagonal: bool) -> tuple[np.ndarray, np.ndarray]:
    """Number the connected pieces from 1. Also returns their sizes, with 0 for the background."""
    neighbours = scipy.ndimage.generate_binary_structure(2, 2 if diagonal else 1)
    pieces, count = scipy.ndimage.label(pixels, neighbours)
    return pieces, np.bincount(pieces[pixels], minlength=count + 1)


def _small_size(largest: int) -> float:
    return max(_SMALL_SHARE * largest, _SMALL_PIXELS)


def _lie_within(pieces: np.ndarray, count: int, selection: Labels) -> Flags:
    return np.asarray(np.bincount(pieces[selection == 0], minlength=count) == 0)


def _with_soft_edge(chosen: Flags, all_pieces: Flags) -> Flags:
    """`chosen` and the pixels around it, apart from those at the edge of another piece."""
    if not chosen.any():
        return chosen
    others = scipy.ndimage.maximum_filter(all_pieces & ~chosen, size=3)
    return np.asarray(chosen | (scipy.ndimage.maximum_filter(chosen, size=3) & ~others))

"""Filling the hairline outlines of SVG drawings, such as those for cutting machines and CAD.

An outline may consist of many separate lines and arcs, under any transforms and style sheets. So
this module works on renderings with the stroke width overridden, and not on the SVG elements. A
"network" is a connected component of the rendered lines.
"""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import scipy  # which loads its submodules on first use
from numpy.typing import NDArray
from PIL import Image, ImageChops

from shapebm.arrays import Flags
from shapebm.resampling import bounding_box

Renderer: TypeAlias = Callable[[tuple[int, int], str | None], Image.Image]
"""Renders antialiased RGBA, given a size and a width for all strokes (None keeps theirs)."""

_HAIRLINE_SHARE = 0.014  # of the longer side of all that is drawn; a wider stroke is a shape
_MIN_SOLID_PIXELS = 3
_WORKING_SIDES = (1024, 2800)
_LINE_PIXELS = 2  # so that half of a line along the page's edge is still seen
_PROBE_SIDE = 256
_PROBE_WIDTHS = (0.0002, 0.002, 0.02, 0.2, 2, 20, 200)  # percent of the page, before transforms
_MIN_PROBE_STRENGTH = 20  # of 255; the strength of a line that is about a tenth of a pixel wide
_MIN_CONTRAST = 32  # of 255, between ink and an opaque background
_MIN_FRAME_SHARE = 0.8  # of the page
_EIGHT_CONNECTED = np.ones((3, 3), bool)


def fill_hairline_outlines(drawn: Image.Image, render: Renderer) -> Image.Image | None:
    """The rendering `drawn` with its outlines filled, on transparency. None if it has none.

    Outlines that touch or cross make one shape. An outline that lies wholly within another is a
    hole.
    """
    side = min(max(*drawn.size, _WORKING_SIDES[0]), _WORKING_SIDES[1])
    size = _scaled(drawn.size, side)
    if not (width := _tracing_width(render, size)):
        return None
    fills = render(size, "0")
    lines = _difference(render(size, width), fills) > 0
    if not lines.any():
        return None
    ink = _ink(render(size, None), _page_colour(fills))
    solid = _solid_parts(ink, ink | lines)
    hairlines = _without_frame(_lines_apart_from(solid, lines), solid)
    if not (inside := _enclosed_by(hairlines)).any():
        return None
    shape = Image.fromarray(inside | ink).convert("L").resize(drawn.size, Image.Resampling.BILINEAR)
    filled = drawn.copy()
    filled.putalpha(shape.point(lambda level: 255 if level > 127 else 0))
    return filled


def _scaled(size: tuple[int, int], longer_side: int) -> tuple[int, int]:
    width, height = (math.ceil(side * longer_side / max(size)) for side in size)
    return width, height


def _tracing_width(render: Renderer, size: tuple[int, int]) -> str | None:
    """The stroke width that draws lines `_LINE_PIXELS` wide. None if there are no strokes."""
    small = _scaled(size, _PROBE_SIDE)
    fills = render(small, "0")
    for percent in _PROBE_WIDTHS:
        strength = int(_difference(render(small, f"{percent}%"), fills).max())
        if strength >= _MIN_PROBE_STRENGTH:
            # A line under a pixel wide is drawn fainter, in proportion to its width.
            pixels = strength / 255 * max(size) / _PROBE_SIDE
            return f"{percent * _LINE_PIXELS / pixels:.9f}%"
    return None


def _difference(one: Image.Image, other: Image.Image) -> NDArray[np.uint8]:
    """The largest difference of any channel at each pixel, with premultiplied alpha."""
    bands = ImageChops.difference(one.convert("RGBa"), other.convert("RGBa")).split()
    return np.asarray(np.maximum.reduce([np.asarray(band) for band in bands]))


def _page_colour(fills: Image.Image) -> tuple[int, ...] | None:
    """The colour along the edges of an opaque page. None if the page is transparent anywhere."""
    page = np.asarray(fills)[1:-1, 1:-1]  # rounding may leave the outermost pixels translucent
    if not page.size or page[..., 3].min() < 255:
        return None
    border = np.concatenate([page[0], page[-1], page[:, 0], page[:, -1]])
    return tuple(int(level) for level in np.median(border, axis=0))


def _ink(picture: Image.Image, page_colour: tuple[int, ...] | None) -> Flags:
    if page_colour is None:
        return np.asarray(picture.getchannel("A")) > 127
    page = Image.new("RGBA", picture.size, page_colour)
    return _difference(Image.alpha_composite(page, picture), page) >= _MIN_CONTRAST


def _solid_parts(ink: Flags, all_drawn: Flags) -> Flags:
    """The ink that is wider than a hairline."""
    extent = max(all_drawn[bounding_box(all_drawn)].shape)
    width = max(math.ceil(_HAIRLINE_SHARE * extent), _MIN_SOLID_PIXELS)
    return np.asarray(scipy.ndimage.grey_opening(ink, size=(width, width), mode="constant"))


def _lines_apart_from(solid: Flags, lines: Flags) -> Flags:
    """Drop each network of lines that mostly runs within thick strokes or around filled shapes."""
    networks, count = scipy.ndimage.label(lines, _EIGHT_CONNECTED)
    lengths = np.bincount(networks[lines], minlength=count + 1)
    near_solid = scipy.ndimage.maximum_filter(solid, 2 * _LINE_PIXELS + 3)
    on_solid = np.bincount(networks[lines & near_solid], minlength=count + 1)
    return np.asarray((2 * on_solid < lengths)[networks])


def _without_frame(hairlines: Flags, solid: Flags) -> Flags:
    """Drop a border around the page of a filled drawing, which filling would turn into a block."""
    if not (solid.any() and hairlines.any()):
        return hairlines
    networks, _ = scipy.ndimage.label(hairlines, _EIGHT_CONNECTED)
    outermost = networks == 1  # they are numbered from the top
    is_frame = _enclosed_by(outermost).mean() >= _MIN_FRAME_SHARE
    return hairlines & ~outermost if is_frame else hairlines


def _enclosed_by(lines: Flags) -> Flags:
    """The pixels within an odd number of networks of lines, out to the middle of those lines."""
    if not lines.any():
        return lines
    padded = np.pad(lines, 1)
    gaps, gap_count = scipy.ndimage.label(~padded)
    pieces = np.where(padded, scipy.ndimage.label(padded, _EIGHT_CONNECTED)[0] + gap_count, gaps)
    # The piece just above a piece's first pixel surrounds it. Gaps and lines alternate, so a gap at
    # depth 2, 6, 10... lies within an odd number of networks.
    numbers, firsts = np.unique(pieces, return_index=True)
    depths = np.zeros(numbers[-1] + 1, int)
    for first in np.sort(firsts)[1:]:
        depths[pieces.flat[first]] = depths[pieces.flat[first - pieces.shape[1]]] + 1
    nearest_gap = scipy.ndimage.distance_transform_edt(
        padded, return_distances=False, return_indices=True
    )
    return np.asarray((depths % 4 == 2)[pieces[tuple(nearest_gap)]][1:-1, 1:-1])

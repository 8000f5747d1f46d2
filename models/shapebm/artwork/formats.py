"""Silhouettes as the bytes of PNG, SVG, sprite sheet and GIF files. See docs/formats.md."""

import io
import json
import math
import re
from collections.abc import Sequence
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
from PIL import Image

from shapebm.arrays import Labels, Points
from shapebm.artwork.raster import coverage
from shapebm.artwork.silhouette import Silhouette
from shapebm.artwork.splines import beziers, flattened
from shapebm.artwork.style import Style, check_pixels, rgb

INDEX_FORMAT = "shapebm-sprites"
INDEX_VERSION = 1

_TOLERANCE = 1 / 2500  # of the shape's longer side
_GUTTER = 2  # pixels between sprites, so that texture filtering does not mix them
_GIF_SHADES = 32
_GIF_FRAME_MS = 60
_MOST_GIF_PIXELS = 1_000_000_000
_NOT_IN_XML = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


class _Layout(NamedTuple):
    """Cells of one size, in reading order on a roughly square grid."""

    width: int
    height: int
    origins: list[tuple[int, int]]


def png(silhouettes: Sequence[Silhouette], style: Style) -> bytes:
    """One picture, which for several silhouettes is a sprite sheet."""
    cells = style.applied(silhouettes)
    layout = _lay_out(cells)
    check_pixels(layout.width * layout.height)
    opacity = Image.new("L", (layout.width, layout.height))
    for cell, origin in zip(cells, layout.origins, strict=True):
        opacity.paste(Image.fromarray(_levels(cell, 255)), origin)
    # Clear pixels have the shape's colour too, so that scaling leaves no dark fringe.
    image = Image.new("RGB", opacity.size, rgb(style.background or style.colour))
    if style.background:
        image.paste(rgb(style.colour), mask=opacity)
    else:
        image.putalpha(opacity)
    content = io.BytesIO()
    image.save(content, "PNG")
    return content.getvalue()


def sprite_index(silhouettes: Sequence[Silhouette], style: Style, image_name: str) -> bytes:
    """Where each silhouette lies in the sheet that `png` makes."""
    cells = style.applied(silhouettes)
    layout = _lay_out(cells)
    index = {
        "frames": [
            {
                "filename": cell.name,
                "frame": {"x": x, "y": y, "w": cell.size[0], "h": cell.size[1]},
                "rotated": False,
                "trimmed": False,
            }
            for cell, (x, y) in zip(cells, layout.origins, strict=True)
        ],
        "meta": {"image": image_name, "size": {"w": layout.width, "h": layout.height}, "scale": 1},
    }
    return json.dumps(
        {"format": INDEX_FORMAT, "version": INDEX_VERSION, **index}, indent=2
    ).encode()


def svg(silhouettes: Sequence[Silhouette], style: Style) -> bytes:
    """One path for each silhouette, with its name as the path's title."""
    cells = style.applied(silhouettes)
    width, height, origins = _lay_out(cells)
    size = {"width": str(width), "height": str(height)}
    root = ElementTree.Element(
        "svg", size, xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {width} {height}"
    )
    if style.background:
        ElementTree.SubElement(root, "rect", size, fill=_hex(style.background))
    for cell, origin in zip(cells, origins, strict=True):
        steps = " ".join(_path_data(segments + origin) for segments in _beziers(cell))
        paint = {"fill": _hex(style.colour), "fill-rule": "evenodd"}
        path = ElementTree.SubElement(root, "path", paint, d=steps)
        ElementTree.SubElement(path, "title").text = _NOT_IN_XML.sub("\ufffd", cell.name)
    ElementTree.indent(root)
    content: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return content


def gif(silhouettes: Sequence[Silhouette], style: Style) -> bytes:
    """A loop, on a solid ground: a GIF's transparency cannot have smooth edges."""
    cells = style.applied(silhouettes)
    check_pixels(math.prod(cells[0].size))
    check_pixels(math.prod(cells[0].size) * len(cells), _MOST_GIF_PIXELS)
    shades = np.linspace(rgb(style.background or "white"), rgb(style.colour), _GIF_SHADES)
    frames = [Image.fromarray(_levels(cell, _GIF_SHADES - 1)) for cell in cells]
    for frame in frames:
        frame.putpalette(shades.round().astype(np.uint8).tobytes())
    content = io.BytesIO()
    frames[0].save(
        content, "GIF", save_all=True, append_images=frames[1:], duration=_GIF_FRAME_MS, loop=0
    )
    return content.getvalue()


def _lay_out(cells: Sequence[Silhouette]) -> _Layout:
    across, down = (round(side) + _GUTTER for side in cells[0].size)
    columns = math.ceil(math.sqrt(len(cells)))
    rows = math.ceil(len(cells) / columns)
    origins = [(n % columns * across, n // columns * down) for n in range(len(cells))]
    return _Layout(columns * across - _GUTTER, rows * down - _GUTTER, origins)


def _beziers(silhouette: Silhouette) -> list[Points]:
    tolerance = _TOLERANCE * np.ptp(silhouette.corners, axis=0).max()
    return [beziers(curve, tolerance) for curve in silhouette.curves]


def _levels(cell: Silhouette, full: int) -> Labels:
    """Filled from the same splines as an SVG, so that no size shows the corners of a polygon."""
    curves = [flattened(segments) for segments in _beziers(cell)]
    covered = coverage(curves, (round(cell.size[1]), round(cell.size[0])))
    covered *= full
    return covered.round(out=covered).astype(np.uint8)


def _path_data(segments: Points) -> str:
    def pairs(points: Points) -> str:
        return " ".join(f"{x:.2f},{y:.2f}" for x, y in points)

    curves = " ".join(f"C{pairs(segment[1:])}" for segment in segments)
    return f"M{pairs(segments[0, :1])} {curves} Z"


def _hex(colour: str) -> str:
    return "#" + bytes(rgb(colour)).hex()

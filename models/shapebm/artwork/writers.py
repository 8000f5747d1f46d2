"""Writing silhouettes as PNG, SVG, sprite sheet and GIF files. See docs/formats.md."""

import io
import json
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
from PIL import Image

from shapebm.arrays import Curve, Points
from shapebm.artwork.rendering import coloured, ground_of, indexed, levels_of, on_ground, splines_of
from shapebm.artwork.silhouette import Silhouette
from shapebm.artwork.style import PartStyle, Style, check_export_pixels, rgb
from shapebm.errors import ShapeBMError
from shapebm.parts import Part, palette_of
from shapebm.progress import Progress, no_progress, reporting
from shapebm.storage.files import check_writable, write_atomically

INDEX_FORMAT = "shapebm-sprites"
INDEX_VERSION = 1

_GUTTER = 2  # pixels between sprites, so that texture filtering does not mix them
_GIF_SHADES = 32
_GIF_FRAME_MS = 60
_MAX_GIF_PIXELS = 1_000_000_000
_INKSCAPE = "http://www.inkscape.org/namespaces/inkscape"  # whose layers other editors also read
_NOT_IN_XML = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")

ElementTree.register_namespace("inkscape", _INKSCAPE)


class _Layout(NamedTuple):
    """Cells of one size, in reading order on a roughly square grid."""

    width: int
    height: int
    origins: list[tuple[int, int]]


def png(silhouettes: Sequence[Silhouette], style: Style, progress: Progress = no_progress) -> bytes:
    """One picture, which for several silhouettes is a sprite sheet."""
    cells = style.applied(silhouettes)
    layout = _lay_out(cells)
    check_export_pixels(layout.width * layout.height)
    size, ground = (layout.width, layout.height), rgb(style.background or style.colour)
    is_indexed = style.parts is PartStyle.INDEXED
    # Clear pixels have the shape's colour too, so that scaling leaves no dark fringe.
    image = Image.new("P", size) if is_indexed else Image.new("RGBA", size, (*ground, 0))
    for cell, origin in zip(reporting(cells, progress), layout.origins, strict=True):
        image.paste(indexed(cell) if is_indexed else coloured(cell, style), origin)
    if is_indexed:
        parts = max(([part for part, _ in cell.layers] for cell in cells), key=len)
        image.putpalette(palette_of(parts or [Part("shape", _hex(style.colour))], ground_of(style)))
        image.info |= {} if style.background else {"transparency": 0}
    elif style.background:
        image = on_ground(image, style)
    content = io.BytesIO()
    image.save(content, "PNG", bits=8)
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


def svg(silhouettes: Sequence[Silhouette], style: Style, progress: Progress = no_progress) -> bytes:
    """A path for each silhouette, or a layer for each of its parts, with its name as the title."""
    cells = style.applied(silhouettes)
    width, height, origins = _lay_out(cells)
    size = {"width": str(width), "height": str(height)}
    root = ElementTree.Element(
        "svg", size, xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {width} {height}"
    )
    if style.background:
        ElementTree.SubElement(root, "rect", size, fill=_hex(style.background))
    for cell, origin in zip(reporting(cells, progress), origins, strict=True):
        if not cell.layers:
            _add_title(_add_path(root, cell, cell.curves, origin, _hex(style.colour)), cell.name)
            continue
        group = root if len(cells) == 1 else ElementTree.SubElement(root, "g")
        _add_title(group, cell.name)
        for part, curves in (layer for layer in cell.layers if layer[1]):
            name = _NOT_IN_XML.sub("\ufffd", part.name)
            marks = {f"{{{_INKSCAPE}}}groupmode": "layer", f"{{{_INKSCAPE}}}label": name}
            _add_title(layer := ElementTree.SubElement(group, "g", marks), name)
            # Without a stroke, the ground would show as a hairline between two parts.
            path = _add_path(layer, cell, curves, origin, part.colour)
            path.attrib |= {"stroke": part.colour, "stroke-width": "0.7"}
    ElementTree.indent(root)
    content: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return content


def gif(silhouettes: Sequence[Silhouette], style: Style, progress: Progress = no_progress) -> bytes:
    """A loop, on a solid ground: a GIF's transparency cannot have smooth edges."""
    cells = style.applied(silhouettes)
    check_export_pixels(math.prod(cells[0].size))
    check_export_pixels(math.prod(cells[0].size) * len(cells), _MAX_GIF_PIXELS)
    frames = [_gif_frame(cell, style) for cell in reporting(cells, progress)]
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


def _gif_frame(cell: Silhouette, style: Style) -> Image.Image:
    if cell.layers:
        return on_ground(coloured(cell, style), style).quantize(dither=Image.Dither.NONE)
    shades = np.linspace(tuple(ground_of(style)), rgb(style.colour), _GIF_SHADES)
    frame = Image.fromarray(levels_of(cell, _GIF_SHADES - 1))
    frame.putpalette(shades.round().astype(np.uint8).tobytes())
    return frame


def _add_path(
    parent: ElementTree.Element,
    cell: Silhouette,
    curves: Sequence[Curve],
    origin: tuple[int, int],
    colour: str,
) -> ElementTree.Element:
    steps = " ".join(_path_data(segments + origin) for segments in splines_of(cell, curves))
    return ElementTree.SubElement(parent, "path", {"fill": colour, "fill-rule": "evenodd"}, d=steps)


def _add_title(element: ElementTree.Element, title: str) -> None:
    ElementTree.SubElement(element, "title").text = _NOT_IN_XML.sub("\ufffd", title)


def _path_data(segments: Points) -> str:
    def pairs(points: Points) -> str:
        return " ".join(f"{x:.2f},{y:.2f}" for x, y in points)

    curves = " ".join(f"C{pairs(segment[1:])}" for segment in segments)
    return f"M{pairs(segments[0, :1])} {curves} Z"


def _hex(colour: str) -> str:
    return "#" + bytes(rgb(colour)).hex()


ENCODERS = {".png": png, ".svg": svg, ".gif": gif}


def artwork_files(path: Path, with_index: bool = False) -> list[Path]:
    """The files that `write_artwork` would write. Refuses a `path` that it could not."""
    suffix = path.suffix.lower()
    if suffix not in ENCODERS:
        raise ShapeBMError(f"cannot write {path}: use {', '.join(ENCODERS)}")
    files = [path, path.with_suffix(".json")] if with_index and suffix == ".png" else [path]
    for file in files:
        check_writable(file)
    return files


def write_artwork(
    silhouettes: Sequence[Silhouette],
    path: Path,
    style: Style,
    with_index: bool = False,
    progress: Progress = no_progress,
) -> None:
    """Write one file. A PNG `with_index` is a sprite sheet, and gets a JSON file beside it."""
    _, *indices = artwork_files(path, with_index)
    write_atomically(path, ENCODERS[path.suffix.lower()](silhouettes, style, progress))
    for index in indices:
        write_atomically(index, sprite_index(silhouettes, style, path.name))

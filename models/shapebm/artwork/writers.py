"""Rendering silhouettes as splines and pixels, for PNG, SVG and GIF files. See docs/formats.md."""

import io
import json
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
import scipy  # which loads its submodules on first use
from PIL import Image

from shapebm.arrays import Curve, Floats, Labels, Points
from shapebm.artwork.beziers import fit_beziers, flatten_beziers
from shapebm.artwork.silhouette import Silhouette
from shapebm.artwork.style import PartStyle, Style, check_export_pixels, parse_colour
from shapebm.errors import ShapeBMError
from shapebm.parts import Part, palette_of
from shapebm.progress import Progress, no_progress, reporting
from shapebm.rasterising import polygon_coverage
from shapebm.storage.files import check_writable, write_atomically

_INDEX_FORMAT = "shapebm-sprites"
_INDEX_VERSION = 1

_TOLERANCE = 1 / 600  # the most that a curve strays, as a share of the shape's longer side
_MIN_COVER = 0.01  # of a pixel, for a part to count in it
_GUTTER = 2  # pixels between sprites, so that texture filtering does not mix them
_GIF_SHADES = 32
_GIF_DELAY_MS = 60
_MAX_GIF_PIXELS = 1_000_000_000
_INKSCAPE = "http://www.inkscape.org/namespaces/inkscape"  # whose layers other editors also read
_NOT_IN_XML = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")

ElementTree.register_namespace("inkscape", _INKSCAPE)


class _Layout(NamedTuple):
    """Sprites of one size, in reading order on a roughly square grid."""

    width: int
    height: int
    origins: list[tuple[int, int]]


def encode_png(
    silhouettes: Sequence[Silhouette], style: Style, progress: Progress = no_progress
) -> bytes:
    """Encode a PNG file, which for several silhouettes is a sprite sheet."""
    sprites = style.arrange(silhouettes)
    layout = _lay_out(sprites)
    check_export_pixels(layout.width * layout.height)
    size, ground = (layout.width, layout.height), parse_colour(style.background or style.colour)
    is_indexed = style.parts is PartStyle.INDEXED
    # Clear pixels have the shape's colour too, so that scaling leaves no dark fringe.
    image = Image.new("P", size) if is_indexed else Image.new("RGBA", size, (*ground, 0))
    for sprite, origin in zip(reporting(sprites, progress), layout.origins, strict=True):
        image.paste(
            _render_indexed(sprite) if is_indexed else _render_coloured(sprite, style), origin
        )
    if is_indexed:
        parts = max(([part for part, _ in sprite.layers] for sprite in sprites), key=len)
        image.putpalette(
            palette_of(parts or [Part("shape", _hex(style.colour))], _background(style))
        )
        image.info |= {} if style.background else {"transparency": 0}
    elif style.background:
        image = _on_background(image, style)
    content = io.BytesIO()
    image.save(content, "PNG", bits=8)
    return content.getvalue()


def encode_sprite_index(silhouettes: Sequence[Silhouette], style: Style, image_name: str) -> bytes:
    """Encode the JSON file that says where each silhouette lies in their sprite sheet."""
    sprites = style.arrange(silhouettes)
    layout = _lay_out(sprites)
    index = {
        "format": _INDEX_FORMAT,
        "version": _INDEX_VERSION,
        "frames": [
            {
                "filename": sprite.name,
                "frame": {"x": x, "y": y, "w": sprite.size[0], "h": sprite.size[1]},
                "rotated": False,
                "trimmed": False,
            }
            for sprite, (x, y) in zip(sprites, layout.origins, strict=True)
        ],
        "meta": {"image": image_name, "size": {"w": layout.width, "h": layout.height}, "scale": 1},
    }
    return json.dumps(index, indent=2).encode()


def encode_svg(
    silhouettes: Sequence[Silhouette], style: Style, progress: Progress = no_progress
) -> bytes:
    """Encode an SVG file, with a titled path for each silhouette or a layer for each part."""
    sprites = style.arrange(silhouettes)
    width, height, origins = _lay_out(sprites)
    size = {"width": str(width), "height": str(height)}
    root = ElementTree.Element(
        "svg", size, xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {width} {height}"
    )
    if style.background:
        ElementTree.SubElement(root, "rect", size, fill=_hex(style.background))
    for sprite, origin in zip(reporting(sprites, progress), origins, strict=True):
        if not sprite.layers:
            _add_title(
                _add_path(root, sprite, sprite.curves, origin, _hex(style.colour)), sprite.name
            )
            continue
        group = root if len(sprites) == 1 else ElementTree.SubElement(root, "g")
        _add_title(group, sprite.name)
        for part, curves in (layer for layer in sprite.layers if layer[1]):
            name = _NOT_IN_XML.sub("\ufffd", part.name)
            marks = {f"{{{_INKSCAPE}}}groupmode": "layer", f"{{{_INKSCAPE}}}label": name}
            _add_title(layer := ElementTree.SubElement(group, "g", marks), name)
            # Without a stroke, the ground would show as a hairline between two parts.
            path = _add_path(layer, sprite, curves, origin, part.colour)
            path.attrib |= {"stroke": part.colour, "stroke-width": "0.7"}
    ElementTree.indent(root)
    content: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return content


def encode_gif(
    silhouettes: Sequence[Silhouette], style: Style, progress: Progress = no_progress
) -> bytes:
    """Encode a looping GIF file, on a solid ground since its transparency has no smooth edges."""
    sprites = style.arrange(silhouettes)
    check_export_pixels(math.prod(sprites[0].size))
    check_export_pixels(math.prod(sprites[0].size) * len(sprites), _MAX_GIF_PIXELS)
    images = [_render_for_gif(sprite, style) for sprite in reporting(sprites, progress)]
    content = io.BytesIO()
    images[0].save(
        content, "GIF", save_all=True, append_images=images[1:], duration=_GIF_DELAY_MS, loop=0
    )
    return content.getvalue()


_ENCODERS = {".png": encode_png, ".svg": encode_svg, ".gif": encode_gif}


def artwork_files(path: Path, with_index: bool = False) -> list[Path]:
    """The files that `write_artwork` would write. Refuses a `path` that it could not."""
    suffix = path.suffix.lower()
    if suffix not in _ENCODERS:
        raise ShapeBMError(f"cannot write {path}: use {', '.join(_ENCODERS)}")
    files = [path, path.with_suffix(".json")] if with_index and suffix == ".png" else [path]
    for file in files:
        check_writable(file)
    return files


def check_artwork_size(like: Silhouette, count: int, suffix: str, style: Style) -> None:
    """Refuse, before they are computed, `count` pictures such as `like` that will be too large."""
    pixels = math.prod(style.arrange([like])[0].size)
    if style.crop and not (style.width and style.height):
        return  # their common box, and so their proportions, are not known yet
    if suffix.lower() == ".gif":
        check_export_pixels(pixels)
        check_export_pixels(pixels * count, _MAX_GIF_PIXELS)
    elif suffix.lower() == ".png":
        check_export_pixels(pixels * count)


def write_artwork(
    silhouettes: Sequence[Silhouette],
    path: Path,
    style: Style,
    with_index: bool = False,
    progress: Progress = no_progress,
) -> None:
    """Write one file. A PNG `with_index` is a sprite sheet, and gets a JSON file beside it."""
    _, *indices = artwork_files(path, with_index)
    write_atomically(path, _ENCODERS[path.suffix.lower()](silhouettes, style, progress))
    for index in indices:
        write_atomically(index, encode_sprite_index(silhouettes, style, path.name))


def _fit_splines(sprite: Silhouette, curves: Sequence[Curve]) -> list[Points]:
    tolerance = _TOLERANCE * np.ptp(sprite.corners, axis=0).max()
    return [fit_beziers(curve, tolerance) for curve in curves]


def _coverage(sprite: Silhouette, curves: Sequence[Curve]) -> Floats:
    """The share of each pixel inside `curves`.

    It comes from the same splines as an SVG, so that no size shows the corners of a polygon.
    """
    smooth = [flatten_beziers(segments) for segments in _fit_splines(sprite, curves)]
    return polygon_coverage(smooth, (round(sprite.size[1]), round(sprite.size[0])))


def _coverage_levels(sprite: Silhouette, full: int) -> Labels:
    """The coverage of each pixel, from 0 to `full`."""
    covered = _coverage(sprite, sprite.curves)
    covered *= full
    return covered.round(out=covered).astype(np.uint8)


def _part_map(sprite: Silhouette) -> Labels:
    """The part of each pixel. One that no part covers takes the nearest, so none is 0."""
    most = np.zeros((round(sprite.size[1]), round(sprite.size[0])), np.float32)
    labels = np.ones(most.shape, np.uint8)
    for number, (_, curves) in enumerate(sprite.layers, start=1):
        covered = _coverage(sprite, curves)
        labels[covered > most] = number
        np.maximum(most, covered, out=most)
    if not (is_covered := most > _MIN_COVER).any():
        return labels
    nearest = scipy.ndimage.distance_transform_edt(
        ~is_covered, return_distances=False, return_indices=True
    )
    return np.asarray(labels[nearest[0], nearest[1]])


def _render_indexed(sprite: Silhouette) -> Image.Image:
    indices = _coverage_levels(sprite, 1) * _part_map(sprite)
    return Image.frombytes("P", indices.shape[::-1], indices.tobytes())


def _render_coloured(sprite: Silhouette, style: Style) -> Image.Image:
    opacity = Image.fromarray(_coverage_levels(sprite, 255))
    image = Image.new("RGB", opacity.size, parse_colour(style.colour))
    if sprite.layers:
        image = Image.fromarray(_part_map(sprite))
        image.putpalette(palette_of([part for part, _ in sprite.layers]))
        image = image.convert("RGB")
        for part, curves in sprite.layers:  # again, for smooth edges between them
            covered = (255 * _coverage(sprite, curves)).round().astype(np.uint8)
            image.paste(parse_colour(part.colour), mask=Image.fromarray(covered))
    image.putalpha(opacity)
    return image


def _on_background(image: Image.Image, style: Style) -> Image.Image:
    ground = Image.new("RGB", image.size, tuple(_background(style)))
    ground.paste(image, mask=image)
    return ground


def _background(style: Style) -> bytes:
    return bytes(parse_colour(style.background or "white"))


def _lay_out(sprites: Sequence[Silhouette]) -> _Layout:
    across, down = (round(side) + _GUTTER for side in sprites[0].size)
    columns = math.ceil(math.sqrt(len(sprites)))
    rows = math.ceil(len(sprites) / columns)
    origins = [(n % columns * across, n // columns * down) for n in range(len(sprites))]
    return _Layout(columns * across - _GUTTER, rows * down - _GUTTER, origins)


def _render_for_gif(sprite: Silhouette, style: Style) -> Image.Image:
    if sprite.layers:
        return _on_background(_render_coloured(sprite, style), style).quantize(
            dither=Image.Dither.NONE
        )
    shades = np.linspace(tuple(_background(style)), parse_colour(style.colour), _GIF_SHADES)
    image = Image.fromarray(_coverage_levels(sprite, _GIF_SHADES - 1))
    image.putpalette(shades.round().astype(np.uint8).tobytes())
    return image


def _add_path(
    parent: ElementTree.Element,
    sprite: Silhouette,
    curves: Sequence[Curve],
    origin: tuple[int, int],
    colour: str,
) -> ElementTree.Element:
    steps = " ".join(_path_data(segments + origin) for segments in _fit_splines(sprite, curves))
    return ElementTree.SubElement(parent, "path", {"fill": colour, "fill-rule": "evenodd"}, d=steps)


def _add_title(element: ElementTree.Element, title: str) -> None:
    ElementTree.SubElement(element, "title").text = _NOT_IN_XML.sub("\ufffd", title)


def _path_data(segments: Points) -> str:
    def pairs(points: Points) -> str:
        return " ".join(f"{x:.2f},{y:.2f}" for x, y in points)

    curves = " ".join(f"C{pairs(segment[1:])}" for segment in segments)
    return f"M{pairs(segments[0, :1])} {curves} Z"


def _hex(colour: str) -> str:
    return "#" + bytes(parse_colour(colour)).hex()

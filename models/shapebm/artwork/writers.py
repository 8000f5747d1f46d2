"""Encoding silhouettes as pictures, sprite sheets and animations. See docs/export.md."""

import io
import math
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from PIL import GifImagePlugin, Image

from shapebm.arrays import Curve, Points
from shapebm.artwork.rendering import (
    GIF_CLEAR_INDEX,
    background_of,
    fit_splines,
    on_background,
    render_coloured,
    render_for_gif,
    render_indexed,
)
from shapebm.artwork.sheets import Sheet
from shapebm.artwork.silhouette import Silhouette
from shapebm.artwork.style import (
    Layout,
    PartStyle,
    Style,
    Unit,
    check_export_pixels,
    parse_colour,
)
from shapebm.artwork.timing import FOR_EVER, Timing
from shapebm.errors import ShapeBMError
from shapebm.parts import Part, palette_of
from shapebm.progress import Progress, no_progress, reporting
from shapebm.storage.files import check_writable, write_atomically

_RESTORE_BACKGROUND = 2  # a GIF frame's disposal, without which it shows through the next
_MAX_APNG_FINE_MS = 0xFFFF  # a longer duration cannot be given to the millisecond
_COLOUR_BYTES = 4  # bytes per pixel of an RGBA frame; a GIF frame has one
_MAX_ANIMATION_PIXELS = 1_000_000_000
# other editors also read Inkscape's layers
_INKSCAPE = "http://www.inkscape.org/namespaces/inkscape"
_NOT_IN_XML = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")

ElementTree.register_namespace("inkscape", _INKSCAPE)


def encode_png(
    silhouettes: Sequence[Silhouette], style: Style, progress: Progress = no_progress
) -> bytes:
    """Encode a PNG file, which for several silhouettes is a sprite sheet or an animation."""
    if style.layout is Layout.ANIMATED:
        return encode_apng(silhouettes, style, progress)
    sprites = style.in_pixels().arrange(silhouettes)
    sheet = Sheet.of(sprites[0].size, len(sprites), style.layout)
    size = round(sheet.width), round(sheet.height)
    check_export_pixels(math.prod(size))
    ground = parse_colour(style.background or style.colour)
    is_indexed = style.parts is PartStyle.INDEXED
    # Clear pixels have the shape's colour too, so that scaling leaves no dark fringe.
    image = Image.new("P", size) if is_indexed else Image.new("RGBA", size, (*ground, 0))
    for sprite, (x, y) in zip(reporting(sprites, progress), sheet.origins, strict=True):
        picture = render_indexed(sprite) if is_indexed else render_coloured(sprite, style)
        image.paste(picture, (round(x), round(y)))
    if is_indexed:
        members = [
            Part(m.name, _hex(m.ink(sprites[0].ink(style.colour)))) for m in sprites[0].members
        ]
        parts = members or max(([part for part, _ in each.layers] for each in sprites), key=len)
        image.putpalette(
            palette_of(parts or [Part("shape", _hex(style.colour))], background_of(style))
        )
        if not style.background:
            image.info["transparency"] = 0
    elif style.background:
        image = on_background(image, style)
    content = io.BytesIO()
    image.save(content, "PNG", bits=8)
    return content.getvalue()


def encode_svg(
    silhouettes: Sequence[Silhouette], style: Style, progress: Progress = no_progress
) -> bytes:
    """Encode an SVG file: a titled path for each silhouette, or layers for its parts or members."""
    sprites = style.arrange(silhouettes)
    width, height, origins = Sheet.of(sprites[0].size, len(sprites), style.layout)
    size = {"width": _number(width), "height": _number(height)}
    root = ElementTree.Element(
        "svg",
        width=_length(width, style.unit),
        height=_length(height, style.unit),
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {size['width']} {size['height']}",
    )
    if style.background:
        ElementTree.SubElement(root, "rect", size, fill=_hex(style.background))
    for sprite, origin in zip(reporting(sprites, progress), origins, strict=True):
        is_grouped = len(sprites) > 1 and (sprite.layers or sprite.members)
        _add_shape(ElementTree.SubElement(root, "g") if is_grouped else root, sprite, origin, style)
    ElementTree.indent(root)
    content: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return content


def encode_gif(
    silhouettes: Sequence[Silhouette], style: Style, progress: Progress = no_progress
) -> bytes:
    """Encode a GIF file. Without a background its edges are hard."""
    sprites, timing = _frames(silhouettes, style), style.timing or Timing()
    durations = timing.gif_durations(len(sprites))
    header: dict[str, object] = {"duration": durations[0], "optimize": False}
    if timing.plays != 1:
        # A GIF counts only the repeats, and plays once if it gives no count.
        header["loop"] = 0 if timing.plays == FOR_EVER else timing.plays - 1
    options: dict[str, object] = {"include_color_table": True}
    if not style.background:
        options |= {"transparency": GIF_CLEAR_INDEX, "disposal": _RESTORE_BACKGROUND}
    content = bytearray()
    # Frame by frame, since Pillow's own loop would merge those that are alike.
    for sprite, duration in zip(reporting(sprites, progress), durations, strict=True):
        image = render_for_gif(sprite, style)
        if not content:
            content += b"".join(GifImagePlugin.getheader(image.copy(), None, header)[0])
        content += b"".join(GifImagePlugin.getdata(image, (0, 0), duration=duration, **options))
    return bytes(content + b";")


def encode_webp(
    silhouettes: Sequence[Silhouette], style: Style, progress: Progress = no_progress
) -> bytes:
    """Encode a lossless WebP file, which for several silhouettes is an animation."""
    return _encode_animation(silhouettes, style, progress, "WEBP", lossless=True, quality=20)


def encode_apng(
    silhouettes: Sequence[Silhouette], style: Style, progress: Progress = no_progress
) -> bytes:
    return _encode_animation(silhouettes, style, progress, "PNG")


def _encode_animation(
    silhouettes: Sequence[Silhouette],
    style: Style,
    progress: Progress,
    kind: str,
    **options: object,
) -> bytes:
    sprites, timing = _frames(silhouettes, style, _COLOUR_BYTES), style.timing or Timing()
    images = [render_coloured(sprite, style) for sprite in reporting(sprites, progress)]
    first, *others = [on_background(each, style) for each in images] if style.background else images
    step = 10 if max(timing.frame_ms, default=0) > _MAX_APNG_FINE_MS else 1
    durations, content = timing.durations(len(sprites), step), io.BytesIO()
    options |= {"duration": durations if others else durations[0], "loop": timing.plays}
    first.save(content, kind, save_all=True, append_images=others, **options)
    return content.getvalue()


def _frames(silhouettes: Sequence[Silhouette], style: Style, cost: int = 1) -> list[Silhouette]:
    sprites = style.in_pixels().arrange(silhouettes)
    check_export_pixels(math.prod(sprites[0].size))
    check_export_pixels(math.prod(sprites[0].size) * len(sprites), _MAX_ANIMATION_PIXELS // cost)
    return sprites


_ENCODERS = {
    ".png": encode_png,
    ".svg": encode_svg,
    ".gif": encode_gif,
    ".webp": encode_webp,
    ".apng": encode_apng,
}
ANIMATION_SUFFIXES = (".gif", ".webp", ".apng")


def encode_artwork(
    silhouettes: Sequence[Silhouette], suffix: str, style: Style, progress: Progress = no_progress
) -> bytes:
    return _ENCODERS[suffix.lower()](silhouettes, style, progress)


def check_artwork_file(path: Path) -> None:
    """Raise an error if `write_artwork` could not write `path`."""
    if path.suffix.lower() not in _ENCODERS:
        raise ShapeBMError(f"cannot write {path}: use {', '.join(_ENCODERS)}")
    check_writable(path)


def check_artwork_size(like: Silhouette, count: int, suffix: str, style: Style) -> None:
    """Raise an error, before drawing, if `count` pictures similar to `like` would be too large."""
    pixels = math.prod(style.arrange([like])[0].size)
    if style.crop and not (style.width and style.height):
        return  # their common box, and so their proportions, are not known yet
    suffix = suffix.lower()
    if suffix in ANIMATION_SUFFIXES or (suffix == ".png" and style.layout is Layout.ANIMATED):
        check_export_pixels(pixels)
        cost = 1 if suffix == ".gif" else _COLOUR_BYTES
        check_export_pixels(pixels * count, _MAX_ANIMATION_PIXELS // cost)
    elif suffix == ".png":
        check_export_pixels(pixels * count)


def write_artwork(silhouettes: Sequence[Silhouette], path: Path, style: Style) -> None:
    """Write one file. An `ExportPlan` also writes folders, and the index of a sheet."""
    check_artwork_file(path)
    write_atomically(path, encode_artwork(silhouettes, path.suffix, style))


def _length(pixels: float, unit: Unit) -> str:
    return _number(pixels) if unit is Unit.PIXEL else f"{_number(pixels / unit.pixels)}{unit}"


def _number(value: float) -> str:
    return np.format_float_positional(float(value), precision=4, trim="-")


def _add_shape(
    parent: ElementTree.Element, sprite: Silhouette, origin: tuple[float, float], style: Style
) -> None:
    if not (sprite.layers or sprite.members):
        colour = _hex(sprite.ink(style.colour))
        _add_title(_add_path(parent, sprite, sprite.curves, origin, colour), sprite.name)
        return
    if parent.find("title") is None:
        _add_title(parent, sprite.name)
    style = replace(style, colour=sprite.colour or style.colour)
    for member in sprite.members:
        _add_shape(_add_layer(parent, member.name), member, origin, style)
    for part, curves in sprite.layers:
        if not curves:
            continue
        # Without a stroke, the ground would show as a hairline between two parts.
        path = _add_path(_add_layer(parent, part.name), sprite, curves, origin, part.colour)
        path.attrib |= {"stroke": part.colour, "stroke-width": "0.7"}


def _add_layer(parent: ElementTree.Element, name: str) -> ElementTree.Element:
    label = _NOT_IN_XML.sub("\ufffd", name)
    marks = {f"{{{_INKSCAPE}}}groupmode": "layer", f"{{{_INKSCAPE}}}label": label}
    layer = ElementTree.SubElement(parent, "g", marks)
    _add_title(layer, name)
    return layer


def _add_path(
    parent: ElementTree.Element,
    sprite: Silhouette,
    curves: Sequence[Curve],
    origin: tuple[float, float],
    colour: str,
) -> ElementTree.Element:
    steps = " ".join(_path_data(segments + origin) for segments in fit_splines(sprite, curves))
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

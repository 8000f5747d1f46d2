"""Writing silhouettes as pictures, sprite sheets and animations. See docs/export.md."""

import io
import json
import math
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
from PIL import GifImagePlugin, Image

from shapebm.arrays import Curve, Points
from shapebm.artwork.rendering import (
    background_of,
    fit_splines,
    on_background,
    render_coloured,
    render_for_gif,
    render_indexed,
)
from shapebm.artwork.silhouette import Silhouette
from shapebm.artwork.style import (
    Layout,
    PartStyle,
    Style,
    Timing,
    check_export_pixels,
    parse_colour,
)
from shapebm.errors import ShapeBMError
from shapebm.parts import Part, palette_of
from shapebm.progress import Progress, no_progress, reporting
from shapebm.storage.files import check_writable, write_atomically

_INDEX_FORMAT = "shapebm-sprites"
_INDEX_VERSION = 2

_GUTTER = 2  # pixels between sprites, so that texture filtering does not mix them
_COLOUR_BYTES = 4  # for a pixel of an animation with transparency, where a GIF's has one
_MAX_ANIMATION_PIXELS = 1_000_000_000
_INKSCAPE = "http://www.inkscape.org/namespaces/inkscape"  # whose layers other editors also read
_NOT_IN_XML = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")

ElementTree.register_namespace("inkscape", _INKSCAPE)


class _Sheet(NamedTuple):
    """Sprites of one size, in reading order on a roughly square grid or in one row."""

    width: int
    height: int
    origins: list[tuple[int, int]]


def encode_png(
    silhouettes: Sequence[Silhouette], style: Style, progress: Progress = no_progress
) -> bytes:
    """Encode a PNG file, which for several silhouettes is a sprite sheet or an animation."""
    if style.layout is Layout.ANIMATED:
        return encode_apng(silhouettes, style, progress)
    sprites = style.arrange(silhouettes)
    layout = _lay_out(sprites, style)
    check_export_pixels(layout.width * layout.height)
    size, ground = (layout.width, layout.height), parse_colour(style.background or style.colour)
    is_indexed = style.parts is PartStyle.INDEXED
    # Clear pixels have the shape's colour too, so that scaling leaves no dark fringe.
    image = Image.new("P", size) if is_indexed else Image.new("RGBA", size, (*ground, 0))
    for sprite, origin in zip(reporting(sprites, progress), layout.origins, strict=True):
        image.paste(
            render_indexed(sprite) if is_indexed else render_coloured(sprite, style), origin
        )
    if is_indexed:
        members = [Part(m.name, _hex(m.colour or style.colour)) for m in sprites[0].members]
        parts = members or max(([part for part, _ in each.layers] for each in sprites), key=len)
        image.putpalette(
            palette_of(parts or [Part("shape", _hex(style.colour))], background_of(style))
        )
        image.info |= {} if style.background else {"transparency": 0}
    elif style.background:
        image = on_background(image, style)
    content = io.BytesIO()
    image.save(content, "PNG", bits=8)
    return content.getvalue()


def encode_sprite_index(silhouettes: Sequence[Silhouette], style: Style, image_name: str) -> bytes:
    """Encode the JSON file, in Aseprite's array form, that says where each silhouette lies."""
    sprites, timing = style.arrange(silhouettes), style.timing or Timing()
    layout, (width, height) = _lay_out(sprites, style), map(round, sprites[0].size)
    whole = {"x": 0, "y": 0, "w": width, "h": height}
    places = zip(sprites, layout.origins, timing.durations(len(sprites)), strict=True)
    frames = [
        {
            "filename": sprite.name,
            "frame": whole | {"x": x, "y": y},
            "rotated": False,
            "trimmed": False,
            "spriteSourceSize": whole,
            "sourceSize": {"w": width, "h": height},
            "duration": duration,
        }
        for sprite, (x, y), duration in places
    ]
    # The pivot is on the ground, under the middle of all that the frames cover.
    corners = np.concatenate([sprite.corners for sprite in sprites])
    pivot = {"x": round(corners[:, 0].mean()), "y": round(corners[:, 1].max())}
    tag = {"name": timing.name, "from": 0, "to": len(sprites) - 1, "direction": "forward"}
    tag |= {"color": "#000000ff"} | ({} if timing.loops else {"repeat": "1"})
    slices = [
        {
            "name": "pivot",
            "color": "#0000ffff",
            "keys": [{"frame": 0, "bounds": whole, "pivot": pivot}],
        }
    ]
    meta = {
        "app": "ShapeBM",
        "version": str(_INDEX_VERSION),
        "image": image_name,
        "format": "I8" if style.parts is PartStyle.INDEXED else "RGBA8888",
        "size": {"w": layout.width, "h": layout.height},
        "scale": "1",  # text, as in Aseprite's own files
        "frameTags": [tag] if style.timing else [],
        "layers": [
            {"name": m.name, "opacity": 255, "blendMode": "normal"} for m in sprites[0].members
        ],
        "slices": slices,
    }
    index = {"format": _INDEX_FORMAT, "version": _INDEX_VERSION, "frames": frames, "meta": meta}
    return json.dumps(index, indent=2).encode()


def encode_svg(
    silhouettes: Sequence[Silhouette], style: Style, progress: Progress = no_progress
) -> bytes:
    """Encode an SVG file: a titled path for each silhouette, or layers for its parts or members."""
    sprites = style.arrange(silhouettes)
    width, height, origins = _lay_out(sprites, style)
    size = {"width": str(width), "height": str(height)}
    root = ElementTree.Element(
        "svg", size, xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {width} {height}"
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
    """Encode a GIF file, on a solid ground since its transparency has no smooth edges."""
    sprites, timing = _frames(silhouettes, style), style.timing or Timing()
    content = bytearray()
    # Frame by frame, since Pillow's own loop would merge those that are alike.
    for sprite, duration in zip(
        reporting(sprites, progress), timing.durations(len(sprites), 10), strict=True
    ):
        image = render_for_gif(sprite, style)
        if not content:
            info = {"duration": duration, "optimize": False} | ({"loop": 0} if timing.loops else {})
            content += b"".join(GifImagePlugin.getheader(image.copy(), None, info)[0])
        content += b"".join(
            GifImagePlugin.getdata(image, duration=duration, include_color_table=True)
        )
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
    durations, content = timing.durations(len(sprites)), io.BytesIO()
    options |= {"duration": durations if others else durations[0], "loop": int(not timing.loops)}
    first.save(content, kind, save_all=True, append_images=others, **options)
    return content.getvalue()


def _frames(silhouettes: Sequence[Silhouette], style: Style, cost: int = 1) -> list[Silhouette]:
    sprites = style.arrange(silhouettes)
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
    suffix = suffix.lower()
    if suffix in ANIMATION_SUFFIXES or (suffix == ".png" and style.layout is Layout.ANIMATED):
        check_export_pixels(pixels)
        cost = 1 if suffix == ".gif" else _COLOUR_BYTES
        check_export_pixels(pixels * count, _MAX_ANIMATION_PIXELS // cost)
    elif suffix == ".png":
        check_export_pixels(pixels * count)


def write_artwork(
    silhouettes: Sequence[Silhouette],
    path: Path,
    style: Style,
    with_index: bool = False,
    progress: Progress = no_progress,
) -> None:
    """Write one file. A PNG `with_index` is a sprite sheet, and gets a JSON file beside it."""
    _, *indices = artwork_files(path, with_index and style.layout is not Layout.ANIMATED)
    write_atomically(path, _ENCODERS[path.suffix.lower()](silhouettes, style, progress))
    for index in indices:
        write_atomically(index, encode_sprite_index(silhouettes, style, path.name))


def write_artwork_folder(
    silhouettes: Sequence[Silhouette],
    paths: Sequence[Path],
    style: Style,
    progress: Progress = no_progress,
) -> None:
    """Write a file for each silhouette. The frames of an animation are cropped alike."""
    if style.timing:
        silhouettes = style.arrange(silhouettes)
        width, height = map(round, silhouettes[0].size)
        style = replace(style, width=width, height=height, crop=False, layout=Layout.GRID)
    encode = _ENCODERS[paths[0].suffix.lower()]
    contents = [encode([each], style, no_progress) for each in reporting(silhouettes, progress)]
    for path, content in zip(paths, contents, strict=True):
        write_atomically(path, content)


def _lay_out(sprites: Sequence[Silhouette], style: Style) -> _Sheet:
    across, down = (round(side) + _GUTTER for side in sprites[0].size)
    is_strip = style.layout is Layout.STRIP
    columns = len(sprites) if is_strip else math.ceil(math.sqrt(len(sprites)))
    rows = math.ceil(len(sprites) / columns)
    origins = [(n % columns * across, n // columns * down) for n in range(len(sprites))]
    return _Sheet(columns * across - _GUTTER, rows * down - _GUTTER, origins)


def _add_shape(
    parent: ElementTree.Element, sprite: Silhouette, origin: tuple[int, int], style: Style
) -> None:
    if not (sprite.layers or sprite.members):
        colour = _hex(sprite.colour or style.colour)
        _add_title(_add_path(parent, sprite, sprite.curves, origin, colour), sprite.name)
        return
    if parent.find("title") is None:
        _add_title(parent, sprite.name)
    for member in sprite.members:
        _add_shape(_add_layer(parent, member.name), member, origin, style)
    for part, curves in (layer for layer in sprite.layers if layer[1]):
        # Without a stroke, the ground would show as a hairline between two parts.
        path = _add_path(_add_layer(parent, part.name), sprite, curves, origin, part.colour)
        path.attrib |= {"stroke": part.colour, "stroke-width": "0.7"}


def _add_layer(parent: ElementTree.Element, name: str) -> ElementTree.Element:
    label = _NOT_IN_XML.sub("\ufffd", name)
    marks = {f"{{{_INKSCAPE}}}groupmode": "layer", f"{{{_INKSCAPE}}}label": label}
    _add_title(layer := ElementTree.SubElement(parent, "g", marks), name)
    return layer


def _add_path(
    parent: ElementTree.Element,
    sprite: Silhouette,
    curves: Sequence[Curve],
    origin: tuple[int, int],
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

"""SVG drawings, rendered by resvg."""

import copy
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Literal, TypeAlias
from xml.etree import ElementTree

from PIL import Image

from shapebm.errors import ShapeBMError, first_line
from shapebm.masks.entries import MaskEntry, RawMask
from shapebm.masks.options import ReadOptions
from shapebm.masks.readers import pictures
from shapebm.masks.readers.svg_outlines import fill_hairline_outlines
from shapebm.masks.sources import SourceFile
from shapebm.masks.text import parse_xml

_NATIVE_SIDES = (64, 8000)  # pixels; a drawing whose longer side is in this range keeps its size
_DEFAULT_SIDE = 1024  # for any other drawing
_PLAIN_STROKES = ("stroke-dasharray:none", "stroke-linejoin:round", "shape-rendering:auto")
_PHYSICAL_UNITS = ("mm", "cm", "in", "pt", "pc")
_NON_SCALING = re.compile(r"vector-effect\s*:\s*non-scaling-stroke")

_Edges: TypeAlias = Literal["crisp_edges", "geometric_precision"]


def read_svg(file: SourceFile, options: ReadOptions) -> Iterator[MaskEntry]:
    yield MaskEntry(file.name, file.stem, partial(_render, file))


def render_antialiased(file: SourceFile, width: int, height: int) -> RawMask:
    """Render the drawing with smooth edges, as large as fits in `width` and `height`."""
    return _render_tree(parse_xml(file.read()), width, height, "geometric_precision")


def _render(file: SourceFile) -> RawMask:
    root = parse_xml(file.read())
    side = None if _has_usable_size(root) else _DEFAULT_SIDE
    return _render_tree(root, side, side, "crisp_edges")


def _render_tree(
    root: ElementTree.Element, width: int | None, height: int | None, edges: _Edges
) -> RawMask:
    drawn = _rasterise(root, width, height, edges)
    if "stroke" in ElementTree.tostring(root, "unicode"):
        drawn = fill_hairline_outlines(drawn, partial(_with_stroke_width, root)) or drawn
    return pictures.decode_picture(drawn)


def _with_stroke_width(
    root: ElementTree.Element, size: tuple[int, int], stroke_width: str | None
) -> Image.Image:
    """Render with unbroken strokes of one width, or with their own widths if that is None."""
    if stroke_width is None:
        styled = _without_screen_hairlines(root)
    else:
        overrides = f"stroke-width:{stroke_width}", *_PLAIN_STROKES
        styled = _with_rule(root, "*{" + "".join(f"{each} !important;" for each in overrides) + "}")
    if "viewBox" in root.attrib:
        # Otherwise the page is rounded to pixels, which can cut off an outline along its edge.
        styled = copy.copy(styled)
        styled.attrib = root.attrib | {"width": str(size[0]), "height": str(size[1])}
    return _rasterise(styled, *size, "geometric_precision")


def _without_screen_hairlines(root: ElementTree.Element) -> ElementTree.Element:
    """Hide strokes that CAD programs mark as thin at any zoom. resvg would enlarge them."""
    if not root.get("width", "").endswith(_PHYSICAL_UNITS):
        return root
    hidden = "stroke-width:0 !important"
    text = _NON_SCALING.sub(hidden, ElementTree.tostring(root, "unicode"))
    rule = f'[vector-effect="non-scaling-stroke"]{{{hidden}}}'
    return _with_rule(ElementTree.fromstring(text), rule)


def _with_rule(root: ElementTree.Element, rule: str) -> ElementTree.Element:
    """A copy of the drawing that has one more CSS rule."""
    styled = copy.copy(root)
    ElementTree.SubElement(styled, root.tag.removesuffix("svg") + "style").text = rule
    return styled


def _rasterise(
    root: ElementTree.Element, width: int | None, height: int | None, edges: _Edges
) -> Image.Image:
    import resvg_py

    try:
        png = resvg_py.svg_to_bytes(
            ElementTree.tostring(root, "unicode"),
            width=width,
            height=height,
            dpi=96,
            shape_rendering=edges,
            skip_system_fonts=root.find(".//{*}text") is None,
        )
    except ValueError as error:
        raise ShapeBMError(f"it is not a valid SVG drawing: {first_line(error)}") from error
    with pictures.open_picture(io.BytesIO(png)) as image:
        return image.convert("RGBA")


def _has_usable_size(root: ElementTree.Element) -> bool:
    with suppress(ValueError):
        longer = max(float(root.get(side, "").removesuffix("px")) for side in ("width", "height"))
        return _NATIVE_SIDES[0] <= longer <= _NATIVE_SIDES[1]
    return False

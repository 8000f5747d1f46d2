"""SVG drawings, rendered by resvg."""

import io
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Literal
from xml.etree import ElementTree

from shapebm.errors import ShapeBMError, first_line
from shapebm.masks.entries import MaskEntry, RawMask
from shapebm.masks.options import ReadOptions
from shapebm.masks.readers import pictures
from shapebm.masks.sources import SourceFile
from shapebm.masks.text import parse_xml

_OWN_SIDES = (64, 8000)  # a drawing whose longer side is so many pixels keeps its size
_OTHER_SIDE = 1024


def read_svg(file: SourceFile, options: ReadOptions) -> Iterator[MaskEntry]:
    yield MaskEntry(file.name, file.stem, partial(_render, file))


def render_antialiased(file: SourceFile, width: int, height: int) -> RawMask:
    """Render the drawing with smooth edges, as large as fits in `width` and `height`."""
    return _render_tree(parse_xml(file.read()), width, height, "geometric_precision")


def _render(file: SourceFile) -> RawMask:
    root = parse_xml(file.read())
    side = None if _has_usable_size(root) else _OTHER_SIDE
    return _render_tree(root, side, side, "crisp_edges")


def _render_tree(
    root: ElementTree.Element,
    width: int | None,
    height: int | None,
    edges: Literal["crisp_edges", "geometric_precision"],
) -> RawMask:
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
        return pictures.decode_picture(image)


def _has_usable_size(root: ElementTree.Element) -> bool:
    with suppress(ValueError):
        longer = max(float(root.get(side, "").removesuffix("px")) for side in ("width", "height"))
        return _OWN_SIDES[0] <= longer <= _OWN_SIDES[1]
    return False

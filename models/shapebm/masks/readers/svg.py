"""SVG drawings, rendered by resvg."""

import io
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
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


def _render(file: SourceFile) -> RawMask:
    import resvg_py

    root = parse_xml(file.read())
    side = None if _has_usable_size(root) else _OTHER_SIDE
    try:
        png = resvg_py.svg_to_bytes(
            ElementTree.tostring(root, "unicode"),
            width=side,
            height=side,
            dpi=96,
            shape_rendering="crisp_edges",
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

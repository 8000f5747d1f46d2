"""Changing the pixels that LabelMe's shapes cover."""

import base64
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from shapebm.arrays import Flags
from shapebm.masks.editable.polygons import edit_polygons, point_speller, trace_polygons
from shapebm.masks.readers import labelme, regions
from shapebm.resampling import bounding_box

_Record = dict[str, Any]


def edited_shapes(
    shapes: Sequence[_Record], removed: Flags, added: Flags, edited: Flags
) -> list[list[_Record]]:
    """The LabelMe shapes that take the place of each of an object's `shapes`."""
    results, added = {}, added.copy()
    for row, shape in enumerate(shapes):
        if labelme.shape_type(shape) == "mask":
            old = labelme.rasterise_shape(shape, added.shape)
            new, added = old & ~removed | added, np.zeros_like(added)
            results[row] = [shape] if np.array_equal(old, new) else _as_bitmap(shape, new)
    rows = [row for row in range(len(shapes)) if row not in results]
    outlines = [labelme.shape_outline(shapes[row]) for row in rows]
    *edits, fresh = edit_polygons(outlines, removed, added, edited)
    for row, outline, pieces in zip(rows, outlines, edits, strict=True):
        shape, kind = shapes[row], labelme.shape_type(shapes[row])
        if pieces and pieces[0] is outline:
            results[row] = [shape]
            continue
        if kind == "circle":  # it has no vertices of its own to keep
            pieces = trace_polygons(regions.fill_polygons(pieces, added.shape))
        spell = point_speller(
            outline, shape["points"] if kind == "polygon" else outline.tolist(), list
        )
        results[row] = [as_polygon(shape, spell(piece)) for piece in pieces]
    results[0] += [as_polygon(shapes[0], piece.tolist()) for piece in fresh]
    return [results[row] for row in range(len(shapes))]


def as_polygon(like: _Record, points: list[Any]) -> _Record:
    bitmap = {"mask": None} if "mask" in like else {}
    return like | {"shape_type": "polygon", "points": points} | bitmap


def _as_bitmap(like: _Record, shape: Flags) -> list[_Record]:
    if not shape.any():
        return []
    (rows, columns), file = bounding_box(shape), io.BytesIO()
    Image.fromarray(shape[rows, columns].astype(np.uint8)).save(file, "PNG")
    corners = [[columns.start, rows.start], [columns.stop - 1, rows.stop - 1]]
    points, bitmap = np.array(corners, float).tolist(), base64.b64encode(file.getvalue()).decode()
    return [like | {"points": points, "mask": bitmap}]

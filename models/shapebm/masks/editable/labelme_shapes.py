"""Changing the pixels that LabelMe's shapes cover."""

import base64
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from shapebm.arrays import Flags
from shapebm.masks.editable.polygons import edit_polygons, point_formatter, trace_polygons
from shapebm.masks.readers import labelme, regions
from shapebm.resampling import bounding_box

_Record = dict[str, Any]


def edited_shapes(
    shapes: Sequence[_Record], removed: Flags, added: Flags, edited: Flags
) -> list[list[_Record]]:
    """For each of an object's LabelMe `shapes`, the shapes that replace it after an edit.

    removed, added: the pixels that the object loses and gains.
    edited: where the new outline may be approximate.
    """
    results, added = {}, added.copy()
    for row, shape in enumerate(shapes):
        if labelme.shape_type(shape) == "mask":
            old = labelme.rasterise_shape(shape, added.shape)
            new = (old & ~removed) | added
            added = np.zeros_like(added)  # the first bitmap takes all the added pixels
            results[row] = [shape] if np.array_equal(old, new) else _as_bitmap(shape, new)
    rows = [row for row in range(len(shapes)) if row not in results]
    outlines = [labelme.shape_outline(shapes[row]) for row in rows]
    *edits, new_pieces = edit_polygons(outlines, removed, added, edited)
    for row, outline, pieces in zip(rows, outlines, edits, strict=True):
        shape, kind = shapes[row], labelme.shape_type(shapes[row])
        if pieces and pieces[0] is outline:
            results[row] = [shape]
            continue
        if kind == "circle":  # it has no vertices of its own to keep
            pieces = trace_polygons(regions.fill_polygons(pieces, added.shape))
        format_points = point_formatter(
            outline, shape["points"] if kind == "polygon" else outline.tolist(), list
        )
        results[row] = [as_polygon(shape, format_points(piece)) for piece in pieces]
    results[0] += [as_polygon(shapes[0], piece.tolist()) for piece in new_pieces]
    return [results[row] for row in range(len(shapes))]


def as_polygon(template: _Record, points: list[Any]) -> _Record:
    """A copy of the LabelMe shape `template` as a polygon with these `points`."""
    bitmap = {"mask": None} if "mask" in template else {}
    return template | {"shape_type": "polygon", "points": points} | bitmap


def _as_bitmap(template: _Record, shape: Flags) -> list[_Record]:
    if not shape.any():
        return []
    rows, columns = bounding_box(shape)
    file = io.BytesIO()
    Image.fromarray(shape[rows, columns].astype(np.uint8)).save(file, "PNG")
    corners = [[columns.start, rows.start], [columns.stop - 1, rows.stop - 1]]
    points = np.array(corners, float).tolist()
    bitmap = base64.b64encode(file.getvalue()).decode()
    return [template | {"points": points, "mask": bitmap}]

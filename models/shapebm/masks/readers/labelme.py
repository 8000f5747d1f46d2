"""LabelMe JSON: one shape for each object, or one map of parts for the picture."""

import base64
import io
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from shapebm.arrays import Flags, Points
from shapebm.errors import ShapeBMError
from shapebm.masks.binarise import nonzero_pixels
from shapebm.masks.entries import MaskEntry, NoMasksError
from shapebm.masks.options import ReadOptions, SourceLabel, parse_label
from shapebm.masks.readers import pictures, regions
from shapebm.masks.sources import SourceFile

_Record = dict[str, Any]
_HOLE, _IGNORED = "_background_", "__ignore__"
_WITHOUT_AREA = ("point", "points", "line", "linestrip")
_CIRCLE_POINTS = 360


def is_labelme(content: Any) -> bool:
    return isinstance(content, dict) and isinstance(content.get("shapes"), list)


def photo_names(content: _Record) -> list[str]:
    return [str(content.get("imagePath", ""))]


def read_entries(content: _Record, file: SourceFile, options: ReadOptions) -> Iterator[MaskEntry]:
    size, objects = picture_size(content), group_objects(content["shapes"], options.ignore)
    if not objects:
        raise NoMasksError("none of its shapes has an area")

    if options.parts:
        drawn = [shape_region(s, size) for s in content["shapes"] if _has_area(s, options.ignore)]
        load = partial(regions.paint_regions, drawn, size, options.parts)
        yield MaskEntry(file.name, file.stem, load)
        return
    for row, ((class_name, *_), shapes) in enumerate(objects.items()):
        load = partial(regions.paint_regions, [shape_region(shape, size) for shape in shapes], size)
        entry = MaskEntry(file.name, file.stem, load, class_name)
        yield entry if len(objects) == 1 else entry.numbered(row)


def group_objects(
    shapes: list[_Record], ignore: tuple[SourceLabel, ...] = ()
) -> dict[tuple[str, str, int | None], list[_Record]]:
    """Group shapes by label and group id. A background shape cuts into every earlier object."""
    objects: dict[tuple[str, str, int | None], list[_Record]] = defaultdict(list)
    for row, shape in enumerate(shapes):
        if _has_area(shape, ignore):
            group = shape.get("group_id")
            key = str(shape.get("label", "")), str(group), row if group is None else None
            for owner in objects.values() if is_hole(shape) else [objects[key]]:
                owner.append(shape)
    return objects


def is_hole(shape: _Record) -> bool:
    return shape.get("label") == _HOLE


def shape_region(shape: _Record, size: regions.PictureSize) -> regions.AnnotatedRegion:
    label = parse_label(str(shape.get("label", "")))
    return regions.AnnotatedRegion((label,), partial(rasterise_shape, shape, size), is_hole(shape))


def picture_size(content: _Record) -> regions.PictureSize:
    if content.get("imageHeight") is None and content.get("imageData"):  # as old versions wrote
        with pictures.open_picture(io.BytesIO(base64.b64decode(content["imageData"]))) as image:
            return regions.checked_size(image.height, image.width)
    return regions.checked_size(content.get("imageHeight"), content.get("imageWidth"))


def rasterise_shape(shape: _Record, size: regions.PictureSize) -> Flags:
    kind = shape.get("shape_type") or "polygon"
    points = regions.checked_points(shape.get("points", ()), minimum=3 if kind == "polygon" else 2)
    if kind == "mask":
        return _paste_bitmap(shape["mask"], points.min(axis=0), size)
    if kind == "circle":
        angles = np.linspace(0, 2 * np.pi, _CIRCLE_POINTS, endpoint=False)
        radius = np.linalg.norm(points[1] - points[0])
        points = points[0] + radius * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    elif kind == "rectangle":
        (left, top), (right, bottom) = points.min(axis=0), points.max(axis=0)
        points = np.array([[left, top], [right, top], [right, bottom], [left, bottom]])
    elif kind not in ("polygon", "oriented_rectangle"):
        raise ShapeBMError(f"it has a shape of the unknown type {kind!r}")
    return regions.fill_polygons([points], size)


def _has_area(shape: _Record, ignore: tuple[SourceLabel, ...]) -> bool:
    label = parse_label(str(shape.get("label", "")))
    return shape.get("shape_type") not in _WITHOUT_AREA and label not in (_IGNORED, *ignore)


def _paste_bitmap(encoded: str, corner: Points, size: regions.PictureSize) -> Flags:
    with pictures.open_picture(io.BytesIO(base64.b64decode(encoded))) as image:
        rows, columns = np.nonzero(nonzero_pixels(pictures.decode_picture(image)))
    rows, columns = rows + int(corner[1]), columns + int(corner[0])
    within = (rows >= 0) & (rows < size[0]) & (columns >= 0) & (columns < size[1])
    pixels = np.zeros(size, bool)
    pixels[rows[within], columns[within]] = True
    return pixels

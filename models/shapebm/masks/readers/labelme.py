"""LabelMe JSON: one shape for each object, or one map of parts for the picture."""

import base64
import io
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from shapebm.arrays import Flags, Points
from shapebm.masks.binarise import nonzero_pixels
from shapebm.masks.entries import LeftOut, MaskEntry
from shapebm.masks.options import ReadOptions, SourceLabel, parse_label
from shapebm.masks.readers import pictures, regions, stored_parts
from shapebm.masks.readers.annotated import (
    NO_AREA,
    AnnotatedObject,
    AnnotatedPicture,
    label_text,
    unknown_kind,
)
from shapebm.masks.sources import SourceFile

_Record = dict[str, Any]
_HOLE_LABEL, _IGNORED_LABEL = "_background_", "__ignore__"
_WITHOUT_AREA = ("point", "points", "line", "linestrip")
_WITH_AREA = ("polygon", "rectangle", "oriented_rectangle", "circle", "mask")


def is_labelme(content: Any) -> bool:
    return isinstance(content, dict) and isinstance(content.get("shapes"), list)


def read_labelme(
    content: _Record, file: SourceFile, options: ReadOptions
) -> Iterator[MaskEntry | LeftOut]:
    picture = labelme_picture(content, options.ignore)
    size, drawn = picture.size(), picture.objects
    yield from (LeftOut(kind, f"{name} in {file.name}") for kind, name in picture.left_out)
    if not drawn:
        if not content["shapes"]:
            yield LeftOut("LabelMe files without shapes", file.name)
        return

    if options.parts:
        merged = [
            shape_region(shape, size)
            for shape in content["shapes"]
            if _has_area(shape, options.ignore)
        ]
        merged += [region for each in drawn for region in each.part_regions(lambda: size)]
        load = partial(regions.paint_regions, merged, size, options.parts)
        yield MaskEntry(file.name, file.stem, load)
        return
    for row, each in enumerate(drawn):
        entry = MaskEntry(file.name, file.stem, partial(each.mask, size), each.class_name)
        yield entry if len(drawn) == 1 else entry.numbered(row)


def labelme_picture(content: _Record, ignore: tuple[SourceLabel, ...] = ()) -> AnnotatedPicture:
    size, grouped = picture_size(content), group_objects(content["shapes"], ignore)
    objects = [_annotated_object(shapes, size) for shapes in grouped.values()]
    picture = AnnotatedPicture(str(content.get("imagePath") or ""), lambda: size, objects)
    for shape in content["shapes"]:
        if (kind := shape_type(shape)) not in _WITH_AREA:
            reason = NO_AREA if kind in _WITHOUT_AREA else unknown_kind(kind)
            picture.left_out.append((reason, f"the {kind} {shape.get('label', '')}"))
    return picture


def group_objects(
    shapes: list[_Record], ignore: tuple[SourceLabel, ...] = ()
) -> dict[tuple[str, str, int | None], list[_Record]]:
    """Group shapes into objects by label and group id. An ungrouped shape is its own object.

    A `_background_` shape is a hole, and is added to every earlier object.
    """
    objects: dict[tuple[str, str, int | None], list[_Record]] = defaultdict(list)
    for row, shape in enumerate(shapes):
        if not _has_area(shape, ignore):
            continue
        if is_hole(shape):
            for earlier in objects.values():
                earlier.append(shape)
        else:
            group = shape.get("group_id")
            own_row = row if group is None else None
            objects[label_text(shape.get("label")), str(group), own_row].append(shape)
    return objects


def is_hole(shape: _Record) -> bool:
    return shape.get("label") == _HOLE_LABEL


def shape_region(shape: _Record, size: regions.PictureSize) -> regions.AnnotatedRegion:
    label = parse_label(label_text(shape.get("label")))
    return regions.AnnotatedRegion((label,), partial(rasterise_shape, shape, size), is_hole(shape))


def picture_size(content: _Record) -> regions.PictureSize:
    if content.get("imageHeight") is None and content.get("imageData"):  # as old versions wrote
        with pictures.open_picture(io.BytesIO(base64.b64decode(content["imageData"]))) as image:
            return regions.checked_size(image.height, image.width)
    return regions.checked_size(content.get("imageHeight"), content.get("imageWidth"))


def shape_type(shape: _Record) -> str:
    return str(shape.get("shape_type") or "polygon").strip().lower()


def shape_outline(shape: _Record) -> Points:
    """The outline, [n, 2], of a polygon, a rectangle or a circle."""
    kind = shape_type(shape)
    points = regions.checked_points(shape.get("points", ()), minimum=3 if kind == "polygon" else 2)
    if kind == "circle":
        return regions.ellipse_points(points[0], np.linalg.norm(points[1] - points[0]))
    return regions.rectangle_points(points) if kind == "rectangle" else points


def rasterise_shape(shape: _Record, size: regions.PictureSize) -> Flags:
    if shape_type(shape) != "mask":
        return regions.fill_polygons([shape_outline(shape)], size)
    left, top = regions.checked_points(shape.get("points", ()), minimum=2).min(axis=0)
    with pictures.open_picture(io.BytesIO(base64.b64decode(shape["mask"]))) as image:
        bitmap = nonzero_pixels(pictures.decode_picture(image)) != 0
    return regions.paste_bitmap(bitmap, (round(left), round(top)), size)


def _annotated_object(shapes: list[_Record], size: regions.PictureSize) -> AnnotatedObject:
    label = label_text(shapes[0].get("label"))
    pieces = [shape_region(shape, size) for shape in shapes]
    parts = stored_parts.parts_among(shapes)
    polygons = partial(_polygons_of, shapes)
    return AnnotatedObject(label, label, pieces, parts=parts, polygons=polygons)


def _polygons_of(shapes: list[_Record]) -> list[Points] | None:
    if any(is_hole(each) or shape_type(each) in ("mask", "circle") for each in shapes):
        return None
    return [shape_outline(each) for each in shapes]


def _has_area(shape: _Record, ignore: tuple[SourceLabel, ...]) -> bool:
    label = parse_label(label_text(shape.get("label")))
    return shape_type(shape) in _WITH_AREA and label not in (_IGNORED_LABEL, *ignore)

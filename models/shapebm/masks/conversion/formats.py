"""Encoding a data set as the annotation files of COCO, YOLO and LabelMe."""

import json
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from shapebm.arrays import Points
from shapebm.masks.conversion.data_set import (
    DataSet,
    Instance,
    PackedMask,
    Record,
    Scene,
    stable_ids,
)
from shapebm.masks.editable.polygons import join_polygons
from shapebm.masks.readers import coco
from shapebm.masks.readers.coco_masks import run_length_record

_LABELME_VERSION = "5.5.0"  # whose layout is written
_MAX_EXACT_AREA = 200**2  # pixels; a larger object would get too many vertices to edit by hand
# Pixels in x and y, so that rounding cannot move an edge across a pixel's centre.
_NUDGE = 1e-3, 1e-5


class Extent(StrEnum):
    """Which pixels of an object its mask holds."""

    VISIBLE = "visible"
    WHOLE = "whole"
    BOTH = "both"


class NamedScene(NamedTuple):
    scene: Scene
    name: str  # unique in its data set, and without a suffix
    file_name: str  # of its photo, as the annotations give it


def masks_of(scene: Scene, extent: Extent) -> list[tuple[Instance, PackedMask]]:
    """Each object with its visible or whole mask, as `extent` says, unless that mask is empty."""
    pairs = []
    for instance in scene.instances:
        mask = instance.visible if extent is Extent.VISIBLE else instance.whole
        if mask.area:
            pairs.append((instance, mask))
    return pairs


def coco_file(
    data: DataSet, scenes: Sequence[NamedScene], extent: Extent, as_polygons: bool | None
) -> bytes:
    """The bytes of a COCO file of `scenes`.

    as_polygons: whether masks are polygons or run lengths. None keeps each source's polygons, and
        uses run lengths for other masks.
    """
    images, annotations, wanted_ids = [], [], []
    image_ids = stable_ids((each.scene.record.get("id"), each.name) for each in scenes)
    for (scene, name, file_name), image_id in zip(scenes, image_ids, strict=True):
        height, width = scene.size
        image = {"id": image_id, "file_name": file_name, "width": width, "height": height}
        if scene.split:
            image["split"] = scene.split
        images.append(scene.record | image)
        for number, (instance, mask) in enumerate(masks_of(scene, extent)):
            record = instance.record | {
                "image_id": image_id,
                "category_id": data.categories[instance.class_name]["id"],
                "iscrowd": int(instance.is_crowd),
                "segmentation": _segmentation(instance, mask, scene, as_polygons),
                "area": mask.area,
                "bbox": list(mask.box),
            }
            if extent is Extent.BOTH:
                visible = _segmentation(instance, instance.visible, scene, as_polygons)
                record["visible_mask"] = visible
            annotations.append(record)
            wanted_ids.append((record.get("id"), f"{name}, object {number}"))
    for record, number in zip(annotations, stable_ids(wanted_ids), strict=True):
        record["id"] = number
    content: Record = {"info": {}, "licenses": []} | data.header
    content["categories"] = [data.categories[name] for name in data.class_names]
    content |= {"images": images, "annotations": annotations}
    if annotations and all(record["iscrowd"] for record in annotations):
        content[coco.HAS_CROWDS] = True
    # In ASCII, since pycocotools opens files in the system's encoding.
    return json.dumps(content).encode()


def yolo_labels(scene: Scene, class_numbers: dict[str, int], extent: Extent) -> bytes:
    """The bytes of a YOLO label file. An object has one outline, so slits join its pieces."""
    lines = []
    for instance, mask in masks_of(scene, extent):
        if not instance.is_crowd:
            polygon = join_polygons(instance.outlines(mask)) - _NUDGE
            shares = _clipped_to_photo(polygon, scene) / scene.size[::-1]
            numbers = " ".join(f"{share:.9f}" for share in shares.ravel())
            lines.append(f"{class_numbers[instance.class_name]} {numbers}\n")
    return "".join(lines).encode()


def yolo_settings(class_names: Sequence[str], folders: dict[str, str]) -> bytes:
    """The bytes of data.yaml. `folders` has each split's folder of photos, relative to the file."""
    import yaml

    settings = folders | {"names": dict(enumerate(class_names))}
    return yaml.safe_dump(settings, allow_unicode=True, sort_keys=False).encode()


def labelme_file(named: NamedScene, extent: Extent) -> bytes:
    shapes, scene = [], named.scene
    for number, (instance, mask) in enumerate(masks_of(scene, extent), start=1):
        if instance.is_crowd:
            continue
        pieces = instance.outlines(mask, is_exact=mask.area <= _MAX_EXACT_AREA)
        for piece in pieces:
            shape = {
                "label": instance.class_name,
                "points": piece.tolist(),
                "group_id": number if len(pieces) > 1 else None,
                "description": "",
                "shape_type": "polygon",
                "flags": {},
            }
            shapes.append(shape)
    content: Record = {
        "version": _LABELME_VERSION,
        "flags": {},
        "shapes": shapes,
        "imagePath": named.file_name,
        "imageData": None,
        "imageHeight": scene.size[0],
        "imageWidth": scene.size[1],
    }
    return json.dumps(content, ensure_ascii=False).encode(errors="backslashreplace")


def _segmentation(
    instance: Instance, mask: PackedMask, scene: Scene, as_polygons: bool | None
) -> Record | list[list[float]]:
    if as_polygons is None:
        as_polygons = instance.polygons is not None
    if as_polygons and mask.area and not instance.is_crowd:
        return [each.round(6).ravel().tolist() for each in instance.outlines(mask)]
    return run_length_record(mask.pixels(scene.size))


def _clipped_to_photo(polygon: Points, scene: Scene) -> Points:
    """Clip `polygon` to the photo. Ultralytics drops a photo that has points outside it."""
    for axis, side in enumerate(scene.size[::-1]):
        polygon = _clip_to_half_plane(polygon, polygon[:, axis])
        polygon = _clip_to_half_plane(polygon, side - polygon[:, axis])
    return np.asarray(polygon.clip(0, scene.size[::-1]))


def _clip_to_half_plane(polygon: Points, depths: Points) -> Points:
    """Clip `polygon` to one side of a line.

    depths: the signed distance of each vertex from the line, positive on the side to keep.
    """
    if (depths >= 0).all():
        return polygon
    kept = []
    for row in range(len(polygon)):
        before, depth = depths[row - 1], depths[row]
        if before * depth < 0:
            along = before / (before - depth)
            kept.append(polygon[row - 1] + along * (polygon[row] - polygon[row - 1]))
        if depth >= 0:
            kept.append(polygon[row])
    return np.array(kept)

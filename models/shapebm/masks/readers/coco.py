"""COCO JSON: one shape for each annotation, or one map of parts for each picture."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from shapebm.arrays import Flags, Labels, Points
from shapebm.errors import ShapeBMError
from shapebm.masks.entries import LeftOut, MaskEntry
from shapebm.masks.options import ReadOptions, SourceLabel, parse_label
from shapebm.masks.readers import amodal, coco_masks, regions, stored_parts
from shapebm.masks.readers.annotated import (
    AnnotatedObject,
    AnnotatedPicture,
    label_text,
    picture_entries,
)
from shapebm.masks.sources import SourceFile
from shapebm.masks.split_names import split_meant_by
from shapebm.parts import Part

_Record = dict[str, Any]

HAS_CROWDS = "shapebm_has_crowds"
"""A top-level key that says that `iscrowd` is meant, even though every object has it.

ShapeBM writes it when only crowds remain in a file. See `CocoIndex.flags_every_object`.
"""


def is_coco(content: Any) -> bool:
    """Whether `content` is a COCO file with masks, or a detector's plain list of results."""
    listed = content.get("annotations") if isinstance(content, dict) else content
    if not isinstance(listed, list):
        return False
    records = (record for annotation in listed for record in _records_in(annotation))
    return any(key in record for record in records for key in amodal.SHAPE_KEYS)


class CocoIndex:
    """The records of a file's objects, with the picture and the category of each.

    A record is an annotation or, in COCOA, one of the `regions` of a picture's annotation.
    """

    def __init__(self, content: Any) -> None:
        content = {"annotations": content} if isinstance(content, list) else content
        self.records: list[_Record] = []
        self._owners: dict[int, _Record] = {}  # the annotation of each region, by its `id()`
        for annotation in content["annotations"]:
            for record in _records_in(annotation):
                self.add(record, annotation if has_regions(annotation) else record)
        self.images = _by_id(content.get("images", ()), "pictures", "file_name")
        self.categories = _by_id(content.get("categories", ()), "categories", "name")
        self._single_image = content.get("image") or {}  # in Segment Anything's files
        self.flags_every_object = (
            bool(self.records)
            and all(map(_has_crowd_flag, self.records))
            and HAS_CROWDS not in content
        )
        """Whether every object has `iscrowd`, which many converters use to mean "run lengths".

        Such objects are not crowds.
        """

    @property
    def photos(self) -> list[str]:
        return [
            str(each.get("file_name", "")) for each in (*self.images.values(), self._single_image)
        ]

    def add(self, record: _Record, annotation: _Record) -> None:
        self.records.append(record)
        if annotation is not record:
            self._owners[id(record)] = annotation

    def annotation(self, record: _Record) -> _Record:
        """The annotation that is `record`, or that holds it."""
        return self._owners.get(id(record), record)

    def image_id(self, record: _Record) -> SourceLabel:
        return _parse_id(self.annotation(record), "image_id")

    def image(self, record: _Record) -> _Record | None:
        return self.images.get(self.image_id(record))

    def photo(self, record: _Record) -> str:
        """The path of a record's photo, or "" if the file gives none."""
        return str((self.image(record) or self._single_image).get("file_name") or "")

    def is_crowd(self, record: _Record) -> bool:
        """Whether `record` is a region that covers many objects, and not the shape of one."""
        # CVAT sets the flag on every object that was painted with a brush.
        attributes = record.get("attributes")
        is_from_cvat = isinstance(attributes, dict) and "occluded" in attributes
        return _has_crowd_flag(record) and not (self.flags_every_object or is_from_cvat)

    def class_name(self, record: _Record) -> str:
        if record.get("category_id") is None:
            return label_text(record.get("name"))
        category = self.categories.get(_parse_id(record, "category_id"), {})
        return label_text(category.get("name") or record["category_id"])


def read_coco(
    content: Any, file: SourceFile, options: ReadOptions
) -> Iterator[MaskEntry | LeftOut]:
    pictures = coco_pictures(CocoIndex(content), file)
    return picture_entries(
        file, [each for each in pictures if each.objects or each.crowds], options
    )


def coco_pictures(index: CocoIndex, file: SourceFile) -> list[AnnotatedPicture]:
    """Every picture of the file, including those without objects."""
    records: dict[SourceLabel, list[tuple[int, _Record]]] = {key: [] for key in index.images}
    for row, record in enumerate(index.records):
        records.setdefault(index.image_id(record), []).append((row, record))
    pictures = []
    for key, numbered_records in records.items():
        image = index.images.get(key)
        first = numbered_records[0][1] if numbered_records else {"image_id": key}
        picture = AnnotatedPicture(
            photo=index.photo(first) or f"{file.stem.name}_{key}",
            size=partial(coco_masks.picture_size, amodal.any_mask(first), image),
            split=split_meant_by(str((image or {}).get("split"))),
            record=image or {"id": key},
        )
        for row, record in numbered_records:
            listed = picture.crowds if index.is_crowd(record) else picture.objects
            listed.append(_annotated_object(record, image, index.class_name(record), row))
        pictures.append(picture)
    return pictures


def _annotated_object(
    record: _Record, image: _Record | None, class_name: str, row: int
) -> AnnotatedObject:
    aliases = parse_label(class_name), _parse_id(record, "category_id")
    return AnnotatedObject(
        name=f"annotation {record.get('id', row)}",
        class_name=class_name,
        regions=[regions.AnnotatedRegion(aliases, partial(amodal.whole_pixels, record, image))],
        row=row,
        size=partial(coco_masks.picture_size, amodal.any_mask(record), image),
        parts=stored_parts.parts_in(record),
        visible=partial(amodal.visible_pixels, record, image),
        polygons=partial(_polygons_of, record, image),
        record=record,
    )


def _polygons_of(record: _Record, image: _Record | None) -> list[Points] | None:
    stored = record[amodal.whole_key(record, image)]
    return coco_masks.segmentation_outlines(stored) if coco_masks.is_polygons(stored) else None


def mask_record(
    whole: Labels | Flags, visible: Labels | Flags | None = None, parts: Sequence[Part] = ()
) -> _Record:
    """The fields of an annotation that describe an object's pixels.

    whole: 0 for the background, and 1 or the number of one of `parts` for the object.
    visible: the pixels to store as `visible_mask`, as amodal COCO files do.
    """
    shape = np.asarray(whole != 0)
    record: _Record = {"segmentation": coco_masks.run_length_record(shape)}
    if visible is not None:
        record["visible_mask"] = coco_masks.run_length_record(visible != 0)
    record |= {"area": int(shape.sum()), "bbox": coco_masks.box_of(shape)}
    return record | stored_parts.parts_record(whole, parts)


def without_masks(record: _Record) -> _Record:
    """A copy of `record` without the fields that a new `mask_record` would make out of date."""
    stale = {
        *amodal.QUANTITIES,
        "segmentation",
        "area",
        "bbox_mode",
        stored_parts.KEY,
        *amodal.NEIGHBOUR_KEYS,
    }
    return {key: value for key, value in record.items() if key not in stale}


def has_regions(annotation: Any) -> bool:
    """Whether `annotation` holds all the objects of a picture as `regions`, as in COCOA."""
    is_nested = isinstance(annotation, dict) and isinstance(annotation.get("regions"), list)
    return is_nested and "segmentation" not in annotation


def _has_crowd_flag(record: _Record) -> bool:
    return str(record.get("iscrowd")).lower() in ("1", "1.0", "true")


def _records_in(annotation: Any) -> list[_Record]:
    records = annotation["regions"] if has_regions(annotation) else [annotation]
    return [record if isinstance(record, dict) else {} for record in records]


def _by_id(records: Sequence[_Record], what: str, name_key: str) -> dict[SourceLabel, _Record]:
    """Index `records` by id. Raises if different records share an id, as in badly merged files."""
    found: dict[SourceLabel, _Record] = {}
    for record in records:
        key = _parse_id(record, "id")
        first = found.setdefault(key, record)
        if first is not record and any(
            first.get(each) != record.get(each) for each in (name_key, "height", "width")
        ):
            raise ShapeBMError(
                f"two of its {what}, {first.get(name_key)} and {record.get(name_key)}, "
                f"have the id {key}; give each its own"
            )
    return found


def _parse_id(record: _Record, key: str) -> SourceLabel:
    """Parse an id, so that 7 and "7" are equal. Tools mix both forms, even in one file."""
    return parse_label(str(record.get(key)))

"""COCO JSON: one shape for each annotation, or one map of parts for each picture."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from shapebm.arrays import Flags
from shapebm.errors import ShapeBMError
from shapebm.files.masks import Entry, RawMask
from shapebm.files.readers import regions, run_lengths, stacks
from shapebm.files.sources import Member
from shapebm.files.switches import Label, Parts, Switches, as_label

_Record = dict[str, Any]


class _Annotation(NamedTuple):
    aliases: tuple[Label, ...]
    segmentation: Any
    image: _Record | None


def is_coco(content: Any) -> bool:
    return isinstance(content, dict) and isinstance(content.get("annotations"), list)


def pictures_named(content: _Record) -> list[str]:
    return [str(image.get("file_name", "")) for image in content.get("images", ())]


def entries(content: _Record, member: Member, switches: Switches) -> Iterator[Entry]:
    images = {_id(image, "id"): image for image in content.get("images", ())}
    names = {_id(each, "id"): each.get("name") for each in content.get("categories", ())}
    by_image = defaultdict(list)
    for row, record in enumerate(content["annotations"]):
        record = record if isinstance(record, dict) else {}
        image_id, category = _id(record, "image_id"), _id(record, "category_id")
        class_name = str(names.get(category) or record.get("category_id", ""))
        aliases = as_label(class_name), category
        annotation = _Annotation(aliases, record.get("segmentation"), images.get(image_id))
        if set(aliases) & set(switches.ignore):
            continue
        if switches.parts is None:
            name = f"{member.name}, annotation {record.get('id', row)}"
            stem = stacks.numbered(name, member.stem, row)[1]
            yield Entry(name, stem, partial(_painted, [annotation], None), class_name)
        elif switches.parts.number(*aliases):
            by_image[image_id].append(annotation)

    # A picture that shows none of the parts is of something else, and not a broken mask.
    for row, image_id in enumerate(dict.fromkeys([*images, *by_image])):
        if image_id in by_image:
            name = f"{member.name}, picture {images.get(image_id, {}).get('file_name', image_id)}"
            stem = stacks.numbered(name, member.stem, row)[1]
            yield Entry(name, stem, partial(_painted, by_image[image_id], switches.parts))


def _id(record: _Record, key: str) -> Label:
    """Tools write ids as numbers or as text, and not always alike."""
    return as_label(str(record.get(key)))


def _painted(annotations: list[_Annotation], parts: Parts | None) -> RawMask:
    found = [regions.Region(aliases, partial(pixels_of, *rest)) for aliases, *rest in annotations]
    return regions.painted(found, _size(*annotations[0][1:]), parts)


def _size(segmentation: Any, image: _Record | None) -> regions.Size:
    if isinstance(segmentation, dict) and "size" in segmentation:
        size = regions.checked_size(*segmentation["size"])
        if image and "height" in image and size != _size(None, image):
            raise ShapeBMError("its run lengths are for another size than its picture's")
        return size
    if image is None:
        raise ShapeBMError("its picture is not among the file's images")
    return regions.checked_size(image.get("height"), image.get("width"))


def pixels_of(segmentation: Any, image: _Record | None) -> Flags:
    if not segmentation:
        raise ShapeBMError("it has no segmentation")
    size = _size(segmentation, image)
    if isinstance(segmentation, dict):
        return run_lengths.decode(segmentation.get("counts", ()), size)
    outlines = segmentation if isinstance(segmentation[0], list) else [segmentation]
    # Tools leave slivers of one or two points beside the real outlines.
    outlines = [outline for outline in outlines if np.size(outline) >= 6] or outlines[:1]
    pixels = np.zeros(size, bool)
    for outline in outlines:
        pixels |= regions.polygon(regions.checked_points(outline), size)
    return pixels

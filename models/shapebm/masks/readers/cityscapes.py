"""Cityscapes' polygon files: one for each picture, with its objects from back to front."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from shapebm.masks.entries import LeftOut, MaskEntry
from shapebm.masks.options import ReadOptions, parse_label
from shapebm.masks.readers import regions
from shapebm.masks.readers.annotated import (
    AnnotatedObject,
    AnnotatedPicture,
    label_text,
    picture_entries,
)
from shapebm.masks.sources import SourceFile


def is_cityscapes(content: Any) -> bool:
    return isinstance(content, dict) and {"imgHeight", "imgWidth", "objects"} <= content.keys()


def read_cityscapes(
    content: dict[str, Any], file: SourceFile, options: ReadOptions
) -> Iterator[MaskEntry | LeftOut]:
    return picture_entries(file, [cityscapes_picture(content)], options)


def cityscapes_picture(content: dict[str, Any]) -> AnnotatedPicture:
    size = regions.checked_size(content["imgHeight"], content["imgWidth"])
    picture = AnnotatedPicture("", lambda: size)
    for number, record in enumerate(content["objects"], start=1):
        label = label_text(record.get("label"))
        if record.get("deleted"):
            continue
        if "polygon" not in record:
            picture.left_out.append(("objects without a polygon", label))
            continue
        pixels = partial(regions.fill_outline, record["polygon"], size)
        region = regions.AnnotatedRegion((parse_label(label),), pixels)
        picture.objects.append(AnnotatedObject(f"object {number}", label, [region]))
    return picture

"""Reading PNG files that list their objects in a text chunk.

The list holds what pixels cannot: the objects' labels, their parts, and where they overlap or are
hidden. See docs/formats.md.
"""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from shapebm.arrays import Flags
from shapebm.errors import MALFORMED, ShapeBMError
from shapebm.masks import limits
from shapebm.masks.entries import MaskEntry, RawValues
from shapebm.masks.options import ReadOptions, SourceLabel, parse_label
from shapebm.masks.readers import amodal, coco_masks, pictures, stored_parts
from shapebm.masks.readers.annotated import AnnotatedObject, AnnotatedPicture, picture_entries
from shapebm.masks.readers.regions import AnnotatedRegion
from shapebm.masks.sources import SourceFile
from shapebm.storage.files import content_digest

_Record = dict[str, Any]

KEYWORD = "shapebm-objects"
VERSION = 1
UNNAMED = "object"
"""The label of an object that has been given none."""


@dataclass(frozen=True)
class ObjectList:
    """The objects of a picture, as COCO records with a `name` and the `values` of their pixels.

    An object has one value, or one for each of its parts. A value is a number or, in a picture with
    several channels, a list of numbers.
    """

    records: list[_Record]
    ground: Any  # the value of the background's pixels
    # Whether the picture was a plain label map before the list was added.
    is_label_map: bool = False

    def as_text(self, pixels: RawValues) -> str:
        stored = {"version": VERSION, "digest": _digest(pixels), "ground": self.ground}
        return json.dumps(stored | {"is_label_map": self.is_label_map, "objects": self.records})


def parse_objects(text: str | None, pixels: RawValues) -> ObjectList | None:
    """Parse the text chunk. Return None if there is none, or it no longer describes `pixels`."""
    if text is None:
        return None
    try:
        stored = json.loads(text)
        if stored["version"] <= VERSION:
            listed = ObjectList(stored["objects"], stored["ground"], bool(stored["is_label_map"]))
            if stored["digest"] != _digest(pixels):
                return _recover_from_values(listed, pixels)
            for record in listed.records:
                _check_record(record, listed.ground, pixels)
            return listed
    except MALFORMED as error:
        raise ShapeBMError(f"the list of objects in its text {KEYWORD} is damaged") from error
    raise ShapeBMError("its objects were written by a newer ShapeBM; upgrade to read them")


def read_objects(file: SourceFile, options: ReadOptions) -> list[MaskEntry] | None:
    """An entry for each listed object, or None if the file should be read as a plain picture."""
    if (picture := listed_picture(file, options)) is None:
        return None
    entries = picture_entries(file, [picture], options)
    masks = [entry for entry in entries if isinstance(entry, MaskEntry)]
    if len(picture.objects) == 1 and masks:
        return [replace(masks[0], name=file.name)]
    return masks


def listed_picture(file: SourceFile, options: ReadOptions) -> AnnotatedPicture | None:
    """The picture with its listed objects, or None if it should be read as a plain picture."""
    if file.suffix != ".png" or (found := _text_and_pixels(file)) is None:
        return None
    text, pixels = found
    if (listed := parse_objects(text, pixels)) is None:
        return None
    size = pixels.shape[:2]
    objects = [_annotated_object(record, row) for row, record in enumerate(listed.records)]
    names = {
        parse_label(record["name"]) for record in listed.records if not _is_named_by_value(record)
    }
    for each in objects:
        if each.parts:
            names.update(parse_label(part.name) for part in each.parts.parts)
    chosen = set(options.ignore)
    if options.parts:
        chosen = chosen.union(*options.parts.labels)
    # Unless the options name a listed object or part, their labels refer to pixel values.
    if not names & chosen and (options.parts or listed.is_label_map):
        return None
    return AnnotatedPicture("", lambda: size, objects)


def _text_and_pixels(file: SourceFile) -> tuple[str, RawValues] | None:
    # Any error is reported later, when the file is read as a plain picture.
    with suppress(Exception), file.open() as stream, pictures.open_picture(stream) as image:
        if KEYWORD in image.info:
            limits.check_pixels(image.height, image.width)
            pixels = pictures.upright_view(np.asarray(image), pictures.orientation_of(image))
            return image.info[KEYWORD], pixels
    return None


def _annotated_object(record: _Record, row: int) -> AnnotatedObject:
    aliases: list[SourceLabel] = [parse_label(record["name"])]
    if len(record["values"]) == 1:
        value = record["values"][0]
        aliases.append(f"#{bytes(value[:3]).hex()}" if isinstance(value, list) else int(value))
    region = AnnotatedRegion(tuple(aliases), partial(amodal.whole_pixels, record, None))
    # Lets its folder name the class.
    class_name = "" if record["name"] == UNNAMED else record["name"]
    parts = stored_parts.parts_in(record)
    visible = partial(amodal.visible_pixels, record, None)
    return AnnotatedObject(
        f"object {row + 1}", class_name, [region], row, parts=parts, visible=visible
    )


def _is_named_by_value(record: _Record) -> bool:
    """Whether the record's name is just the value of its pixels."""
    return bool([parse_label(record["name"])] == record["values"])


def _check_record(record: _Record, ground: Any, pixels: RawValues) -> None:
    shape = amodal.whole_pixels(record, None)
    values = np.array([ground, *record["values"]], pixels.dtype)
    is_valid = isinstance(record["name"], str) and shape.shape == pixels.shape[:2]
    if not (is_valid and len(values) > 1 and values.shape[1:] == pixels.shape[2:]):
        raise ShapeBMError("an object does not fit its picture")
    if parts := stored_parts.parts_in(record):
        parts.labels(shape)  # raises if the parts are damaged


def _recover_from_values(listed: ObjectList, pixels: RawValues) -> ObjectList | None:
    """Rebuild the list from the pixel values, after another program has changed the picture.

    Returns None if objects share a value, or some pixels have a value that is not listed.
    """
    values = [listed.ground, *(value for record in listed.records for value in record["values"])]
    if len(set(map(str, values))) < len(values) or np.shape(values)[1:] != pixels.shape[2:]:
        return None
    records, is_explained = [], _has_value(pixels, listed.ground)
    for record in listed.records:
        labels = np.zeros(pixels.shape[:2], np.uint8)
        for number, value in enumerate(record["values"], start=1):
            labels[_has_value(pixels, value)] = number
        shape = labels != 0
        if not shape.any():
            continue
        is_explained |= shape
        found = {"name": str(record["name"]), "values": record["values"]}
        found["segmentation"] = coco_masks.run_length_record(shape)
        parts = stored_parts.parts_in(record)
        if parts and len(record["values"]) > 1:
            found |= stored_parts.parts_record(labels, parts.parts)
        elif parts and record["segmentation"]["size"] == list(shape.shape):
            found |= stored_parts.parts_record(parts.labels(shape), parts.parts)
        records.append(found)
    return replace(listed, records=records) if records and is_explained.all() else None


def _has_value(pixels: RawValues, value: Any) -> Flags:
    return np.asarray(np.atleast_3d(pixels == value).all(axis=2))


def _digest(pixels: RawValues) -> str:
    return content_digest(str(pixels.shape).encode() + pixels.astype("<i4").tobytes())

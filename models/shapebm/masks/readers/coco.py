"""COCO JSON: one shape for each annotation, or one map of parts for each picture."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from shapebm.arrays import Flags, Points
from shapebm.errors import ShapeBMError
from shapebm.masks.entries import LeftOut, MaskEntry
from shapebm.masks.options import ReadOptions, SourceLabel, parse_label
from shapebm.masks.readers import regions
from shapebm.masks.readers.annotated import (
    AnnotatedObject,
    AnnotatedPicture,
    label_text,
    picture_entries,
)
from shapebm.masks.sources import SourceFile
from shapebm.resampling import bounding_box

_Record = dict[str, Any]

_FIRST_CHARACTER = 48
_BITS, _SIGN, _MORE = 5, 0x10, 0x20
_MAX_NUMBER_BITS = 40  # bits


def is_coco(content: Any) -> bool:
    """Whether it is a COCO file with shapes, or a detector's bare list of results."""
    records = content.get("annotations") if isinstance(content, dict) else content
    return isinstance(records, list) and any(
        isinstance(record, dict) and "segmentation" in record for record in records
    )


class CocoIndex:
    """The annotations of a file, with the picture and the category of each."""

    def __init__(self, content: Any) -> None:
        content = {"annotations": content} if isinstance(content, list) else content
        self.records: list[_Record] = [
            record if isinstance(record, dict) else {} for record in content["annotations"]
        ]
        self.images = _by_id(content.get("images", ()), "pictures", "file_name")
        self.categories = _by_id(content.get("categories", ()), "categories", "name")
        self._untitled = content.get("image") or {}  # as Segment Anything's files have it

    @property
    def photos(self) -> list[str]:
        return [str(each.get("file_name", "")) for each in (*self.images.values(), self._untitled)]

    def image_id(self, record: _Record) -> SourceLabel:
        return _id(record, "image_id")

    def image(self, record: _Record) -> _Record | None:
        return self.images.get(self.image_id(record))

    def photo(self, record: _Record) -> str:
        """The path of a record's photo, or else empty."""
        return str((self.image(record) or self._untitled).get("file_name") or "")

    def class_name(self, record: _Record) -> str:
        category = self.categories.get(_id(record, "category_id"), {})
        return label_text(category.get("name") or record.get("category_id"))


def read_coco(
    content: Any, file: SourceFile, options: ReadOptions
) -> Iterator[MaskEntry | LeftOut]:
    index = CocoIndex(content)
    pictures: dict[SourceLabel, AnnotatedPicture] = {}
    for row, record in enumerate(index.records):
        drawn, class_name = (
            (record.get("segmentation"), index.image(record)),
            index.class_name(record),
        )
        photo = index.photo(record) or f"{file.stem.name}_{index.image_id(record)}"
        picture = AnnotatedPicture(photo, partial(_picture_size, *drawn))
        aliases = parse_label(class_name), _id(record, "category_id")
        region = regions.AnnotatedRegion(aliases, partial(rasterise_segmentation, *drawn))
        name = f"annotation {record.get('id', row)}"
        pictures.setdefault(index.image_id(record), picture).objects.append(
            AnnotatedObject(name, class_name, [region], row, picture.size)
        )
    in_order = dict.fromkeys([*index.images, *pictures])
    return picture_entries(file, [pictures[key] for key in in_order if key in pictures], options)


def _by_id(records: Sequence[_Record], what: str, name_key: str) -> dict[SourceLabel, _Record]:
    """Index `records`. Files that were merged by hand repeat ids, and then mean nothing sure."""
    found: dict[SourceLabel, _Record] = {}
    for record in records:
        first = found.setdefault(key := _id(record, "id"), record)
        if first is not record and any(
            first.get(each) != record.get(each) for each in (name_key, "height", "width")
        ):
            raise ShapeBMError(
                f"two of its {what}, {first.get(name_key)} and {record.get(name_key)}, "
                f"have the id {key}; give each its own"
            )
    return found


def _id(record: _Record, key: str) -> SourceLabel:
    """Parse an id, which tools write as a number or as text, and not always alike."""
    return parse_label(str(record.get(key)))


def _picture_size(segmentation: Any, image: _Record | None) -> regions.PictureSize:
    if isinstance(segmentation, dict) and "size" in segmentation:
        size = regions.checked_size(*segmentation["size"])
        if image and "height" in image and size != _picture_size(None, image):
            raise ShapeBMError("its run lengths are for another size than its picture's")
        return size
    if image is None:
        raise ShapeBMError("its picture is not among the file's images")
    return regions.checked_size(image.get("height"), image.get("width"))


def rasterise_segmentation(segmentation: Any, image: _Record | None) -> Flags:
    if not segmentation:
        raise ShapeBMError("it has no segmentation")
    size = _picture_size(segmentation, image)
    if isinstance(segmentation, dict):
        return decode_run_lengths(segmentation.get("counts", ()), size)
    return regions.fill_polygons(segmentation_outlines(segmentation), size)


def segmentation_outlines(segmentation: list[Any]) -> list[Points]:
    outlines = segmentation if isinstance(segmentation[0], list) else [segmentation]
    # Tools leave slivers of one or two points beside the real outlines.
    outlines = [outline for outline in outlines if np.size(outline) >= 6] or outlines[:1]
    return [regions.checked_points(outline) for outline in outlines]


def decode_run_lengths(counts: str | Sequence[int], size: tuple[int, int]) -> Flags:
    """Decode column-major `counts`, plain or compressed, to a mask of height and width `size`."""
    runs = _decompress_runs(counts) if isinstance(counts, str) else counts
    if not all(type(run) in (int, float) and run >= 0 and run % 1 == 0 for run in runs):
        raise ShapeBMError("its run lengths are not whole numbers of zero or more")
    height, width = size
    if sum(runs) != height * width:
        raise ShapeBMError(
            f"its run lengths cover {int(sum(runs)):,} pixels, "
            f"but its {height}x{width} picture has {height * width:,}"
        )
    is_on = np.arange(len(runs)) % 2 == 1
    return np.asarray(is_on.repeat(np.array(runs, np.int64)).reshape(width, height).T)


def encode_run_lengths(shape: Flags, compressed: bool) -> str | list[int]:
    pixels = np.concatenate([[False], shape.T.ravel()])
    runs: list[int] = np.diff([0, *np.flatnonzero(np.diff(pixels)), shape.size]).tolist()
    if not compressed:
        return runs
    characters = []
    for place, run in enumerate(runs):
        number, more = run - (runs[place - 2] if place > 2 else 0), True
        while more:
            number, group = divmod(number, _MORE)
            more = number != (-1 if group & _SIGN else 0)
            characters.append(chr(_FIRST_CHARACTER + group + _MORE * more))
    return "".join(characters)


def mask_record(shape: Flags, visible: Flags | None = None) -> _Record:
    """What an annotation says of an object's pixels. `visible_mask` is as in amodal COCO."""
    rows, columns = bounding_box(shape)
    box = columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start
    masks = {"segmentation": shape} | ({} if visible is None else {"visible_mask": visible})
    runs = {key: run_length_record(each) for key, each in masks.items()}
    return runs | {"area": int(shape.sum()), "bbox": list(map(int, box))}


def run_length_record(shape: Flags, compressed: bool = True) -> _Record:
    return {"size": list(shape.shape), "counts": encode_run_lengths(shape, compressed)}


def _decompress_runs(text: str) -> list[int]:
    """Decode run lengths: groups of five bits, lowest first, with a sixth if more follow.

    From the fourth on, a run is stored as its difference from the last run of the same value.
    """
    runs: list[int] = []
    number = shift = 0
    for character in text:
        group = ord(character) - _FIRST_CHARACTER
        if not 0 <= group < 2 * _MORE or shift > _MAX_NUMBER_BITS:
            raise ShapeBMError("its compressed run lengths are damaged")
        number |= group % _MORE << shift
        shift += _BITS
        if not group & _MORE:
            if group & _SIGN:
                number -= 1 << shift
            runs.append(number + (runs[-2] if len(runs) > 2 else 0))
            number = shift = 0
    if shift:
        raise ShapeBMError("its compressed run lengths are cut short")
    return runs

"""COCO JSON: one shape for each annotation, or one map of parts for each picture."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from shapebm.arrays import Flags
from shapebm.errors import ShapeBMError
from shapebm.masks.entries import MaskEntry, RawMask, numbered_stem
from shapebm.masks.options import LabelGroups, ReadOptions, SourceLabel, parse_label
from shapebm.masks.readers import regions
from shapebm.masks.readers.regions import AnnotatedRegion
from shapebm.masks.sources import SourceFile

_Record = dict[str, Any]

_FIRST_CHARACTER = 48
_BITS, _SIGN, _MORE = 5, 0x10, 0x20
_MAX_NUMBER_BITS = 40  # bits


class _Annotation(NamedTuple):
    aliases: tuple[SourceLabel, ...]
    segmentation: Any
    image: _Record | None


def is_coco(content: Any) -> bool:
    return isinstance(content, dict) and isinstance(content.get("annotations"), list)


def photo_names(content: _Record) -> list[str]:
    return [str(image.get("file_name", "")) for image in content.get("images", ())]


def read_entries(content: _Record, file: SourceFile, options: ReadOptions) -> Iterator[MaskEntry]:
    images = {_id(image, "id"): image for image in content.get("images", ())}
    names = {_id(each, "id"): each.get("name") for each in content.get("categories", ())}
    by_image = defaultdict(list)
    for row, record in enumerate(content["annotations"]):
        record = record if isinstance(record, dict) else {}
        image_id, category = _id(record, "image_id"), _id(record, "category_id")
        class_name = str(names.get(category) or record.get("category_id", ""))
        aliases = parse_label(class_name), category
        annotation = _Annotation(aliases, record.get("segmentation"), images.get(image_id))
        if set(aliases) & set(options.ignore):
            continue
        if options.parts is None:
            name = f"{file.name}, annotation {record.get('id', row)}"
            stem = numbered_stem(file.stem, row)
            yield MaskEntry(name, stem, partial(_paint_annotations, [annotation], None), class_name)
        elif options.parts.number(*aliases):
            by_image[image_id].append(annotation)

    # A picture that shows none of the parts is of something else, and not a broken mask.
    for row, image_id in enumerate(dict.fromkeys([*images, *by_image])):
        if image_id in by_image:
            name = f"{file.name}, picture {images.get(image_id, {}).get('file_name', image_id)}"
            load = partial(_paint_annotations, by_image[image_id], options.parts)
            yield MaskEntry(name, numbered_stem(file.stem, row), load)


def _id(record: _Record, key: str) -> SourceLabel:
    """Parse an id, which tools write as a number or as text, and not always alike."""
    return parse_label(str(record.get(key)))


def _paint_annotations(annotations: list[_Annotation], parts: LabelGroups | None) -> RawMask:
    found = [AnnotatedRegion(a, partial(rasterise_segmentation, *rest)) for a, *rest in annotations]
    return regions.paint_regions(found, _picture_size(*annotations[0][1:]), parts)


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
    outlines = segmentation if isinstance(segmentation[0], list) else [segmentation]
    # Tools leave slivers of one or two points beside the real outlines.
    outlines = [outline for outline in outlines if np.size(outline) >= 6] or outlines[:1]
    return regions.fill_polygons(map(regions.checked_points, outlines), size)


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

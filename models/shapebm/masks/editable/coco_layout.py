"""Keeping all the fields of a COCO record (masks, boxes, areas) in step with an edited mask."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from itertools import islice
from typing import Any

import numpy as np

from shapebm.arrays import Flags
from shapebm.errors import MALFORMED
from shapebm.masks.editable.polygons import (
    edit_polygons,
    join_polygons,
    point_formatter,
    trace_polygons,
)
from shapebm.masks.readers import amodal, coco, coco_masks
from shapebm.masks.readers.amodal import NEIGHBOUR_KEYS, Extent, Measure, Quantity
from shapebm.resampling import bounding_box

_Record = dict[str, Any]

_VISIBLE_MASK = Quantity(Extent.VISIBLE, Measure.MASK)
_XYXY_MODE = 0  # Detectron2's `bbox_mode` for left, top, right and bottom
_MAX_VOTERS = 100  # records that are sampled to find what the standard keys describe
_MIN_HIDDEN_SHARE = 0.05  # less may be only the difference between a polygon and its pixels


class CocoLayout:
    """The keys that a file's records use, what each stores, and whether masks are polygons."""

    def __init__(self, index: coco.CocoIndex, records: Sequence[_Record]) -> None:
        self._index = index
        self._examples: _Record = {}  # a sample value for each key, preferably polygons
        known = {*amodal.QUANTITIES, *amodal.PLAIN_KEYS, *NEIGHBOUR_KEYS, "bbox_mode"}
        for record in records:
            for key in [key for key in record if key in known]:
                example = self._examples.setdefault(key, record[key])
                if record[key] and not (example and coco_masks.is_polygons(example)):
                    self._examples[key] = record[key]
        self._quantities = {
            key: quantity for key, quantity in amodal.QUANTITIES.items() if key in self._examples
        }
        votes = self._votes_for_visible(records)
        for key, measure in amodal.PLAIN_KEYS.items():
            extent = Extent.VISIBLE if votes[key] > 0 else Extent.WHOLE
            self._quantities[key] = Quantity(extent, measure)

    def start_record(self, shape: Flags) -> _Record:
        """The fields of a new record. Only the whole mask has a value until `update` is called."""
        whole_key = next(
            (key for key in amodal.SHAPE_KEYS if key in self._examples), "segmentation"
        )
        plain = [
            key for key in amodal.PLAIN_KEYS if whole_key == "segmentation" or key in self._examples
        ]
        record: _Record = dict.fromkeys(plain)
        record |= {key: [] for key in NEIGHBOUR_KEYS if key in self._examples}
        if "bbox_mode" in self._examples:
            record["bbox_mode"] = self._examples["bbox_mode"]
        record[whole_key] = _encode_like(shape, self._examples.get(whole_key), np.ones_like(shape))
        return record

    def update(
        self,
        record: _Record,
        whole_key: str,
        whole: Flags,
        visible: Flags | None,
        is_whole_changed: bool = True,
    ) -> None:
        """Make the other keys of `record` agree with `whole`, which `whole_key` holds already."""
        if visible is None:
            visible = whole
        elif _VISIBLE_MASK not in self._quantities.values():
            self._quantities["visible_mask"] = _VISIBLE_MASK
        extents = {Extent.WHOLE: whole, Extent.VISIBLE: visible, Extent.HIDDEN: whole & ~visible}
        for key, (extent, measure) in self._quantities.items():
            if key == whole_key or (key in amodal.PLAIN_KEYS and key not in record):
                continue
            if extent is Extent.WHOLE and not is_whole_changed:
                continue
            pixels = extents[extent]
            if measure is Measure.MASK:
                record[key] = self._updated_mask(record, key, pixels, record[whole_key], whole)
            elif measure is Measure.BOX:
                record[key] = _box(pixels, record)
            elif measure is Measure.AREA:
                record[key] = int(pixels.sum())
            else:
                record[key] = int(pixels.sum()) / max(int(whole.sum()), 1)

    @contextmanager
    def changing(self, record: _Record) -> Iterator[None]:
        """Wrap a change of `record`, to update the `NEIGHBOUR_KEYS` in its picture afterwards."""
        if not any(key in self._examples for key in NEIGHBOUR_KEYS):
            yield
            return
        before = {id(each): pixels for each, pixels in self._neighbours(record)}
        yield
        for each, now in self._neighbours(record):
            was = before.get(id(each), np.zeros_like(now))
            if np.array_equal(was, now):
                continue
            for key in [key for key in NEIGHBOUR_KEYS if key in each]:
                pixels = now
                if old := each[key]:  # keep pixels that belong to no listed object
                    stored = coco_masks.rasterise_segmentation(old, self._index.image(each))
                    pixels = now | (stored & ~was)
                each[key] = _encode_like(pixels, old or []) if pixels.any() else []

    def _neighbours(self, record: _Record) -> Iterator[tuple[_Record, Flags]]:
        """Each object in the picture of `record`, with the others' visible pixels in its box."""
        index, image = self._index, self._index.image(record)
        records = [each for each in index.records if index.image_id(each) == index.image_id(record)]
        records = [each for each in records if amodal.has_mask(each) and not index.is_crowd(each)]
        visibles = [_visible_or_whole(each, image) for each in records]
        counts = np.sum(visibles, axis=0)
        for each, visible in zip(records, visibles, strict=True):
            box, others = bounding_box(amodal.whole_pixels(each, image)), np.zeros_like(visible)
            others[box] = counts[box] > visible[box]
            yield each, others

    def _updated_mask(
        self, record: _Record, key: str, pixels: Flags, stored_whole: Any, whole: Flags
    ) -> Any:
        """Encode `pixels` in the form that `key` uses, keeping as much of its old value as fits."""
        old = record.get(key)
        like = old or self._examples.get(key)
        if _storage_form(like) == _storage_form(stored_whole) and np.array_equal(pixels, whole):
            return deepcopy(stored_whole)
        if not old:
            return _encode_like(pixels, like)
        before = coco_masks.rasterise_segmentation(old, self._index.image(record))
        return edited_mask(old, before, pixels, np.zeros_like(pixels))

    def _votes_for_visible(self, records: Sequence[_Record]) -> Counter[str]:
        """For each standard key, count the records where it fits the visible pixels best.

        Records where it fits the whole object best are subtracted.
        """
        votes = Counter[str]()
        for record in islice(filter(amodal.may_be_hidden, records), _MAX_VOTERS):
            with suppress(*MALFORMED):  # a bad record is reported when it is opened
                image = self._index.image(record)
                whole = amodal.whole_pixels(record, image)
                visible = amodal.visible_pixels(record, image)
                if visible is None or (whole & ~visible).sum() < _MIN_HIDDEN_SHARE * whole.sum():
                    continue
                for key in filter(record.get, amodal.PLAIN_KEYS):
                    to_whole = self._mismatch(record, key, whole)
                    to_visible = self._mismatch(record, key, visible)
                    votes[key] += int(np.sign(to_whole - to_visible))
        return votes

    def _mismatch(self, record: _Record, key: str, pixels: Flags) -> float:
        """How much the value of one of COCO's standard keys differs from that for `pixels`."""
        if key == "area":
            return abs(float(record[key]) - int(pixels.sum()))
        if key == "bbox":
            return float(np.abs(np.subtract(record[key], _box(pixels, record))).sum())
        stored = coco_masks.rasterise_segmentation(record[key], self._index.image(record))
        return int((stored != pixels).sum())


def complete_visible_masks(index: coco.CocoIndex) -> None:
    """If one record has a `visible_mask`, give one to all, since loaders then expect it of all."""
    if not any(record.get("visible_mask") for record in index.records):
        return
    for record in index.records:
        if amodal.has_mask(record) and not record.get("visible_mask"):
            with suppress(*MALFORMED):  # a bad record stays as it is
                pixels = _visible_or_whole(record, index.image(record))
                record["visible_mask"] = coco_masks.run_length_record(pixels)


def edited_mask(old: Any, before: Flags, after: Flags, edited: Flags) -> Any:
    """Change the stored mask `old` from the pixels `before` to `after`, keeping its encoding.

    Polygons keep their vertices where they can, and are exact outside `edited`.
    """
    if np.array_equal(before, after):
        return old
    if not (coco_masks.is_polygons(old) and after.any()):
        return _encode_like(after, old)
    written = old if isinstance(old[0], list) else [old]
    pairs = [
        pair
        for outline in written
        if np.size(outline) % 2 == 0
        for pair in np.array(outline, object).reshape(-1, 2).tolist()
    ]
    format_points = point_formatter(np.array(pairs, float), pairs, list)
    outlines = coco_masks.segmentation_outlines(old)
    edits = edit_polygons(outlines, before & ~after, after & ~before, edited)
    return _flatten_like([format_points(piece) for each in edits for piece in each], old)


def _visible_or_whole(record: _Record, image: _Record | None) -> Flags:
    visible = amodal.visible_pixels(record, image)
    return amodal.whole_pixels(record, image) if visible is None else visible


def _storage_form(mask: Any) -> tuple[type, ...]:
    """A value that differs for run lengths, a list of them, one polygon and a list of polygons."""
    return (list, type(mask[0])) if mask and isinstance(mask, list) else (type(mask),)


def _encode_like(pixels: Flags, like: Any, loose: Flags | None = None) -> Any:
    """`pixels` in the form of the mask `like`. Polygons are exact outside `loose`."""
    if coco_masks.is_polygons(like) and pixels.any():
        return _flatten_like([each.tolist() for each in trace_polygons(pixels, loose)], like)
    pieces = coco_masks.run_length_pieces(like)
    is_plain = bool(pieces) and not isinstance(pieces[0].get("counts"), str)
    runs = coco_masks.run_length_record(pixels, compressed=not is_plain)
    return [runs] if pieces and isinstance(like, list) else runs


def _flatten_like(polygons: list[list[Any]], like: list[Any]) -> list[Any]:
    """Flatten each polygon to numbers. If `like` is one polygon, as in COCOA, join them."""
    if like and not isinstance(like[0], list):
        joined = join_polygons([np.array(polygon, float) for polygon in polygons])
        points = polygons[0] if len(polygons) == 1 else joined.tolist()
        return [number for point in points for number in point]
    return [[number for point in polygon for number in point] for polygon in polygons]


def _box(pixels: Flags, record: _Record) -> list[int]:
    left, top, width, height = coco_masks.box_of(pixels)
    if record.get("bbox_mode") == _XYXY_MODE:
        return [left, top, left + width, top + height]
    return [left, top, width, height]

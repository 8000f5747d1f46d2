"""The keys under which amodal COCO files store an object's whole, visible and hidden pixels.

They are those of KINS and its 2020 update, aistron, COCOA, COCOA-cls and D2SA.
"""

from enum import Enum, auto
from typing import Any, NamedTuple

from shapebm.arrays import Flags
from shapebm.masks.readers.coco_masks import rasterise_segmentation

_Record = dict[str, Any]


class Extent(Enum):
    WHOLE = auto()
    VISIBLE = auto()
    HIDDEN = auto()


class Measure(Enum):
    MASK = auto()
    BOX = auto()
    AREA = auto()
    SHARE = auto()  # of the whole area


class Quantity(NamedTuple):
    """What a key of a record stores, such as the area of the visible pixels."""

    extent: Extent
    measure: Measure


_WHOLE_MASKS = ("amodal_segm", "amodal_seg", "a_segm", "amodal_segmentation")
_VISIBLE_MASKS = ("visible_mask", "visible_segm", "visible_seg", "inmodal_seg", "i_segm")
_HIDDEN_MASKS = ("invisible_mask", "occluded_mask")
_KEYS = {
    Quantity(Extent.WHOLE, Measure.MASK): _WHOLE_MASKS,
    Quantity(Extent.WHOLE, Measure.BOX): ("amodal_bbox", "a_bbox"),
    Quantity(Extent.WHOLE, Measure.AREA): ("amodal_area", "a_area"),
    Quantity(Extent.VISIBLE, Measure.MASK): _VISIBLE_MASKS,
    Quantity(Extent.VISIBLE, Measure.BOX): ("visible_bbox", "inmodal_bbox", "i_bbox"),
    Quantity(Extent.VISIBLE, Measure.AREA): ("visible_area", "inmodal_area", "i_area"),
    Quantity(Extent.HIDDEN, Measure.MASK): _HIDDEN_MASKS,
    Quantity(Extent.HIDDEN, Measure.BOX): ("invisible_bbox",),
    Quantity(Extent.HIDDEN, Measure.AREA): ("invisible_area",),
    Quantity(Extent.HIDDEN, Measure.SHARE): ("occlude_rate", "occluded_rate", "occlusion_rate"),
}

QUANTITIES = {key: quantity for quantity, keys in _KEYS.items() for key in keys}

PLAIN_KEYS = {"segmentation": Measure.MASK, "area": Measure.AREA, "bbox": Measure.BOX}
"""COCO's standard keys. They describe the whole object in most files, but may mean the visible."""

NEIGHBOUR_KEYS = ("occluder_segm", "background_objs_segm")
"""aistron's masks of the other objects that show within an object's box."""

SHAPE_KEYS = (*_WHOLE_MASKS, "segmentation")
"""The keys that may hold the whole object's mask, in order of preference."""


def has_mask(record: _Record) -> bool:
    return any(map(record.get, SHAPE_KEYS))


def any_mask(record: _Record) -> Any:
    """The first of the record's masks in its stored form, or None if it has none."""
    return _first_value(record, SHAPE_KEYS)


def may_be_hidden(record: _Record) -> bool:
    """Whether the record's whole and visible masks differ, so that some of it may be hidden."""
    masks = [record[key] for key in (*SHAPE_KEYS, *_VISIBLE_MASKS) if record.get(key)]
    return any(mask != masks[0] for mask in masks)


def whole_key(record: _Record, image: _Record | None) -> str:
    """The key of the whole object's mask."""
    key = next(filter(record.get, SHAPE_KEYS), "segmentation")
    plain, visible = record.get("segmentation"), _first_value(record, _VISIBLE_MASKS)
    if not (plain and visible) or plain in (record[key], visible):
        return key
    # `segmentation` equals neither mask. Either it is the visible mask in another encoding, or a
    # program that ignores the amodal keys has edited it, and it is the newer whole mask.
    pixels = rasterise_segmentation(plain, image)
    to_whole = (pixels != rasterise_segmentation(record[key], image)).sum()
    to_visible = (pixels != rasterise_segmentation(visible, image)).sum()
    return key if to_visible < to_whole else "segmentation"


def whole_pixels(record: _Record, image: _Record | None) -> Flags:
    return rasterise_segmentation(record.get(whole_key(record, image)), image)


def visible_pixels(record: _Record, image: _Record | None) -> Flags | None:
    """The object's visible pixels, or None if the record does not store them separately."""
    if visible := _first_value(record, _VISIBLE_MASKS):
        return rasterise_segmentation(visible, image)
    if hidden := _first_value(record, _HIDDEN_MASKS):
        return whole_pixels(record, image) & ~rasterise_segmentation(hidden, image)
    if record.get("segmentation") and may_be_hidden(record):
        return rasterise_segmentation(record["segmentation"], image)
    return None


def _first_value(record: _Record, keys: tuple[str, ...]) -> Any:
    """The first non-empty value that `record` has under any of `keys`, or None."""
    return next(filter(None, map(record.get, keys)), None)

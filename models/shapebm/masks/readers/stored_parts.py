"""Storing an object's parts under a ShapeBM-specific key of its COCO or LabelMe record.

Other programs ignore that key, and see one object. See docs/formats.md.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy  # which loads its submodules on first use

from shapebm.arrays import Flags, Labels
from shapebm.errors import MALFORMED, ShapeBMError
from shapebm.masks.entries import Assumption, MaskEncoding, RawMask
from shapebm.masks.readers import coco_masks
from shapebm.parts import Part, numbered_parts
from shapebm.resampling import bounding_box

_Record = dict[str, Any]

KEY = "shapebm_parts"
VERSION = 1


@dataclass(frozen=True, eq=False)
class PartMap(RawMask):
    """A mask whose file names its parts."""

    parts: tuple[Part, ...] = ()


@dataclass(frozen=True, eq=False)
class StoredParts:
    """The parts that a record lists, with a mask for each."""

    parts: tuple[Part, ...]
    masks: list[_Record | None]  # run lengths; None for a part that the object lacks

    def labels(self, shape: Flags) -> Labels:
        """The part number at each pixel of `shape`, which may have been edited since the parts."""
        labels = np.zeros(shape.shape, np.uint8)
        for number, mask in enumerate(self.masks, start=1):
            try:
                if mask:
                    labels[coco_masks.rasterise_segmentation(mask, None)] = number
            except MALFORMED as error:
                raise ShapeBMError(f"its {KEY} are damaged, or for another picture") from error
        return fitted_labels(labels, shape)

    def part_map(self, shape: Flags) -> PartMap:
        assumed = frozenset({Assumption.PARTS})
        return PartMap(
            self.labels(shape), MaskEncoding.DRAWN, assumptions=assumed, parts=self.parts
        )


def parts_in(record: _Record) -> StoredParts | None:
    if not (stored := record.get(KEY)):
        return None
    try:
        if int(stored["version"]) <= VERSION:
            parts = tuple(Part(each["name"], each["colour"]) for each in stored["parts"])
            return StoredParts(parts, [each["mask"] for each in stored["parts"]])
    except MALFORMED as error:
        raise ShapeBMError(f"its {KEY} are damaged") from error
    raise ShapeBMError("its parts were written by a newer ShapeBM; upgrade to read them")


def parts_among(records: Sequence[_Record]) -> StoredParts | None:
    """The parts of an object of several records, any one of which may hold them."""
    return next(filter(None, map(parts_in, records)), None)


def parts_record(labels: Labels | Flags, parts: Sequence[Part]) -> _Record:
    """The fields that store the parts of `labels` in a record. Empty for a plain silhouette."""
    highest = int(labels.max(initial=0))
    if highest > len(parts):
        parts = numbered_parts(highest)
    if len(parts) < 2 or labels.dtype == bool:
        return {}
    listed = []
    for number, part in enumerate(parts, start=1):
        pixels = labels == number
        mask = coco_masks.run_length_record(pixels) if pixels.any() else None
        listed.append({"name": part.name, "colour": part.colour, "mask": mask})
    return {KEY: {"version": VERSION, "parts": listed}}


def fitted_labels(labels: Labels, shape: Flags) -> Labels:
    """Restrict `labels` to `shape`, and give unlabelled pixels of `shape` the nearest label."""
    if not labels.any():
        return shape.astype(np.uint8)
    fitted = np.where(shape, labels, 0).astype(np.uint8)
    if (missing := shape & (labels == 0)).any():
        box = bounding_box(shape | (labels != 0))
        rows, columns = scipy.ndimage.distance_transform_edt(
            labels[box] == 0, return_distances=False, return_indices=True
        )
        np.copyto(fitted[box], labels[box][rows, columns], where=missing[box])
    return fitted

"""Deciding which pixels of a mask are the shape, and which part each belongs to."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shapebm.arrays import Flags, Labels, checked_labels
from shapebm.errors import ShapeBMError
from shapebm.masks import binarise
from shapebm.masks.binarise import Binariser
from shapebm.masks.entries import Assumption, Interpreted, Kind, RawMask, Values
from shapebm.masks.options import Label, Parts, ReadOptions
from shapebm.parts import Part
from shapebm.resampling import bounding_box


def interpret(raw: RawMask, switches: ReadOptions, known: Flags | None = None) -> Interpreted:
    """Pixels outside `known` have no influence, and come out as 0."""
    if known is not None:
        if not known.any():
            return Interpreted(np.zeros(known.shape, np.uint8))
        values = raw.values.copy()
        values[~known] = values[known][0]
        raw = replace(raw, values=values)
    _check_finite(raw.values)
    if raw.kind is Kind.DRAWN:
        result = Interpreted(raw.values)
    else:
        raw = _without(raw, switches.ignore)
        parts = switches.parts
        result = _merged(raw, parts) if parts else Binariser(raw, switches, known).guess()
    codes = result.codes if known is None else np.where(known, result.codes, 0)
    assumptions = result.assumptions | raw.assumptions
    if switches.invert is not None or switches.parts:
        assumptions -= {Assumption.DARK}
    if switches.transpose:
        codes, assumptions = codes.T, assumptions - {Assumption.COLUMN_MAJOR, Assumption.ROW_MAJOR}
    return replace(result, codes=codes, assumptions=assumptions)


def marks(raw: RawMask) -> Labels:
    """Whatever is not zero as 1, with no guess at polarity and no threshold but for a JPEG."""
    if raw.kind is Kind.LOSSY:
        return interpret(raw, ReadOptions(invert=False)).shape
    values = binarise.colours_of(raw)
    _check_finite(values)
    if values.ndim == 2:
        return np.asarray(values != 0, np.uint8)
    alpha, brightness = values[..., 3], values[..., :3].sum(axis=2) * (values[..., 3] != 0)
    differs = (values != values[0, 0]).any(axis=2)
    varied = (plane for plane in (alpha, brightness, differs) if plane.min() < plane.max())
    return np.asarray(next(varied, brightness) != 0, np.uint8)


def part_map(raw: RawMask, parts: Sequence[Part], known: Flags | None = None) -> Labels:
    """With no guess: values are the numbers of `parts`, or colours are theirs."""
    known = np.ones(raw.values.shape[:2], bool) if known is None else known
    if raw.values.ndim == 2 and raw.kind is not Kind.LOSSY:
        return checked_labels(np.where(known, raw.values, 0), len(parts) + 1)
    by_colour = Parts(*zip(*((part.name, (part.colour.lower(),)) for part in parts), strict=True))
    labels = np.asarray(_merged(raw, by_colour).codes * known, np.uint8)
    if len(np.unique(raw.values[known & (labels == 0)], axis=0)) > 1:
        raise ShapeBMError("it has colours that are not those of the model's parts")
    return labels


def _check_finite(values: Values) -> None:
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise ShapeBMError("it holds values that are not numbers")


def _without(raw: RawMask, ignore: tuple[Label, ...]) -> RawMask:
    """Ignored pixels take the nearest other value, so a void band splits along its middle."""
    if not ignore or not (ignored := binarise.where_labels(raw, ignore)).any():
        return raw
    if ignored.all():
        raise ShapeBMError("all of it is ignored")
    from scipy import ndimage

    box = tuple(slice(max(span.start - 1, 0), span.stop + 1) for span in bounding_box(ignored))
    nearest = ndimage.distance_transform_edt(
        ignored[box], return_distances=False, return_indices=True
    )
    values = raw.values.copy()
    values[box] = values[box][nearest[0], nearest[1]]
    return replace(raw, values=values)


def _merged(raw: RawMask, parts: Parts) -> Interpreted:
    if raw.kind is Kind.LOSSY:
        raise ShapeBMError("it is a JPEG, whose values are too noisy to be labels")
    merged = np.zeros(raw.values.shape[:2], np.uint8)
    for number, labels in enumerate(parts.labels, start=1):
        merged[binarise.where_labels(raw, labels)] = number
    return Interpreted(merged)

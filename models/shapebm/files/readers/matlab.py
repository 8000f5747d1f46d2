"""MAT files: masks, stacks of them, and the outlines of Caltech-101."""

import io
import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from shapebm.errors import ShapeBMError
from shapebm.files import levels, limits
from shapebm.files.masks import Assumption, Entry, Kind, RawMask, Values
from shapebm.files.readers import regions, stacks
from shapebm.files.readers.mat_structure import check_structure
from shapebm.files.sources import Member
from shapebm.files.switches import Switches

_CALTECH_NAME = re.compile(r"(?:^|[\\/])Annotations[\\/]([^\\/]+)[\\/]annotation_(\d+)\.mat$")


def read_mat(member: Member, switches: Switches) -> Iterator[Entry]:
    variables = _variables(member.read())
    if {"obj_contour", "box_coord"} <= variables.keys():
        load = partial(_outline, variables["obj_contour"], variables["box_coord"])
        yield Entry(member.name, member.stem, load)
        return

    arrays = {path: a for name, value in variables.items() for path, a in _unnested(name, value)}
    shapes = {name: array.shape for name, array in arrays.items() if array.dtype.kind in "biuf"}
    keys, assumptions = stacks.mask_keys(shapes, switches.key)
    if len({key.split("{")[0] for key in keys}) == 1 < len(keys):
        assumptions = frozenset()  # the cells of one variable are plainly all meant
    for number, key in enumerate(keys):
        name, stem = member.name, member.stem
        if len(keys) > 1:
            name, stem = f"{name}:{key}", stacks.numbered(name, stem, number)[1]
        stack = stacks.Stack(name, stem, Kind.PICTURE, assumptions, stacks.split_named_in(key))
        yield from _entries(key, arrays, shapes, stack, switches)


def caltech_split(member: Member) -> str | None:
    """Caltech-101 has no official split. This is the one behind the figures in docs/results.md."""
    match = _CALTECH_NAME.search(member.name)
    if not match or len(member.relative.parts) < 2:
        return None
    number = int(match[2])
    is_test = number % 16 == 8 if match[1] == "Motorbikes_16" else number % 8 == 0
    return "test" if is_test else "train"


def _variables(content: bytes) -> dict[str, Any]:
    import scipy.io

    check_structure(content)
    with warnings.catch_warnings(action="error", category=UserWarning):
        loaded = scipy.io.loadmat(io.BytesIO(content))  # type: ignore[arg-type]
    return {name: value for name, value in loaded.items() if not name.startswith("__")}


def _unnested(path: str, value: Any) -> Iterator[tuple[str, Values]]:
    """The plain arrays within cells and structures, named as MATLAB would index them."""
    if hasattr(value, "toarray"):
        value = value.tocsc()
        limits.check_pixels(*value.shape)
        value.check_format(full_check=True)  # an index out of range would write out of bounds
        yield path, value.toarray()
    elif not isinstance(value, np.ndarray):
        return
    elif value.dtype.names or value.dtype.hasobject:
        for number, item in enumerate(value.ravel(order="F"), start=1):
            inner = path if value.size == 1 else f"{path}{{{number}}}"
            for field in value.dtype.names or ():
                yield from _unnested(f"{inner}.{field}", item[field])
            if not value.dtype.names:
                yield from _unnested(inner, item)
    else:
        yield path, value


def _entries(
    key: str,
    arrays: Mapping[str, Values],
    shapes: Mapping[str, tuple[int, ...]],
    stack: stacks.Stack,
    switches: Switches,
) -> Iterator[Entry]:
    array, assumptions = arrays[key].squeeze(), set(stack.assumptions)
    if array.ndim == 2:
        has_classes = stacks.class_key(shapes, key, len(array)) is not None
        size = stacks.flat_row_size(array, switches.row_size, has_classes)
        if size is None:
            # MATLAB holds even labels as doubles, which in a picture would mean black and white.
            if array.dtype.kind == "f" and np.isin(array, (0, 1)).all():
                array = array.astype(np.uint8)
            yield stack.only_entry(array)
            return
        masks = array.reshape(-1, *size[::-1]).swapaxes(1, 2)
        assumptions.add(Assumption.COLUMN_MAJOR)
    elif stacks.is_colour_picture(array.shape) and array.dtype == np.uint8 and array.max() > 63:
        yield stack.only_entry(array)
        return
    elif array.ndim == 3:
        masks = array if _is_stacked_first(array) else np.moveaxis(array, 2, 0)
    else:
        raise ShapeBMError(f"its array {key} has {array.ndim} axes, not two or three")

    limits.check_files(len(masks))
    kind = stacks.kind_of_stack(masks)
    # One guess for all: a single shape may fill its border, but a whole set does not.
    if kind is Kind.ARRAY and levels.fills_border(masks > (float(masks.min()) + masks.max()) / 2):
        assumptions.add(Assumption.DARK)
    classes = []
    if labels := stacks.class_key(shapes, key, len(masks)):
        texts = (a for name, a in arrays.items() if a.dtype.kind == "U" and "name" in name.lower())
        names = [str(text).strip() for array in texts for text in array.ravel()]
        classes = stacks.class_names(arrays[labels], names, first=1)
    stack = replace(stack, kind=kind, assumptions=frozenset(assumptions), classes=classes)
    yield from stack.entries(masks)


def _is_stacked_first(array: Values) -> bool:
    """MATLAB users stack along the last axis, and SciPy users along the first."""
    first, middle, last = array.shape
    if (first == middle) != (middle == last):
        return bool(middle == last)
    return stacks.roughness(array, axis=0) > stacks.roughness(array, axis=2)


def _outline(contour: Values, box: Values) -> RawMask:
    """contour: [2, points], x then y, from the corner of `box`: top, bottom, left and right.

    Both count pixels from 1. The photograph's size is not stored, so the mask ends with the box.
    """
    top, bottom, left, right = box.ravel().astype(float)
    points = regions.checked_points(contour.T.astype(float) + np.array([left, top]) - 0.5)
    points -= np.minimum(np.floor(points.min(axis=0)), 0)
    width, height = np.ceil(np.maximum(points.max(axis=0), [right, bottom])).astype(int).tolist()
    return RawMask(regions.polygon(points, (height, width)).view(np.uint8), Kind.DRAWN)

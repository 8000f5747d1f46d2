"""MAT files: masks, stacks of them, and the outlines of Caltech-101.

A file of version 5 to 7 is a header and then elements, each a tag of type and size and its bytes.
A matrix is an element made of elements: flags, dimensions, name, and then its contents. That
framework is checked first, as SciPy trusts it and can crash if it is damaged.
"""

import io
import math
import re
import struct
import warnings
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from shapebm.errors import ShapeBMError
from shapebm.masks import binarise, limits
from shapebm.masks.entries import (
    Assumption,
    MaskEncoding,
    MaskEntry,
    RawMask,
    RawValues,
    numbered_stem,
)
from shapebm.masks.options import ReadOptions
from shapebm.masks.readers import regions, stacks
from shapebm.masks.sources import SourceFile
from shapebm.masks.split_names import split_named_in

_CALTECH_NAME = re.compile(r"(?:^|[\\/])Annotations[\\/]([^\\/]+)[\\/]annotation_(\d+)\.mat$")

_HEADER_BYTES, _TAG_BYTES = 128, 8
_MATRIX, _COMPRESSED = 14, 15
_PLAIN_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_CELL, _STRUCTURE, _OBJECT, _TEXT, _SPARSE, _FUNCTION, _OPAQUE = 1, 2, 3, 4, 5, 16, 17
_IS_COMPLEX = 0x800


def read_mat(file: SourceFile, options: ReadOptions) -> Iterator[MaskEntry]:
    variables = _load_variables(file.read())
    if {"obj_contour", "box_coord"} <= variables.keys():
        load = partial(_fill_caltech_outline, variables["obj_contour"], variables["box_coord"])
        yield MaskEntry(file.name, file.stem, load)
        return

    arrays = {
        path: a for name, value in variables.items() for path, a in _flatten_arrays(name, value)
    }
    shapes = {name: array.shape for name, array in arrays.items() if array.dtype.kind in "biuf"}
    keys, assumptions = stacks.find_mask_keys(shapes, options.key)
    if len({key.split("{")[0] for key in keys}) == 1 < len(keys):
        assumptions = frozenset()  # the cells of one variable are plainly all meant
    for number, key in enumerate(keys):
        name, stem = file.name, file.stem
        if len(keys) > 1:
            name, stem = f"{name}:{key}", numbered_stem(stem, number)
        split = split_named_in(key)
        stack = stacks.MaskStack(name, stem, MaskEncoding.PICTURE, assumptions, split)
        yield from _array_entries(key, arrays, shapes, stack, options)


def caltech_split(file: SourceFile) -> str | None:
    """The split of a Caltech-101 file, as docs/results.md has it; there is no official one."""
    match = _CALTECH_NAME.search(file.name)
    if not match or len(file.relative.parts) < 2:
        return None
    number = int(match[2])
    is_test = number % 16 == 8 if match[1] == "Motorbikes_16" else number % 8 == 0
    return "test" if is_test else "train"


def _load_variables(content: bytes) -> dict[str, Any]:
    import scipy.io

    _check_structure(content)
    with warnings.catch_warnings(action="error", category=UserWarning):
        loaded = scipy.io.loadmat(io.BytesIO(content))  # type: ignore[arg-type]
    return {name: value for name, value in loaded.items() if not name.startswith("__")}


def _flatten_arrays(path: str, value: Any) -> Iterator[tuple[str, RawValues]]:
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
                yield from _flatten_arrays(f"{inner}.{field}", item[field])
            if not value.dtype.names:
                yield from _flatten_arrays(inner, item)
    else:
        yield path, value


def _array_entries(
    key: str,
    arrays: Mapping[str, RawValues],
    shapes: Mapping[str, tuple[int, ...]],
    stack: stacks.MaskStack,
    options: ReadOptions,
) -> Iterator[MaskEntry]:
    array, assumptions = arrays[key].squeeze(), set(stack.assumptions)
    if array.ndim == 2:
        has_classes = stacks.find_class_key(shapes, key, len(array)) is not None
        size = stacks.flat_row_size(array, options.row_size, has_classes)
        if size is None:
            # MATLAB holds even labels as doubles, which in a picture would mean black and white.
            if array.dtype.kind == "f" and np.isin(array, (0, 1)).all():
                array = array.astype(np.uint8)
            yield stack.entry(array)
            return
        masks = array.reshape(-1, *size[::-1]).swapaxes(1, 2)
        assumptions.add(Assumption.COLUMN_MAJOR)
    elif stacks.is_colour_picture(array.shape) and array.dtype == np.uint8 and array.max() > 63:
        yield stack.entry(array)
        return
    elif array.ndim == 3:
        is_first = options.stack_axis == "first" if options.stack_axis else _is_stacked_first(array)
        masks = array if is_first else np.moveaxis(array, 2, 0)
    else:
        raise ShapeBMError(f"its array {key} has {array.ndim} axes, not two or three")

    limits.check_files(len(masks))
    encoding = stacks.stack_encoding(masks)
    # One guess for all: a single shape may fill its border, but a whole set does not.
    middle = (float(masks.min()) + masks.max()) / 2
    if encoding is MaskEncoding.ARRAY and binarise.fills_border(masks > middle):
        assumptions.add(Assumption.DARK)
    classes = []
    if labels := stacks.find_class_key(shapes, key, len(masks)):
        texts = (a for name, a in arrays.items() if a.dtype.kind == "U" and "name" in name.lower())
        names = [str(text).strip() for array in texts for text in array.ravel()]
        classes = stacks.name_classes(arrays[labels], names, first=1)
    stack = replace(stack, encoding=encoding, assumptions=frozenset(assumptions), classes=classes)
    yield from stack.entries(masks)


def _is_stacked_first(array: RawValues) -> bool:
    """Guess the stack's axis: MATLAB users take the last, and SciPy users the first."""
    first, middle, last = array.shape
    if (first == middle) != (middle == last):
        return bool(middle == last)
    return stacks.neighbour_difference(array, axis=0) > stacks.neighbour_difference(array, axis=2)


def _fill_caltech_outline(contour: RawValues, box: RawValues) -> RawMask:
    """Fill `contour`, [2, points], x then y from the corner of `box`: top, bottom, left, right.

    Both count pixels from 1. The photograph's size is not stored, so the mask ends with the box.
    """
    top, bottom, left, right = box.ravel().astype(float)
    points = regions.checked_points(contour.T.astype(float) + np.array([left, top]) - 0.5)
    points -= np.minimum(np.floor(points.min(axis=0)), 0)
    width, height = np.ceil(np.maximum(points.max(axis=0), [right, bottom])).astype(int).tolist()
    pixels = regions.fill_polygons([points], (height, width))
    return RawMask(pixels.view(np.uint8), MaskEncoding.DRAWN)


def _check_structure(content: bytes) -> None:
    if content.startswith(b"MATLAB 7.3"):
        raise ShapeBMError("it is a version 7.3 file; in MATLAB, save it again with -v7")
    if 0 in content[:4]:  # version 4, which SciPy reads in plain Python
        return
    order = "<" if content[_HEADER_BYTES - 2 : _HEADER_BYTES] == b"IM" else ">"
    unpacked = 0
    for kind, body in _elements(memoryview(content)[_HEADER_BYTES:], order):
        if kind == _COMPRESSED:
            stream = zlib.decompressobj()
            kind, size = struct.unpack(f"{order}II", stream.decompress(body, _TAG_BYTES))
            limits.check_whole(unpacked := unpacked + size)
            body = memoryview(stream.decompress(stream.unconsumed_tail, max(size, 1)))
            _require(len(body) == size)
        _require(kind == _MATRIX)
        _check_matrix(body, order)


def _elements(content: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    start = 0
    while start < len(content):
        kind, size = struct.unpack_from(f"{order}II", content, start)
        start += _TAG_BYTES
        if kind >> 16:  # up to four bytes share the tag
            yield kind & 0xFFFF, content[start - 4 : start][: kind >> 16]
            continue
        _require(start + size <= len(content))
        yield kind, content[start : start + size]
        start += size if kind == _COMPRESSED else size + -size % _TAG_BYTES


def _check_matrix(matrix: memoryview, order: str) -> None:
    if not matrix:
        return
    (_, flags), *rest = _elements(matrix, order)
    bits = struct.unpack(f"{order}II", flags)[0]
    array_class = bits & 0xFF
    plain = [body for kind, body in rest if kind in _PLAIN_TYPES]
    inner = [body for kind, body in rest[len(plain) :] if kind == _MATRIX]
    _require(len(plain) + len(inner) == len(rest))
    for each in inner:
        _check_matrix(each, order)
    if array_class in (_FUNCTION, _OPAQUE):
        _require(len(plain) == (2 if array_class == _FUNCTION else 3) and len(inner) == 1)
        return

    sides = struct.unpack(f"{order}{len(plain[0]) // 4}i", plain[0])
    _require(len(sides) >= 2 and min(sides) >= 0)
    count, contents = math.prod(sides), len(plain) - 2
    if array_class == _CELL:
        _require(contents == 0 and len(inner) == count)
    elif array_class in (_STRUCTURE, _OBJECT):
        _require(contents == (2 if array_class == _STRUCTURE else 3))
        fields = len(plain[-1]) // max(struct.unpack(f"{order}i", plain[-2])[0], 1)
        _require(len(inner) == count * fields and count <= len(matrix))
    else:
        is_complex = bool(bits & _IS_COMPLEX) and array_class != _TEXT
        _require(contents == (3 if array_class == _SPARSE else 1) + is_complex and not inner)
        _require(array_class == _SPARSE or count <= len(matrix))


def _require(is_sound: bool) -> None:
    if not is_sound:
        raise ShapeBMError("it is damaged, or not a MAT file")

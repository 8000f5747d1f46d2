"""MATLAB files: masks, stacks of masks, and the outlines of Caltech-101.

A file of version 5 to 7 is a header followed by elements. Each element is a tag, with a type and a
size, followed by its bytes. A matrix is an element made of elements: flags, dimensions, name and
contents. This structure is checked before loading, because SciPy can crash if it is damaged.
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
# Types of elements.
_MATRIX, _COMPRESSED = 14, 15
_PLAIN_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
# Classes of matrices.
_CELL, _STRUCTURE, _OBJECT, _TEXT, _SPARSE, _FUNCTION, _OPAQUE = 1, 2, 3, 4, 5, 16, 17
_IS_COMPLEX = 0x800


def read_mat(file: SourceFile, options: ReadOptions) -> Iterator[MaskEntry]:
    variables = _load_variables(file.read())
    if {"obj_contour", "box_coord"} <= variables.keys():
        load = partial(_fill_caltech_outline, variables["obj_contour"], variables["box_coord"])
        yield MaskEntry(file.name, file.stem, load)
        return

    arrays: dict[str, RawValues] = {}
    for variable, value in variables.items():
        arrays.update(_flatten_arrays(variable, value))
    shapes = {name: array.shape for name, array in arrays.items() if array.dtype.kind in "biuf"}
    keys, assumptions = stacks.find_mask_keys(shapes, options.key)
    chosen_variables = {key.split("{")[0] for key in keys}
    if len(keys) > 1 and len(chosen_variables) == 1:
        assumptions = frozenset()  # reading all the cells of one variable is not a guess
    for number, key in enumerate(keys):
        name, stem = file.name, file.stem
        if len(keys) > 1:
            name, stem = f"{name}:{key}", numbered_stem(stem, number)
        split = split_named_in(key)
        stack = stacks.MaskStack(name, stem, MaskEncoding.PICTURE, assumptions, split)
        yield from _array_entries(key, arrays, shapes, stack, options)


def caltech_split(file: SourceFile) -> str | None:
    """The split of a Caltech-101 file, as defined in docs/masks.md. None for any other file.

    Caltech-101 has no official split.
    """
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
    if hasattr(value, "toarray"):  # a sparse matrix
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
    """Yield the masks of the array `key`: one picture, flattened rows, or a 3-D stack."""
    array, assumptions = arrays[key].squeeze(), set(stack.assumptions)
    if array.ndim == 2:
        has_classes = stacks.find_class_key(shapes, key, len(array)) is not None
        size = stacks.flat_row_size(array, options.row_size, has_classes)
        if size is None:
            # MATLAB stores even labels as doubles. As floats, 0 and 1 would be black and white.
            if array.dtype.kind == "f" and np.isin(array, (0, 1)).all():
                array = array.astype(np.uint8)
            yield stack.entry(array)
            return
        masks = array.reshape(-1, *size[::-1]).swapaxes(1, 2)
        assumptions.add(Assumption.COLUMN_MAJOR)
    elif (
        stacks.is_colour_picture(array.shape)
        and array.dtype == np.uint8
        and array.max() >= binarise.MIN_WHITE
    ):
        yield stack.entry(array)
        return
    elif array.ndim == 3:
        is_first = options.stack_axis == "first" if options.stack_axis else _is_stacked_first(array)
        masks = array if is_first else np.moveaxis(array, 2, 0)
    else:
        raise ShapeBMError(f"its array {key} has {array.ndim} axes, not two or three")

    limits.check_file_count(len(masks))
    encoding = stacks.stack_encoding(masks)
    # Guess the polarity once for the stack: one shape may fill its border, but not all of them.
    middle = (float(masks.min()) + masks.max()) / 2
    if encoding is MaskEncoding.ARRAY and binarise.fills_border(masks > middle):
        assumptions.add(Assumption.DARK)
    classes = []
    if labels := stacks.find_class_key(shapes, key, len(masks)):
        texts = [
            text
            for name, text in arrays.items()
            if text.dtype.kind == "U" and "name" in name.lower()
        ]
        names = [str(name).strip() for text in texts for name in text.ravel()]
        classes = stacks.name_classes(arrays[labels], names, first=1)
    stack = replace(stack, encoding=encoding, assumptions=frozenset(assumptions), classes=classes)
    yield from stack.entries(masks)


def _is_stacked_first(array: RawValues) -> bool:
    """Guess whether masks lie along the first axis, as is usual in SciPy, and not the last."""
    first, middle, last = array.shape
    if (first == middle) != (middle == last):
        return bool(middle == last)
    return stacks.neighbour_difference(array, axis=0) > stacks.neighbour_difference(array, axis=2)


def _fill_caltech_outline(contour: RawValues, box: RawValues) -> RawMask:
    """Rasterise a Caltech-101 outline.

    `box` is top, bottom, left and right. `contour` is [2, points]: x and y from the box's corner.
    Both count pixels from 1. The photo's size is not stored, so the mask ends where the box does.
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
            unpacked += size
            limits.check_in_memory_size(unpacked)
            body = memoryview(stream.decompress(stream.unconsumed_tail, max(size, 1)))
            _require(len(body) == size)
        _require(kind == _MATRIX)
        _check_matrix(body, order)


def _elements(content: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    """Yield the type and the bytes of each element. `order` is the byte order, "<" or ">"."""
    start = 0
    while start < len(content):
        kind, size = struct.unpack_from(f"{order}II", content, start)
        start += _TAG_BYTES
        if small_size := kind >> 16:  # a small element keeps up to four bytes inside its tag
            yield kind & 0xFFFF, content[start - 4 : start][:small_size]
            continue
        _require(start + size <= len(content))
        yield kind, content[start : start + size]
        padding = 0 if kind == _COMPRESSED else -size % _TAG_BYTES
        start += size + padding


def _check_matrix(matrix: memoryview, order: str) -> None:
    """Raise unless the matrix has the number of elements that its class and dimensions imply."""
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
    count = math.prod(sides)
    contents = len(plain) - 2  # the elements after the dimensions and the name
    if array_class == _CELL:
        _require(contents == 0 and len(inner) == count)
    elif array_class in (_STRUCTURE, _OBJECT):
        _require(contents == (2 if array_class == _STRUCTURE else 3))
        fields = len(plain[-1]) // max(struct.unpack(f"{order}i", plain[-2])[0], 1)
        _require(len(inner) == count * fields and count <= len(matrix))
    else:
        expected = 3 if array_class == _SPARSE else 1
        if bits & _IS_COMPLEX and array_class != _TEXT:
            expected += 1  # the imaginary parts
        _require(contents == expected and not inner)
        _require(array_class == _SPARSE or count <= len(matrix))


def _require(is_valid: bool) -> None:
    if not is_valid:
        raise ShapeBMError("it is damaged, or not a MAT file")

"""NPY and NPZ files. Stacks are read one mask at a time, and nothing is unpickled."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import IO, Any, Self
from zipfile import ZipFile

import numpy as np

from shapebm.errors import ShapeBMError
from shapebm.masks import limits
from shapebm.masks.entries import Assumption, MaskEncoding, MaskEntry, RawValues, numbered_stem
from shapebm.masks.options import ReadOptions
from shapebm.masks.readers import stacks
from shapebm.masks.sources import SourceFile, open_zip
from shapebm.masks.split_names import split_named_in

_MAX_CHANNELS = 15  # an axis no longer than this may hold channels


@dataclass(frozen=True)
class _LazyArray:
    """An array of which only the header has been read."""

    open: Callable[[], IO[bytes]]
    shape: tuple[int, ...]
    is_column_major: bool
    dtype: np.dtype[Any]
    # the position of the values in the file
    start: int

    @classmethod
    def in_file(cls, opener: Callable[[], IO[bytes]], size: int) -> Self:
        with opener() as stream:
            if np.lib.format.read_magic(stream) == (1, 0):
                header = np.lib.format.read_array_header_1_0(stream)
            else:
                header = np.lib.format.read_array_header_2_0(stream)
            array = cls(opener, *header, stream.tell())
        if not array.dtype.hasobject and array.start + array.nbytes > size:
            raise ShapeBMError("it is damaged: it is shorter than its header says")
        return array

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def holds_numbers(self) -> bool:
        return self.dtype.kind in "biuf" and self.nbytes > 0

    def without_channel(self) -> Self:
        """Drop the axis of length 1 from [N, 1, H, W], [N, H, W, 1] or [H, W, 1]."""
        shape = self.shape
        if len(shape) == 4 and shape[1] == 1:
            shape = shape[0], *shape[2:]
        elif shape[-1:] == (1,) and (len(shape) == 4 or stacks.has_channels(shape)):
            shape = shape[:-1]
        return replace(self, shape=shape)

    def read_whole(self) -> RawValues:
        limits.check_in_memory_size(self.nbytes)
        with self.open() as stream:
            stream.seek(self.start)
            values = np.frombuffer(stream.read(self.nbytes), self.dtype)
        return values.reshape(self.shape, order="F" if self.is_column_major else "C")

    def read_rows(self) -> Iterator[RawValues]:
        limits.check_file_count(self.shape[0])
        limits.check_pixels(*self.shape[1:3])
        if self.is_column_major:
            yield from self.read_whole()
            return
        with self.open() as stream:
            stream.seek(self.start)
            for _ in range(self.shape[0]):
                content = stream.read(self.nbytes // self.shape[0])
                yield np.frombuffer(content, self.dtype).reshape(self.shape[1:])


def arrays_in_npz(file: SourceFile) -> dict[str, RawValues]:
    """Load every array of an NPZ file whole, within the limits and without unpickling."""
    with file.open() as stream, open_zip(stream) as archive:
        arrays = _list_arrays(archive)
        if any(array.dtype.hasobject for array in arrays.values()):
            raise ShapeBMError("it holds pickled objects, which are never loaded")
        limits.check_in_memory_size(sum(array.nbytes for array in arrays.values()))
        return {name: array.read_whole() for name, array in arrays.items()}


def _list_arrays(archive: ZipFile) -> dict[str, _LazyArray]:
    arrays = {}
    for info in archive.infolist():
        name = info.filename.removesuffix(".npy")
        arrays[name] = _LazyArray.in_file(partial(archive.open, info), info.file_size)
    return arrays


def read_whole_npy(file: SourceFile) -> RawValues:
    return _array_in_npy(file).read_whole()


def _array_in_npy(file: SourceFile) -> _LazyArray:
    array = _LazyArray.in_file(file.open, file.size())
    if array.dtype.hasobject:
        raise ShapeBMError("it is damaged, or holds pickled objects, which are never loaded")
    return array


def read_npy(file: SourceFile, options: ReadOptions) -> Iterator[MaskEntry]:
    """Read an NPY file. A 2-D array is one mask, unless `options` gives the size of its rows."""
    array = _array_in_npy(file)
    stack = stacks.MaskStack(file.name, file.stem, MaskEncoding.ARRAY)
    return _array_entries(array, stack, options, may_guess=False)


def read_npz(file: SourceFile, options: ReadOptions) -> Iterator[MaskEntry]:
    with file.open() as stream, open_zip(stream) as archive:
        arrays = _list_arrays(archive)
        pictures = {name: array.shape for name, array in arrays.items() if array.holds_numbers}
        vectors = {
            name: array.shape for name, array in arrays.items() if array.dtype.kind in "iufU"
        }
        texts = [
            array
            for name, array in arrays.items()
            if array.dtype.kind == "U" and "name" in name.lower()
        ]
        keys, assumptions = stacks.find_mask_keys(pictures, options.key)
        for number, key in enumerate(keys):
            array, classes = arrays[key], []
            if labels := stacks.find_class_key(vectors, key, array.shape[0]):
                names = texts[0].read_whole().ravel().tolist() if texts else []
                classes = stacks.name_classes(arrays[labels].read_whole(), names, first=0)
            stem = file.stem if len(keys) == 1 else numbered_stem(file.stem, number)
            name, split = f"{file.name}:{key}", split_named_in(key)
            stack = stacks.MaskStack(name, stem, MaskEncoding.ARRAY, assumptions, split, classes)
            yield from _array_entries(array, stack, options, may_guess=True)


def _array_entries(
    array: _LazyArray, stack: stacks.MaskStack, options: ReadOptions, may_guess: bool
) -> Iterator[MaskEntry]:
    """Yield the masks of `array`. may_guess: whether a 2-D array may be taken for flat rows."""
    stack_axis = "first" if len(array.shape) == 4 else options.stack_axis
    array = array.without_channel()
    shape = array.shape
    spatial_axes = len(shape) - 1 if stacks.has_channels(shape[1:]) else len(shape)
    if not array.holds_numbers or spatial_axes not in (2, 3):
        raise ShapeBMError(
            f"it holds {array.dtype} of shape {shape}, not numbers as [N, H, W] or [H, W]"
        )
    if len(shape) == 3 and _needs_whole_array(array, stack_axis):
        planes, assumptions = stacks.split_array(array.read_whole(), stack_axis)
        classes = stack.classes if len(stack.classes) == len(planes) else ()
        stack = replace(stack, assumptions=stack.assumptions | assumptions, classes=classes)
        stack = replace(stack, encoding=stacks.stack_encoding(planes))
        if len(planes) == 1 and planes[0].ndim == 3:  # one picture with channels
            yield stack.entry(planes[0])
        else:
            yield from stack.entries(planes)
        return
    if len(shape) > 2:
        encoding = stacks.stack_encoding(array.read_rows())
        yield from replace(stack, encoding=encoding).entries(array.read_rows())
        return
    may_be_flat = bool(may_guess or options.row_size)
    if not may_be_flat:
        limits.check_pixels(*shape[:2])
    values, has_classes = array.read_whole(), bool(stack.classes)
    size = stacks.flat_row_size(values, options.row_size, has_classes) if may_be_flat else None
    if size is None:
        yield stack.entry(values)
        return
    masks = values.reshape(-1, *size)
    stack = replace(stack, assumptions=stack.assumptions | {Assumption.ROW_MAJOR})
    yield from replace(stack, encoding=stacks.stack_encoding(masks)).entries(masks)


def _needs_whole_array(array: _LazyArray, stack_axis: str | None) -> bool:
    """Whether a 3-D array may not be a stack along its first axis, and so cannot be streamed."""
    if stack_axis:
        return stack_axis == "last"
    is_short = min(array.shape[0], array.shape[2]) <= _MAX_CHANNELS
    return is_short or stacks.is_stacked_last(array.shape, array.read_rows())

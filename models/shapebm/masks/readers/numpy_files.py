"""NPY and NPZ. Stacks are read a mask at a time, and nothing is unpickled."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import IO, Any, Self
from zipfile import ZipFile

import numpy as np

from shapebm.errors import ShapeBMError
from shapebm.masks import limits
from shapebm.masks.entries import Assumption, Entry, Kind, Values, numbered_stem
from shapebm.masks.options import ReadOptions
from shapebm.masks.readers import stacks
from shapebm.masks.sources import Member, open_zip


@dataclass(frozen=True)
class _Array:
    """An array of which only the header has been read."""

    open: Callable[[], IO[bytes]]
    shape: tuple[int, ...]
    is_column_major: bool
    dtype: np.dtype[Any]
    start: int

    @classmethod
    def in_file(cls, opener: Callable[[], IO[bytes]], size: int) -> Self:
        with opener() as file:
            if np.lib.format.read_magic(file) == (1, 0):
                header = np.lib.format.read_array_header_1_0(file)
            else:
                header = np.lib.format.read_array_header_2_0(file)
            array = cls(opener, *header, file.tell())
        if not array.dtype.hasobject and array.start + array.bytes > size:
            raise ShapeBMError("it is damaged: it is shorter than its header says")
        return array

    @property
    def bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def holds_numbers(self) -> bool:
        return self.dtype.kind in "biuf" and self.bytes > 0

    def without_channel(self) -> Self:
        """[N, 1, H, W], [N, H, W, 1] and [H, W, 1] hold the same bytes as without the 1."""
        shape = self.shape
        if len(shape) == 4 and shape[1] == 1:
            shape = shape[0], *shape[2:]
        elif shape[-1:] == (1,) and (len(shape) == 4 or stacks.is_colour_picture((*shape[:-1], 3))):
            shape = shape[:-1]
        return replace(self, shape=shape)

    def whole(self) -> Values:
        limits.check_whole(self.bytes)
        with self.open() as file:
            file.seek(self.start)
            values = np.frombuffer(file.read(self.bytes), self.dtype)
        return values.reshape(self.shape, order="F" if self.is_column_major else "C")

    def rows(self) -> Iterator[Values]:
        limits.check_files(self.shape[0])
        limits.check_pixels(*self.shape[1:3])
        if self.is_column_major:
            yield from self.whole()
            return
        with self.open() as file:
            file.seek(self.start)
            for _ in range(self.shape[0]):
                content = file.read(self.bytes // self.shape[0])
                yield np.frombuffer(content, self.dtype).reshape(self.shape[1:])


def arrays_in_npz(member: Member) -> dict[str, Values]:
    """All of them, whole."""
    with member.open() as file, open_zip(file) as archive:
        arrays = _listed(archive)
        if any(array.dtype.hasobject for array in arrays.values()):
            raise ShapeBMError("it holds pickled objects, which are never loaded")
        limits.check_whole(sum(array.bytes for array in arrays.values()))
        return {name: array.whole() for name, array in arrays.items()}


def _listed(archive: ZipFile) -> dict[str, _Array]:
    infos = archive.infolist()
    arrays = (_Array.in_file(partial(archive.open, info), info.file_size) for info in infos)
    return dict(zip((info.filename.removesuffix(".npy") for info in infos), arrays, strict=True))


def read_npy(member: Member, switches: ReadOptions) -> Iterator[Entry]:
    """Taken literally: a table is one mask, unless the size of its rows is stated."""
    array = _Array.in_file(member.open, member.size()).without_channel()
    if array.dtype.hasobject:
        raise ShapeBMError("it is damaged, or holds pickled objects, which are never loaded")
    stack = stacks.Stack(member.name, member.stem, Kind.ARRAY)
    return _entries(array, stack, switches, may_guess=False)


def read_npz(member: Member, switches: ReadOptions) -> Iterator[Entry]:
    with member.open() as file, open_zip(file) as archive:
        arrays = {name: array.without_channel() for name, array in _listed(archive).items()}
        pictures = {name: array.shape for name, array in arrays.items() if array.holds_numbers}
        vectors = {name: a.shape for name, a in arrays.items() if a.dtype.kind in "iufU"}
        texts = [a for name, a in arrays.items() if a.dtype.kind == "U" and "name" in name.lower()]
        keys, assumptions = stacks.mask_keys(pictures, switches.key)
        for number, key in enumerate(keys):
            array, classes = arrays[key], []
            if labels := stacks.class_key(vectors, key, array.shape[0]):
                names = texts[0].whole().ravel().tolist() if texts else []
                classes = stacks.class_names(arrays[labels].whole(), names, first=0)
            stem = member.stem if len(keys) == 1 else numbered_stem(member.stem, number)
            name, split = f"{member.name}:{key}", stacks.split_named_in(key)
            stack = stacks.Stack(name, stem, Kind.ARRAY, assumptions, split, classes)
            yield from _entries(array, stack, switches, may_guess=True)


def _entries(
    array: _Array, stack: stacks.Stack, switches: ReadOptions, may_guess: bool
) -> Iterator[Entry]:
    shape = array.shape
    are_colours = stacks.is_colour_picture(shape[-3:])
    if not array.holds_numbers or len(shape) - are_colours not in (2, 3):
        raise ShapeBMError(
            f"it holds {array.dtype} of shape {shape}, not numbers as [N, H, W] or [H, W]"
        )
    if len(shape) - are_colours == 3:
        yield from replace(stack, kind=stacks.kind_of_stack(array.rows())).entries(array.rows())
        return
    may_be_flat = not are_colours and bool(may_guess or switches.row_size)
    if not may_be_flat:
        limits.check_pixels(*shape[:2])
    values, has_classes = array.whole(), bool(stack.classes)
    size = stacks.flat_row_size(values, switches.row_size, has_classes) if may_be_flat else None
    if size is None:
        yield stack.entry(values)
        return
    masks = values.reshape(-1, *size)
    stack = replace(stack, assumptions=stack.assumptions | {Assumption.ROW_MAJOR})
    yield from replace(stack, kind=stacks.kind_of_stack(masks)).entries(masks)

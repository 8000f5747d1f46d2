"""Declaring a field of a document once, for undo, pins, the sampler and the file.

A field is annotated with a `Declaration`, as in `clamp_only: Annotated[bool, Declaration(FLAG)]`.
A file that lacks a field gives it its default, so a new one needs no migration.
"""

import io
import math
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple, get_type_hints

import numpy as np
from numpy.typing import DTypeLike, NDArray

from shapebm.errors import ShapeBMError
from shapebm.masks.limits import MAX_PIXELS

_MAX_MEMBER_BYTES = MAX_PIXELS + 1024


@dataclass(frozen=True)
class Archive:
    """A folder of a document's zip file, read without trusting the sizes that it states."""

    file: zipfile.ZipFile
    version: int  # of the format
    folder: str = ""

    def __contains__(self, name: str) -> bool:
        return self.folder + name in self.file.NameToInfo

    def below(self, name: str, number: int) -> "Archive":
        """The folder of one of several things, such as pins/0."""
        return replace(self, folder=f"{self.folder}{name}/{number}/")

    def write_array(self, name: str, array: NDArray[Any]) -> None:
        with self.file.open(f"{self.folder}{name}.npy", "w") as member:
            np.lib.format.write_array(member, np.ascontiguousarray(array), version=(1, 0))

    def read(self, name: str) -> bytes:
        if self.file.getinfo(name := self.folder + name).file_size > _MAX_MEMBER_BYTES:
            raise ShapeBMError(f"its {name} is too large")
        with self.file.open(name) as member:
            return member.read(_MAX_MEMBER_BYTES)

    def read_array(self, name: str, dtype: DTypeLike, dimensions: int) -> NDArray[Any]:
        """Read a .npy member, trusting its header only as far as there are bytes behind it."""
        stream, where = io.BytesIO(self.read(f"{name}.npy")), self.folder + name
        np.lib.format.read_magic(stream)
        shape, column_major, found = np.lib.format.read_array_header_1_0(stream)
        content = stream.read()
        require(found == dtype and len(shape) == dimensions and not column_major, where)
        require(len(content) == math.prod(shape) * found.itemsize, where)
        return np.frombuffer(content, found).reshape(shape).copy()


class Codec(NamedTuple):
    """How a value is stored: as JSON in the header, as members of the archive, or both."""

    read: Callable[[Any, Archive], Any]  # from its JSON
    write: Callable[[Any, Archive], Any] = lambda value, _: value  # returns what `json` can take
    has_json: bool = True


class Declaration(NamedTuple):
    """What the editor has to know of a field."""

    codec: Codec | None  # None if it is not stored
    key: str = ""  # in the header, if that is not the field's name
    undoable: bool = True  # otherwise a change only marks the document as modified
    pinned: bool = False  # whether a pin keeps it
    conditions: bool = True  # whether the sampler must hear of a change


FLAG = Codec(lambda stored, _: bool(stored))


TEXT = Codec(lambda stored, _: str(stored))


def whole_number_codec(least: int, most: float, what: str) -> Codec:
    def read(stored: Any, _: Archive) -> int:
        require(type(stored) is int and least <= stored <= most, what)
        return int(stored)

    return Codec(read)


def number_codec(least: float, most: float, what: str) -> Codec:
    def read(stored: Any, _: Archive) -> float:
        require(least <= float(stored) <= most, what)
        return float(stored)

    return Codec(read)


@cache
def declarations(owner: type) -> dict[str, Declaration]:
    """The declared fields of the dataclass `owner`, by name."""
    hints = get_type_hints(owner, include_extras=True).items()
    return {name: hint.__metadata__[0] for name, hint in hints if hasattr(hint, "__metadata__")}


def write_fields(owner: type, values: Mapping[str, Any], archive: Archive) -> dict[str, Any]:
    """Store those of `owner`'s fields that `values` holds; returns their part of the header."""
    header = {}
    for name, declared in declarations(owner).items():
        if declared.codec and name in values:
            stored = declared.codec.write(values[name], archive)
            if declared.codec.has_json:
                header[declared.key or name] = stored
    return header


def read_fields(owner: type, header: Mapping[str, Any], archive: Archive) -> dict[str, Any]:
    """The values of those of `owner`'s fields that are stored, by name."""
    return {
        name: codec.read(header.get(key or name), archive)
        for name, (codec, key, *_) in declarations(owner).items()
        if codec and ((key or name) in header or not codec.has_json)
    }


def require(holds: bool, what: str) -> None:
    if not holds:
        raise ShapeBMError(f"it is damaged ({what})")

"""The zip file of a document, and codecs that store values in it."""

import io
import math
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from shapebm.errors import ShapeBMError
from shapebm.masks.limits import MAX_PIXELS

_MAX_MEMBER_BYTES = MAX_PIXELS + 1024


@dataclass(frozen=True)
class Archive:
    """A folder inside a document's zip file. Sizes stated in the file are checked, not trusted."""

    file: zipfile.ZipFile
    version: int  # of the format
    folder: str = ""
    canvas: tuple[int, int] = (0, 0)  # the height and width of its rasters
    location: Path | None = None  # the document's folder, which its links are relative to

    def __contains__(self, name: str) -> bool:
        return self.folder + name in self.file.NameToInfo

    def below(self, name: str, number: int) -> "Archive":
        """Return the sub-folder of one numbered item, such as pins/0."""
        return replace(self, folder=f"{self.folder}{name}/{number}/")

    def write_array(self, name: str, array: NDArray[Any]) -> None:
        with self.file.open(f"{self.folder}{name}.npy", "w") as member:
            np.lib.format.write_array(member, np.ascontiguousarray(array), version=(1, 0))

    def read(self, name: str) -> bytes:
        name = self.folder + name
        if self.file.getinfo(name).file_size > _MAX_MEMBER_BYTES:
            raise ShapeBMError(f"its {name} is too large")
        with self.file.open(name) as member:
            return member.read(_MAX_MEMBER_BYTES)

    def read_array(self, name: str, dtype: DTypeLike, dimensions: int) -> NDArray[Any]:
        """Read a .npy member, and check that its header matches the number of bytes it has."""
        stream, where = io.BytesIO(self.read(f"{name}.npy")), self.folder + name
        np.lib.format.read_magic(stream)
        shape, column_major, found = np.lib.format.read_array_header_1_0(stream)
        content = stream.read()
        require(found == dtype and len(shape) == dimensions and not column_major, where)
        require(len(content) == math.prod(shape) * found.itemsize, where)
        return np.frombuffer(content, found).reshape(shape).copy()


class Codec(NamedTuple):
    """How a value is stored: as JSON in the header, and possibly as members of the archive."""

    read: Callable[[Any, Archive], Any]  # converts the stored JSON to the value
    write: Callable[[Any, Archive], Any] = lambda value, _: value  # converts the value to JSON


def write_fields(codecs: Mapping[str, Codec], owner: object, archive: Archive) -> dict[str, Any]:
    """Store the attributes of `owner` that have `codecs`, and return their part of the header."""
    return {name: codec.write(getattr(owner, name), archive) for name, codec in codecs.items()}


def read_fields(
    codecs: Mapping[str, Codec], header: Mapping[str, Any], archive: Archive
) -> dict[str, Any]:
    """Read the values in `header` that have `codecs`. Missing fields are left out."""
    stored = (name for name in codecs if name in header)
    return {name: codecs[name].read(header[name], archive) for name in stored}


def require(condition: bool, what: str) -> None:
    """Raise ShapeBMError unless `condition` is true. `what` names the damaged part of the file."""
    if not condition:
        raise ShapeBMError(f"it is damaged ({what})")

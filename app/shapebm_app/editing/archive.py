"""Arrays in a zip file, read without trusting the sizes that it states."""

import io
import math
import zipfile
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from shapebm.errors import ShapeBMError
from shapebm.masks.limits import MAX_PIXELS

_MAX_MEMBER_BYTES = MAX_PIXELS + 1024


def write_array(archive: zipfile.ZipFile, name: str, array: NDArray[Any]) -> None:
    with archive.open(f"{name}.npy", "w") as member:
        np.lib.format.write_array(member, np.ascontiguousarray(array), version=(1, 0))


def read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    if archive.getinfo(name).file_size > _MAX_MEMBER_BYTES:
        raise ShapeBMError(f"its {name} is too large")
    with archive.open(name) as member:
        return member.read(_MAX_MEMBER_BYTES)


def read_array(
    archive: zipfile.ZipFile, name: str, dtype: DTypeLike, dimensions: int
) -> NDArray[Any]:
    """Read a .npy member, trusting its header only as far as there are bytes behind it."""
    stream = io.BytesIO(read_member(archive, f"{name}.npy"))
    np.lib.format.read_magic(stream)
    shape, column_major, found = np.lib.format.read_array_header_1_0(stream)
    content = stream.read()
    require(found == dtype and len(shape) == dimensions and not column_major, name)
    require(len(content) == math.prod(shape) * found.itemsize, name)
    return np.frombuffer(content, found).reshape(shape).copy()


def require(holds: bool, what: str) -> None:
    if not holds:
        raise ShapeBMError(f"it is damaged ({what})")

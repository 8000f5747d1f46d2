"""Checking the framework of a MAT file, as SciPy trusts it and can crash if it is damaged.

A file of version 5 to 7 is a header and then elements, each a tag of type and size and its bytes.
A matrix is an element made of elements: flags, dimensions, name, and then its contents.
"""

import math
import struct
import zlib
from collections.abc import Iterator

from shapebm.errors import ShapeBMError
from shapebm.files import limits

_HEADER_BYTES, _TAG_BYTES = 128, 8
_MATRIX, _COMPRESSED = 14, 15
_PLAIN_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_CELL, _STRUCTURE, _OBJECT, _TEXT, _SPARSE, _FUNCTION, _OPAQUE = 1, 2, 3, 4, 5, 16, 17
_IS_COMPLEX = 0x800


def check_structure(content: bytes) -> None:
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

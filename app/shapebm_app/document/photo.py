"""A reference photo, to trace over or to find objects in."""

import io
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Self

from PIL import Image

from shapebm.masks.photo_pixels import decode_photo, read_photo

_LONGEST_SIDE = 2048
_JPEG_QUALITY = 92


@dataclass(frozen=True, eq=False)
class ReferencePhoto:
    """A photo as an upright JPEG of limited size, which is stored inside the document."""

    jpeg: bytes

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.of(read_photo(path, _LONGEST_SIDE))

    @classmethod
    def of(cls, photo: Image.Image) -> Self:
        photo, content = photo.copy(), io.BytesIO()
        photo.info.clear()  # Pillow would carry over a comment, which may hold a path
        photo.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        photo.save(content, "JPEG", quality=_JPEG_QUALITY, subsampling=0)
        return cls(content.getvalue())

    def rgb(self) -> Image.Image:
        """Return the decoded photo. It is cached, so do not modify it."""
        return _decoded(self)


@lru_cache(maxsize=2)
def _decoded(photo: ReferencePhoto) -> Image.Image:
    return decode_photo("photo.jpg", photo.jpeg, _LONGEST_SIDE)

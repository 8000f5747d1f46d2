"""A reference photo, to trace over."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Self

from PIL import Image, ImageOps

from shapebm.errors import ShapeBMError
from shapebm.masks.limits import MAX_PIXELS

SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff")

_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF")
_LONGEST_SIDE = 2048
_JPEG_QUALITY = 90


@dataclass(frozen=True, eq=False)
class ReferencePhoto:
    """An upright JPEG of modest size, which travels inside the document."""

    jpeg: bytes

    @classmethod
    def read(cls, path: Path | bytes) -> Self:
        """Read a photo's file, or its bytes."""
        try:
            image = _decode(io.BytesIO(path) if isinstance(path, bytes) else path)
        except ShapeBMError as error:
            raise ShapeBMError(
                f"cannot read {'it' if isinstance(path, bytes) else path}: {error}"
            ) from error
        image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        flat = Image.new("RGB", image.size, "white")
        flat.paste(image, mask=image)
        content = io.BytesIO()
        flat.save(content, "JPEG", quality=_JPEG_QUALITY)
        return cls(content.getvalue())

    def pixels(self) -> Image.Image:
        """The decoded photo, in mode RGBA."""
        return _decode(io.BytesIO(self.jpeg))


def _decode(source: Path | BinaryIO) -> Image.Image:
    try:
        with Image.open(source, formats=_FORMATS) as image:
            # A JPEG from a large sensor can be decoded at a fraction of its size.
            image.draft("RGB", (_LONGEST_SIDE, _LONGEST_SIDE))
            if image.width * image.height > MAX_PIXELS:
                raise ShapeBMError(f"the photo has more than {MAX_PIXELS:,} pixels")
            upright = ImageOps.exif_transpose(image)
            if upright.mode.startswith("I"):  # 16 bits, which `convert` would clip to white
                upright = upright.convert("I").point(lambda level: level / 257)
            return upright.convert("RGBA")
    except ShapeBMError:
        raise
    except (OSError, ValueError, EOFError, SyntaxError, Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or "the photo is damaged, or of an unknown kind"
        raise ShapeBMError(cause) from error

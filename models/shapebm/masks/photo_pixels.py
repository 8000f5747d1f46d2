"""Decoding a photograph, upright and in RGB."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from shapebm.errors import ShapeBMError
from shapebm.masks import limits, readers
from shapebm.masks.readers.pictures import IMAGE_FORMATS, open_picture

PHOTO_SUFFIXES = tuple(IMAGE_FORMATS)


def read_photo(path: Path, longest: int | None = None) -> Image.Image:
    with reading_photo(str(path)):
        content = path.read_bytes()
    return decode_photo(str(path), content, longest)


def decode_photo(name: str, content: bytes, longest: int | None = None) -> Image.Image:
    """Decode a photo: upright, in RGB over white, and no longer than `longest` on either side."""
    with reading_photo(name), open_picture(io.BytesIO(content)) as stored:
        limits.check_pixels(stored.height, stored.width)
        stored.draft(None, (longest, longest) if longest else None)
        picture = _to_rgb(ImageOps.exif_transpose(stored))
    if longest:
        picture.thumbnail((longest, longest))
    return picture


@contextmanager
def reading_photo(name: str) -> Iterator[None]:
    """Turns any failure into a refusal that names the photo."""
    suffix = Path(name).suffix.lower()
    with readers.name_errors(name), readers.refuse_damage(suffix, "photo"):
        if suffix not in PHOTO_SUFFIXES:
            raise ShapeBMError(f"it is not a photo ({', '.join(PHOTO_SUFFIXES)})")
        yield


def _to_rgb(picture: Image.Image) -> Image.Image:
    if picture.mode.startswith(("I", "F")):  # Pillow would clip these at 255
        values = np.nan_to_num(np.asarray(picture, np.float64), posinf=0).clip(min=0)
        picture = Image.fromarray(np.rint(values * 255 / (values.max() or 1)).astype(np.uint8))
    if not picture.has_transparency_data:
        return picture.convert("RGB")
    paper = Image.new("RGBA", picture.size, "white")
    return Image.alpha_composite(paper, picture.convert("RGBA")).convert("RGB")

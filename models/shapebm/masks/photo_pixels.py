"""Decoding a photograph, upright and in RGB."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from shapebm.errors import ShapeBMError
from shapebm.masks import limits, readers
from shapebm.masks.photo_range import to_eight_bits
from shapebm.masks.picture_types import PHOTO_SUFFIXES, unread_picture_type
from shapebm.masks.readers.deep_pictures import DeepPicture, read_deep_picture
from shapebm.masks.readers.pictures import open_picture


def read_photo(path: Path, longest: int | None = None) -> Image.Image:
    with reading_photo(str(path)):
        content = path.read_bytes()
    return decode_photo(str(path), content, longest)


def decode_photo(name: str, content: bytes, longest: int | None = None) -> Image.Image:
    """Decode a photo: upright, in RGB over white, and no longer than `longest` on either side."""
    picture = over_white(decode_upright(name, content, longest))
    if longest:
        picture.thumbnail((longest, longest))
    return picture


def decode_upright(name: str, content: bytes, min_side: int | None = None) -> Image.Image:
    """Decode a photo as RGB or RGBA, rotated as its EXIF orientation says.

    min_side: if given, a JPEG may be decoded faster at a reduced size, of at least this many
        pixels.
    """
    with reading_photo(name):
        if deep := read_deep_picture(content):
            picture = _reduce_depth(deep)
        else:
            with open_picture(io.BytesIO(content)) as stored:
                limits.check_pixels(stored.height, stored.width)
                stored.draft(None, (min_side, min_side) if min_side else None)
                picture = ImageOps.exif_transpose(stored)
        # A PGM of over 8 bits, which Pillow would clip at 255.
        if picture.mode.startswith(("I", "F")):
            picture = _reduce_depth(DeepPicture(np.atleast_3d(np.asarray(picture))))
        return picture.convert("RGBA" if picture.has_transparency_data else "RGB")


def over_white(picture: Image.Image) -> Image.Image:
    """Composite an RGBA picture over white. An RGB picture is returned as it is."""
    if picture.mode == "RGB":
        return picture
    paper = Image.new("RGBA", picture.size, "white")
    return Image.alpha_composite(paper, picture).convert("RGB")


@contextmanager
def reading_photo(name: str) -> Iterator[None]:
    """Check the photo's suffix, and turn failures in the block into errors that name the photo."""
    suffix = Path(name).suffix.lower()
    with readers.name_errors(name), readers.refuse_damage(suffix, "photo"):
        if kind := unread_picture_type(Path(name)):
            raise ShapeBMError(f"ShapeBM does not read {kind} files; convert it to JPEG or TIFF")
        if suffix not in PHOTO_SUFFIXES:
            raise ShapeBMError(f"it is not a photo ({', '.join(PHOTO_SUFFIXES)})")
        yield


def _reduce_depth(deep: DeepPicture) -> Image.Image:
    levels = to_eight_bits(deep.colours)
    if deep.is_negative:
        levels = 255 - levels
    picture = Image.fromarray(levels[..., 0] if levels.shape[2] == 1 else levels)
    if deep.alpha is not None:
        opacity = np.nan_to_num(deep.alpha.astype(np.float32), posinf=0).clip(min=0)
        # A 12-bit photo in a 16-bit file is opaque at 4,095.
        opacity /= opacity.max() or 1
        picture.putalpha(Image.fromarray(np.rint(255 * opacity).astype(np.uint8)))
    return picture

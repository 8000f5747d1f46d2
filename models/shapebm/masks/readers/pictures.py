"""PNG, BMP, GIF, TIFF and JPEG."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageOps

from shapebm.errors import ShapeBMError
from shapebm.masks import limits
from shapebm.masks.entries import MaskEncoding, MaskEntry, RawMask
from shapebm.masks.options import ReadOptions
from shapebm.masks.sources import SourceFile

IMAGE_FORMATS = {
    ".png": "PNG",
    ".bmp": "BMP",
    ".gif": "GIF",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
}


@contextmanager
def _ignore_warnings() -> Iterator[None]:
    """Silence Pillow's warnings of odd metadata and large sizes. Unreadable pixels still raise."""
    with warnings.catch_warnings(action="ignore"):
        yield


def read_picture(file: SourceFile, options: ReadOptions) -> Iterator[MaskEntry]:
    """Yield one entry, or one for each page of a TIFF."""
    with file.open() as stream, open_picture(stream) as image:
        pages = _list_pages(image)
        for row, page in enumerate(pages):
            entry = MaskEntry(file.name, file.stem, partial(decode_picture, image, page))
            yield entry if len(pages) == 1 else entry.numbered(row)


def open_picture(stream: IO[bytes], formats: Mapping[str, str] = IMAGE_FORMATS) -> Image.Image:
    """Open a picture without decoding it. formats: Pillow's name for each allowed suffix."""
    with _ignore_warnings():
        try:
            return Image.open(stream, formats=sorted(set(formats.values())))
        except Image.DecompressionBombError as error:
            raise ShapeBMError(f"it has more than {limits.MAX_PIXELS:,} pixels") from error


@_ignore_warnings()
def decode_picture(image: Image.Image, page: int = 0) -> RawMask:
    image.seek(page)
    limits.check_pixels(image.height, image.width)
    is_lossy = image.format in ("JPEG", "MPO") or image.info.get("compression") == "jpeg"
    encoding = MaskEncoding.LOSSY if is_lossy else MaskEncoding.PICTURE
    upright = ImageOps.exif_transpose(image)
    if upright.mode == "P":
        every_index = upright.resize((256, 1))
        every_index.frombytes(bytes(range(256)))
        return RawMask(np.asarray(upright), encoding, np.asarray(every_index.convert("RGBA"))[0])
    # Image.convert("L") would clip 16-bit labels, and lose the transparency.
    values = np.asarray(upright if len(upright.getbands()) == 1 else upright.convert("RGBA"))
    if values.dtype == bool:
        values = np.where(values, 255, 0).astype(np.uint8)
    return RawMask(values, encoding)


@_ignore_warnings()
def _list_pages(image: Image.Image) -> list[int]:
    """List the pages, less the thumbnails that some programs add."""
    if image.format != "TIFF":
        return [0]
    pages = []
    for page in range(getattr(image, "n_frames", 1)):
        limits.check_files(page)
        image.seek(page)
        if not image.getexif().get(ExifTags.Base.NewSubfileType, 0) & 1:
            pages.append(page)
    return pages or [0]

"""PNG, BMP, GIF, TIFF, JPEG, WebP, AVIF, HEIC and Netpbm, through Pillow."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import IO

import numpy as np
from PIL import ExifTags, GifImagePlugin, Image, ImageOps

from shapebm.errors import ShapeBMError
from shapebm.masks import limits
from shapebm.masks.entries import MaskEncoding, MaskEntry, RawMask, RawValues
from shapebm.masks.options import ReadOptions
from shapebm.masks.picture_types import IMAGE_FORMATS, LOSSY_FORMATS
from shapebm.masks.sources import SourceFile

_EXIF_TRANSFORMS = {2: (1, 0), 3: (0, 2), 4: (1, 2), 5: (1, 1), 6: (0, -1), 7: (1, -1), 8: (0, 1)}
"""For each EXIF orientation: whether to mirror, and then the quarter turns to the left."""
_LOSSY_WEBP_CHUNK = b"VP8 "

# Otherwise a label would be an index in a GIF's first frame, and a colour in the others.
GifImagePlugin.LOADING_STRATEGY = GifImagePlugin.LoadingStrategy.RGB_AFTER_DIFFERENT_PALETTE_ONLY


@contextmanager
def _ignore_warnings() -> Iterator[None]:
    """Silence Pillow's warnings of odd metadata and large sizes. Unreadable pixels still raise."""
    with warnings.catch_warnings(action="ignore"):
        yield


@cache
def _register_heif() -> None:
    from pillow_heif import register_heif_opener  # imported late, to keep start-up fast

    register_heif_opener()


def read_picture(file: SourceFile, options: ReadOptions) -> Iterator[MaskEntry]:
    """Yield one entry, or one for each page or frame."""
    with file.open() as stream, open_picture(stream) as image:
        pages = list_pages(image)
        for row, page in enumerate(pages):
            entry = MaskEntry(file.name, file.stem, partial(decode_picture, image, page))
            yield entry if len(pages) == 1 else entry.numbered(row)


def open_picture(stream: IO[bytes]) -> Image.Image:
    """Open a picture without decoding it."""
    _register_heif()
    with _ignore_warnings():
        try:
            image = Image.open(stream, formats=sorted(set(IMAGE_FORMATS.values())))
        except Image.DecompressionBombError as error:
            raise ShapeBMError(f"it has more than {limits.MAX_PIXELS:,} pixels") from error
    if image.format == "WEBP":  # Pillow does not report whether a WebP file is lossy
        stream.seek(0)
        image.info["is_lossy"] = _LOSSY_WEBP_CHUNK in stream.read()
    image.info["is_lossy"] = image.info.get("is_lossy") or image.format in LOSSY_FORMATS
    return image


def is_lossy_picture(content: bytes, suffix: str) -> bool:
    """Whether saving the file again in its own format would change every pixel."""
    kind = IMAGE_FORMATS.get(suffix.lower())
    return kind in LOSSY_FORMATS or (kind == "WEBP" and _LOSSY_WEBP_CHUNK in content)


def orientation_of(image: Image.Image) -> int:
    return int(image.getexif().get(ExifTags.Base.Orientation, 1))


def upright_size(image: Image.Image) -> tuple[int, int]:
    """The height and width after applying the EXIF orientation, without decoding the picture."""
    if image.format == "TIFF":  # Pillow has already applied the orientation to its size
        return image.height, image.width
    _, turns = _EXIF_TRANSFORMS.get(orientation_of(image), (0, 0))
    return (image.width, image.height) if turns % 2 else (image.height, image.width)


def upright_view(pixels: RawValues, orientation: int) -> RawValues:
    """A view of `pixels`, mirrored and rotated as the EXIF `orientation` says."""
    mirror, turns = _EXIF_TRANSFORMS.get(orientation, (0, 0))
    if mirror:
        pixels = pixels[:, ::-1]
    return np.rot90(pixels, turns)


@_ignore_warnings()
def decode_picture(image: Image.Image, page: int = 0) -> RawMask:
    """Decode one page or frame upright, as palette indices, grey levels or RGBA."""
    image.seek(page)
    limits.check_pixels(image.height, image.width)
    is_lossy = image.info.get("is_lossy") or image.info.get("compression") == "jpeg"
    encoding = MaskEncoding.LOSSY if is_lossy else MaskEncoding.PICTURE
    upright = ImageOps.exif_transpose(image)
    if upright.mode == "P":
        # Get the RGBA palette by converting a picture that has each index once.
        every_index = upright.resize((256, 1))
        every_index.frombytes(bytes(range(256)))
        return RawMask(np.asarray(upright), encoding, np.asarray(every_index.convert("RGBA"))[0])
    # Image.convert("L") would clip 16-bit labels, and lose the transparency.
    values = np.asarray(upright if len(upright.getbands()) == 1 else upright.convert("RGBA"))
    if values.dtype == bool:
        values = np.where(values, 255, 0).astype(np.uint8)
    return RawMask(values, encoding)


@_ignore_warnings()
def list_pages(image: Image.Image) -> list[int]:
    """List the pages, without the thumbnails that some programs add."""
    if image.format in ("MPO", "HEIF"):  # Pillow opens these at their main picture
        return [image.tell()]
    if image.format != "TIFF":
        count = getattr(image, "n_frames", 1)
        limits.check_file_count(count)
        return list(range(count))
    pages = []
    for page in range(getattr(image, "n_frames", 1)):
        limits.check_file_count(page)
        image.seek(page)
        is_thumbnail = image.getexif().get(ExifTags.Base.NewSubfileType, 0) & 1
        if not is_thumbnail:
            pages.append(page)
    return pages or [0]

"""PNG and TIFF photos of more than 8 bits a sample, which Pillow would truncate or reject."""

import io
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING, NamedTuple

import numpy as np

from shapebm.masks import limits
from shapebm.masks.entries import RawValues
from shapebm.masks.readers import pictures

if TYPE_CHECKING:
    from tifffile import TiffPage

_PNG_SIGNATURE = b"\x89PNG"
_PNG_BIT_DEPTH = slice(24, 25)  # its position in the file
_TIFF_SIGNATURES = b"II", b"MM"
_ORIENTATION_TAG = 274
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB = 0, 1, 2  # values of TIFF's PhotometricInterpretation
_ALPHA_SAMPLES = (1, 2)  # values of TIFF's ExtraSamples


class DeepPicture(NamedTuple):
    """A picture with the sample values of its file, rotated as its orientation tag says."""

    colours: RawValues  # [height, width, 1 or 3]
    alpha: RawValues | None = None
    is_negative: bool = False  # whether higher numbers are darker


def read_deep_picture(content: bytes) -> DeepPicture | None:
    """Decode a PNG or TIFF of more than 8 bits a sample. Return None for any other picture."""
    if content.startswith(_PNG_SIGNATURE) and content[_PNG_BIT_DEPTH] == bytes([16]):
        return _read_png(content)
    with _deep_tiff_page(io.BytesIO(content)) as page:
        return None if page is None else _read_tiff(page)


def picture_size(stream: IO[bytes]) -> tuple[int, int]:
    """The upright height and width of a picture of any bit depth, without decoding it."""
    with _deep_tiff_page(stream) as page:
        if page is not None:
            stored = np.broadcast_to(0, (page.imagelength, page.imagewidth))
            height, width = pictures.upright_view(stored, _orientation(page)).shape
            return height, width
    stream.seek(0)
    with pictures.open_picture(stream) as image:
        return pictures.upright_size(image)


def _read_png(content: bytes) -> DeepPicture:
    import imagecodecs

    with pictures.open_picture(io.BytesIO(content)) as image:
        limits.check_pixels(image.height, image.width)
        orientation = pictures.orientation_of(image)
    samples = pictures.upright_view(np.atleast_3d(imagecodecs.png_decode(content)), orientation)
    if samples.shape[2] in (2, 4):
        return DeepPicture(samples[..., :-1], samples[..., -1])
    return DeepPicture(samples)


def _read_tiff(page: "TiffPage") -> DeepPicture:
    limits.check_pixels(page.imagelength, page.imagewidth)
    limits.check_in_memory_size(page.nbytes)
    # Either the first axis or the last holds the samples of a pixel, and the other has length 1.
    planes = page.asarray().reshape(page.shaped)[:, 0]
    samples = np.moveaxis(planes, 0, -1).reshape(page.imagelength, page.imagewidth, -1)
    samples = pictures.upright_view(samples, _orientation(page))
    has_alpha = bool(page.extrasamples) and page.extrasamples[-1] in _ALPHA_SAMPLES
    colours = samples[..., :-1] if has_alpha else samples
    return DeepPicture(
        colours=colours[..., :3] if colours.shape[2] >= 3 else colours[..., :1],
        alpha=samples[..., -1] if has_alpha else None,
        is_negative=page.photometric == _WHITE_IS_ZERO,
    )


@contextmanager
def _deep_tiff_page(stream: IO[bytes]) -> Iterator["TiffPage | None"]:
    """The first page, if this is a TIFF of greys or colours in more than 8 bits."""
    if stream.read(2) not in _TIFF_SIGNATURES:
        yield None
        return
    from tifffile import TiffFile

    logging.getLogger("tifffile").disabled = True  # the raised error reports any damage
    stream.seek(0)
    with TiffFile(stream, name="photo.tif") as tiff:
        page = tiff.pages.first
        is_deep = page.dtype is not None and page.dtype.kind in "iuf" and page.dtype.itemsize > 1
        is_grey_or_rgb = page.photometric in (_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB)
        yield page if is_deep and is_grey_or_rgb else None


def _orientation(page: "TiffPage") -> int:
    return int(page.tags.valueof(_ORIENTATION_TAG, 1))

"""TIFF files that hold arrays of any sample type. Ordinary TIFF pictures are left to Pillow."""

import logging
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from shapebm.errors import ShapeBMError
from shapebm.masks import limits
from shapebm.masks.entries import Assumption, MaskEncoding, MaskEntry, RawValues
from shapebm.masks.options import ReadOptions
from shapebm.masks.readers import pictures, stacks
from shapebm.masks.sources import SourceFile

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffPage

TIFF_SUFFIXES = (".tif", ".tiff")

_ORIENTATION_TAG = 274
_BLACK_IS_ZERO = 1  # a value of TIFF's PhotometricInterpretation
_INTERLEAVED = 1  # of PlanarConfiguration
_ALPHA_SAMPLES = (1, 2)  # of ExtraSamples
_JPEG_COMPRESSIONS = (6, 7)  # of Compression


class TiffArray(NamedTuple):
    """An array of a file, and the first of the pages that hold it."""

    values: RawValues
    page: "TiffPage"


def read_tiff(file: SourceFile, options: ReadOptions) -> Iterator[MaskEntry]:
    from tifffile import TiffFile

    if not holds_numbers(file):
        yield from pictures.read_picture(file, options)
        return
    with file.open() as stream, TiffFile(stream, name=file.relative.name) as tiff:
        arrays = tiff_arrays(tiff)
    planes, assumptions = tiff_planes(arrays, options.stack_axis)
    stack = stacks.MaskStack(file.name, file.stem, tiff_encoding(planes), assumptions)
    if len(planes) > 1:
        yield from stack.entries(planes)
    else:
        yield stack.entry(planes[0])


def holds_numbers(file: SourceFile) -> bool:
    """Whether to read a TIFF file as an array.

    Pictures with a palette, 8-bit colour, 1-bit pixels or JPEG compression are not arrays.
    """
    from tifffile import TiffFile

    logging.getLogger("tifffile").disabled = True  # the raised error reports any damage
    with file.open() as stream:
        if stream.read(2) not in (b"II", b"MM"):  # another kind of picture under this suffix
            return False
        stream.seek(0)
        with TiffFile(stream, name=file.relative.name) as tiff:
            first = tiff.pages.first
            has_channels = first.samplesperpixel > 1 and first.planarconfig == _INTERLEAVED
            has_alpha = any(sample in _ALPHA_SAMPLES for sample in first.extrasamples)
            is_grey = (
                first.photometric == _BLACK_IS_ZERO and first.bitspersample >= 8 and not has_alpha
            )
            is_array = tiff.is_shaped and first.colormap is None and not has_channels
            is_deep = first.bitspersample > 8
            return first.compression not in _JPEG_COMPRESSIONS and (is_grey or is_array or is_deep)


def tiff_arrays(tiff: "TiffFile") -> list[TiffArray]:
    limits.check_file_count(len(tiff.pages))
    if len(tiff.series) == 1:
        limits.check_in_memory_size(tiff.series[0].nbytes)
        return [TiffArray(tiff.series[0].asarray(), tiff.pages.first)]
    # Read page by page: a series groups pages by size, which would change their order.
    pages = [page for page in (each.aspage() for each in tiff.pages) if not page.is_reduced]
    limits.check_in_memory_size(sum(page.nbytes for page in pages))
    return [TiffArray(page.asarray(), page) for page in pages]


def tiff_planes(
    arrays: list[TiffArray], stack_axis: str | None
) -> tuple[list[RawValues], frozenset[Assumption]]:
    """The masks in `arrays`, as upright views."""
    planes, assumptions = [], frozenset[Assumption]()
    for values, page in arrays:
        if values.dtype.kind not in "biuf":
            raise ShapeBMError(f"its samples are {values.dtype}, which cannot be labels")
        values = values.squeeze() if values.ndim > 2 else values
        if page.axes == "SYX" and page.photometric != _BLACK_IS_ZERO and not page.is_shaped:
            values = np.moveaxis(values, -3, -1)  # colours in separate planes
        has_pixels = stacks.has_channels(values.shape[-3:]) and page.samplesperpixel > 1
        if values.ndim > 3:
            mask_shape = values.shape[-3:] if has_pixels else values.shape[-2:]
            found = list(values.reshape(-1, *mask_shape))
        else:
            found, more = stacks.split_array(values, stack_axis)
            assumptions |= more
        orientation = int(page.tags.valueof(_ORIENTATION_TAG, 1))
        planes += [pictures.upright_view(plane, orientation) for plane in found]
    return planes, assumptions


def tiff_encoding(planes: list[RawValues]) -> MaskEncoding:
    """Floats and unsigned 8 or 16 bits may be a drawing on white; other types hold labels."""
    encoding = stacks.stack_encoding(planes) if len(planes) > 1 else MaskEncoding.ARRAY
    may_be_drawn = planes[0].dtype.kind == "f" or planes[0].dtype in (np.uint8, np.uint16)
    return MaskEncoding.PICTURE if may_be_drawn else encoding

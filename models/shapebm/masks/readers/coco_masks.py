"""One mask as COCO stores it: polygons, or run lengths that are plain or compressed."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from shapebm.arrays import Flags, Points
from shapebm.errors import ShapeBMError
from shapebm.masks.readers import regions
from shapebm.resampling import bounding_box

_Record = dict[str, Any]

# Compressed run lengths have one character for each group of bits; see `_decompress_runs`.
_FIRST_CHARACTER = ord("0")
_GROUP_BITS = 5
_SIGN_BIT = 0x10  # the highest of those five, in a number's last group
_CONTINUATION_BIT = 0x20
_MAX_NUMBER_BITS = 40


def run_length_pieces(segmentation: Any) -> list[_Record]:
    """The run-length masks in `segmentation`, which may be one such mask or a list of them."""
    pieces = segmentation if isinstance(segmentation, list) else [segmentation]
    return [piece for piece in pieces if isinstance(piece, dict)]


def is_polygons(segmentation: Any) -> bool:
    return segmentation is not None and not run_length_pieces(segmentation)


def picture_size(segmentation: Any, image: _Record | None) -> regions.PictureSize:
    """The height and width that the run lengths state, or else those of the record `image`."""
    pieces = run_length_pieces(segmentation)
    if pieces and "size" in pieces[0]:
        size = regions.checked_size(*pieces[0]["size"])
        if image and "height" in image and size != picture_size(None, image):
            raise ShapeBMError("its run lengths are for another size than its picture's")
        return size
    if image is None:
        raise ShapeBMError("its picture is not among the file's images")
    return regions.checked_size(image.get("height"), image.get("width"))


def rasterise_segmentation(segmentation: Any, image: _Record | None) -> Flags:
    if not segmentation:
        raise ShapeBMError("it has no segmentation")
    size = picture_size(segmentation, image)
    if is_polygons(segmentation):
        return regions.fill_polygons(segmentation_outlines(segmentation), size)
    pieces = run_length_pieces(segmentation)
    if isinstance(segmentation, list) and len(pieces) < len(segmentation):
        raise ShapeBMError("its segmentation mixes polygons and run lengths")
    shape = decode_run_lengths(pieces[0].get("counts", ()), size)
    for piece in pieces[1:]:
        shape |= decode_run_lengths(piece.get("counts", ()), size)
    return shape


def segmentation_outlines(segmentation: list[Any]) -> list[Points]:
    """The polygons, each [n, 2], in a list of coordinate lists or in one flat coordinate list."""
    outlines = segmentation if isinstance(segmentation[0], list) else [segmentation]
    # Tools leave slivers of one or two points beside the real outlines.
    outlines = [outline for outline in outlines if np.size(outline) >= 6] or outlines[:1]
    return [regions.checked_points(outline) for outline in outlines]


def decode_run_lengths(counts: str | Sequence[int], size: tuple[int, int]) -> Flags:
    """Decode column-major `counts`, plain or compressed, to a mask of height and width `size`."""
    runs = _decompress_runs(counts) if isinstance(counts, str) else counts
    if not all(type(run) in (int, float) and run >= 0 and run % 1 == 0 for run in runs):
        raise ShapeBMError("its run lengths are not whole numbers of zero or more")
    height, width = size
    if sum(runs) != height * width:
        raise ShapeBMError(
            f"its run lengths cover {int(sum(runs)):,} pixels, "
            f"but its {height}x{width} picture has {height * width:,}"
        )
    is_on = np.arange(len(runs)) % 2 == 1
    return np.asarray(is_on.repeat(np.array(runs, np.int64)).reshape(width, height).T)


def encode_run_lengths(shape: Flags, compressed: bool) -> str | list[int]:
    """Encode `shape` as COCO's column-major run lengths, which start with a run of zeros."""
    pixels = np.concatenate([[False], shape.T.ravel()])
    runs: list[int] = np.diff([0, *np.flatnonzero(np.diff(pixels)), shape.size]).tolist()
    if not compressed:
        return runs
    characters = []
    for index, run in enumerate(runs):
        number = run - runs[index - 2] if index > 2 else run
        has_more = True
        while has_more:
            number, group = divmod(number, 1 << _GROUP_BITS)
            has_more = number != (-1 if group & _SIGN_BIT else 0)
            if has_more:
                group |= _CONTINUATION_BIT
            characters.append(chr(_FIRST_CHARACTER + group))
    return "".join(characters)


def box_of(shape: Flags) -> list[int]:
    """Left, top, width and height; all zero for an empty mask."""
    if not shape.any():
        return [0, 0, 0, 0]
    rows, columns = bounding_box(shape)
    box = columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start
    return list(map(int, box))


def run_length_record(shape: Flags, compressed: bool = True) -> _Record:
    return {"size": list(shape.shape), "counts": encode_run_lengths(shape, compressed)}


def _decompress_runs(text: str) -> list[int]:
    """Decode run lengths: groups of five bits, lowest first, with a sixth bit if more follow.

    From the fourth run on, each is stored as its difference from the run two places before it.
    """
    runs: list[int] = []
    number = shift = 0
    for character in text:
        group = ord(character) - _FIRST_CHARACTER
        if not 0 <= group < 2 * _CONTINUATION_BIT or shift > _MAX_NUMBER_BITS:
            raise ShapeBMError("its compressed run lengths are damaged")
        number |= (group & ~_CONTINUATION_BIT) << shift
        shift += _GROUP_BITS
        if not group & _CONTINUATION_BIT:
            if group & _SIGN_BIT:
                number -= 1 << shift
            runs.append(number + (runs[-2] if len(runs) > 2 else 0))
            number = shift = 0
    if shift:
        raise ShapeBMError("its compressed run lengths are cut short")
    return runs

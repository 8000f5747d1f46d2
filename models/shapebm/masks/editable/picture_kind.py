"""Telling photos from masks, also where the object stands on a plain ground.

A mask's object is made of flat areas, however soft or noisy its edges are. A photo's has texture
and many tones. The limits were chosen on real pictures; docs/repair.md has the results.
"""

from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto
from pathlib import Path

import numpy as np
import scipy  # which loads its submodules on first use
from PIL import Image

from shapebm.arrays import Flags
from shapebm.errors import ShapeBMError
from shapebm.masks.editable import items_by_picture, open_editable
from shapebm.masks.entries import Assumption, PhotographError, RawValues
from shapebm.masks.photo_pixels import decode_upright, over_white, reading_photo
from shapebm.masks.picture_types import PHOTO_SUFFIXES
from shapebm.masks.readers.tiff import TIFF_SUFFIXES
from shapebm.masks.sources import SourceFile
from shapebm.resampling import bounding_box

_LONGEST_SIDE = 512
_FEW_COLOURS = 8
_MAX_LABELS = 24  # colours; a picture with so few is drawn, whatever its pattern
_MIN_PIXELS = 100  # to judge by

# Differences of a channel, from 0 to 255.
_MAX_FLAT, _MIN_FROM_GROUND, _MAX_SAME_TONE, _MIN_EDGE = 3, 16, 24, 64
_MAX_FROM_BLACK_OR_WHITE = 56

# Shares of the object. Texture is unevenness between edges, detail is any unevenness, and variety
# is what differs from the commonest tone.
_MAX_MASK_TEXTURE, _MIN_PHOTO_TEXTURE = 0.45, 0.65
_MAX_MASK_VARIETY, _MIN_PHOTO_VARIETY = 0.05, 0.3
_MAX_MASK_SHADING, _MAX_MASK_DETAIL = 0.9, 0.65
_SURE_DETAIL, _SURE_VARIETY, _SURE_PIXELS = 0.95, 0.55, 3000  # which together need no texture

_MIN_RECTANGLE = 0.9  # of its box

_VOTERS = 15  # pictures of a folder, at even steps
_MAX_DISSENT = 0.2


class PictureKind(Enum):
    PHOTO = auto()
    MASK = auto()  # or artwork
    UNCLEAR = auto()


def picture_kind(path: Path) -> PictureKind:
    """What a file holds. One that is no picture or is damaged counts as a mask, and fails so."""
    if path.suffix.lower() not in PHOTO_SUFFIXES:
        return PictureKind.MASK
    try:
        with reading_photo(str(path)):
            content = SourceFile.on_disk(path).read()
        picture = decode_upright(str(path), content, _LONGEST_SIDE)
    except ShapeBMError:
        return PictureKind.MASK
    if picture.getcolors(_FEW_COLOURS):  # as most masks have, which spares them the rest
        return PictureKind.MASK
    kind = _kind_by_look(picture)
    if kind is PictureKind.PHOTO and path.suffix.lower() not in TIFF_SUFFIXES:
        return kind
    try:
        file = open_editable(path, content=content)
    except PhotographError:
        return PictureKind.PHOTO
    except ShapeBMError:
        return PictureKind.MASK if kind is PictureKind.MASK else PictureKind.PHOTO
    is_array = Assumption.CLASSES in file.assumptions or len(items_by_picture(file)) > 1
    return PictureKind.MASK if is_array else kind


def folder_kind(paths: Sequence[Path]) -> PictureKind:
    """What most of the pictures at `paths` are. It is unclear if many are of the other kind."""
    count = min(len(paths), _VOTERS)
    votes = Counter(picture_kind(paths[n * len(paths) // count]) for n in range(count))
    photos, masks = votes[PictureKind.PHOTO], votes[PictureKind.MASK]
    most, fewest = max(photos, masks), min(photos, masks)
    if 2 * most < count or most == fewest or fewest > max(_MAX_DISSENT * count, 1):
        return PictureKind.UNCLEAR
    return PictureKind.PHOTO if photos > masks else PictureKind.MASK


def _kind_by_look(picture: Image.Image) -> PictureKind:
    picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE), Image.Resampling.NEAREST)
    opaque = over_white(picture)
    if opaque.getcolors(_MAX_LABELS):
        return PictureKind.MASK
    colours = _without_padding(np.asarray(opaque, np.int16))
    inside = _inside_of_object(colours)
    if np.count_nonzero(inside) < _MIN_PIXELS:
        return PictureKind.MASK

    tone = _commonest_tone(colours[inside])
    is_other_tone = np.abs(colours - tone).max(axis=2) > _MAX_SAME_TONE
    variety = np.mean(is_other_tone[inside])
    is_black_or_white = min(tone.max(), 255 - tone.min()) <= _MAX_FROM_BLACK_OR_WHITE
    if variety <= _MAX_MASK_VARIETY and is_black_or_white:
        return PictureKind.MASK
    # A photo that has been cut out is its own mask too, and a grey one may be a soft mask.
    is_cut_out = picture.mode == "RGBA" and np.asarray(picture)[..., 3].min() == 0
    is_grey = np.ptp(colours[inside], axis=1).max() <= _MAX_FLAT
    photo_or_unclear = PictureKind.UNCLEAR if is_cut_out or is_grey else PictureKind.PHOTO
    detail = np.mean(_local_range(colours, 3)[inside] >= _MAX_FLAT)
    if detail >= _SURE_DETAIL and variety >= _SURE_VARIETY and inside.sum() >= _SURE_PIXELS:
        return photo_or_unclear

    is_between_edges = inside & (_local_range(colours, 11) < _MIN_EDGE)
    if np.count_nonzero(is_between_edges) < _MIN_PIXELS:
        return PictureKind.MASK if variety < _MIN_PHOTO_VARIETY else PictureKind.UNCLEAR
    texture = np.mean(_local_range(colours, 5)[is_between_edges] > _MAX_FLAT)
    if texture <= _MAX_MASK_TEXTURE:
        # Photos with little texture are smoothly shaded, or have much detail among flat areas.
        is_shaded = np.mean(_local_range(colours, 11)[is_between_edges] > 1) > _MAX_MASK_SHADING
        is_detailed = detail > _MAX_MASK_DETAIL and variety >= _MIN_PHOTO_VARIETY
        return PictureKind.UNCLEAR if is_shaded or is_detailed else PictureKind.MASK
    # JPEG leaves false tones along edges, so some must lie between those.
    inner_variety = np.mean(is_other_tone[is_between_edges])
    is_varied = variety >= _MIN_PHOTO_VARIETY and inner_variety > _MAX_MASK_VARIETY
    return photo_or_unclear if is_varied and texture >= _MIN_PHOTO_TEXTURE else PictureKind.UNCLEAR


def _inside_of_object(colours: RawValues) -> Flags:
    """What differs from the border's colour, without its rim and JPEG's noise around that."""
    border = np.concatenate([colours[0], colours[-1], colours[:, 0], colours[:, -1]])
    differs = np.abs(colours - np.median(border, axis=0)).max(axis=2) > _MIN_FROM_GROUND
    return np.asarray(scipy.ndimage.minimum_filter(differs, size=5))


def _without_padding(colours: RawValues) -> RawValues:
    """The inner picture, if what differs from the border is a rectangle."""
    if (inside := _inside_of_object(colours)).any():
        box = bounding_box(inside)
        if inside[box].mean() >= _MIN_RECTANGLE:
            return np.asarray(colours[box])
    return colours


def _commonest_tone(colours: RawValues) -> RawValues:
    """The median of the fullest cell of `colours`, [n, 3], among 16 cells to a channel."""
    cells = np.ravel_multi_index(tuple(colours.T // 16), (16, 16, 16))
    return np.asarray(np.median(colours[cells == np.bincount(cells).argmax()], axis=0))


def _local_range(colours: RawValues, side: int) -> RawValues:
    """For each pixel, the largest difference of a channel within a square around it."""
    return np.asarray(scipy.ndimage.morphological_gradient(colours, (side, side, 1)).max(axis=2))

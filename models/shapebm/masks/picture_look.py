"""Telling photos from masks by their appearance, even if a photo's background is plain.

A mask's object is made of flat areas, however soft or noisy its edges are. A photo's has texture
and many tones. The thresholds were chosen on real pictures; docs/results.md has the results.
"""

from enum import Enum, auto

import numpy as np
import scipy  # which loads its submodules on first use
from PIL import Image

from shapebm.arrays import Flags
from shapebm.masks.entries import MaskEncoding, RawMask, RawValues
from shapebm.masks.photo_pixels import over_white
from shapebm.resampling import bounding_box

LONGEST_SIDE = 512
_MAX_LABELS = 24  # a picture with no more colours than this is a mask, whatever its pattern
_MIN_PIXELS = 100  # fewer are too few to measure

# Differences of a colour channel, from 0 to 255.
_MAX_FLAT = 3
_MIN_FROM_BACKGROUND = 16
_MAX_SAME_TONE = 24
_MIN_EDGE = 64
_MAX_FROM_BLACK_OR_WHITE = 56

# Shares of the object's pixels. "Detail" counts those whose neighbours differ from them, "texture"
# does the same away from edges, and "variety" counts those that differ from the commonest tone.
_MAX_MASK_TEXTURE, _MIN_PHOTO_TEXTURE = 0.45, 0.65
_MAX_MASK_VARIETY, _MIN_PHOTO_VARIETY = 0.05, 0.3
_MAX_MASK_SHADING, _MAX_MASK_DETAIL = 0.9, 0.65
# An object that reaches all three of these is not a mask, whatever its texture.
_SURE_DETAIL, _SURE_VARIETY, _SURE_PIXELS = 0.95, 0.55, 3000

_MIN_RECTANGLE_FILL = 0.9  # a region that fills this much of its bounding box is a rectangle


class PictureKind(Enum):
    PHOTO = auto()
    MASK = auto()  # or artwork
    UNCLEAR = auto()


def is_surely_a_photo(raw: RawMask) -> bool:
    """Whether `raw` is clearly a colour photograph. A grey picture may be a soft mask."""
    is_picture = raw.encoding in (MaskEncoding.PICTURE, MaskEncoding.LOSSY)
    if not (is_picture and raw.values.ndim == 3 and raw.values.dtype == np.uint8):
        return False
    picture = Image.fromarray(raw.values)
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.NEAREST)
    if np.ptp(np.asarray(picture)[..., :3], axis=2).max() <= _MAX_FLAT:
        return False
    return kind_by_look(picture) is PictureKind.PHOTO


def kind_by_look(picture: Image.Image) -> PictureKind:
    """Classify an RGB or RGBA picture, which is first shrunk in place to `LONGEST_SIDE`."""
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.NEAREST)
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
    # A cut-out photo can serve as a mask, and a grey photo may really be a soft mask.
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
    # JPEG leaves false tones along edges, so require variety away from the edges too.
    inner_variety = np.mean(is_other_tone[is_between_edges])
    is_varied = variety >= _MIN_PHOTO_VARIETY and inner_variety > _MAX_MASK_VARIETY
    return photo_or_unclear if is_varied and texture >= _MIN_PHOTO_TEXTURE else PictureKind.UNCLEAR


def _inside_of_object(colours: RawValues) -> Flags:
    """The pixels that differ from the border's colour, eroded to drop edges and JPEG's noise."""
    border = np.concatenate([colours[0], colours[-1], colours[:, 0], colours[:, -1]])
    differs = np.abs(colours - np.median(border, axis=0)).max(axis=2) > _MIN_FROM_BACKGROUND
    return np.asarray(scipy.ndimage.minimum_filter(differs, size=5))


def _without_padding(colours: RawValues) -> RawValues:
    """Crop away a plain margin, if the area inside it is a rectangle."""
    if (inside := _inside_of_object(colours)).any():
        box = bounding_box(inside)
        if inside[box].mean() >= _MIN_RECTANGLE_FILL:
            return np.asarray(colours[box])
    return colours


def _commonest_tone(colours: RawValues) -> RawValues:
    """The median colour in the fullest bin of a 16x16x16 histogram of `colours`, [n, 3]."""
    cells = np.ravel_multi_index(tuple(colours.T // 16), (16, 16, 16))
    return np.asarray(np.median(colours[cells == np.bincount(cells).argmax()], axis=0))


def _local_range(colours: RawValues, side: int) -> RawValues:
    """For each pixel, the largest difference of a channel within a square around it."""
    return np.asarray(scipy.ndimage.morphological_gradient(colours, (side, side, 1)).max(axis=2))

"""Whether a file, or a folder, holds photos or masks."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from shapebm.errors import ShapeBMError
from shapebm.masks.editable import items_by_picture, open_editable
from shapebm.masks.entries import Assumption, PhotographError
from shapebm.masks.photo_pixels import decode_upright, reading_photo
from shapebm.masks.picture_look import LONGEST_SIDE, PictureKind, kind_by_look
from shapebm.masks.picture_types import PHOTO_SUFFIXES
from shapebm.masks.readers.tiff import TIFF_SUFFIXES
from shapebm.masks.sources import SourceFile

_FEW_COLOURS = 8
_MAX_VOTERS = 15  # pictures of a folder, sampled at even steps
_MAX_MINORITY_SHARE = 0.2


def picture_kind(path: Path) -> PictureKind:
    """Whether a file is a photo or a mask.

    A damaged file, or one that is not a picture, counts as a mask, so that opening it as a mask
    reports any error.
    """
    if path.suffix.lower() not in PHOTO_SUFFIXES:
        return PictureKind.MASK
    try:
        with reading_photo(str(path)):
            content = SourceFile.on_disk(path).read()
        picture = decode_upright(str(path), content, LONGEST_SIDE)
    except ShapeBMError:
        return PictureKind.MASK
    if picture.getcolors(_FEW_COLOURS):  # a quick test that most masks pass
        return PictureKind.MASK
    kind = kind_by_look(picture)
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
    """The kind of most pictures at `paths`, or `UNCLEAR` if many are of the other kind."""
    count = min(len(paths), _MAX_VOTERS)
    votes = Counter(picture_kind(paths[n * len(paths) // count]) for n in range(count))
    photos, masks = votes[PictureKind.PHOTO], votes[PictureKind.MASK]
    most, fewest = max(photos, masks), min(photos, masks)
    if 2 * most < count or most == fewest or fewest > max(_MAX_MINORITY_SHARE * count, 1):
        return PictureKind.UNCLEAR
    return PictureKind.PHOTO if photos > masks else PictureKind.MASK

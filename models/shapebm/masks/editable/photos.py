"""Finding the photograph that a mask belongs to, in the layouts of the usual data sets."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from PIL import Image

from shapebm.errors import ShapeBMError
from shapebm.masks.editable.base import EditableFile
from shapebm.masks.photo_pixels import decode_photo, read_photo
from shapebm.masks.picture_types import IMAGE_FORMATS, LOSSY_SUFFIXES
from shapebm.masks.readers.pictures import open_picture, orientation_of
from shapebm.storage.files import is_file

_FOLDERS = (
    "images",
    "Images",
    "image",
    "imgs",
    "img",
    "photos",
    "rgb",
    "JPEGImages",
    "leftImg8bit",
)
_MASK_ENDING = re.compile(r"[-_.](masks?|seg|segmentation|gt|labels?|trimap|gtFine_\w+)$", re.I)
_MAX_STRETCH = 0.02
_TURNS_BACK = {
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}
"""What undoes each EXIF orientation that swaps a photo's sides."""
_MAX_DEPTH = 4  # of folders above the mask


def photos_of(file: EditableFile, item: int, folder: Path | None = None) -> Iterator[Path | bytes]:
    """Yield what may be the item's photo, the likeliest first. folder: one that the user named."""
    own = file.path.resolve()
    paths = dict.fromkeys(_candidates(file, item, folder))
    yield from (path for path in paths if is_file(path) and path.resolve() != own)
    if embedded := file.embedded_photo():
        yield embedded


def read_photo_of(
    file: EditableFile, item: int, size: tuple[int, ...], folder: Path | None = None
) -> Image.Image | None:
    """The first of `photos_of` that can be read, and has the proportions of a mask of `size`."""
    for found in photos_of(file, item, folder):
        with suppress(ShapeBMError):
            photo = read_photo(found) if isinstance(found, Path) else decode_photo("its.jpg", found)
            # Many labelling tools ignore EXIF, and draw on the pixels as they are stored.
            if (photo.width - photo.height) * (size[1] - size[0]) < 0:
                photo = _as_stored(photo, found)
            if has_proportions(photo, size):
                return photo
    return None


def has_proportions(photo: Image.Image, size: tuple[int, ...]) -> bool:
    return abs(photo.width / photo.height * size[0] / size[1] - 1) < _MAX_STRETCH


def _as_stored(upright: Image.Image, file: Path | bytes) -> Image.Image:
    with suppress(OSError, ValueError):
        with open_picture(
            io.BytesIO(file.read_bytes() if isinstance(file, Path) else file)
        ) as stored:
            turn = _TURNS_BACK.get(orientation_of(stored))
        return upright if turn is None else upright.transpose(turn)
    return upright


def _candidates(file: EditableFile, item: int, chosen: Path | None) -> Iterator[Path]:
    here = file.path.absolute().parent
    folders = list(_photo_folders(here, chosen))
    if (named := PureWindowsPath(file.photo_name(item))).suffix.lower() in IMAGE_FORMATS:
        # COCO's instances_val2017.json and CVAT's instances_default.json name a folder too.
        subset = file.path.stem.rpartition("_")[2]
        roots = [*filter(None, [chosen]), here, *folders, here.parent]
        roots += [root / subset for root in roots]
        yield Path(file.photo_name(item)) if named.anchor else roots[0].joinpath(*named.parts)
        yield from (root.joinpath(*named.parts[bool(named.anchor) :]) for root in roots)
        yield from (root / named.name for root in roots)
    bare = _MASK_ENDING.sub("", file.path.stem)
    stems = dict.fromkeys([file.path.stem, bare, f"{bare}_leftImg8bit"])
    for folder in [*filter(None, [chosen]), here, *filter(Path.is_dir, folders)]:
        for stem in stems:
            # A lossless picture of the same name beside a mask is more likely another mask.
            is_twin = folder == here != chosen and stem == file.path.stem
            for suffix in LOSSY_SUFFIXES if is_twin else IMAGE_FORMATS:
                yield from (folder / f"{stem}{each}" for each in (suffix, suffix.upper()))


def _photo_folders(here: Path, chosen: Path | None) -> Iterator[Path]:
    """Folders of photos near `here`, with as many of its own sub-folders as they may share."""
    for depth, above in enumerate([here, *here.parents][: _MAX_DEPTH + 1]):
        below = here.parts[len(here.parts) - depth + 1 :] if depth else ()
        for root in [*filter(None, [chosen]), *(above / name for name in _FOLDERS)]:
            if root.is_dir():
                yield root.joinpath(*below)
                # Further up, a photo of that name in no such sub-folder is of something else.
                yield from [root] if depth <= 2 else []

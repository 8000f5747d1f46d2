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

_PHOTO_FOLDER_NAMES = (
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
_MAX_ASPECT_DIFFERENCE = 0.02
_UNDO_ORIENTATION = {
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}
"""The transposition that undoes each EXIF orientation that swaps width and height."""
_MAX_DEPTH = 4  # of folders above the mask


def photos_of(file: EditableFile, item: int, folder: Path | None = None) -> Iterator[Path | bytes]:
    """Yield candidates for the item's photo, the likeliest first, as paths or embedded bytes.

    folder: a folder of photos that the user named.
    """
    own = file.path.resolve()
    paths = dict.fromkeys(places_of_photo(file.path, file.photo_name(item), folder))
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
            is_rotated = (photo.width - photo.height) * (size[1] - size[0]) < 0
            if is_rotated:
                photo = as_stored(photo, found)
            if has_proportions(photo.size[::-1], size):
                return photo
    return None


def has_proportions(photo: tuple[int, ...], mask: tuple[int, ...]) -> bool:
    """Whether a photo and a mask, each given as height and width, have the same aspect ratio."""
    return abs(photo[1] / photo[0] * mask[0] / mask[1] - 1) < _MAX_ASPECT_DIFFERENCE


def as_stored(upright: Image.Image, file: Path | bytes) -> Image.Image:
    """Undo the EXIF orientation of a photo from `file`, if that swapped its width and height."""
    with suppress(OSError, ValueError):
        content = file.read_bytes() if isinstance(file, Path) else file
        with open_picture(io.BytesIO(content)) as stored:
            turn = _UNDO_ORIENTATION.get(orientation_of(stored))
        return upright if turn is None else upright.transpose(turn)
    return upright


def places_of_photo(
    masks: Path, name: str, chosen: Path | None, may_share_name: bool = True
) -> Iterator[Path]:
    """Yield the paths at which the photo of the file `masks` may be, the likeliest first.

    name: the photo's path as that file gives it, or "".
    chosen: a folder of photos that the user named.
    may_share_name: whether the photo may be named like the file, as when the file has one picture.
    """
    here = masks.absolute().parent
    folders = list(_photo_folders(here, chosen))
    chosen_folders = [chosen] if chosen else []
    named = PureWindowsPath(name)
    if named.suffix.lower() in IMAGE_FORMATS:
        # COCO's instances_val2017.json and CVAT's instances_default.json name a folder too.
        subset = masks.stem.rpartition("_")[2]
        roots = [*chosen_folders, here, *folders, here.parent]
        roots += [root / subset for root in roots]
        yield Path(name) if named.anchor else roots[0].joinpath(*named.parts)
        relative_parts = named.parts[1:] if named.anchor else named.parts
        yield from (root.joinpath(*relative_parts) for root in roots)
        yield from (root / named.name for root in roots)
    if not may_share_name:
        return
    bare = _MASK_ENDING.sub("", masks.stem)
    stems = dict.fromkeys([masks.stem, bare, f"{bare}_leftImg8bit"])
    for folder in [*chosen_folders, here, *filter(Path.is_dir, folders)]:
        for stem in stems:
            # A lossless picture of the same name beside a mask is more likely another mask.
            is_beside_mask = folder == here and here != chosen and stem == masks.stem
            for suffix in LOSSY_SUFFIXES if is_beside_mask else IMAGE_FORMATS:
                yield from (folder / f"{stem}{each}" for each in (suffix, suffix.upper()))


def _photo_folders(here: Path, chosen: Path | None) -> Iterator[Path]:
    """Yield the folders near `here` that may hold photos.

    For masks in labels/train, these include images/train and images.
    """
    chosen_folders = [chosen] if chosen else []
    for depth, above in enumerate([here, *here.parents][: _MAX_DEPTH + 1]):
        below = here.parts[len(here.parts) - depth + 1 :] if depth else ()
        for root in [*chosen_folders, *(above / name for name in _PHOTO_FOLDER_NAMES)]:
            if root.is_dir():
                yield root.joinpath(*below)
                # Further up, a photo outside the matching sub-folder is probably unrelated.
                if depth <= 2:
                    yield root

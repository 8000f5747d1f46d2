"""Finding the photos of a data set, and copying them so that all training tools read them alike."""

import io
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from shapebm.errors import ShapeBMError
from shapebm.masks.editable.photos import as_stored, has_proportions, places_of_photo
from shapebm.masks.photo_pixels import decode_photo, reading_photo
from shapebm.masks.picture_types import IMAGE_FORMATS, LOSSY_SUFFIXES
from shapebm.masks.readers import deep_pictures, pictures
from shapebm.masks.readers.annotated import photo_path
from shapebm.masks.readers.regions import PictureSize
from shapebm.masks.sources import SourceFile
from shapebm.storage.files import is_file

_COPIED_SUFFIXES = (".jpg", ".jpeg", ".png")
_JPEG_QUALITY = 95


class PhotoCopy(NamedTuple):
    """A photo to copy into a data set, either unchanged or re-encoded at the size of its masks."""

    file: SourceFile
    size: PictureSize  # the height and width of its masks
    is_unchanged: bool

    @property
    def suffix(self) -> str:
        if self.is_unchanged:
            return self.file.relative.suffix
        return ".jpg" if self.file.suffix in LOSSY_SUFFIXES else ".png"

    def content(self) -> bytes:
        with reading_photo(self.file.name):
            content = self.file.read()
        if self.is_unchanged:
            return content
        photo = decode_photo(self.file.name, content)
        height, width = self.size
        if not has_proportions(photo.size[::-1], self.size):
            photo = as_stored(photo, content)  # the labelling tool ignored the EXIF orientation
        photo = photo.resize((width, height), Image.Resampling.LANCZOS)
        encoded = io.BytesIO()
        photo.info.clear()
        photo.save(encoded, IMAGE_FORMATS[self.suffix], quality=_JPEG_QUALITY)
        return encoded.getvalue()


def copy_of(photo: SourceFile, size: PictureSize) -> PhotoCopy:
    """Plan the copy of `photo`. Only an upright JPEG or PNG of the right `size` is unchanged.

    Training tools disagree on EXIF orientation and on rarer formats.
    """
    if photo.suffix not in _COPIED_SUFFIXES:
        return PhotoCopy(photo, size, is_unchanged=False)
    with reading_photo(photo.name), photo.open() as stream, pictures.open_picture(stream) as image:
        is_plain = image.format in ("JPEG", "PNG") and image.mode in ("RGB", "L")
        is_upright = pictures.orientation_of(image) == 1
        is_unchanged = is_plain and is_upright and image.size == size[::-1]
        return PhotoCopy(photo, size, is_unchanged)


def find_photo(
    masks: SourceFile, name: str, size: PictureSize, folder: Path | None, is_only_picture: bool
) -> SourceFile | None:
    """Find the photo that the file `masks` calls `name`, or that is named like that file.

    size: the height and width of the masks, whose aspect ratio the photo must have.
    folder: a folder of photos that the user named.
    is_only_picture: whether `masks` describes only this picture, and so may share its name.
    """
    on_disk = places_of_photo(Path(masks.name), name, folder, is_only_picture)
    candidates = (SourceFile.on_disk(path) for path in on_disk if is_file(path))
    for group in _in_archive(masks, name), candidates:
        for photo in group:
            if absolute_name(photo) != absolute_name(masks) and _fits(photo, size):
                return photo
    return None


def absolute_name(file: SourceFile) -> str:
    """The file's absolute path, without "..". Unlike `Path.resolve`, this keeps symbolic links."""
    return os.path.abspath(file.name)  # noqa: PTH100


def _in_archive(masks: SourceFile, name: str) -> Iterator[SourceFile]:
    """The pictures called `name` in the archive of `masks`, those with the closest path first."""
    wanted = photo_path(name or masks.relative.name)
    members = masks.archive.by_stem.get(wanted.stem, [])

    def nearness(member: SourceFile) -> int:
        return len(set(member.relative.parts) & {*masks.relative.parts, *wanted.parts})

    photos = (each for each in members if each.suffix in IMAGE_FORMATS)
    return iter(sorted(photos, key=nearness, reverse=True))


def _fits(photo: SourceFile, size: PictureSize) -> bool:
    """Whether `photo` has the aspect ratio of `size`, with or without its EXIF orientation."""
    with suppress(ShapeBMError), reading_photo(photo.name), photo.open() as stream:
        if has_proportions(deep_pictures.picture_size(stream), size):
            return True
        stream.seek(0)
        with pictures.open_picture(stream) as image:
            return has_proportions((image.height, image.width), size)
    return False

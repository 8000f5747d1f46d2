"""Finding photos in folders and archives, and decoding them."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from PIL import Image

from shapebm.errors import ShapeBMError
from shapebm.masks.photo_pixels import PHOTO_SUFFIXES, decode_photo, reading_photo
from shapebm.masks.selection import FolderClass, Selection, name_as_class
from shapebm.masks.sources import SourceFile, archive_stem, open_source
from shapebm.masks.split_names import TRAIN, TRAIN_AND_VAL, split_meant_by

_log = logging.getLogger(__name__)


class PhotoFile(NamedTuple):
    """A photo in a folder or an archive, with the class and the split that its place gives it."""

    member: SourceFile
    class_name: str  # empty if it has none
    split: str  # empty if it has none
    folder: str = ""  # the name of its source, if that is one of several

    @property
    def name(self) -> str:
        return (self.folder / self.member.relative).as_posix()

    def content(self) -> bytes:
        with reading_photo(self.member.name):
            return self.member.read()

    def picture(self, longest: int) -> Image.Image:
        return decode_photo(self.member.name, self.content(), longest)


@contextmanager
def find_photos(
    sources: Sequence[Path], selection: Selection, skip: Callable[[ShapeBMError], None]
) -> Iterator[list[PhotoFile]]:
    """Find the chosen photos, which can be read within this context.

    Classes, splits and order are as for masks. `skip` is told of what cannot be listed.
    """
    with ExitStack() as stack:
        photos: list[PhotoFile] = []
        for source in sources:
            members = stack.enter_context(open_source(source, PHOTO_SUFFIXES, skip))
            if not members:
                raise ShapeBMError(f"{source} holds no photos ({', '.join(PHOTO_SUFFIXES)})")
            photos += _select_photos(source, members, selection, among_others=len(sources) > 1)
        selection.check_classes({photo.class_name for photo in photos})
        yield [photo for photo in photos if selection.has_class(photo.class_name)]


def _select_photos(
    source: Path, members: list[SourceFile], selection: Selection, among_others: bool
) -> list[PhotoFile]:
    folders = {member.relative.parent for member in members}
    places = {folder: _class_and_split(folder, folders) for folder in folders}
    splits = {split for _, split in places.values() if split}
    selection.check_splits(source, splits)
    own_name = source.absolute().name if source.is_dir() else archive_stem(source.name) or ""
    own_name *= among_others
    own_split = _split_of(own_name)
    own_class = name_as_class(source) * among_others
    photos = [
        PhotoFile(member, class_name or own_class, split or own_split, own_name)
        for member in members
        for class_name, split in [places[member.relative.parent]]
    ]
    if selection.takes_all:
        return photos
    # Unlike a stray mask, a stray folder of photos would be learned as one more class.
    if splits and (strays := [photo for photo in photos if not photo.split]):
        _log.warning(
            "left out %d photos that are in no split, such as %s", len(strays), strays[0].name
        )
    return [p for p in photos if (selection.has_split(p.split, True) if p.split else not splits)]


def _class_and_split(folder: PurePosixPath, folders: set[PurePosixPath]) -> tuple[str, str]:
    """The class and the split that a folder's path names.

    A train is also a thing: only the first such name is a split, and not among mere classes.
    """
    parts = list(folder.parts)
    place = next((n for n, part in enumerate(parts) if _split_of(part)), None)
    if place == len(parts) - 1:
        beside = {f.parts[place].lower() for f in folders if folder.parent in f.parents}
        if len(beside) > 1 and set(filter(_split_of, beside)) == {TRAIN}:
            place = None
    split = "" if place is None else _split_of(parts.pop(place))
    return FolderClass("/".join(parts)), split


def _split_of(name: str) -> str:
    split = split_meant_by(name) or ""
    return TRAIN if split == TRAIN_AND_VAL else split

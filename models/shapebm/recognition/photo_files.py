"""Finding photos in folders and archives, and decoding them."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from PIL import Image

from shapebm.errors import ShapeBMError
from shapebm.masks.photo_pixels import decode_photo, reading_photo
from shapebm.masks.picture_types import PHOTO_SUFFIXES
from shapebm.masks.selection import FolderClass, Selection, name_as_class
from shapebm.masks.sources import SourceFile, archive_stem, open_source
from shapebm.masks.split_names import TRAIN, TRAIN_AND_VAL, split_meant_by

_log = logging.getLogger(__name__)


class PhotoFile(NamedTuple):
    """A photo in a folder or an archive, with the class and the split that its path implies."""

    member: SourceFile
    class_name: str  # empty if it has none
    split: str  # empty if it has none
    folder: str = ""  # the name of its source, if there are several sources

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
    """Find the selected photos. They can be read only inside this context.

    Classes, splits and order follow the rules for masks. `skip` is called with the error of each
    file or folder that cannot be listed.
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
    source_name = source_class = ""
    if among_others:  # the source's own name then acts as a folder's name
        source_name = source.absolute().name if source.is_dir() else archive_stem(source.name) or ""
        source_class = name_as_class(source)
    source_split = _split_of(source_name)
    photos = []
    for member in members:
        class_name, split = places[member.relative.parent]
        photos.append(
            PhotoFile(member, class_name or source_class, split or source_split, source_name)
        )
    if selection.takes_all:
        return photos
    # Masks outside any split are kept, but such a folder of photos would become an extra class.
    if splits and (strays := [photo for photo in photos if not photo.split]):
        _log.warning(
            "left out %d photos that are in no split, such as %s", len(strays), strays[0].name
        )
    selected = []
    for photo in photos:
        is_selected = selection.has_split(photo.split, True) if photo.split else not splits
        if is_selected:
            selected.append(photo)
    return selected


def _class_and_split(folder: PurePosixPath, folders: set[PurePosixPath]) -> tuple[str, str]:
    """The class and the split that a folder's path names.

    "train" can also be a class, the vehicle. So only the first split name in a path counts, and a
    last folder "train" is a class if it has siblings and none of them names another split.
    """
    parts = list(folder.parts)
    place = next((n for n, part in enumerate(parts) if _split_of(part)), None)
    if place == len(parts) - 1:
        siblings = {f.parts[place].lower() for f in folders if folder.parent in f.parents}
        if len(siblings) > 1 and set(filter(_split_of, siblings)) == {TRAIN}:
            place = None
    split = "" if place is None else _split_of(parts.pop(place))
    return FolderClass("/".join(parts)), split


def _split_of(name: str) -> str:
    split = split_meant_by(name) or ""
    return TRAIN if split == TRAIN_AND_VAL else split

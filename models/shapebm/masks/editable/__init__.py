"""Files that are opened to change some pixels of one object, and saved in their own encoding."""

from pathlib import Path

from shapebm.arrays import Flags
from shapebm.errors import ShapeBMError
from shapebm.masks import readers
from shapebm.masks.editable.annotations import CocoFile, LabelMeFile
from shapebm.masks.editable.base import EditableFile
from shapebm.masks.editable.pixels import ArrayFile, PictureFile
from shapebm.masks.entries import NoMasksError
from shapebm.masks.options import parse_label
from shapebm.masks.readers import coco, labelme
from shapebm.masks.readers.pictures import IMAGE_FORMATS
from shapebm.masks.sources import Member, list_files

SUFFIXES = (*IMAGE_FORMATS, ".npy", ".json")

ALL_LABELS = "all"


def editable_files(source: Path) -> list[Member]:
    """A file itself, or those below a folder, less the photographs that go with them."""
    return list_files(source, SUFFIXES, _without_photos)


def open_editable(path: Path, invert: bool | None = None) -> EditableFile:
    with readers.naming(str(path)), readers.decoding(path.suffix):
        suffix = path.suffix.lower()
        if suffix not in SUFFIXES:
            raise ShapeBMError(
                f"only {', '.join(SUFFIXES)} files can be saved as they came; "
                "`shapebm import` converts others"
            )
        if path.exists() and not path.is_file():
            raise ShapeBMError("it is not a regular file")
        if suffix != ".json":
            return ArrayFile(path, invert) if suffix == ".npy" else PictureFile(path, invert)
        file = _open_json(path)
        if not file.items:
            raise NoMasksError("none of its objects has an area")
        return file


def by_picture(file: EditableFile) -> dict[str, list[int]]:
    pictures: dict[str, list[int]] = {}
    for number, item in enumerate(file.items):
        pictures.setdefault(item.picture, []).append(number)
    return pictures


def with_label(file: EditableFile, items: list[int], label: str | None) -> list[int]:
    """For None the separate objects, and for `ALL_LABELS` the whole of a map of labels."""
    separate = [item for item in items if file.items[item].label]
    whole = [item for item in items if item not in separate]
    if label is None or not separate:
        return separate or whole
    if label == ALL_LABELS and whole:
        return whole
    return [item for item in separate if parse_label(file.items[item].label) == parse_label(label)]


def shape_of(file: EditableFile, item: int, known: Flags | None = None) -> Flags:
    with readers.naming(str(file.path)), readers.decoding(file.path.suffix):
        return file.shape(item, known)


def _without_photos(members: list[Member]) -> list[Member]:
    """Drop the pictures that annotations name, and any JPEG beside a lossless file of its name."""
    jpegs = {member for member in members if IMAGE_FORMATS.get(member.suffix) == "JPEG"}
    lossless = {member.stem for member in members if member not in jpegs}
    members = readers.without_annotated_photos(members)
    return [member for member in members if member not in jpegs or member.stem not in lossless]


def _open_json(path: Path) -> EditableFile:
    member = Member.on_disk(path)
    content, text = readers.parsed(member), member.read()
    is_indented, is_list = b"\n" in text.strip(), text.lstrip(b"\xef\xbb\xbf \t\r\n")[:1] == b"["
    if coco.is_coco(content):
        return CocoFile(path, content["annotations"] if is_list else content, content, is_indented)
    if labelme.is_labelme(content):
        return LabelMeFile(path, content, is_indented)
    raise NoMasksError("it is neither a COCO nor a LabelMe file")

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
from shapebm.masks.sources import SourceFile, list_files

EDITABLE_SUFFIXES = (*IMAGE_FORMATS, ".npy", ".json")

ALL_LABELS = "all"


def editable_files(source: Path) -> list[SourceFile]:
    """List a file itself, or the editable files below a folder, less their photographs."""
    return list_files(source, EDITABLE_SUFFIXES, _without_photos)


def open_editable(path: Path, invert: bool | None = None) -> EditableFile:
    """Open a mask file for editing. invert: whether shapes are dark on light; None guesses."""
    with readers.name_errors(str(path)), readers.refuse_damage(path.suffix):
        suffix = path.suffix.lower()
        if suffix not in EDITABLE_SUFFIXES:
            raise ShapeBMError(
                f"only {', '.join(EDITABLE_SUFFIXES)} files can be saved as they came; "
                "`shapebm import` converts others"
            )
        if path.exists() and not path.is_file():
            raise ShapeBMError("it is not a regular file")
        if suffix != ".json":
            return ArrayFile(path, invert) if suffix == ".npy" else PictureFile(path, invert)
        editable = _open_json(path)
        if not editable.items:
            raise NoMasksError("none of its objects has an area")
        return editable


def items_by_picture(editable: EditableFile) -> dict[str, list[int]]:
    """Group the indices of a file's items by the picture that they lie in."""
    pictures: dict[str, list[int]] = {}
    for number, item in enumerate(editable.items):
        pictures.setdefault(item.picture, []).append(number)
    return pictures


def items_with_label(editable: EditableFile, items: list[int], label: str | None) -> list[int]:
    """Filter `items` by `label`. None keeps the separate objects, `ALL_LABELS` the whole map."""
    separate = [item for item in items if editable.items[item].label]
    whole = [item for item in items if item not in separate]
    if label is None or not separate:
        return separate or whole
    if label == ALL_LABELS and whole:
        return whole
    wanted = parse_label(label)
    return [item for item in separate if parse_label(editable.items[item].label) == wanted]


def read_item_shape(editable: EditableFile, item: int, known: Flags | None = None) -> Flags:
    """Call `EditableFile.shape`, and turn any failure into a refusal that names the file."""
    with readers.name_errors(str(editable.path)), readers.refuse_damage(editable.path.suffix):
        return editable.shape(item, known)


def _without_photos(files: list[SourceFile]) -> list[SourceFile]:
    """Drop the pictures that annotations name, and any JPEG beside a lossless file of its name."""
    jpegs = {file for file in files if IMAGE_FORMATS.get(file.suffix) == "JPEG"}
    lossless = {file.stem for file in files if file not in jpegs}
    files = readers.without_annotated_photos(files)
    return [file for file in files if file not in jpegs or file.stem not in lossless]


def _open_json(path: Path) -> EditableFile:
    file = SourceFile.on_disk(path)
    content, text = readers.read_json(file), file.read()
    is_indented, is_list = b"\n" in text.strip(), text.lstrip(b"\xef\xbb\xbf \t\r\n")[:1] == b"["
    if coco.is_coco(content):
        return CocoFile(path, content["annotations"] if is_list else content, content, is_indented)
    if labelme.is_labelme(content):
        return LabelMeFile(path, content, is_indented)
    raise NoMasksError("it is neither a COCO nor a LabelMe file")

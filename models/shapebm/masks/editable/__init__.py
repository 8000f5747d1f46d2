"""Opening mask files for editing, so that they can be saved again in their own encoding."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from shapebm.arrays import Flags
from shapebm.errors import ShapeBMError
from shapebm.masks import readers
from shapebm.masks.editable.base import EditableFile
from shapebm.masks.editable.coco_file import CocoFile
from shapebm.masks.editable.containers import ArrayFile, TiffArrayFile
from shapebm.masks.editable.labelme_file import LabelMeFile
from shapebm.masks.editable.object_pictures import open_picture_file
from shapebm.masks.editable.yolo_file import YoloFile
from shapebm.masks.entries import NoMasksError, ReadReport
from shapebm.masks.options import ReadOptions, parse_label
from shapebm.masks.picture_types import IMAGE_FORMATS, LOSSY_SUFFIXES
from shapebm.masks.polarity import FolderPolarity
from shapebm.masks.readers import annotated, cityscapes, coco, label_studio, labelme, tiff, yolo
from shapebm.masks.readers.foreign import note_other_file
from shapebm.masks.sources import SourceFile, list_files
from shapebm.masks.text import decode_text, parse_json

EDITABLE_SUFFIXES = (*IMAGE_FORMATS, ".npy", ".json", ".txt")

_READ_ONLY_MESSAGE = "files cannot be saved in their own format; `shapebm import` converts them"

ALL_LABELS = "all"


def editable_files(source: Path, report: ReadReport | None = None) -> list[SourceFile]:
    """List `source` if it is a file, or else the editable files below it, without photos."""
    on_other_file = partial(note_other_file, report or ReadReport())
    return list_files(source, EDITABLE_SUFFIXES, _only_masks, on_other_file)


def open_editable(
    path: Path,
    invert: bool | None = None,
    label: str | None = None,
    content: bytes | None = None,
    may_be_empty: bool = False,
) -> EditableFile:
    """Open a mask file for editing.

    invert: whether shapes are dark on light; None guesses.
    label: the shape's value, in a file that has no 0.
    content: the bytes to use in place of the file's.
    may_be_empty: whether to accept a file without objects.
    """
    with readers.name_errors(str(path)):
        on_disk = SourceFile.on_disk(path)
        if on_disk.suffix not in EDITABLE_SUFFIXES:
            if on_disk.suffix in readers.READABLE_SUFFIXES:
                raise ShapeBMError(f"{on_disk.suffix} {_READ_ONLY_MESSAGE}")
            raise ShapeBMError(readers.unread_notice(on_disk))
        with readers.refuse_damage(on_disk.suffix):
            file = SourceFile.in_memory(path, on_disk.read() if content is None else content)
        with readers.refuse_bad_content(file):
            editable = _open(file, ReadOptions(invert), label)
        if not (editable.items or may_be_empty):
            if editable.crowds:
                raise NoMasksError(f"it has only {annotated.CROWDS}")
            raise NoMasksError("none of its objects has an outline")
        return editable


def folder_opener(
    files: list[SourceFile], invert: bool | None = None, label: str | None = None
) -> Callable[[SourceFile], EditableFile]:
    """A function that opens any of `files`, with the polarity of its folder."""
    polarity = FolderPolarity(files, ReadOptions(invert))
    return lambda file: open_editable(Path(file.name), polarity.invert_for(file), label)


def items_by_picture(editable: EditableFile) -> dict[str, list[int]]:
    """Group the indices of a file's items by the picture that they lie in."""
    pictures: dict[str, list[int]] = {}
    for number, item in enumerate(editable.items):
        pictures.setdefault(item.picture, []).append(number)
    return pictures


def items_with_label(editable: EditableFile, items: list[int], label: str | None) -> list[int]:
    """The `items` that have `label`.

    None selects every labelled object, and `ALL_LABELS` the whole shape of a label map. If no item
    has a label, all are returned.
    """
    separate = [item for item in items if editable.items[item].label]
    whole = [item for item in items if item not in separate]
    if label is None or not separate:
        return separate or whole
    if label == ALL_LABELS and whole:
        return whole
    wanted = parse_label(label)
    return [item for item in separate if parse_label(editable.items[item].label) == wanted]


def read_item_shape(editable: EditableFile, item: int, known: Flags | None = None) -> Flags:
    """Call `EditableFile.shape`, and turn any failure into an error that names the file."""
    with readers.name_errors(str(editable.path)), readers.refuse_damage(editable.path.suffix):
        return editable.shape(item, known)


def _only_masks(files: list[SourceFile]) -> list[SourceFile]:
    """Drop annotated photos, text that is not YOLO, and lossy copies of lossless files."""
    files = readers.without_annotated_photos(files)
    files = [
        file for file in files if file.suffix != ".txt" or yolo.is_yolo(decode_text(file.read()))
    ]
    lossless = {file.stem for file in files if file.suffix not in LOSSY_SUFFIXES}
    return [
        file for file in files if file.suffix not in LOSSY_SUFFIXES or file.stem not in lossless
    ]


def _open(file: SourceFile, options: ReadOptions, label: str | None) -> EditableFile:
    if file.suffix == ".json":
        return _open_json(file)
    if file.suffix == ".txt":
        return YoloFile(file)
    if file.suffix == ".npy":
        return ArrayFile(file, options, label)
    if file.suffix in tiff.TIFF_SUFFIXES and tiff.holds_numbers(file):
        return TiffArrayFile(file, options, label)
    return open_picture_file(file, options, label)


def _open_json(file: SourceFile) -> EditableFile:
    content = parse_json(file.read())
    if label_studio.is_label_studio(content):
        raise ShapeBMError(f"Label Studio {_READ_ONLY_MESSAGE}")
    if cityscapes.is_cityscapes(content):
        raise ShapeBMError(f"Cityscapes {_READ_ONLY_MESSAGE}")
    if labelme.is_labelme(content):
        return LabelMeFile(file, content)
    if coco.is_coco(content) or (isinstance(content, dict) and content.get("annotations") == []):
        return CocoFile(file, content)
    raise readers.unknown_json_error(content)

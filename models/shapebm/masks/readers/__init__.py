"""One reader for each file format: a function from a `SourceFile` and `ReadOptions` to entries.

To add a format, write such a function in a module here, and list it in `_READERS` by its lower-case
suffix. Folders, archives, commands and file dialogs then accept it. The function yields a
`MaskEntry` for each mask, `numbered` if there are several, with a class and a split if the file
states them. It yields a `LeftOut` for any other content, such as a line or a point. For pictures
with labelled objects, `annotated.picture_entries` does all that.

Read only through `file.open` or `file.read`, as the file may lie in an archive, and check `limits`
before allocating. Decode in the entry's `load`, which returns a `RawMask` whose `MaskEncoding`
tells `binarise` what to guess. Raise `ShapeBMError("it ...")` for a bad file, and `NoMasksError`
for a file that holds something else. This module adds the file's name to the message, and reports
any other exception as a damaged file.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from shapebm.errors import ShapeBMError
from shapebm.masks.entries import (
    CompanionFileError,
    LeftOut,
    MaskEntry,
    NoMasksError,
    PhotographError,
    RawMask,
)
from shapebm.masks.options import LabelGroups, ReadOptions
from shapebm.masks.picture_types import IMAGE_FORMATS
from shapebm.masks.readers import cityscapes, coco, cvat, foreign, label_studio, labelme, yolo
from shapebm.masks.readers.annotated import photo_path
from shapebm.masks.readers.matlab import read_mat
from shapebm.masks.readers.numpy_files import read_npy, read_npz
from shapebm.masks.readers.pictures import read_picture
from shapebm.masks.readers.svg import read_svg
from shapebm.masks.readers.tiff import TIFF_SUFFIXES, read_tiff
from shapebm.masks.sources import SourceFile
from shapebm.masks.text import decode_text, parse_json, parse_xml

_Entries = Iterator[MaskEntry | LeftOut]


def _read_json(file: SourceFile, options: ReadOptions) -> _Entries:
    content = parse_json(file.read())
    if label_studio.is_label_studio(content):
        return label_studio.read_label_studio(content, file, options)
    if labelme.is_labelme(content):
        return labelme.read_labelme(content, file, options)
    if cityscapes.is_cityscapes(content):
        return cityscapes.read_cityscapes(content, file, options)
    if coco.is_coco(content):
        return coco.read_coco(content, file, options)
    raise unknown_json_error(content)


def unknown_json_error(content: Any) -> NoMasksError:
    """The error for JSON that has no masks. Raises if it is an unsupported annotation format."""
    foreign.refuse_foreign_json(content)
    if isinstance(content, dict) and "annotations" in content:
        return NoMasksError("none of its annotations has a segmentation")
    with suppress(ShapeBMError):
        LabelGroups.of(content)
        return CompanionFileError("it is a list of parts")
    return NoMasksError("it is not COCO, LabelMe, Label Studio or Cityscapes JSON")


def _read_xml(file: SourceFile, options: ReadOptions) -> _Entries:
    root = parse_xml(file.read())
    if not cvat.is_cvat(root):
        raise foreign.foreign_xml_error(root)
    return cvat.read_cvat(root, file, options)


def _refuse_table(file: SourceFile, options: ReadOptions) -> _Entries:
    raise foreign.table_error(file)


_READERS: dict[str, Callable[[SourceFile, ReadOptions], _Entries]] = {
    **dict.fromkeys(IMAGE_FORMATS, read_picture),
    **dict.fromkeys(TIFF_SUFFIXES, read_tiff),
    ".svg": read_svg,
    ".npy": read_npy,
    ".npz": read_npz,
    ".mat": read_mat,
    ".json": _read_json,
    ".xml": _read_xml,
    ".txt": yolo.read_yolo,
    ".csv": _refuse_table,
}
LISTED_SUFFIXES = tuple(_READERS)
READABLE_SUFFIXES = tuple(suffix for suffix in _READERS if suffix != ".csv")


def list_entries(
    file: SourceFile, options: ReadOptions, leave_out: Callable[[LeftOut], object] = lambda _: None
) -> Iterator[MaskEntry]:
    """Yield a file's entries. Load each entry before taking the next, while the file is open.

    `leave_out` is called for whatever else the file holds. Every error names the file.
    """
    with name_errors(file.name), refuse_bad_content(file):
        if file.suffix not in _READERS:
            raise ShapeBMError(f"{unread_notice(file)}; it reads {', '.join(READABLE_SUFFIXES)}")
        # YOLO has an empty file for a photo without objects.
        if not file.size() and file.suffix != ".txt":
            raise ShapeBMError("it is damaged: it has no bytes")
        for entry in _READERS[file.suffix](file, options):
            if isinstance(entry, LeftOut):
                leave_out(entry)
            else:
                yield replace(entry, load=partial(_load_entry, entry, file.suffix))


def unread_notice(file: SourceFile) -> str:
    return f"ShapeBM does not read {foreign.unread_type(file.relative) or 'unnamed types of'} files"


@contextmanager
def name_errors(name: str) -> Iterator[None]:
    """Add `name` to the message of any `ShapeBMError` or `MemoryError` raised in the block."""
    try:
        yield
    except NoMasksError as error:
        raise type(error)(f"{name} holds no masks: {error}") from error
    except ShapeBMError as error:
        kind = PhotographError if isinstance(error, PhotographError) else ShapeBMError
        raise kind(f"cannot read {name}: {error}") from error
    except MemoryError as error:
        raise ShapeBMError(f"cannot read {name}: there is not enough memory") from error


@contextmanager
def refuse_damage(
    suffix: str, what: str = "mask", diagnose: Callable[[], str | None] = lambda: None
) -> Iterator[None]:
    """Turn any exception of a decoder into a `ShapeBMError` that says the file is damaged.

    what: the expected content, for the message.
    diagnose: may return a more exact message.
    """
    try:
        yield
    except (ShapeBMError, MemoryError):
        raise
    except Exception as error:  # on damaged data, decoders raise almost any type of exception
        cause = getattr(error, "strerror", None) or diagnose()
        raise ShapeBMError(cause or f"it is damaged, or not a {suffix} {what}") from error


@contextmanager
def refuse_bad_content(file: SourceFile) -> Iterator[None]:
    """Like `refuse_damage`, but if the file has the wrong suffix, report its real format."""

    def diagnose() -> str | None:
        with suppress(Exception):
            return foreign.diagnose_content(file)
        return None

    with refuse_damage(file.suffix, diagnose=diagnose):
        yield


def _load_entry(entry: MaskEntry, suffix: str) -> RawMask:
    with name_errors(entry.name), refuse_damage(suffix):
        return entry.load()


def without_annotated_photos(files: list[SourceFile]) -> list[SourceFile]:
    """Drop the photographs that the annotation files among `files` describe."""
    if not any(file.suffix in IMAGE_FORMATS for file in files):
        return files
    names, paths, has_yolo = set[str](), set[str](), False
    for file in files:
        with suppress(Exception):  # whatever is wrong is reported when its masks are read
            names |= {photo_path(photo).name for photo in _photos_named_in(file)}
            if file.suffix == ".txt" and (photo := yolo.yolo_photo(file)):
                is_label_file = not file.size() or yolo.is_yolo(decode_text(file.read()))
                if is_label_file:
                    paths.add(photo.name)
                    has_yolo = True

    def is_photo(file: SourceFile) -> bool:
        is_in_yolo_images = has_yolo and "images" in map(str.lower, file.relative.parent.parts)
        return file.relative.name in names or file.name in paths or is_in_yolo_images

    return [file for file in files if not (file.suffix in IMAGE_FORMATS and is_photo(file))]


def _photos_named_in(file: SourceFile) -> list[str]:
    if file.suffix == ".xml":
        return cvat.cvat_photos(parse_xml(file.read()))
    if file.suffix != ".json":
        return []
    content = parse_json(file.read())
    if label_studio.is_label_studio(content):
        return label_studio.label_studio_photos(content)
    if labelme.is_labelme(content):
        return [str(content.get("imagePath", ""))]
    if cityscapes.is_cityscapes(content):  # the PNG files beside it only repeat its polygons
        start = file.relative.name.removesuffix("polygons.json")
        return [f"{start}{kind}.png" for kind in ("color", "instanceIds", "labelIds")]
    return coco.CocoIndex(content).photos

"""One reader for each file format: a function from a `SourceFile` and `ReadOptions` to entries.

To add a format, write such a function in a module here and list it in `_READERS` by its lower-case
suffix; folders, archives, commands and file dialogs follow. It yields a `MaskEntry` for each mask,
`numbered` if there are several, with a class and a split if the file states them. Read only through
`file.open` or `file.read`, as the file may lie in an archive, and check `limits` before allocating.
Decode in the entry's `load`, which gives a `RawMask`; its `MaskEncoding` tells `binarise` what to
guess. Raise `ShapeBMError("it ...")` for a bad file and `NoMasksError` for one that holds something
else. The file's name is added here, and any other exception is reported as damage.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import PureWindowsPath
from typing import Any

from shapebm.errors import ShapeBMError
from shapebm.masks.entries import MaskEntry, NoMasksError, RawMask
from shapebm.masks.options import LabelGroups, ReadOptions
from shapebm.masks.readers import coco, labelme
from shapebm.masks.readers.matlab import read_mat
from shapebm.masks.readers.numpy_files import read_npy, read_npz
from shapebm.masks.readers.pictures import IMAGE_FORMATS, read_picture
from shapebm.masks.sources import SourceFile


def _read_annotations(file: SourceFile, options: ReadOptions) -> Iterator[MaskEntry]:
    content = read_json(file)
    if coco.is_coco(content):
        return coco.read_entries(content, file, options)
    if labelme.is_labelme(content):
        return labelme.read_entries(content, file, options)
    try:
        LabelGroups.of(content)
    except ShapeBMError:
        raise NoMasksError("it is neither a COCO nor a LabelMe file") from None
    return iter(())  # a list of parts belongs beside the masks, and needs no remark


_READERS: dict[str, Callable[[SourceFile, ReadOptions], Iterator[MaskEntry]]] = {
    **dict.fromkeys(IMAGE_FORMATS, read_picture),
    ".npy": read_npy,
    ".npz": read_npz,
    ".mat": read_mat,
    ".json": _read_annotations,
}
READABLE_SUFFIXES = tuple(_READERS)


def list_entries(file: SourceFile, options: ReadOptions) -> Iterator[MaskEntry]:
    """Yield a file's entries; load each before taking the next. Any failure names the file."""
    with name_errors(file.name), refuse_damage(file.suffix):
        if file.suffix not in _READERS:
            raise ShapeBMError(
                f"masks are {', '.join(READABLE_SUFFIXES)} files, folders or archives"
            )
        if not file.size():
            raise ShapeBMError("it is damaged: it has no bytes")
        for entry in _READERS[file.suffix](file, options):
            yield replace(entry, load=partial(_load_entry, entry, file.suffix))


@contextmanager
def name_errors(name: str) -> Iterator[None]:
    """Put `name` in the message of any refusal that is raised in the block."""
    try:
        yield
    except NoMasksError as error:
        raise NoMasksError(f"{name} holds no masks: {error}") from error
    except ShapeBMError as error:
        raise ShapeBMError(f"cannot read {name}: {error}") from error
    except MemoryError as error:
        raise ShapeBMError(f"cannot read {name}: there is not enough memory") from error


@contextmanager
def refuse_damage(suffix: str, what: str = "mask") -> Iterator[None]:
    """Turn a decoder's exception into the refusal "it is damaged, or not a `suffix` `what`"."""
    try:
        yield
    except (ShapeBMError, MemoryError):
        raise
    except Exception as error:  # decoders meet damage with almost every type of exception
        cause = getattr(error, "strerror", None) or f"it is damaged, or not a {suffix} {what}"
        raise ShapeBMError(cause) from error


def _load_entry(entry: MaskEntry, suffix: str) -> RawMask:
    with name_errors(entry.name), refuse_damage(suffix):
        return entry.load()


def without_annotated_photos(files: list[SourceFile]) -> list[SourceFile]:
    """Drop the photographs that the COCO and LabelMe files among `files` describe."""
    photos: set[str] = set()
    for file in files:
        if file.suffix == ".json":
            with suppress(Exception):  # whatever is wrong is reported when its masks are read
                content = read_json(file)
                tool = coco if coco.is_coco(content) else labelme
                photos |= {PureWindowsPath(name).name for name in tool.photo_names(content)}
    return [file for file in files if file.relative.name not in photos]


def read_json(file: SourceFile) -> Any:
    """Parse a JSON file. A detector's bare list of results is given the form of a COCO file."""
    try:
        content = json.loads(file.read())  # which knows byte-order marks, and UTF-16
    except json.JSONDecodeError as error:
        raise ShapeBMError(f"it is not valid JSON at line {error.lineno}: {error.msg}") from error
    except UnicodeDecodeError as error:
        raise ShapeBMError("it is not Unicode text; save it as UTF-8") from error
    is_results = isinstance(content, list) and any(
        isinstance(item, dict) and "segmentation" in item for item in content
    )
    return {"annotations": content} if is_results else content

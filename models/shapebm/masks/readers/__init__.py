"""One reader for each kind of file. Each lists the masks in it as entries."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import PureWindowsPath
from typing import Any

from shapebm.errors import ShapeBMError
from shapebm.masks.entries import Entry, NoMasksError, RawMask
from shapebm.masks.options import Parts, ReadOptions
from shapebm.masks.readers import coco, labelme
from shapebm.masks.readers.matlab import read_mat
from shapebm.masks.readers.numpy_files import read_npy, read_npz
from shapebm.masks.readers.pictures import IMAGE_FORMATS, read_picture
from shapebm.masks.sources import Member


def read_annotations(member: Member, switches: ReadOptions) -> Iterator[Entry]:
    content = parsed(member)
    if coco.is_coco(content):
        return coco.entries(content, member, switches)
    if labelme.is_labelme(content):
        return labelme.entries(content, member, switches)
    try:
        Parts.of(content)
    except ShapeBMError:
        raise NoMasksError("it is neither a COCO nor a LabelMe file") from None
    return iter(())  # a list of parts belongs beside the masks, and needs no remark


_READERS: dict[str, Callable[[Member, ReadOptions], Iterator[Entry]]] = {
    **dict.fromkeys(IMAGE_FORMATS, read_picture),
    ".npy": read_npy,
    ".npz": read_npz,
    ".mat": read_mat,
    ".json": read_annotations,
}
SUFFIXES = tuple(_READERS)


def entries_of(member: Member, switches: ReadOptions) -> Iterator[Entry]:
    """Load each entry before taking the next. Any failure is a refusal that names its file."""
    with naming(member.name), decoding(member.suffix):
        if member.suffix not in _READERS:
            raise ShapeBMError(f"masks are {', '.join(SUFFIXES)} files, folders or archives")
        if not member.size():
            raise ShapeBMError("it is damaged: it has no bytes")
        for entry in _READERS[member.suffix](member, switches):
            yield replace(entry, load=partial(_load, entry, member.suffix))


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Put `name` in any refusal."""
    try:
        yield
    except NoMasksError as error:
        raise NoMasksError(f"{name} holds no masks: {error}") from error
    except ShapeBMError as error:
        raise ShapeBMError(f"cannot read {name}: {error}") from error
    except MemoryError as error:
        raise ShapeBMError(f"cannot read {name}: there is not enough memory") from error


@contextmanager
def decoding(suffix: str, what: str = "mask") -> Iterator[None]:
    try:
        yield
    except (ShapeBMError, MemoryError):
        raise
    except Exception as error:  # decoders meet damage with almost every type of exception
        cause = getattr(error, "strerror", None) or f"it is damaged, or not a {suffix} {what}"
        raise ShapeBMError(cause) from error


def _load(entry: Entry, suffix: str) -> RawMask:
    with naming(entry.name), decoding(suffix):
        return entry.load()


def without_annotated_photos(members: list[Member]) -> list[Member]:
    """Drop the photographs that the COCO and LabelMe files among `members` describe."""
    photos: set[str] = set()
    for member in members:
        if member.suffix == ".json":
            with suppress(Exception):  # whatever is wrong is reported when its masks are read
                content = parsed(member)
                tool = coco if coco.is_coco(content) else labelme
                photos |= {PureWindowsPath(name).name for name in tool.pictures_named(content)}
    return [member for member in members if member.relative.name not in photos]


def parsed(member: Member) -> Any:
    try:
        content = json.loads(member.read())  # which knows byte-order marks, and UTF-16
    except json.JSONDecodeError as error:
        raise ShapeBMError(f"it is not valid JSON at line {error.lineno}: {error.msg}") from error
    except UnicodeDecodeError as error:
        raise ShapeBMError("it is not Unicode text; save it as UTF-8") from error
    # A detector's results are COCO annotations in a bare list.
    is_results = isinstance(content, list) and any(
        isinstance(item, dict) and "segmentation" in item for item in content
    )
    return {"annotations": content} if is_results else content

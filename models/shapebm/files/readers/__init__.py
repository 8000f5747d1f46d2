"""One reader for each kind of file. Each lists the masks in it as entries."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from shapebm.errors import ShapeBMError
from shapebm.files.masks import Entry, NoMasksError, RawMask
from shapebm.files.readers.annotations import read_annotations
from shapebm.files.readers.matlab import read_mat
from shapebm.files.readers.numpy_files import read_npy, read_npz
from shapebm.files.readers.pictures import IMAGE_FORMATS, read_picture
from shapebm.files.sources import Member
from shapebm.files.switches import Switches

_READERS: dict[str, Callable[[Member, Switches], Iterator[Entry]]] = {
    **dict.fromkeys(IMAGE_FORMATS, read_picture),
    ".npy": read_npy,
    ".npz": read_npz,
    ".mat": read_mat,
    ".json": read_annotations,
}
SUFFIXES = tuple(_READERS)


def entries_of(member: Member, switches: Switches) -> Iterator[Entry]:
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

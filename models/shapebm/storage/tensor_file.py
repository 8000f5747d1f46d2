"""Safetensors files with a JSON header, in which models, checkpoints and shapes are stored."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from shapebm.errors import MALFORMED, ShapeBMError
from shapebm.storage.files import check_format, is_file, write_atomically

_KEY = "shapebm"
_PICKLE_STARTS = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")


class TensorFile(NamedTuple):
    """An open file's header, and a function that reads one of its arrays by name."""

    header: dict[str, Any]
    read: Callable[[str], NDArray[Any]]


def write_tensors(
    path: Path, header: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]
) -> None:
    """Write a file atomically. `header` is JSON data, with its "format" and "version"."""
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    write_atomically(path, safetensors.numpy.save(contiguous, {_KEY: json.dumps(header)}))


def stored_format(path: Path) -> object:
    """The "format" in a file's header; None if the file or its header cannot be read."""
    failures = safetensors.SafetensorError, OSError, *MALFORMED
    if is_file(path):
        with suppress(*failures), safetensors.safe_open(path, framework="numpy") as file:
            return json.loads(file.metadata()[_KEY])["format"]
    return None


@contextmanager
def open_tensors(path: Path, name: str, newest: int, what: str) -> Iterator[TensorFile]:
    """Open a file of the format `name`, with a version of at most `newest`.

    what: the word for such a file in error messages, such as "model".
    An error from missing or malformed data inside the block is reported as a damaged file.
    """
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            header = json.loads((file.metadata() or {}).get(_KEY, "null"))
            if header is None:
                raise ShapeBMError(f"it is another program's file, and not a {name} file")
            check_format(header, name, newest)
            yield TensorFile(header, file.get_tensor)
    except (ShapeBMError, OSError) as error:
        raise ShapeBMError(f"cannot open {path}: {error}") from error
    except (safetensors.SafetensorError, *MALFORMED) as error:
        raise ShapeBMError(f"cannot open {path}: {_diagnose_damage(path, error, what)}") from error


@cache
def read_network(
    path: Path, name: str, newest: int, layers: tuple[str, ...]
) -> dict[str, NDArray[Any]]:
    """The weights and biases, in float32, of a bundled network that belongs to no model."""
    keys = (f"{layer}.{kind}" for layer in layers for kind in ("weight", "bias"))
    with open_tensors(path, name, newest, "network") as file:
        return {key: file.read(key).astype(np.float32) for key in keys}


def _diagnose_damage(path: Path, error: Exception, what: str) -> str:
    """Explain to a user why a file could not be read."""
    with path.open("rb") as file:
        start = file.read(256)
    # A safetensors file starts with the length of its JSON header, in eight bytes.
    has_header = start[8:9] == b"{"
    if not has_header and (start.startswith(_PICKLE_STARTS) or b"data.pkl" in start):
        return f"it is a pickle, not a ShapeBM {what}; pickles can run code, and are never loaded"
    if has_header and int.from_bytes(start[:8], "little") > path.stat().st_size - 8:
        return "it is damaged: it was cut short"
    # Older releases of safetensors give the second wording.
    if has_header and any(sign in str(error) for sign in ("not fully covered", "IncompleteBuffer")):
        return "it is damaged: it was cut short, or added to"
    return f"it is damaged, or not a ShapeBM {what}"

"""Remove private paths from the copy of a mask file that a document stores.

Other programs often write absolute paths into annotation files, which a shared document must not
reveal.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, NamedTuple

from shapebm.errors import MALFORMED
from shapebm.masks.readers.annotated import photo_path
from shapebm.masks.text import parse_json
from shapebm.storage.files import content_digest, file_digest
from shapebm_app.document.layers.layer import Layer
from shapebm_app.document.layers.mask_object import masks_among
from shapebm_app.document.storage.links import passes_through_home

_LONGEST_PATH = 1024
_PATH_START = re.compile(r"(file:|[A-Za-z]:|\.\.)?[/\\]")
_PATH_IN_METADATA = re.compile(rb"[/\\](home|Users)[/\\]|\b[A-Z]:[/\\]+[\w .-]{4,}[/\\]")


class _Copy(NamedTuple):
    content: bytes | None  # None if the paths cannot be removed
    pictures: dict[str, str]  # the new name of each picture whose name changed with its path


def without_private_paths(layers: Sequence[Layer]) -> tuple[Sequence[Layer], str | None]:
    """Return the layers to store, and the original file's digest if its copy was changed."""
    objects = masks_among(layers)
    if not objects or (content := objects[0].source.content) is None:
        return layers, None
    if (copy := _clean_copy(content)).content == content:
        return layers, None
    return with_source_file(layers, copy.content, copy.pictures), content_digest(content)


def with_original_file(layers: Sequence[Layer], digest: str) -> Sequence[Layer]:
    """Undo `without_private_paths`, if the file on disk still has the given `digest`."""
    objects = masks_among(layers)
    if objects and file_digest(path := Path(objects[0].source.path)) == digest:
        content = path.read_bytes()
        pictures = {short: full for full, short in _clean_copy(content).pictures.items()}
        return with_source_file(layers, content, pictures)
    return layers


def with_source_file(
    layers: Sequence[Layer], content: bytes | None, pictures: dict[str, str]
) -> Sequence[Layer]:
    """Give every object `content` as its file, and rename `pictures`."""
    changed: dict[Layer, Layer] = {}
    for each in masks_among(layers):
        picture = pictures.get(each.source.picture, each.source.picture)
        changed[each] = replace(each, source=replace(each.source, content=content, picture=picture))
    return [changed.get(layer, layer) for layer in layers]


@lru_cache(maxsize=1)
def _clean_copy(content: bytes) -> _Copy:
    copy = _Copy(content, {})
    with suppress(*MALFORMED):  # most files are not JSON
        copy = _with_short_paths(content)
    if copy.content and _PATH_IN_METADATA.search(copy.content):
        return _Copy(None, copy.pictures)
    return copy


def _with_short_paths(content: bytes) -> _Copy:
    """Shorten the private paths in JSON to the fewest folders that keep the files distinct."""
    stored, texts = parse_json(content), set[str]()
    _map_texts(stored, texts.add)
    paths = {text: photo_path(text) for text in texts if _is_private(text)}
    if not paths:
        return _Copy(content, {})
    stems = set(map(_stem, paths.values()))
    depth = 1
    while len({stem.parts[-depth:] for stem in stems}) < len(stems):
        depth += 1
    short = {text: "/".join(path.parts[-depth:]) for text, path in paths.items()}
    cleaned = json.dumps(_map_texts(stored, lambda text: short.get(text, text)))
    # Only pictures whose stems repeat are named with their folders.
    repeated = Counter(photo_path(text).stem for text in texts if "." in text)
    pictures = {
        str(stem): "/".join(stem.parts[-depth:]) for stem in stems if repeated[stem.name] > 1
    }
    return _Copy(cleaned.encode(), pictures)


def _stem(path: PurePosixPath) -> PurePosixPath:
    return path.parent / path.stem


def _is_private(text: str) -> bool:
    if not _PATH_START.match(text):
        return False
    # Base64 and run lengths may start with a slash too, but they have no dots.
    path = PureWindowsPath(text)
    is_absolute_file = bool(path.suffix) and not text.startswith("..")
    return is_absolute_file or (passes_through_home(path.parts) and len(text) < _LONGEST_PATH)


def _map_texts(stored: Any, change: Callable[[str], Any]) -> Any:
    """Return a copy of parsed JSON, with `change` applied to every string value."""
    if isinstance(stored, dict):
        return {key: _map_texts(value, change) for key, value in stored.items()}
    if isinstance(stored, list):
        return [_map_texts(value, change) for value in stored]
    return change(stored) if isinstance(stored, str) else stored

"""The models that a user can choose from: the bundled ones, and those trained in the window."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

from shapebm.errors import ShapeBMError
from shapebm.model import Model
from shapebm.storage.model_file import SUFFIX, bundled_models, load_model, save_model
from shapebm_app import home


class LibraryEntry(NamedTuple):
    """A model of the library, or why it cannot be opened."""

    name: str
    path: Path | None  # None for a bundled model
    model: Model | None
    problem: str = ""  # why there is no `model`

    @property
    def source(self) -> str:
        return str(self.path or self.name)


def own_models() -> list[Path]:
    return _files_in(home.models())


def own_networks() -> list[Path]:
    return _files_in(home.networks())


def library_entries() -> list[LibraryEntry]:
    """The bundled models and then the user's, each loaded."""
    own = own_models()
    places = [*((name, None) for name in bundled_models()), *((path.stem, path) for path in own)]
    return [_entry(*place) for place in places]


def add_to_library(model: Model, name: str) -> Path:
    """Keep `model` for good, unless it is there already. No other model is ever replaced."""

    def has_room(path: Path) -> bool:
        with suppress(ShapeBMError):
            return not path.exists() or load_model(path).fingerprint == model.fingerprint
        return False

    path = unused_path(home.models(), name, SUFFIX, has_room)
    if not path.exists():
        save_model(replace(model, card=replace(model.card, name=path.stem)), path)
    return path


def unused_path(folder: Path, name: str, suffix: str, is_free: Callable[[Path], bool]) -> Path:
    """The first of "name", "name 2" and so on that is free."""
    name = home.safe_name(name) or "model"
    paths = (
        folder / f"{name} {n}{suffix}" if n > 1 else folder / f"{name}{suffix}" for n in count(1)
    )
    return next(filter(is_free, paths))


def _files_in(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"*{SUFFIX}"), key=lambda path: path.name.casefold())


def _entry(name: str, path: Path | None) -> LibraryEntry:
    try:
        return LibraryEntry(name, path, load_model(path or name))
    except ShapeBMError as error:
        return LibraryEntry(name, path, None, str(error))

"""The models that a user can choose from: the bundled ones, and those trained in the window."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from enum import Enum
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

import shapebm_resources
from shapebm.arrays import Labels
from shapebm.errors import ShapeBMError
from shapebm.model import Model
from shapebm.storage.model_file import SUFFIX, bundled_models, load_model, save_model
from shapebm_app import home

_FOR_DRAWING = "figures", "mammals", "birds", "fish", "anything", "horses", "motorbikes", "people"


class Shelf(Enum):
    """The groups of the model gallery, in the order in which they are shown."""

    DRAWING = "For drawing"
    OWN = "Your own"
    RESEARCH = "For research"


class LibraryEntry(NamedTuple):
    """A model of the library, or why it cannot be opened."""

    name: str
    path: Path | None  # None for a bundled model
    model: Model | None
    problem: str = ""  # why there is no `model`
    description: str = ""
    preview: Labels | None = None  # a strip of its samples

    @property
    def title(self) -> str:
        return self.name if self.path else self.name.capitalize()

    @property
    def shelf(self) -> Shelf:
        if self.path:
            return Shelf.OWN
        return Shelf.DRAWING if self.name in _FOR_DRAWING else Shelf.RESEARCH

    @property
    def source(self) -> str:
        return str(self.path.resolve() if self.path else self.name)

    def draw_preview(self) -> Labels:
        from shapebm.artwork.previews import preview_strip

        assert self.model
        return preview_strip(self.model)


def own_models() -> list[Path]:
    return _files_in(home.models())


def own_networks() -> list[Path]:
    return _files_in(home.networks())


def library_places() -> list[tuple[str, Path | None]]:
    """Return each model's name and path: the bundled models, with no path, then the user's."""
    bundled = bundled_models()
    names = [name for name in _FOR_DRAWING if name in bundled]
    names += [name for name in bundled if name not in _FOR_DRAWING]
    places: list[tuple[str, Path | None]] = [(name, None) for name in names]
    return places + [(path.stem, path) for path in own_models()]


def library_entries() -> list[LibraryEntry]:
    """Load every model of `library_places`."""
    return [_entry(*place) for place in library_places()]


def add_to_library(model: Model, name: str) -> Path:
    """Save `model` in the library unless it is there, and return its path.

    No other model is ever replaced: if the name is taken, a number is added.
    """

    def has_room(path: Path) -> bool:
        with suppress(ShapeBMError):
            return not path.exists() or load_model(path).fingerprint == model.fingerprint
        return False

    path = unused_path(home.models(), name, SUFFIX, has_room)
    if not path.exists():
        save_model(replace(model, card=replace(model.card, name=path.stem)), path)
    return path


def unused_path(folder: Path, name: str, suffix: str, is_free: Callable[[Path], bool]) -> Path:
    """Return the first path of "name", "name 2" and so on in `folder` that `is_free` accepts."""
    name = home.safe_name(name) or "model"
    path, number = folder / f"{name}{suffix}", 1
    while not is_free(path):
        number += 1
        path = folder / f"{name} {number}{suffix}"
    return path


def _files_in(folder: Path) -> list[Path]:
    paths = (path for path in folder.glob("*") if path.suffix.lower() == SUFFIX)
    return sorted(paths, key=lambda path: path.name.casefold())


def _entry(name: str, path: Path | None) -> LibraryEntry:
    try:
        model = load_model(path or name)
    except ShapeBMError as error:
        return LibraryEntry(name, path, None, str(error))
    if path:
        learned = f"Your own model, learned from {model.card.training_shapes:,} shapes."
        return LibraryEntry(name, path, model, "", f"{learned}\n\n{model.card.credit}".strip())
    # A card begins with its title, a plain description, and the terms of use.
    card = (shapebm_resources.MODELS / f"{name}.md").read_text("utf-8").split("\n\n")[1:3]
    description = "\n\n".join(" ".join(each.replace("**", "").split()) for each in card)
    with Image.open(shapebm_resources.PREVIEWS / f"{name}.png") as picture:
        labels = np.array(picture)
    preview = labels if model.geometry.parts > 1 else np.sign(labels)
    return LibraryEntry(name, None, model, "", description, preview)

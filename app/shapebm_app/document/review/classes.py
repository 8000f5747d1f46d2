"""The classes that objects may have, each with a colour and a model of its shapes."""

import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches

from shapebm.errors import ShapeBMError
from shapebm_app.document.edits.arranging import OBJECT_COLOURS
from shapebm_app.document.layers.mask_object import USUAL_LABEL


@dataclass
class ObjectClass:
    name: str
    colour: str  # as #rrggbb
    model: str = ""  # a bundled name or a path; empty for the default
    was_offered_training: bool = False


class ClassList:
    """The classes in the order in which they came, which gives them their keys and their ids."""

    def __init__(self, classes: Iterable[ObjectClass] = ()) -> None:
        self._classes = list(classes)
        self.unnamed_model = ""
        """The model of objects that have no class; empty for the default."""

    def __iter__(self) -> Iterator[ObjectClass]:
        return iter(self._classes)

    @property
    def names(self) -> list[str]:
        return [each.name for each in self]

    def named(self, name: str) -> ObjectClass | None:
        return next((each for each in self if each.name == name), None)

    def meant_by(self, typed: str) -> ObjectClass | None:
        """The class whose name differs from `typed` at most in case and spacing."""
        alike = (each for each in self if _folded(each.name) == _folded(typed))
        return self.named(typed) or next(alike, None)

    def nearest(self, typed: str) -> str | None:
        """The name of which `typed` may be the beginning, or else a slip."""
        names, typed = {_folded(name): name for name in self.names}, _folded(typed)
        begun = [name for name in names if name.startswith(typed)]
        return next(map(names.get, begun or get_close_matches(typed, names, n=1)), None)

    def add(self, name: str) -> ObjectClass:
        if known := self.named(name):
            return known
        check_name(name)
        # The first colour is that of objects without a class.
        used = [OBJECT_COLOURS[0], *(each.colour for each in self)]
        self._classes.append(ObjectClass(name, min(OBJECT_COLOURS, key=used.count)))
        return self._classes[-1]

    def add_all(self, names: Iterable[str]) -> None:
        """Add those that files have, less the names of objects without a class."""
        for name in filter(is_class_name, names):
            self.add(name)

    def remove(self, name: str) -> None:
        self._classes = [each for each in self if each.name != name]

    def rename(self, old: str, new: str) -> None:
        """If there is a class `new` already, the old one merges into it."""
        if self.named(new):
            self.remove(old)
        elif renamed := self.named(old):
            renamed.name = new


def is_class_name(name: str) -> bool:
    return name not in ("", USUAL_LABEL)


def check_name(name: str) -> None:
    if not is_class_name(name):
        raise ShapeBMError(f"a class needs a name, and `{USUAL_LABEL}` means that there is none")


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())

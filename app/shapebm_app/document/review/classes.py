"""The classes of objects in a review, each with a colour and a shape model."""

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
    """The classes in the order in which they were added, which sets their shortcuts and ids."""

    def __init__(self, classes: Iterable[ObjectClass] = ()) -> None:
        self._classes = list(classes)
        self.unnamed_model = ""
        """The model for objects that have no class. If empty, the default model is used."""

    def __iter__(self) -> Iterator[ObjectClass]:
        return iter(self._classes)

    @property
    def names(self) -> list[str]:
        return [each.name for each in self]

    def named(self, name: str) -> ObjectClass | None:
        return next((each for each in self if each.name == name), None)

    def find_ignoring_case(self, typed: str) -> ObjectClass | None:
        """Return the class whose name equals `typed`, ignoring case and spacing, or None."""
        alike = (each for each in self if _folded(each.name) == _folded(typed))
        return self.named(typed) or next(alike, None)

    def nearest(self, typed: str) -> str | None:
        """Return a class name that starts with `typed`, or else a similarly spelled one."""
        names, typed = {_folded(name): name for name in self.names}, _folded(typed)
        matches = [name for name in names if name.startswith(typed)]
        matches = matches or get_close_matches(typed, names, n=1)
        return names[matches[0]] if matches else None

    def add(self, name: str) -> ObjectClass:
        if known := self.named(name):
            return known
        check_name(name)
        # The first colour is that of objects without a class.
        used = [OBJECT_COLOURS[0], *(each.colour for each in self)]
        self._classes.append(ObjectClass(name, min(OBJECT_COLOURS, key=used.count)))
        return self._classes[-1]

    def add_all(self, names: Iterable[str]) -> None:
        """Add a class for each of `names`, except for the names that mean "no class"."""
        for name in filter(is_class_name, names):
            self.add(name)

    def remove(self, name: str) -> None:
        self._classes = [each for each in self if each.name != name]

    def rename(self, old: str, new: str) -> None:
        """Rename the class `old`, or merge it into `new` if that class already exists."""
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

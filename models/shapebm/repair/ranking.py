"""A folder's objects, the least like a model first."""

from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from shapebm.arrays import Labels
from shapebm.errors import ShapeBMError
from shapebm.files.editable import editable_files, open_editable
from shapebm.files.editable.choosing import by_picture, shape_of, with_label
from shapebm.files.masks import NoMasksError
from shapebm.progress import Progress, no_progress
from shapebm.repair.auditing import Auditor


class Ranked(NamedTuple):
    file: str  # below the folder
    picture: str  # within a file that has several
    title: str  # of the object
    score: float
    left: int  # this and the rest give the suspect region
    top: int
    width: int
    height: int


def rank(
    source: Path,
    auditor: Auditor,
    label: str | None,
    invert: bool | None,
    complain: Callable[[str], object],
    progress: Progress = no_progress,
) -> list[Ranked]:
    names, rows = deque[tuple[str, str, str]](), []

    def shapes() -> Iterator[Labels]:
        for name, shape in _objects(source, label, invert, complain, progress):
            names.append(name)
            yield shape

    for score, (down, across) in auditor.suspicions(shapes()):
        box = across.start, down.start, across.stop - across.start, down.stop - down.start
        rows.append(Ranked(*names.popleft(), round(score, 2), *box))
    return sorted(rows, key=lambda row: -row.score)


def _objects(
    source: Path,
    label: str | None,
    invert: bool | None,
    complain: Callable[[str], object],
    progress: Progress,
) -> Iterator[tuple[tuple[str, str, str], Labels]]:
    """The file, picture and title of each, and its shape."""
    members = editable_files(source)
    for done, member in enumerate(members, start=1):
        try:
            file = open_editable(member.path or source, invert)
            pictures = by_picture(file)
            for picture, items in pictures.items():
                for item in with_label(file, items, label):
                    shape, title = shape_of(file, item), file.items[item].title
                    if shape.any():
                        name = str(member.relative), picture * (len(pictures) > 1), title
                        yield name, shape.view("uint8")
                    else:
                        complain(f"{member.name} is empty ({title})")
        except NoMasksError:
            pass
        except ShapeBMError as error:
            complain(str(error))
        progress(done, len(members))

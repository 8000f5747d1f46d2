"""A folder's objects, the least like a model first."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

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
    members, rows = editable_files(source), []
    for done, member in enumerate(members, start=1):
        try:
            file = open_editable(member.path or source, invert)
            pictures = by_picture(file)
            for picture, items in pictures.items():
                for item in with_label(file, items, label):
                    shape, title = shape_of(file, item), file.items[item].title
                    if not shape.any():
                        complain(f"{member.name} is empty ({title})")
                        continue
                    score, (down, across) = auditor.suspicion(shape.view("uint8"))
                    box = (
                        across.start,
                        down.start,
                        across.stop - across.start,
                        down.stop - down.start,
                    )
                    rows.append(
                        Ranked(
                            str(member.relative),
                            picture * (len(pictures) > 1),
                            title,
                            round(score, 2),
                            *box,
                        )
                    )
        except NoMasksError:
            pass
        except ShapeBMError as error:
            complain(str(error))
        progress(done, len(members))
    return sorted(rows, key=lambda row: -row.score)

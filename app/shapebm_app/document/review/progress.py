"""Read and write a review's progress file, in its output folder. See docs/formats.md."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from shapebm.errors import MALFORMED, ShapeBMError
from shapebm.storage.files import check_format, is_file, write_atomically
from shapebm.storage.model_file import bundled_models
from shapebm_app.document.review.classes import ObjectClass
from shapebm_app.document.storage.links import follow_link, link_to

FORMAT = "shapebm-review"
VERSION = 2
PROGRESS_FILE = "shapebm-review.json"
ACCEPTED, SKIPPED, IN_PROGRESS = "accepted", "skipped", "in progress"


@dataclass
class ReviewItem:
    """One picture of a review."""

    file: str  # relative to the source folder
    picture: str = ""  # the picture's name, if the file has several
    verdict: str = ""
    score: float | None = None  # this and the next two fields come from an audit
    title: str = ""  # of the most suspect object
    region: list[int] | None = None  # left, top, width and height
    classes: list[str] | None = None  # the class of each accepted object; None if unknown

    @property
    def name(self) -> str:
        return f"{self.file}, {self.picture}" if self.picture else self.file


class ReviewProgress(NamedTuple):
    items: list[ReviewItem]
    place: int  # the index of the item that was open
    label: str | None  # the class that the review is limited to
    photos: Path | None  # the folder of photos that the user has named
    results: dict[str, str]  # the name of the result of each source file
    of_photos: bool | None  # None in version 1
    classes: list[ObjectClass]


def read_progress(output: Path) -> ReviewProgress | None:
    """Return the progress stored in the folder `output`, or None if there is none."""
    if not is_file(path := output / PROGRESS_FILE):
        return None
    try:
        stored = json.loads(path.read_bytes())
        check_format(stored, FORMAT, VERSION)
        items = [_checked(ReviewItem(**each)) for each in stored["stops"]]
        photos, of_photos = stored.get("photos"), stored.get("of_photos")
        return ReviewProgress(
            items=items,
            # raises IndexError if out of range
            place=range(len(items))[stored["place"]],
            label=str(stored.get("label") or "") or None,
            photos=Path(follow_link(photos, output)) if photos else None,
            results={
                file: _checked_result_name(name) for file, name in stored.get("results", {}).items()
            },
            of_photos=None if of_photos is None else bool(of_photos),
            classes=[_read_class(each, output) for each in stored.get("classes", ())],
        )
    except (ShapeBMError, OSError) as error:
        raise ShapeBMError(f"cannot open {path}: {error}") from error
    except MALFORMED as error:
        raise ShapeBMError(f"{path} is damaged; delete it to start the review again") from error


def write_progress(progress: ReviewProgress, output: Path) -> None:
    stored = {
        "format": FORMAT,
        "version": VERSION,
        "of_photos": progress.of_photos,
        "place": progress.place,
        "stops": [asdict(each) for each in progress.items],
        "results": progress.results,
        "label": progress.label,
        "photos": link_to(progress.photos, output) if progress.photos else None,
        "classes": [_class_record(each, output) for each in progress.classes],
    }
    write_atomically(output / PROGRESS_FILE, json.dumps(stored, indent=1).encode())


def _checked(item: ReviewItem) -> ReviewItem:
    """Convert each field that was read from JSON to its type, which raises if it is malformed."""
    region = None
    if item.region:
        left, top, width, height = map(int, item.region)
        region = [left, top, width, height]
    return ReviewItem(
        file=str(item.file),
        picture=str(item.picture),
        verdict=str(item.verdict),
        score=None if item.score is None else float(item.score),
        title=str(item.title),
        region=region,
        classes=None if item.classes is None else list(map(str, item.classes)),
    )


def _class_record(each: ObjectClass, output: Path) -> dict[str, Any]:
    is_file_of_user = bool(each.model) and each.model not in bundled_models()
    return asdict(each) | {"model": link_to(each.model, output) if is_file_of_user else each.model}


def _read_class(record: Any, output: Path) -> ObjectClass:
    return ObjectClass(
        name=str(record["name"]),
        colour=str(record["colour"]),
        model=follow_link(record["model"], output),
        was_offered_training=bool(record["was_offered_training"]),
    )


def _checked_result_name(name: str) -> str:
    """Return `name`, or raise ValueError if it leads out of the output folder."""
    if Path(name).anchor or ".." in PureWindowsPath(name).parts:
        raise ValueError(name)
    return name

"""Export a review, a document's objects, or mask files as one data set."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from shapebm.errors import ShapeBMError
from shapebm.masks.conversion.data_set import DataSet, Instance, Scene
from shapebm.masks.conversion.photos import find_photo
from shapebm.masks.conversion.reading import Sources, gathered
from shapebm.masks.conversion.writing import Target, summary, write_data_set
from shapebm.masks.readers.annotated import photo_path
from shapebm.masks.sources import SourceFile
from shapebm.progress import Progress, no_progress
from shapebm_app.document.document import Document
from shapebm_app.document.layers.mask_object import USUAL_LABEL
from shapebm_app.document.review.folder_kind import usual_output
from shapebm_app.document.review.opening import item_titled
from shapebm_app.document.review.progress import (
    IN_PROGRESS,
    PROGRESS_FILE,
    ReviewItem,
    read_progress,
)
from shapebm_app.document.review.review import Review
from shapebm_app.document.review.saving import file_as_read, finished_objects


class Outcome(NamedTuple):
    summary: str
    remarks: list[str]
    has_failures: bool = False  # whether some masks could not be read


def export_sources(
    sources: Sources, target: Target, may_replace: bool = False, progress: Progress = no_progress
) -> Outcome:
    """Write `sources` as one data set.

    Set `may_replace` once the user has agreed to replace the files of a `ForeignFilesError`.
    """
    inputs: list[Path] = [*sources.paths]
    # An earlier export may lie among the sources, and must not be read as a source.
    is_apart = not any(map(target.holds, sources.paths))

    def substitute(file: SourceFile) -> SourceFile | None:
        if file.relative.name == PROGRESS_FILE:
            return None
        if file.path and is_apart and target.has_written(file.path):
            return None
        if file.path:
            inputs.append(file.path)
        return sources.substitute(file)

    with gathered(replace(sources, substitute=substitute), progress) as (data, report):
        remarks = write_data_set(data, target, inputs, may_replace, progress)
    return Outcome(summary(data, target), report.lines() + remarks, bool(report.problems))


def with_reviews(sources: Sources) -> tuple[Sources, list[str]]:
    """Return `sources` with the class order of their reviews, and remarks on unfinished work.

    A folder of photos that has been annotated is replaced by its folder of results.
    """
    paths, names, remarks = [], list[str](), list[str]()
    for path in sources.paths:
        if path.is_dir() and (results := path.resolve()).name:
            results = usual_output(results, of_photos=True)
            if (results / PROGRESS_FILE).exists():
                path = results
        paths.append(path)
        if stored := read_progress(path):
            names += [each.name for each in stored.classes]
            remarks += _unfinished(stored.items)
    return replace(sources, paths=paths, class_order=names), remarks


def export_review(
    review: Review, target: Target, may_replace: bool = False, progress: Progress = no_progress
) -> Outcome:
    """Export a review's accepted photos, or all its masks with their accepted repairs."""
    results = review.results()
    if review.of_photos and not results:
        raise ShapeBMError("no photo has been accepted yet")

    def repaired(file: SourceFile) -> SourceFile | None:
        if file.path and file.path.is_relative_to(review.output):
            return None
        if not (file.path and (result := results.get(str(file.relative)))):
            return file
        # Read the result as if it were at the source's path, so that its photo is found.
        place = file.path.with_suffix(result.suffix)
        copy = SourceFile.in_memory(place, SourceFile.on_disk(result).read())
        return replace(copy, relative=file.relative.with_suffix(result.suffix))

    if review.of_photos:
        sources = Sources([review.output], class_order=review.classes.names)
    else:
        sources = Sources([review.source], photos=review.photos, substitute=repaired)
    outcome = export_sources(sources, target, may_replace, progress)
    return outcome._replace(remarks=_unfinished(review.items) + outcome.remarks)


def export_document(
    document: Document,
    class_order: Sequence[str],
    photos: Path | None,
    target: Target,
    may_replace: bool = False,
) -> Outcome:
    """Export the current objects of one picture. `photos` is a folder to search for its photo."""
    objects = [each for each in finished_objects(document) if each.layer.shape]
    if not objects:
        raise ShapeBMError("there is no object yet")
    mask, size = objects[0].mask, document.layer.canvas
    own, file = SourceFile.on_disk(Path(mask.path)), file_as_read(mask)
    if mask.is_photo:
        photo: SourceFile | None = own if Path(mask.path).is_file() else None
    else:
        item = item_titled(file, mask.opened[0]) if file and mask.opened else None
        name = file.photo_name(item) if file and item is not None else ""
        photo = find_photo(own, name, size, photos, is_only_picture=True) if mask.path else None
    path = PurePosixPath(photo.relative if photo else photo_path(f"{mask.picture or 'mask'}.jpg"))
    if photo is None and document.photo and document.has_photo_of_objects:
        photo = replace(SourceFile.in_memory(Path(path), document.photo.jpeg), path=None)
    instances = [
        Instance.of(each.layer.name or USUAL_LABEL, each.labels != 0, each.visible)
        for each in objects
    ]
    data = DataSet([Scene(path, size, photo, instances=instances)])
    for name in class_order:
        data.add_class(name)
    data.add_classes_in_use()
    remarks = write_data_set(data, target, [Path(mask.path)], may_replace)
    return Outcome(summary(data, target), remarks)


def _unfinished(items: Sequence[ReviewItem]) -> list[str]:
    count = sum(each.verdict == IN_PROGRESS for each in items)
    return [f"left out work that is in progress, and not yet accepted: {count:,}"] if count else []

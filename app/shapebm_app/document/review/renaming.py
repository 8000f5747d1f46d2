"""Rename a class in every result and draft of a review."""

from pathlib import Path

from shapebm.errors import ShapeBMError
from shapebm.storage import output_record
from shapebm.storage.files import check_writable, write_atomically
from shapebm_app.document.edits.objects import rename_class
from shapebm_app.document.review.review import Review
from shapebm_app.document.storage.files import encode_document, open_document


def rename_throughout(review: Review, old: str, new: str) -> None:
    """Rename the class `old`, or change nothing if any file cannot store the name `new`.

    Source files are never changed. Their renamed copies become results.
    """
    contents: dict[Path, bytes] = {}
    results: dict[str, Path] = {}
    for source in review.files_with_class(old):
        file = review.latest_file(source)
        if not (items := [n for n, each in enumerate(file.items) if each.label == old]):
            continue
        if not (file.has_objects and file.holds_label(new)):
            raise ShapeBMError(f"{source} has only its pixels' values, and no place for a name")
        for item in items:
            file.relabel(item, new)
        path = review.place_for_result(source, file.suffix)
        results[source] = path
        contents[path] = file.content(path)
    for path in review.drafts():
        document = open_document(path).document
        renamed = rename_class(document, old, new).document
        if renamed != document:
            contents[path] = encode_document(renamed, path.resolve().parent)
    for path in contents:
        check_writable(path)
    for path in results.values():
        output_record.expect_saved_work(path, contents[path])
    for path, content in contents.items():
        write_atomically(path, content)
    for source, path in results.items():
        review.note_result(source, path)
    review.note_renamed(old, new)

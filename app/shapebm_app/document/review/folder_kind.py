"""Decide whether a folder to review holds photos to annotate, or masks to repair."""

from contextlib import suppress
from pathlib import Path

from shapebm.errors import ShapeBMError
from shapebm.masks.editable import editable_files, open_editable
from shapebm.masks.editable.picture_kind import folder_kind
from shapebm.masks.entries import NoMasksError
from shapebm.masks.picture_look import PictureKind
from shapebm.masks.picture_types import PHOTO_SUFFIXES
from shapebm.masks.sources import list_files
from shapebm.storage.files import is_file
from shapebm_app.document.review.progress import PROGRESS_FILE, read_progress


class UnclearKindError(ShapeBMError):
    """The user must say whether a folder holds photos or masks."""


def usual_output(source: Path, of_photos: bool) -> Path:
    """Return the default folder for the results of reviewing `source`."""
    name = source.stem if source.is_file() else source.name
    return source.with_name(name + ("-masks" if of_photos else "-repaired"))


def holds_photos(source: Path, output: Path | None) -> bool:
    """Return whether `source` holds photos, from its last review or else from its pictures."""
    if (remembered := _remembered(source, output)) is not None:
        return remembered
    paths = [Path(file.name) for file in editable_files(source)]
    pictures = [path for path in paths if path.suffix.lower() in PHOTO_SUFFIXES]
    if any(_has_masks(path) for path in paths if path.suffix.lower() not in PHOTO_SUFFIXES):
        return False
    if not pictures:  # `editable_files` omits photos that a file of boxes refers to
        with suppress(ShapeBMError):
            pictures = [
                Path(f.name) for f in list_files(source, PHOTO_SUFFIXES, on_other_file=bool)
            ]
    if pictures and (kind := folder_kind(pictures)) is not PictureKind.MASK:
        if kind is PictureKind.UNCLEAR:
            raise UnclearKindError(f"it is unclear whether {source} holds photos or masks")
        return True
    return False


def _remembered(source: Path, output: Path | None) -> bool | None:
    if output:
        stored = read_progress(output)
        return stored.of_photos if stored else None
    # The default output folder's name shows the kind, even if its progress file is of version 1.
    files = {kind: usual_output(source, kind) / PROGRESS_FILE for kind in (True, False)}
    kinds = [kind for kind, file in files.items() if source.is_dir() and is_file(file)]
    return max(kinds, key=lambda kind: files[kind].stat().st_mtime, default=None)


def _has_masks(path: Path) -> bool:
    """Return whether the file may have masks. Files of boxes or notes, as among photos, do not."""
    try:
        open_editable(path)
    except ShapeBMError as error:
        return not isinstance(error, NoMasksError)
    return True

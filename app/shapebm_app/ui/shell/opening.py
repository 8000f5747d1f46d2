"""Deciding which feature opens a path that is dropped, recent, or given on the command line."""

from pathlib import Path

from shapebm.editing.importing import ARTWORK_SUFFIXES
from shapebm.errors import ShapeBMError
from shapebm.masks.editable import items_by_picture, open_editable
from shapebm.masks.picture_look import PictureKind
from shapebm.masks.picture_types import unread_picture_type
from shapebm.masks.sources import RUN_FILE
from shapebm.storage import model_file
from shapebm_app.document.review.opening import holds_many_masks
from shapebm_app.document.storage import files
from shapebm_app.ui.annotate.commands import RepairCommands
from shapebm_app.ui.services import Services
from shapebm_app.ui.services.picture_question import detect_or_ask_kind
from shapebm_app.ui.services.toolbox import Workspace
from shapebm_app.ui.shell.inspectors import InspectorCommands
from shapebm_app.ui.training.commands import TrainingCommands

_MODEL_SUFFIXES = (model_file.SUFFIX, ".pt", ".pth", ".pkl", ".ckpt")
"""Includes the suffixes of pickles, so that their error message is about models, not masks."""
_MAX_SINGLE_MASK_BYTES = 50_000_000  # a larger file is taken for a collection without reading it


class PathOpener:
    def __init__(
        self,
        services: Services,
        repair: RepairCommands,
        training: TrainingCommands,
        inspecting: InspectorCommands,
    ) -> None:
        self._files, self._dialogs = services.files, services.dialogs
        self._toolbox = services.toolbox
        self._repair, self._training, self._inspecting = repair, training, inspecting

    def open_at_start(self, path: Path) -> None:
        """Open a photo network, a folder to review, a sketch, a photo or a mask."""
        review = self._repair.review.state
        if review and review.source.resolve() == path.resolve():
            return  # restoring an autosave has already reopened this review
        if model_file.is_photo_network(str(path)):
            self._inspecting.show_network(path)
        elif holds_many_masks(path):
            self._repair.review.start(path)
        elif not self._open_if_sketch(path):
            kind = detect_or_ask_kind(self._dialogs, path)
            if kind is PictureKind.PHOTO:
                self._repair.open_photo(path)
            elif kind is not None:
                self._repair.open(path)

    def open_recent(self, path: Path) -> None:
        """Open a document, or continue a review."""
        if path.suffix.lower() == files.SUFFIX:
            self._files.open(path)
        else:
            self._repair.review.start(path)

    def open_dropped(self, paths: list[Path]) -> None:
        """Open a document, a model, a run, a photo, artwork or a mask; or train on the files."""
        first = paths[0]
        if first.suffix.lower() == files.SUFFIX:
            self._files.open(first)
        elif model_file.is_photo_network(str(first)):
            self._inspecting.show_network(first)
        elif first.suffix.lower() in _MODEL_SUFFIXES:
            self._files.use_model(str(first))
        elif (first / RUN_FILE).is_file():
            self._training.open_run(first)
        elif len(paths) > 1:
            self._training.preview_masks(paths)
        elif not self._open_if_sketch(first):
            self._open_dropped_pictures(first)

    def _open_dropped_pictures(self, path: Path) -> None:
        """Open one path, which is a picture, or a folder or a file that holds many."""
        kind = detect_or_ask_kind(self._dialogs, path)
        if kind is None:
            return
        if kind is PictureKind.PHOTO or unread_picture_type(path):
            self._repair.open_photo(path)
        elif _is_artwork(path, self._toolbox.workspace):
            self._files.add_artwork(path)
        elif _is_one_mask(path):
            self._repair.open(path)
        else:
            self._training.preview_masks([path])

    def _open_if_sketch(self, path: Path) -> bool:
        return self._toolbox.workspace is Workspace.DRAW and self._files.open_if_sketch(path)


def _is_artwork(path: Path, workspace: Workspace) -> bool:
    """An SVG is always artwork. A single picture is artwork too, except in Annotate."""
    suffix = path.suffix.lower()
    if suffix == ".svg":
        return True
    is_picture = suffix in ARTWORK_SUFFIXES and not holds_many_masks(path)
    return is_picture and workspace is not Workspace.ANNOTATE


def _is_one_mask(path: Path) -> bool:
    try:
        return (
            path.stat().st_size < _MAX_SINGLE_MASK_BYTES
            and len(items_by_picture(open_editable(path))) == 1
        )
    except (ShapeBMError, OSError):
        return False

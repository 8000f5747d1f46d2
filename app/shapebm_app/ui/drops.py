"""Files that are dropped on the window: a document, a model, a run, a mask, or many to train on."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QEvent, QObject, Qt, QTimer
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QWidget

from shapebm.errors import ShapeBMError
from shapebm.files import model_file
from shapebm.files.editable import open_editable
from shapebm.files.editable.choosing import by_picture
from shapebm.runs.folder import is_run
from shapebm_app.editing import document_file
from shapebm_app.ui.file_commands import FileCommands
from shapebm_app.ui.repair.commands import RepairCommands
from shapebm_app.ui.training.commands import TrainingCommands

_MODEL_SUFFIXES = (model_file.SUFFIX, ".pt", ".pth", ".pkl", ".ckpt")
"""With those of pickles, so that they are refused as models rather than as masks."""
_LARGEST_SINGLE = 50_000_000  # bytes; a larger file is a collection, and slow to look into


class Drops(QObject):
    def __init__(
        self,
        files: FileCommands,
        training: TrainingCommands,
        repair: RepairCommands,
        window: QWidget,
    ) -> None:
        super().__init__(window)
        self._files, self._training, self._repair = files, training, repair
        window.setAcceptDrops(True)

    def offer(self, event: QDropEvent) -> None:
        """For a drag that enters the window, and for its drop."""
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        if not paths:
            event.ignore()
            return
        # Never a move, after which a file manager would delete the originals.
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        if event.type() == QEvent.Type.Drop:
            # A dialog within the drop would freeze the program that it came from.
            QTimer.singleShot(0, self, partial(self._open, paths))

    def _open(self, paths: list[Path]) -> None:
        first = paths[0]
        if first.suffix.lower() == document_file.SUFFIX:
            self._files.open(first)
        elif first.suffix.lower() in _MODEL_SUFFIXES:
            self._files.use_model(str(first))
        elif is_run(first):
            self._training.open_run(first)
        elif len(paths) == 1 and _is_one_mask(first):
            self._repair.open(first)
        else:
            self._training.preview_masks(paths)


def _is_one_mask(path: Path) -> bool:
    try:
        return path.stat().st_size < _LARGEST_SINGLE and len(by_picture(open_editable(path))) == 1
    except (ShapeBMError, OSError):
        return False

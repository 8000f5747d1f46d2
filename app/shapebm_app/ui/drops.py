"""Files that are dropped on the window: a document, a model, a run, a mask, or many to train on."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QObject, Qt, QTimer
from PySide6.QtGui import QDropEvent

from shapebm.errors import ShapeBMError
from shapebm.masks.editable import by_picture, open_editable
from shapebm.masks.sources import RUN_FILE
from shapebm.storage import model_file
from shapebm_app.editing import document_file

if TYPE_CHECKING:
    from shapebm_app.ui.window import MainWindow

_MODEL_SUFFIXES = (model_file.SUFFIX, ".pt", ".pth", ".pkl", ".ckpt")
"""With those of pickles, so that they are refused as models rather than as masks."""
_LARGEST_SINGLE = 50_000_000  # bytes; a larger file is a collection, and slow to look into


class Drops:
    def __init__(self, window: "MainWindow") -> None:
        self._window = window
        window.setAcceptDrops(True)

    def offer(self, event: QDropEvent) -> None:
        take_paths(event, self._window, self.open)

    def open(self, paths: list[Path]) -> None:
        first, window = paths[0], self._window
        if first.suffix.lower() == document_file.SUFFIX:
            window.files.open(first)
        elif model_file.is_photo_network(str(first)):
            window.inspecting.show_network(first)
        elif first.suffix.lower() in _MODEL_SUFFIXES:
            window.files.use_model(str(first))
        elif (first / RUN_FILE).is_file():
            window.training.open_run(first)
        elif len(paths) == 1 and _is_one_mask(first):
            window.repair.open(first)
        else:
            window.training.preview_masks(paths)


def take_paths(event: QDropEvent, target: QObject, then: Callable[[list[Path]], None]) -> None:
    """For a drag that enters `target`, and for its drop."""
    paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
    if not paths:
        event.ignore()
        return
    # Never a move, after which a file manager would delete the originals.
    event.setDropAction(Qt.DropAction.CopyAction)
    event.accept()
    if event.type() == QEvent.Type.Drop:
        # A dialog within the drop would freeze the program that it came from.
        QTimer.singleShot(0, target, partial(then, paths))


def _is_one_mask(path: Path) -> bool:
    try:
        return path.stat().st_size < _LARGEST_SINGLE and len(by_picture(open_editable(path))) == 1
    except (ShapeBMError, OSError):
        return False

"""Asking whether a picture is a photo, a mask or a sketch."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QMessageBox

from shapebm.arrays import Points
from shapebm.masks.editable.picture_kind import picture_kind
from shapebm.masks.picture_look import PictureKind
from shapebm.sketching.reading import subject_probabilities
from shapebm.storage.model_file import GENERAL_MODEL
from shapebm_app.ui.services.dialogs import Answer, Dialogs

_SURE_FIGURE = 0.97  # above this probability of a known subject, the user is not asked


def is_sketch(dialogs: Dialogs, path: Path, lines: list[Points]) -> bool:
    """Whether a picture of `lines` is a sketch. Asks if it could be a thin silhouette."""
    probabilities = subject_probabilities(lines)
    is_figure = any(p > _SURE_FIGURE for name, p in probabilities.items() if name != GENERAL_MODEL)
    if is_figure or picture_kind(path) is PictureKind.PHOTO:
        return True
    question = f"Is {path.name} a sketch to make a shape from? If not, it opens as it is."
    return dialogs.ask(question, Answer.Yes | Answer.No) == Answer.Yes


def detect_or_ask_kind(dialogs: Dialogs, path: Path) -> PictureKind | None:
    """Whether a file is a photo or a mask. Asks if that is unclear; None means cancelled."""
    kind = picture_kind(path)
    return ask_for_kind(dialogs, path) if kind is PictureKind.UNCLEAR else kind


def ask_for_kind(dialogs: Dialogs, path: Path) -> PictureKind | None:
    """Ask whether a file or a folder holds photos or masks. None means cancelled."""
    if path.is_dir():
        question = f"Does {path.name} hold photos to find objects in, or masks to repair?"
        labels = "&Photos", "&Masks"
    else:
        question = f"Is {path.name} a photo to find objects in, or a mask or shape to edit?"
        labels = "&Photo", "&Mask or Shape"
    buttons = Answer.Yes | Answer.No | Answer.Cancel
    box = QMessageBox(QMessageBox.Icon.Question, "ShapeBM", question, buttons, dialogs.owner)
    box.setTextFormat(Qt.TextFormat.PlainText)
    for button, label in zip((Answer.Yes, Answer.No), labels, strict=True):
        box.button(button).setText(label)
        box.button(button).setIcon(QIcon())  # some styles mark Yes and No green and red
    kinds: dict[int, PictureKind] = {Answer.Yes: PictureKind.PHOTO, Answer.No: PictureKind.MASK}
    answer = box.exec()
    box.deleteLater()
    return kinds.get(answer)

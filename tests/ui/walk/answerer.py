"""Answering whatever dialog is up. An answer need not be a sensible one."""

import collections
import random

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QColor
from PySide6.QtWidgets import (
    QApplication,
    QCheckBox,
    QColorDialog,
    QComboBox,
    QDialogButtonBox,
    QFileDialog,
    QInputDialog,
    QListWidget,
    QMessageBox,
    QSpinBox,
    QWidget,
)

from shapebm_app.ui.shell.command_search import CommandSearch
from tests.ui import audits

CLASS_NAMES = "box", "Box", "horse", audits.MARKUP, " "
_SEARCHES = "zoom", "onion", "brush", "?"  # they find only commands that change no shape
_ACCEPTING = QDialogButtonBox.ButtonRole.AcceptRole


class Answerer:
    def __init__(self, inputs, seed, problems):
        self.answered = collections.Counter()
        self.timer = QTimer(interval=15)
        self.timer.timeout.connect(self._answer)
        self._inputs, self._problems = inputs, problems
        # Apart from that of the steps, as the number of dialogs depends on timing.
        self._random = random.Random(seed)

    def _answer(self):
        if popup := QApplication.activePopupWidget():
            popup.close()
            return
        if (dialog := QApplication.activeModalWidget()) is None:
            return
        self.answered[type(dialog).__name__] += 1
        if isinstance(dialog, QMessageBox) and "download" in dialog.text().lower():
            self._problems.append(f"a download was offered: {dialog.text()}")
            dialog.button(QMessageBox.StandardButton.No).click()
        elif self._random.random() < 0.1:
            dialog.reject()
        elif isinstance(dialog, QMessageBox):
            self._problems += audits.read_as_markup()
            self._press_button(dialog)
        elif isinstance(dialog, QFileDialog):
            self._choose_file(dialog)
        elif dialog.windowTitle().startswith("Train"):
            dialog.reject()  # only the step `train` makes runs, which it keeps small
        elif isinstance(dialog, CommandSearch):
            dialog.words.setText(self._random.choice(_SEARCHES))
            dialog.accept()
        else:
            self._fill_in(dialog)

    def _press_button(self, box):
        """Mostly not Cancel, which would keep the walk in one document."""
        cancel = box.button(QMessageBox.StandardButton.Cancel)
        weights = [1 if button is cancel else 5 for button in box.buttons()]
        self._random.choices(box.buttons(), weights)[0].click()

    def _choose_file(self, dialog):
        inputs, choice = self._inputs, self._random.choice
        if dialog.acceptMode() == QFileDialog.AcceptMode.AcceptSave:
            path = inputs.folder / f"{audits.MARKUP} {choice('abc')}"
            dialog.setOption(QFileDialog.Option.DontConfirmOverwrite)
        elif dialog.fileMode() != QFileDialog.FileMode.Directory:
            path = choice(inputs.files())
        elif dialog.windowTitle().startswith("Export"):
            path = inputs.exports
        else:
            path = choice([inputs.masks, inputs.photos])
        dialog.findChild(QWidget, "fileNameEdit").setText(str(path))
        QTimer.singleShot(0, dialog, dialog.accept)  # a timer cannot answer its own dialogs

    def _fill_in(self, dialog):
        """Change some of a dialog's fields, and press one of its buttons."""
        if isinstance(dialog, QInputDialog):
            dialog.setTextValue(self._random.choice(CLASS_NAMES))
        elif isinstance(dialog, QColorDialog):
            dialog.setCurrentColor(QColor(self._random.getrandbits(24)))
        else:
            for field in dialog.findChildren(QWidget):
                if field.isVisible() and field.isEnabled() and self._random.random() < 0.7:
                    self._change(field)
        box = dialog.findChild(QDialogButtonBox)
        weights = [5 if box.buttonRole(button) == _ACCEPTING else 1 for button in box.buttons()]
        QTimer.singleShot(0, dialog, self._random.choices(box.buttons(), weights)[0].click)

    def _change(self, field):
        if isinstance(field, QComboBox):
            flags = [field.model().index(row, 0).flags() for row in range(field.count())]
            rows = [row for row, each in enumerate(flags) if each & Qt.ItemFlag.ItemIsEnabled]
            field.setCurrentIndex(self._random.choice(rows))
        elif isinstance(field, QListWidget):
            rows = [row for row in range(field.count()) if not field.isRowHidden(row)]
            field.setCurrentRow(self._random.choice(rows or [field.currentRow()]))
        elif isinstance(field, QSpinBox):
            field.stepBy(self._random.randint(-100, 100))
        elif isinstance(field, QCheckBox):
            field.click()

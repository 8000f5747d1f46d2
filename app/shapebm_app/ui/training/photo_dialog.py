"""The classes in a folder of photos, and how a network is to learn them."""

from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QGridLayout,
    QListWidget,
    QListWidgetItem,
    QWidget,
)
from shiboken6 import isValid

from shapebm.errors import ShapeBMError
from shapebm.masks.selection import Selection
from shapebm.recognition.photo_files import photos_in
from shapebm_app.ui.background import BackgroundJobs
from shapebm_app.ui.dialogs import Dialogs
from shapebm_app.ui.labels import plain_label, sentence
from shapebm_app.ui.training.plan_form import PlanForm
from shapebm_app.workers.training_queue import create_run

_NAME = Qt.ItemDataRole.UserRole
_TOO_FEW = "A network needs two classes or more, each a sub-folder of photos."


class PhotoDialog(QDialog):
    training_requested = Signal(object)  # a function that creates the run

    def __init__(
        self, folder: Path, plan: PlanForm, dialogs: Dialogs, jobs: BackgroundJobs, parent: QWidget
    ) -> None:
        super().__init__(parent)
        self._folder, self._dialogs, self._counts = folder, dialogs, Counter[str]()
        self.plan, self.classes, self.summary = plan, QListWidget(), plain_label("Counting\u2026")
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.train = buttons.addButton("&Train", QDialogButtonBox.ButtonRole.ActionRole)
        self.train.setEnabled(False)
        self.classes.setAccessibleName("Classes")
        self.summary.setWordWrap(True)
        self.setWindowTitle("Train on Photos")
        grid = QGridLayout(self)
        grid.addWidget(self.summary, 0, 0, 1, 2)
        grid.addWidget(self.classes, 1, 0)
        grid.addWidget(plan, 1, 1, Qt.AlignmentFlag.AlignTop)
        grid.addWidget(buttons, 2, 0, 1, 2)
        self.resize(760, 420)

        buttons.rejected.connect(self.reject)
        self.train.clicked.connect(lambda: dialogs.attempt(self._train))
        self.classes.itemChanged.connect(self._sum_up)
        jobs.start("Counting photos", partial(_counted, folder), self._show_classes)

    def _show_classes(self, counts: Counter[str] | ShapeBMError) -> None:
        if not isValid(self):
            return
        if isinstance(counts, ShapeBMError):
            self.summary.setText(sentence(str(counts)))
            return
        self._counts = counts
        for name in sorted(filter(None, counts)):
            item = QListWidgetItem(f"{name} ({counts[name]:,})")
            item.setData(_NAME, name)
            item.setCheckState(Qt.CheckState.Checked)
            self.classes.addItem(item)
        self._sum_up()

    def _chosen(self) -> tuple[str, ...]:
        items = map(self.classes.item, range(self.classes.count()))
        return tuple(i.data(_NAME) for i in items if i.checkState() == Qt.CheckState.Checked)

    def _sum_up(self) -> None:
        chosen = self._chosen()
        photos, loose = sum(self._counts[name] for name in chosen), self._counts[""]
        text = f"{photos:,} photos of {len(chosen)} classes to learn from"
        text += f"; {loose:,} in no class are left out" * bool(loose)
        self.summary.setText(text if len(chosen) > 1 else _TOO_FEW)
        self.train.setEnabled(len(chosen) > 1)

    def _train(self) -> None:
        chosen = self._chosen() if len(self._chosen()) < len(self._counts) else ()
        wanted = replace(self.plan.photo_run(), sources=(self._folder,), classes=chosen)
        self.training_requested.emit(partial(create_run, wanted))
        self.accept()


def _counted(folder: Path) -> Counter[str] | ShapeBMError:
    try:
        with photos_in([folder], Selection.for_training("train", ()), lambda _: None) as photos:
            return Counter(photo.class_name for photo in photos)
    except ShapeBMError as error:
        return error

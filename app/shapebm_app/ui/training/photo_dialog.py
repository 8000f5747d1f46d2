"""The dialog that lists the classes in a folder of photos, and starts training a network."""

from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QGridLayout, QListWidget, QListWidgetItem

from shapebm.masks.selection import Selection
from shapebm.recognition.photo_files import find_photos
from shapebm_app.tasks.task import Task
from shapebm_app.tasks.training import create_run
from shapebm_app.ui.services import Services
from shapebm_app.ui.training.plan_form import PlanForm
from shapebm_app.ui.widgets.controls import plain_label, sentence

_NAME = Qt.ItemDataRole.UserRole
_TOO_FEW = "A network needs two classes or more, each a sub-folder of photos."


class PhotoDialog(QDialog):
    training_requested = Signal(object)  # a function that creates the run

    def __init__(self, folder: Path, plan: PlanForm, services: Services) -> None:
        super().__init__(services.dialogs.owner)
        self._folder, self._counts = folder, Counter[str]()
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
        self.train.clicked.connect(lambda: services.dialogs.attempt(self._train))
        self.classes.itemChanged.connect(self._show_summary)
        counting = Task(
            "Counting photos",
            partial(_count_photos, folder),
            self._show_classes,
            on_failure=lambda cause: self.summary.setText(sentence(cause)),
        )
        self.finished.connect(lambda: counting.cancel())
        services.tasks.start(counting)

    def _show_classes(self, counts: Counter[str]) -> None:
        self._counts = counts
        for name in sorted(filter(None, counts)):
            item = QListWidgetItem(f"{name} ({counts[name]:,})")
            item.setData(_NAME, name)
            item.setCheckState(Qt.CheckState.Checked)
            self.classes.addItem(item)
        self._show_summary()

    def _chosen(self) -> tuple[str, ...]:
        items = map(self.classes.item, range(self.classes.count()))
        return tuple(
            item.data(_NAME) for item in items if item.checkState() == Qt.CheckState.Checked
        )

    def _show_summary(self) -> None:
        chosen = self._chosen()
        photos, loose = sum(self._counts[name] for name in chosen), self._counts[""]
        text = f"{photos:,} photos of {len(chosen)} classes to learn from"
        if loose:
            text += f"; {loose:,} in no class are left out"
        self.summary.setText(text if len(chosen) > 1 else _TOO_FEW)
        self.train.setEnabled(len(chosen) > 1)

    def _train(self) -> None:
        chosen = self._chosen() if len(self._chosen()) < len(self._counts) else ()
        wanted = replace(self.plan.photo_run(), sources=(self._folder,), classes=chosen)
        self.training_requested.emit(partial(create_run, wanted))
        self.accept()


def _count_photos(folder: Path) -> Counter[str]:
    with find_photos([folder], Selection.for_training("train", ()), lambda _: None) as photos:
        return Counter(photo.class_name for photo in photos)

"""How a model is to be trained: a preset, and any of its settings."""

import os
import secrets
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QGridLayout,
    QLineEdit,
    QPushButton,
    QScrollArea,
    QSpinBox,
    QVBoxLayout,
    QWidget,
)

from shapebm.errors import ShapeBMError
from shapebm.runs.folder import Run
from shapebm.training.plan import SETTINGS, Plan, Value, typed
from shapebm.training.recipe import PRESETS
from shapebm_app.ui.labels import plain_label, side_by_side

_MOST_USEFUL_THREADS = 4
_SET_ELSEWHERE = ("height", "width")
_ALL_SETTINGS = "&All Settings\u2026"


class PlanForm(QWidget):
    def __init__(self, name: str, credit: str, device: str) -> None:
        super().__init__()
        self.changes: dict[str, Value] = {}
        self.grid = 32, 32
        self.name, self.credit = (
            QLineEdit(name),
            QLineEdit(credit, placeholderText="Whose masks these are"),
        )
        self.credit.setCursorPosition(0)
        self.preset, self.device = QComboBox(), QComboBox()
        for key, preset in PRESETS.items():
            self.preset.addItem(f"{key}: {preset.summary}", key)
        titles = {"auto": "GPU if there is one", "cpu": "CPU"}
        for each in dict.fromkeys([device, *titles]):
            self.device.addItem(titles.get(each, each), each)
        cores = _cores()
        budget = min(max(cores - 1, 1), _MOST_USEFUL_THREADS)
        self.threads = QSpinBox(minimum=1, maximum=cores, value=budget, prefix="Threads: ")
        self.threads.setToolTip("By default, a core is left for the editor")
        self.seed = QSpinBox(minimum=-1, maximum=2**31 - 1, value=-1)
        self.seed.setSpecialValueText("Random")
        self.all_settings = QPushButton(_ALL_SETTINGS, autoDefault=False)
        self.all_settings.clicked.connect(self._edit_settings)
        form = QFormLayout(self)
        form.addRow("&Name", self.name)
        form.addRow("Cre&dit", self.credit)
        form.addRow("&Preset", self.preset)
        form.addRow("", self.all_settings)
        form.addRow("Device", side_by_side(self.device, self.threads))
        form.addRow("S&eed", self.seed)

    def run(self) -> Run:
        """The run that is asked for, which has no folder yet."""
        seed = secrets.randbits(32) if self.seed.value() < 0 else self.seed.value()
        plan = Plan.of(self.preset.currentData(), self._fixed() | self.changes)
        name, credit = self.name.text().strip(), self.credit.text().strip()
        return Run(
            Path(), name, plan, seed, credit, self.device.currentData(), self.threads.value()
        )

    def _fixed(self) -> dict[str, Value]:
        return dict(zip(_SET_ELSEWHERE, self.grid, strict=True))

    def _edit_settings(self) -> None:
        dialog = SettingsDialog(self.preset.currentData(), self._fixed(), self.changes, self)
        if dialog.exec():
            self.changes = dialog.changes()
            count = f" ({len(self.changes)} changed)" * bool(self.changes)
            self.all_settings.setText(_ALL_SETTINGS + count)
        dialog.deleteLater()


class SettingsDialog(QDialog):
    """An empty field keeps the preset's value, which it shows in grey."""

    def __init__(
        self, preset: str, fixed: dict[str, Value], changes: dict[str, Value], parent: QWidget
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(f"Settings of {preset}")
        self._preset, self._fixed = preset, fixed
        self._defaults = Plan.of(preset, {}).settings()
        self.fields: dict[str, QLineEdit | QCheckBox] = {}
        table = QWidget()
        rows = QGridLayout(table)
        for row, (name, setting) in enumerate(SETTINGS.items()):
            if name not in fixed:
                self.fields[name] = field = self._field(name, changes.get(name))
                field.setAccessibleName(name)
                for column, cell in enumerate(
                    [plain_label(name), field, plain_label(setting.meaning, True)]
                ):
                    rows.addWidget(cell, row, column)
        scroller = QScrollArea(widgetResizable=True)
        scroller.setWidget(table)
        scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.problem = plain_label()
        choices = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(choices.Ok | choices.Cancel)
        buttons.accepted.connect(self._accept_if_sound)
        buttons.rejected.connect(self.reject)
        layout = QVBoxLayout(self)
        for widget in scroller, self.problem, buttons:
            layout.addWidget(widget)
        self.resize(table.sizeHint().width() + 60, 600)

    def changes(self) -> dict[str, Value]:
        given = {
            name: field.isChecked() if isinstance(field, QCheckBox) else field.text().strip()
            for name, field in self.fields.items()
        }
        return typed({name: v for name, v in given.items() if v not in ("", self._defaults[name])})

    def _field(self, name: str, value: Value | None) -> QLineEdit | QCheckBox:
        default = self._defaults[name]
        if isinstance(default, bool):
            box = QCheckBox()
            box.setChecked(default if value is None else bool(value))
            return box
        field = QLineEdit("" if value is None else str(value), placeholderText=str(default))
        field.setFixedWidth(90)
        return field

    def _accept_if_sound(self) -> None:
        try:
            Plan.of(self._preset, self._fixed | self.changes())
        except ShapeBMError as error:
            self.problem.setText(f"That does not work: {error}.")
        else:
            self.accept()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

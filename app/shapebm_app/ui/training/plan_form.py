"""The form that chooses how to train a model: a preset, and changes to its settings."""

import secrets
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt, Signal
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
    QWidget,
)

from shapebm.errors import ShapeBMError
from shapebm.machines.kinds import ALL_KINDS, KINDS, PHOTO_NETWORK, SHAPE_BM
from shapebm.model import Model
from shapebm.sampling.backends.cpu.backend import count_cores
from shapebm.sampling.backends.devices import AUTO, is_wgpu
from shapebm.storage.model_file import load_model
from shapebm.training.plan import Plan, SettingValue, parse_settings, settings_of
from shapebm.training.presets import FINE_TUNING_PRESET, PRESETS
from shapebm.training.runs.folder import PhotoRun, ShapeRun
from shapebm_app.library import library_places
from shapebm_app.tasks.process import spare_cores
from shapebm_app.ui.widgets.controls import narrow_combo_box, plain_label, side_by_side, vbox

_SET_ELSEWHERE = ("height", "width")
_ALL_SETTINGS = "&All Settings\u2026"


class PlanForm(QWidget):
    start_chosen = Signal(str)  # the source of a model to fine-tune, or "" for none

    def __init__(self, name: str, credit: str, device: str, kinds: Collection[str] = KINDS) -> None:
        super().__init__()
        self._changes: dict[str, dict[str, SettingValue]] = {kind: {} for kind in kinds}
        self.grid = 32, 32
        self.start: Model | None = None
        self.start_from = narrow_combo_box("Start from")
        self.start_from.addItem("Nothing", "")
        for title, path in library_places():
            self.start_from.addItem(title, str(path or title))
        self.start_from.setToolTip("With few masks, fine-tune a model of similar shapes")
        self.start_from.currentIndexChanged.connect(
            lambda: self.start_chosen.emit(self.start_from.currentData())
        )
        self.name = QLineEdit(name)
        self.credit = QLineEdit(credit, placeholderText="Whose data these are")
        self.credit.setCursorPosition(0)
        self.kind, self.preset, self.device = QComboBox(), QComboBox(), QComboBox()
        for kind in kinds:
            self.kind.addItem(ALL_KINDS[kind], kind)
        self.kind.setToolTip("A ShapeBM draws one class best; a BBP-RBM learns several by name")
        titles = {"auto": "GPU if there is one", "cpu": "CPU"}
        preferred = AUTO if is_wgpu(device) else device  # wgpu devices cannot train
        for each in dict.fromkeys([preferred, *titles]):
            self.device.addItem(titles.get(each, each), each)
        self.threads = QSpinBox(
            minimum=1, maximum=count_cores(), value=spare_cores(), prefix="Threads: "
        )
        self.threads.setToolTip("By default, a core is left for the editor")
        self.seed = QSpinBox(minimum=-1, maximum=2**31 - 1, value=-1)
        self.seed.setSpecialValueText("Random")
        self.all_settings = QPushButton(_ALL_SETTINGS, autoDefault=False)
        self.all_settings.clicked.connect(self._edit_settings)
        self.kind.currentIndexChanged.connect(self._on_kind_changed)
        self._on_kind_changed()
        form = QFormLayout(self)
        form.addRow("&Name", self.name)
        form.addRow("Cre&dit", self.credit)
        form.addRow("Start fro&m", self.start_from)
        form.setRowVisible(self.start_from, SHAPE_BM in kinds)
        form.addRow("&Kind", self.kind)
        form.setRowVisible(self.kind, len(kinds) > 1)
        form.addRow("&Preset", self.preset)
        form.addRow("", self.all_settings)
        form.addRow("Device", side_by_side(self.device, self.threads))
        form.addRow("S&eed", self.seed)

    @property
    def changes(self) -> dict[str, SettingValue]:
        """The settings that differ from the preset. Each kind of model keeps its own."""
        return self._changes[self.kind.currentData()]

    def run(self) -> ShapeRun:
        """The run that the form describes. It has no folder yet."""
        choices = self._choices()
        if self.start:
            choices["credit"] = self.start.card.credit_with(choices["credit"])
        return ShapeRun(plan=self._plan(self.changes), fine_tunes=bool(self.start), **choices)

    def set_start_model(self, source: str) -> None:
        """Fine-tune the model `source`, or none for "". Raises if it cannot be fine-tuned."""
        self.start = None
        try:
            start = load_model(source) if source else None
            if start:
                Plan.to_fine_tune(start, FINE_TUNING_PRESET, {})  # only to check that it can be
                self.kind.setCurrentIndex(self.kind.findData(SHAPE_BM))
                self.preset.setCurrentIndex(self.preset.findData(FINE_TUNING_PRESET))
        except ShapeBMError:
            self.start_from.setCurrentIndex(0)
            raise
        self.start = start
        self.kind.setEnabled(start is None)

    def photo_run(self) -> PhotoRun:
        """The photo network's run that the form describes. It has no folder or photos yet."""
        return PhotoRun(
            plan=Plan.of(self.preset.currentData(), self.changes, PHOTO_NETWORK), **self._choices()
        )

    def _plan(self, changes: Mapping[str, SettingValue]) -> Plan:
        preset, settings = self.preset.currentData(), {**self._fixed(), **changes}
        if self.start:
            return Plan.to_fine_tune(self.start, preset, settings)
        return Plan.of(preset, settings, self.kind.currentData())

    def _choices(self) -> dict[str, Any]:
        return {
            "folder": Path(),
            "name": self.name.text().strip(),
            "seed": secrets.randbits(32) if self.seed.value() < 0 else self.seed.value(),
            "credit": self.credit.text().strip(),
            "device": self.device.currentData(),
            "threads": self.threads.value(),
        }

    def _fixed(self) -> dict[str, SettingValue]:
        has_grid = self.kind.currentData() in KINDS
        return dict(zip(_SET_ELSEWHERE, self.grid, strict=True)) if has_grid else {}

    def _on_kind_changed(self) -> None:
        chosen = max(self.preset.currentIndex(), 0)
        self.preset.clear()
        for key, preset in PRESETS[self.kind.currentData()].items():
            self.preset.addItem(f"{key}: {preset.summary}", key)
        self.preset.setCurrentIndex(chosen)
        self._count_changes()

    def _edit_settings(self) -> None:
        kind, preset = self.kind.currentData(), self.preset.currentData()
        dialog = SettingsDialog(kind, preset, self._plan, self.changes, self)
        if dialog.exec():
            self._changes[kind] = dialog.changes()
            self._count_changes()
        dialog.deleteLater()

    def _count_changes(self) -> None:
        count = f" ({len(self.changes)} changed)" if self.changes else ""
        self.all_settings.setText(_ALL_SETTINGS + count)


class SettingsDialog(QDialog):
    """All of a preset's settings. An empty field keeps the default, which is shown in grey."""

    def __init__(
        self,
        kind: str,
        preset: str,
        plan_with: Callable[[Mapping[str, SettingValue]], Plan],
        changes: dict[str, SettingValue],
        parent: QWidget,
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(f"Settings of {preset}")
        self._kind, self._plan_with = kind, plan_with
        try:
            self._defaults = plan_with({}).settings()
        except ShapeBMError:  # the grid needs other settings, which the user enters here
            self._defaults = Plan.of(preset, {}, kind).settings()
        self.fields: dict[str, QLineEdit | QCheckBox] = {}
        table = QWidget()
        rows = QGridLayout(table)
        for row, (name, setting) in enumerate(settings_of(kind).items()):
            if name not in _SET_ELSEWHERE:
                self.fields[name] = field = self._field(name, changes.get(name))
                field.setAccessibleName(name)
                rows.addWidget(plain_label(name), row, 0)
                rows.addWidget(field, row, 1)
                rows.addWidget(plain_label(setting.meaning, quiet=True), row, 2)
        scroller = QScrollArea(widgetResizable=True)
        scroller.setWidget(table)
        scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.problem = plain_label()
        choices = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(choices.Ok | choices.Cancel)
        buttons.accepted.connect(self._accept_if_valid)
        buttons.rejected.connect(self.reject)
        self.setLayout(vbox(scroller, self.problem, buttons))
        self.resize(table.sizeHint().width() + 60, 600)

    def changes(self) -> dict[str, SettingValue]:
        given = {
            name: field.isChecked() if isinstance(field, QCheckBox) else field.text().strip()
            for name, field in self.fields.items()
        }
        changed = {name: v for name, v in given.items() if v not in ("", self._defaults[name])}
        return parse_settings(changed, self._kind)

    def _field(self, name: str, value: SettingValue | None) -> QLineEdit | QCheckBox:
        default = self._defaults[name]
        if isinstance(default, bool):
            box = QCheckBox()
            box.setChecked(default if value is None else bool(value))
            return box
        field = QLineEdit("" if value is None else str(value), placeholderText=str(default))
        field.setFixedWidth(90)
        return field

    def _accept_if_valid(self) -> None:
        try:
            self._plan_with(self.changes())
        except ShapeBMError as error:
            self.problem.setText(f"That does not work: {error}.")
        else:
            self.accept()

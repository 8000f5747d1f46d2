"""The forms of the import dialog: which shapes to learn from, and how their files are read."""

from collections import Counter
from pathlib import Path
from typing import Any

from PySide6.QtCore import QLocale, QSignalBlocker, Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFormLayout,
    QLineEdit,
    QListWidget,
    QPushButton,
    QSpinBox,
    QWidget,
)

from shapebm.errors import ShapeBMError
from shapebm.machines.geometry import MAX_SIDE, Geometry
from shapebm.masks.entries import Assumption
from shapebm.masks.importing import ImportedShapes
from shapebm.masks.splits import MAX_HELD_OUT_SHARE, Facing
from shapebm_app.ui.services.dialogs import Dialogs
from shapebm_app.ui.widgets.actions import native_keys
from shapebm_app.ui.widgets.controls import side_by_side

_FACINGS = {
    "As they are": Facing.AS_IS,
    "All one way": Facing.ONE_WAY,
    "All the other way": Facing.OTHER_WAY,
    "Add mirrored copies": Facing.BOTH_WAYS,
}
_SMALLEST_SIDE = 4
_HELD_OUT_PERCENT = 10

_AXES = {"Guess": None, "First axis": "first", "Last axis": "last"}
_POLARITIES = {"Guess": None, "Light shapes on dark": False, "Dark shapes on light": True}
_NO_PARTS = "Choose a File\u2026"


class ShapesForm(QWidget):
    """The choice of shapes to learn from, and of how they are fitted to the model."""

    grid_changed = Signal()  # the masks must be read again
    arrangement_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._class_names: list[str] = []
        self.classes = QListWidget()
        self.classes.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self.classes.setMinimumHeight(60)
        self.sides = [
            QSpinBox(minimum=_SMALLEST_SIDE, maximum=MAX_SIDE, value=side, suffix=suffix)
            for side, suffix in zip(Geometry().size, (" high", " wide"), strict=True)
        ]
        self.fit, self.facing = QComboBox(), QComboBox()
        self.fit.addItems(["Crop and stretch", "Crop and pad"])
        self.facing.addItems(list(_FACINGS))
        most = round(100 * MAX_HELD_OUT_SHARE)
        self.held_out = QSpinBox(maximum=most, value=_HELD_OUT_PERCENT, suffix="%")
        self._form = QFormLayout(self)
        for title, control, tip in [
            ("&Classes", self.classes, native_keys("Ctrl+click picks several")),
            ("Size", side_by_side(*self.sides), "The model's grid. Larger is finer, and slower."),
            (
                "&Fit",
                self.fit,
                "Stretching uses every pixel; padding keeps each shape's proportions",
            ),
            ("Facin&g", self.facing, "A model learns best from shapes that face one way"),
            (
                "Held &out",
                self.held_out,
                "The share of shapes that is kept out of training, to measure the model. "
                "Near-duplicates stay together.",
            ),
        ]:
            control.setToolTip(tip)
            self._form.addRow(title, control)
        self._form.setRowVisible(self.classes, False)

        for signal in self.fit.currentIndexChanged, *(side.valueChanged for side in self.sides):
            signal.connect(self.grid_changed)
        self.classes.itemSelectionChanged.connect(self._on_selection_changed)
        self.facing.currentIndexChanged.connect(self.arrangement_changed)
        self.held_out.valueChanged.connect(self.arrangement_changed)

    @property
    def grid(self) -> tuple[int, int]:
        return self.sides[0].value(), self.sides[1].value()

    @property
    def pads(self) -> bool:
        return self.fit.currentIndex() == 1

    def set_grid(self, size: tuple[int, int], pads: bool) -> None:
        for box, side in zip(self.sides, size, strict=True):
            box.setValue(side)
        self.fit.setCurrentIndex(int(pads))

    def choices(self) -> tuple[Facing, float, set[str] | None]:
        """The facing, the share to hold out, and the chosen classes or None for all."""
        rows = [index.row() for index in self.classes.selectedIndexes()]
        is_all = not rows or 0 in rows  # the first row stands for all classes
        classes = None if is_all else {self._class_names[row - 1] for row in rows}
        return _FACINGS[self.facing.currentText()], self.held_out.value() / 100, classes

    def show_classes(self, imported: ImportedShapes) -> None:
        chosen, counts = self.choices()[2] or set(), Counter(imported.classes)
        self._class_names = sorted(counts, key=str.casefold)
        with QSignalBlocker(self.classes):
            self.classes.clear()
            self.classes.addItem(f"All ({len(imported.classes):,})")
            self.classes.item(0).setSelected(not chosen & counts.keys())
            for row, name in enumerate(self._class_names, start=1):
                self.classes.addItem(f"{name.rsplit('/', 1)[-1] or 'No class'} ({counts[name]:,})")
                self.classes.item(row).setSelected(name in chosen)
        self._form.setRowVisible(self.classes, len(counts) > 1)
        self.held_out.setEnabled(not imported.shapes.is_held_out.any())

    def _on_selection_changed(self) -> None:
        """Deselect the first row, "All", when a class is selected too."""
        if len(self.classes.selectedItems()) > 1 and self.classes.item(0).isSelected():
            self.classes.item(0).setSelected(False)  # calls this slot again
        else:
            self.arrangement_changed.emit()


class ReadingForm(QWidget):
    """The options that say how files are read."""

    changed = Signal()

    def __init__(self, dialogs: Dialogs) -> None:
        super().__init__()
        self._dialogs = dialogs
        self._parts_file: Path | None = None
        self.polarity, self.transpose = QComboBox(), QCheckBox("S&wap rows and columns")
        self.polarity.addItems(list(_POLARITIES))
        fields = [
            QLineEdit(placeholderText=hint)
            for hint in ("Midway", "All; or 1, 4, #ff0000, wheel", "None; or 255", "Guess")
        ]
        self.threshold, self.labels, self.ignore, self.key = fields
        self.merge = QPushButton(_NO_PARTS, autoDefault=False)
        self.keep_parts = QCheckBox("Learn each part")
        self.keep_parts.setChecked(True)
        self.row_size = [QSpinBox(maximum=MAX_SIDE) for _ in range(2)]
        self.stack_axis = QComboBox()
        self.stack_axis.addItems(list(_AXES))
        form = QFormLayout(self)
        for title, control, tip in [
            ("&Polarity", self.polarity, "Which of a picture's two tones is the shape"),
            ("", self.transpose, "For arrays that were stored column by column"),
            (
                "T&hreshold",
                self.threshold,
                "The value that separates shape from background, in the file's units",
            ),
            ("&Labels", self.labels, "The values, colours or categories that make the shape"),
            ("&Ignore", self.ignore, "Labels that mean unknown, and take their neighbours' value"),
            ("M&erge", self.merge, 'A JSON file that groups labels, as in {"head": [1, 2]}'),
            ("", self.keep_parts, "Otherwise the parts of a part map make one silhouette"),
            ("&Array", self.key, "The name of the array to read from MAT and NPZ files"),
            ("Stac&k", self.stack_axis, "The axis along which an array holds its masks"),
            ("Flat rows", side_by_side(*self.row_size), "Height and width of the mask in each row"),
        ]:
            control.setToolTip(tip)
            form.addRow(title, control)

        for signal in (
            self.polarity.currentIndexChanged,
            self.stack_axis.currentIndexChanged,
            self.transpose.toggled,
            self.keep_parts.toggled,
        ):
            signal.connect(self.changed)
        for field in fields:
            field.textChanged.connect(self.changed)
        for side in self.row_size:
            side.setSpecialValueText("Guess")
            side.valueChanged.connect(self.changed)
        self.merge.clicked.connect(self._choose_or_drop_parts)

    def options(self) -> dict[str, Any]:
        """The choices, as the arguments of `ReadOptions.of`."""
        sides = [side.value() for side in self.row_size]
        return {
            "invert": _POLARITIES[self.polarity.currentText()],
            "transpose": self.transpose.isChecked(),
            "threshold": self._threshold(),
            "labels": _listed(self.labels),
            "ignore": _listed(self.ignore),
            "merge": str(self._parts_file) if self._parts_file else None,
            "key": self.key.text().strip() or None,
            "row_size": sides if all(sides) else None,
            "stack_axis": _AXES[self.stack_axis.currentText()],
        }

    def control_for(self, assumption: Assumption) -> QWidget:
        return {
            Assumption.DARK: self.polarity,
            Assumption.AS_FOLDER: self.polarity,
            Assumption.GROUND: self.labels,
            Assumption.TRIMAP: self.labels,
            Assumption.NEGATIVE: self.labels,
            Assumption.CLASSES: self.labels,
            Assumption.LAST_AXIS: self.stack_axis,
            Assumption.CUT: self.threshold,
            Assumption.PARTS: self.labels,
            Assumption.LEARNED_PARTS: self.keep_parts,
            Assumption.VOID: self.ignore,
            Assumption.RENUMBERED: self.labels,
            Assumption.COLUMN_MAJOR: self.transpose,
            Assumption.ROW_MAJOR: self.transpose,
            Assumption.ONE_OF_SEVERAL: self.key,
        }[assumption]

    def _threshold(self) -> float | None:
        if not (text := self.threshold.text().strip()):
            return None
        for locale in QLocale.c(), self.locale():
            value, is_number = locale.toDouble(text)
            if is_number:
                return value
        raise ShapeBMError(f"the threshold must be a number, not {text!r}")

    def _choose_or_drop_parts(self) -> None:
        chosen = None if self._parts_file else self._dialogs.file_to_open("Merge", "Parts", ".json")
        self._parts_file = chosen
        self.merge.setText(f"Drop {chosen.name[:24]}".replace("&", "&&") if chosen else _NO_PARTS)
        self.changed.emit()


def _listed(field: QLineEdit) -> list[str]:
    return [item.strip() for item in field.text().replace(";", ",").split(",") if item.strip()]

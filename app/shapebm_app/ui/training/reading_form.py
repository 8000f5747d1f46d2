"""The switches that say how files are to be read."""

from pathlib import Path
from typing import Any

from PySide6.QtCore import QLocale, Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFormLayout,
    QLineEdit,
    QPushButton,
    QSpinBox,
    QWidget,
)

from shapebm.errors import ShapeBMError
from shapebm.machines.geometry import MAX_SIDE
from shapebm.masks.entries import Assumption
from shapebm_app.ui.dialogs import Dialogs
from shapebm_app.ui.labels import side_by_side

_POLARITIES = {"Guess": None, "Light shapes on dark": False, "Dark shapes on light": True}
_NO_PARTS = "Choose a File\u2026"


class ReadingForm(QWidget):
    changed = Signal()

    def __init__(self, dialogs: Dialogs) -> None:
        super().__init__()
        self._dialogs = dialogs
        self._parts_file: Path | None = None
        self.polarity, self.transpose = QComboBox(), QCheckBox("S&wap rows and columns")
        self.polarity.addItems(list(_POLARITIES))
        self.threshold, self.labels, self.ignore, self.key = fields = [
            QLineEdit(placeholderText=hint)
            for hint in ("Midway", "All; or 1, 4, #ff0000, wheel", "None; or 255", "Guess")
        ]
        self.merge = QPushButton(_NO_PARTS, autoDefault=False)
        self.keep_parts = QCheckBox("Learn each part")
        self.keep_parts.setChecked(True)
        self.row_size = [QSpinBox(maximum=MAX_SIDE) for _ in range(2)]
        form = QFormLayout(self)
        for title, control, tip in [
            ("&Polarity", self.polarity, "Which of a picture's two tones is the shape"),
            ("", self.transpose, "For arrays that were stored column by column"),
            ("T&hreshold", self.threshold, "Where to cut soft values, in the file's own units"),
            ("&Labels", self.labels, "The values, colours or categories that make the shape"),
            ("&Ignore", self.ignore, "Labels that mean unknown, and take their neighbours' value"),
            ("M&erge", self.merge, 'A JSON file that groups labels, as in {"head": [1, 2]}'),
            ("", self.keep_parts, "Otherwise the parts of a part map make one silhouette"),
            ("&Array", self.key, "The name of the one array to read of MAT and NPZ files"),
            ("Flat rows", side_by_side(*self.row_size), "Height and width of the mask in each row"),
        ]:
            control.setToolTip(tip)
            form.addRow(title, control)

        for signal in (
            self.polarity.currentIndexChanged,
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

    def switches(self) -> dict[str, Any]:
        """As the arguments of `Switches.of`."""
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
        }

    def control_for(self, assumption: Assumption) -> QWidget:
        return {
            Assumption.DARK: self.polarity,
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

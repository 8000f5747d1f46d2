"""Which shapes to learn from, and how they are fitted to the model."""

from collections import Counter

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QComboBox, QFormLayout, QListWidget, QSpinBox, QWidget

from shapebm.machines.geometry import MAX_SIDE, Geometry
from shapebm.masks.importing import Imported
from shapebm.masks.splits import MAX_HELD_OUT_SHARE, Facing
from shapebm_app.ui.labels import side_by_side

_FACINGS = {
    "As they are": Facing.AS_IS,
    "All one way": Facing.ONE_WAY,
    "All the other way": Facing.OTHER_WAY,
    "Add mirrored copies": Facing.BOTH_WAYS,
}
_SMALLEST_SIDE = 4
_HELD_OUT_PERCENT = 10


class ShapesForm(QWidget):
    grid_changed = Signal()  # which means reading again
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
            ("&Classes", self.classes, "Ctrl+click picks several"),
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
                "Kept aside for the curves, each with its near-duplicates",
            ),
        ]:
            control.setToolTip(tip)
            self._form.addRow(title, control)
        self._form.setRowVisible(self.classes, False)

        for signal in self.fit.currentIndexChanged, *(side.valueChanged for side in self.sides):
            signal.connect(self.grid_changed)
        self.classes.itemSelectionChanged.connect(self._follow_selection)
        self.facing.currentIndexChanged.connect(self.arrangement_changed)
        self.held_out.valueChanged.connect(self.arrangement_changed)

    @property
    def grid(self) -> tuple[int, int]:
        return self.sides[0].value(), self.sides[1].value()

    @property
    def pads(self) -> bool:
        return self.fit.currentIndex() == 1

    def choices(self) -> tuple[Facing, float, set[str] | None]:
        """As `Arrangement.of` takes them."""
        rows = [index.row() for index in self.classes.selectedIndexes()]
        classes = {self._class_names[row - 1] for row in rows} if rows and 0 not in rows else None
        return _FACINGS[self.facing.currentText()], self.held_out.value() / 100, classes

    def show_classes(self, imported: Imported) -> None:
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

    def _follow_selection(self) -> None:
        """The first row, for all classes, gives way to any that is picked beside it."""
        if len(self.classes.selectedItems()) > 1 and self.classes.item(0).isSelected():
            self.classes.item(0).setSelected(False)  # which comes back here
        else:
            self.arrangement_changed.emit()

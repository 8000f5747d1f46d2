"""Choosing what to export, and how it should look."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from enum import Enum
from functools import cache

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QBrush, QColor, QIcon, QImage, QPainter, QPixmap
from PySide6.QtWidgets import (
    QCheckBox,
    QColorDialog,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QLabel,
    QPushButton,
    QSpinBox,
    QWidget,
)

from shapebm.artwork import writers
from shapebm.artwork.silhouette import Silhouette
from shapebm.artwork.style import MAX_EXPORT_SIDE, Layout, PartStyle, Style
from shapebm_app.ui.widgets.controls import hbox, plain_label, vbox

_PREVIEW = QSize(300, 240)
_CHECKER = 8
_MAX_PREVIEWED = 16
_PART_STYLES = {
    PartStyle.COLOURED: "In their colours; in an SVG, as layers",
    PartStyle.INDEXED: "As the indices of a PNG",
    PartStyle.JOINED: "As one silhouette",
}


class ExportKind(Enum):
    """What can be exported: a title, the file's suffix or none for a folder, and what it needs."""

    PNG = "The picture, as a PNG", ".png", ""
    SVG = "The picture, as an SVG", ".svg", ""
    LAYERS = "Each layer, as a PNG in a folder", "", "layers"
    GRID = "The animation, as a sprite sheet with Aseprite's JSON", ".png", "keys"
    STRIP = "The animation, as a strip with Aseprite's JSON", ".png", "keys"
    FRAMES = "The animation, as numbered PNGs in a folder", "", "keys"
    GIF = "The animation, as a GIF", ".gif", "keys"
    WEBP = "The animation, as a WebP", ".webp", "keys"
    APNG = "The animation, as an animated PNG", ".png", "keys"
    PINS = "The pins, as a sprite sheet with a JSON index", ".png", "a pin"
    ALTERNATIVES = "The shape and its alternatives, as a sprite sheet", ".png", "an edit"
    CHAIN = "The chain wandering, as a GIF", ".gif", ""

    def __init__(self, title: str, suffix: str, needs: str) -> None:
        self.title, self.suffix, self.needs = title, suffix, needs

    @property
    def is_timeline(self) -> bool:
        return self.needs == "keys"


_LAYOUTS = {ExportKind.STRIP: Layout.STRIP, ExportKind.APNG: Layout.ANIMATED}

SilhouetteMaker = Callable[[], Sequence[Silhouette]]

_STILLS = (
    ExportKind.PINS,
    ExportKind.ALTERNATIVES,
)  # sheets that need no sampling, and so have a preview


class _ColourButton(QPushButton):
    def __init__(self, colour: str, changed: Callable[[], None]) -> None:
        super().__init__()
        self._changed = changed
        self.setAutoDefault(False)
        self.clicked.connect(self._choose)
        self._show(colour)

    def _choose(self) -> None:
        if (colour := QColorDialog.getColor(QColor(self.text()), self)).isValid():
            self._show(colour.name())
            self._changed()

    def _show(self, colour: str) -> None:
        square = QPixmap(16, 16)
        square.fill(QColor(colour))
        self.setIcon(QIcon(square))
        self.setText(colour)


class ExportDialog(QDialog):
    def __init__(
        self,
        shape: Silhouette,
        available: Mapping[ExportKind, SilhouetteMaker],
        kind: ExportKind,
        style: Style,
        parent: QWidget,
        sketches: Sequence[Silhouette] = (),
    ) -> None:
        """sketches: of the timeline's frames, for the preview."""
        super().__init__(parent)
        self._shape, self._sketches = shape, sketches
        self._sheets = {each: cache(available[each]) for each in _STILLS if each in available}
        self.setWindowTitle("Export")
        self.kinds = QComboBox()
        for row, each in enumerate(ExportKind):
            is_lacking = each not in available and each.needs
            self.kinds.addItem(f"{each.title} (needs {each.needs})" if is_lacking else each.title)
            if each not in available:
                # A combo box keeps an item's flags in the role before the user's.
                self.kinds.setItemData(row, 0, Qt.ItemDataRole.UserRole - 1)
        self.kinds.setCurrentIndex(list(ExportKind).index(kind) if kind in available else 0)
        self.picture_width = QSpinBox(minimum=8, maximum=MAX_EXPORT_SIDE, suffix=" pixels")
        self.picture_width.setValue(style.picture_size(*shape.size)[0])
        self.colour = _ColourButton(style.colour, self._refresh)
        self.background = _ColourButton(style.background or "#ffffff", self._refresh)
        self.transparent = _check_box("&Transparent", style.background is None)
        self.crop = _check_box("C&rop to the shape", style.crop)
        self.remove_specks = _check_box("Remove &specks", style.remove_specks)
        self.parts = QComboBox()
        self.parts.addItems(list(_PART_STYLES.values()))
        self.parts.setCurrentText(_PART_STYLES[style.parts if shape.layers else PartStyle.COLOURED])
        self.preview, self.dimensions = QLabel(), plain_label(quiet=True)
        self._lay_out()

        self.kinds.currentIndexChanged.connect(self._refresh)
        self.parts.currentIndexChanged.connect(self._refresh)
        self.picture_width.valueChanged.connect(self._refresh)
        for box in self.transparent, self.crop, self.remove_specks:
            box.toggled.connect(self._refresh)
        self._refresh()

    def kind(self) -> ExportKind:
        return list(ExportKind)[self.kinds.currentIndex()]

    def chosen_style(self) -> Style:
        is_clear = self.transparent.isChecked() and self.transparent.isEnabled()
        return Style(
            width=self.picture_width.value(),
            colour=self.colour.text(),
            background=None if is_clear else self.background.text(),
            crop=self.crop.isChecked(),
            remove_specks=self.remove_specks.isChecked(),
            parts=list(_PART_STYLES)[self.parts.currentIndex()],
            layout=_LAYOUTS.get(self.kind(), Layout.GRID),
        )

    def _lay_out(self) -> None:
        form = QFormLayout()
        form.addRow("&What", self.kinds)
        form.addRow("W&idth", self.picture_width)
        form.addRow("", self.dimensions)
        form.addRow("&Parts", self.parts)
        form.setRowVisible(self.parts, bool(self._shape.layers))
        form.addRow("C&olour", self.colour)
        form.addRow("Background", hbox(self.transparent, self.background))
        form.addRow("", self.crop)
        form.addRow("", self.remove_specks)
        self.preview.setFixedSize(_PREVIEW)
        self.preview.setAlignment(Qt.AlignmentFlag.AlignCenter)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        buttons.addButton("Export…", QDialogButtonBox.ButtonRole.AcceptRole).setDefault(True)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.setLayout(vbox(hbox(self.preview, 12, form), buttons))

    def _refresh(self) -> None:
        self.transparent.setEnabled(self.kind().suffix != ".gif")
        style = self.chosen_style()
        self.colour.setEnabled(style.parts is PartStyle.JOINED or not self._shape.layers)
        self.background.setEnabled(style.background is not None)
        cells = self._sheets.get(self.kind(), lambda: [self._shape])()
        cells = self._sketches if self.kind().is_timeline else cells
        size = QSize(*map(round, style.arrange(cells)[0].size))
        each = "" if self.kind() in (ExportKind.PNG, ExportKind.SVG) else " each"
        self.dimensions.setText(f"{size.width():,} \u00d7 {size.height():,}{each}")

        cells, style = (
            cells[:: -(-len(cells) // _MAX_PREVIEWED)],
            replace(style, layout=Layout.GRID),
        )
        ratio = self.devicePixelRatio()
        room = _PREVIEW * ratio / math.ceil(math.sqrt(len(cells)))
        small = size.scaled(room, Qt.AspectRatioMode.KeepAspectRatio).width() - 2
        image = QImage.fromData(writers.encode_png(cells, replace(style, width=max(small, 1))))
        pixmap = QPixmap(image.size())
        with QPainter(pixmap) as painter:
            painter.fillRect(pixmap.rect(), _checkerboard())
            painter.drawImage(0, 0, image)
        pixmap.setDevicePixelRatio(ratio)
        self.preview.setPixmap(pixmap)


def _check_box(text: str, checked: bool) -> QCheckBox:
    box = QCheckBox(text)
    box.setChecked(checked)
    return box


def _checkerboard() -> QBrush:
    tile = QPixmap(2 * _CHECKER, 2 * _CHECKER)
    tile.fill(QColor("#ffffff"))
    with QPainter(tile) as painter:
        for corner in 0, _CHECKER:
            painter.fillRect(corner, corner, _CHECKER, _CHECKER, QColor("#dcdfe4"))
    return QBrush(tile)

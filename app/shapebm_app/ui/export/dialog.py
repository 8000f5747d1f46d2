"""Choosing what to export, and how it should look."""

from collections.abc import Callable, Mapping
from enum import Enum
from functools import partial

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtGui import QBrush, QColor, QIcon, QImage, QPainter, QPixmap
from PySide6.QtWidgets import (
    QCheckBox,
    QColorDialog,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QDoubleSpinBox,
    QFormLayout,
    QLabel,
    QPushButton,
    QWidget,
)

from shapebm.artwork.plan import Content
from shapebm.artwork.style import MAX_EXPORT_SIDE, Layout, PartStyle, Style, Unit
from shapebm.progress import no_progress
from shapebm_app.document.timeline import Take
from shapebm_app.ui.export.preview import PictureSource, Preview, Previews
from shapebm_app.ui.widgets.controls import hbox, plain_label, vbox

_PREVIEW = QSize(300, 240)
_CHECKER = 8
_MIN_WIDTH = 8  # pixels
_UNITS = {
    Unit.PIXEL: "pixels",
    Unit.MILLIMETRE: "mm",
    Unit.CENTIMETRE: "cm",
    Unit.INCH: "inches",
}
_PART_STYLES = {
    PartStyle.COLOURED: "In their colours; in an SVG, as layers",
    PartStyle.INDEXED: "As the indices of a PNG",
    PartStyle.JOINED: "As one silhouette",
}


class ExportKind(Enum):
    """What can be exported: a title, the file's suffix ("" for a folder), and what it needs."""

    PNG = "The picture, as a PNG", ".png", ""
    SVG = "The picture, as an SVG", ".svg", ""
    LAYERS = "Each layer, as a PNG in a folder", "", "layers"
    GRID = "The animation, as a sprite sheet for game engines", ".png", "keys"
    STRIP = "The animation, as a strip for game engines", ".png", "keys"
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


class _ColourButton(QPushButton):
    def __init__(self, colour: str, changed: Callable[[], None]) -> None:
        super().__init__()
        self._changed = changed
        self.setAutoDefault(False)
        self.clicked.connect(self._choose)
        self._show(colour)

    def _choose(self) -> None:
        colour = QColorDialog.getColor(QColor(self.text()), self)
        if colour.isValid():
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
        available: Mapping[ExportKind, Content],
        takes: tuple[Take, ...],
        kind: ExportKind,
        style: Style,
        gif_is_transparent: bool,
        previews: Previews,
        parent: QWidget,
    ) -> None:
        super().__init__(parent)
        self._contents, self._takes, self._previews = available, takes, previews
        self._shape = shape = available[ExportKind.PNG].like
        # A transparent GIF has hard edges, so GIF has its own transparency setting.
        self._gif_is_transparent, self._others_are_transparent = (
            gif_is_transparent,
            style.background is None,
        )
        self.setWindowTitle("Export")
        self.kinds = QComboBox()
        for row, each in enumerate(ExportKind):
            is_lacking = each not in available and each.needs
            self.kinds.addItem(f"{each.title} (needs {each.needs})" if is_lacking else each.title)
            if each not in available:
                # Disable the item. A combo box stores an item's flags in the role UserRole - 1.
                self.kinds.setItemData(row, 0, Qt.ItemDataRole.UserRole - 1)
        self.kinds.setCurrentIndex(list(ExportKind).index(kind) if kind in available else 0)
        self.clips = QComboBox()
        self.clips.addItems([f"All {len(takes)}", *(take.clip.name for take in takes)])
        self.picture_width, self.units = QDoubleSpinBox(), QComboBox()
        self.units.addItems(list(_UNITS.values()))
        self.units.setAccessibleName("Unit")
        self.units.setToolTip("An SVG can have a physical size, for printing")
        self._set_width(style.picture_size(*shape.size)[0], style.unit)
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

        self.kinds.currentIndexChanged.connect(self._on_kind_changed)
        self.units.currentIndexChanged.connect(lambda row: self._convert_width(list(_UNITS)[row]))
        self.transparent.toggled.connect(self._set_transparent)
        for choice in self.parts, self.clips:
            choice.currentIndexChanged.connect(self._refresh)
        self.picture_width.valueChanged.connect(self._refresh)
        for box in self.crop, self.remove_specks:
            box.toggled.connect(self._refresh)
        self._on_kind_changed()

    def kind(self) -> ExportKind:
        return list(ExportKind)[self.kinds.currentIndex()]

    def takes(self) -> tuple[Take, ...]:
        """The chosen clips."""
        row = self.clips.currentIndex()
        return (self._takes[row - 1],) if row else self._takes

    def chosen_style(self) -> Style:
        return Style(
            width=self.picture_width.value(),
            unit=self._unit,
            colour=self.colour.text(),
            background=None if self.transparent.isChecked() else self.background.text(),
            crop=self.crop.isChecked(),
            remove_specks=self.remove_specks.isChecked(),
            parts=list(_PART_STYLES)[self.parts.currentIndex()],
            layout=_LAYOUTS.get(self.kind(), Layout.GRID),
        )

    def _lay_out(self) -> None:
        self._form = form = QFormLayout()
        form.addRow("&What", self.kinds)
        form.addRow("C&lips", self.clips)
        width_label = plain_label("W&idth")
        width_label.setBuddy(self.picture_width)
        form.addRow(width_label, hbox((self.picture_width, 1), self.units))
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

    def _set_width(self, pixels: float, unit: Unit) -> None:
        self._unit = unit
        with QSignalBlocker(self.picture_width), QSignalBlocker(self.units):
            self.units.setCurrentText(_UNITS[unit])
            self.picture_width.setDecimals(0 if unit is Unit.PIXEL else 2)
            self.picture_width.setRange(_MIN_WIDTH / unit.pixels, MAX_EXPORT_SIDE // unit.pixels)
            self.picture_width.setValue(pixels / unit.pixels)

    def _convert_width(self, unit: Unit) -> None:
        self._set_width(self.picture_width.value() * self._unit.pixels, unit)
        self._refresh()

    def _on_kind_changed(self) -> None:
        is_gif, is_svg = self.kind().suffix == ".gif", self.kind() is ExportKind.SVG
        with QSignalBlocker(self.transparent):
            self.transparent.setChecked(
                self._gif_is_transparent if is_gif else self._others_are_transparent
            )
        self.transparent.setToolTip("A transparent GIF has hard edges" if is_gif else "")
        self.units.setEnabled(is_svg)
        self._form.setRowVisible(self.clips, self.kind().is_timeline and len(self._takes) > 1)
        self._convert_width(self._unit if is_svg else Unit.PIXEL)

    def _set_transparent(self, is_transparent: bool) -> None:
        if self.kind().suffix == ".gif":
            self._gif_is_transparent = is_transparent
        else:
            self._others_are_transparent = is_transparent
        self._refresh()

    def _refresh(self) -> None:
        style, kind = self.chosen_style(), self.kind()
        self.colour.setEnabled(style.parts is PartStyle.JOINED or not self._shape.layers)
        self.background.setEnabled(style.background is not None)
        room = _PREVIEW * self.devicePixelRatio()
        show = partial(self._show_preview, kind, style.unit)
        self._previews.request(self._previewed(kind), style, (room.width(), room.height()), show)

    def _previewed(self, kind: ExportKind) -> PictureSource:
        if kind.is_timeline:
            return self._previews.sketches(self.takes())
        # A chain would take as long to preview as to export.
        content = self._contents[ExportKind.PNG if kind is ExportKind.CHAIN else kind]
        return partial(content.draw, no_progress)

    def _show_preview(self, kind: ExportKind, unit: Unit, preview: Preview) -> None:
        width, height = (round(side / unit.pixels, 2) for side in preview.size)
        each = "" if kind in (ExportKind.PNG, ExportKind.SVG) else " each"
        self.dimensions.setText(f"{width:,g} \u00d7 {height:,g} {_UNITS[unit]}{each}")
        image = QImage.fromData(preview.png)
        pixmap = QPixmap(image.size())
        with QPainter(pixmap) as painter:
            painter.fillRect(pixmap.rect(), _checkerboard())
            painter.drawImage(0, 0, image)
        pixmap.setDevicePixelRatio(self.devicePixelRatio())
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

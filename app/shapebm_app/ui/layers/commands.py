"""The Layer menu."""

import cmath
import math
from collections.abc import Callable
from functools import partial

from PySide6.QtGui import QColor
from PySide6.QtWidgets import (
    QCheckBox,
    QColorDialog,
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QMenu,
    QSpinBox,
)

from shapebm_app.document.edits import arranging, exact
from shapebm_app.document.layers.layer import MAX_CANVAS_SIDE
from shapebm_app.ui.services import Services
from shapebm_app.ui.widgets.actions import ActionMaker, add_gesture_entry

_SCALE_STEP, _TURN_STEP = 1.1, math.radians(15)


class LayerCommands:
    def __init__(self, services: Services) -> None:
        self._services, self._editor = services, services.editor
        self.rename: Callable[[], object] = lambda: None
        """Starts editing the active layer's name. `LayerPanel` sets it."""

    def fill_menu(self, menu: QMenu, maker: ActionMaker) -> None:
        add, edit = partial(maker.add, menu), self._editor.command
        self.add = add("&New Layer", "Ctrl+Shift+N", edit(arranging.add_layer), "plus")
        self.duplicate = add(
            "&Duplicate", "Ctrl+Shift+D", edit(arranging.duplicate_layer), "content-copy"
        )
        self.delete = add("D&elete", "Ctrl+Del", edit(arranging.delete_layer), "trash-can-outline")
        add("Rena&me", "F2", lambda: self.rename())
        self.colour = add("&Colour\u2026", "", self._choose_colour, "palette-outline")
        add("Show or &Hide", "Shift+H", self._toggle)
        split = add("S&plit the Figures into Layers", "", edit(arranging.split_figures))
        self.join = add(
            "&Join to the Layer Below", "Shift+J", edit(exact.join_to_layer_below), "merge"
        )
        self.join.setIconText("Join")
        self.only_for_drawing = [self.duplicate, self.colour, split, self.join]
        menu.addSeparator()
        add("Select the One &Above", "PgUp", partial(self._select_neighbour, 1))
        add("Select the One &Below", "PgDown", partial(self._select_neighbour, -1))
        add("Bring &Forward", "Ctrl+PgUp", partial(self._move, 1))
        add("Send Bac&kward", "Ctrl+PgDown", partial(self._move, -1))
        menu.addSeparator()
        for text, name, factor in [
            ("&Larger", "Scale", _SCALE_STEP),
            ("&Smaller", "Scale", 1 / _SCALE_STEP),
            ("Rotate &Right", "Rotate", cmath.rect(1, _TURN_STEP)),
            ("Rotate Lef&t", "Rotate", cmath.rect(1, -_TURN_STEP)),
        ]:
            self.only_for_drawing.append(
                add(text, "", edit(arranging.transform_about_centre, name, factor))
            )
        self.only_for_drawing.append(add("Can&vas Size\u2026", "", self._resize_canvas))
        menu.addSeparator()
        add_gesture_entry(menu, "Select a Layer", "Click it with the Move tool")

    def _select_neighbour(self, direction: int) -> None:
        document = self._editor.document
        self._editor.apply(
            arranging.select_layer, (document.active + direction) % len(document.layers)
        )

    def _move(self, direction: int) -> None:
        active = self._editor.document.active
        self._editor.apply(arranging.move_layer, active, active + direction)

    def _toggle(self) -> None:
        self._describe(is_visible=not self._editor.layer.is_visible)

    def _choose_colour(self) -> None:
        present = QColor(
            self._services.toolbox.colour_of(self._editor.layer, self._editor.document)
        )
        colour = QColorDialog.getColor(present, self._services.dialogs.owner)
        if colour.isValid():
            self._describe(colour=colour.name())

    def _describe(self, **values: str | bool) -> None:
        self._editor.apply(arranging.describe_layer, self._editor.document.active, **values)

    def _resize_canvas(self) -> None:
        dialog = QDialog(self._services.dialogs.owner)
        dialog.setWindowTitle("Canvas Size")
        form = QFormLayout(dialog)

        def add_side(title: str, side: int) -> QSpinBox:
            box = QSpinBox(minimum=arranging.MIN_CANVAS_SIDE, maximum=MAX_CANVAS_SIDE)
            box.setSuffix(" pixels")
            box.setValue(side)
            form.addRow(title, box)
            return box

        height, width = self._editor.layer.canvas
        width_box, height_box = add_side("&Width", width), add_side("&Height", height)
        scales = QCheckBox("&Scale the shapes with it")
        form.addRow(scales)
        answers = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(answers.Ok | answers.Cancel)
        form.addRow(buttons)
        buttons.accepted.connect(dialog.accept)
        buttons.rejected.connect(dialog.reject)
        if dialog.exec():
            canvas = height_box.value(), width_box.value()
            self._editor.apply(arranging.resize_canvas, canvas, scales.isChecked())
        dialog.deleteLater()
